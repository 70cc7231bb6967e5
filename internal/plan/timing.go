package plan

import (
	"cmp"
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/base/clock"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
)

// setTiming gives a new task the times that its request asks for.
func setTiming(t *fleet.Task, n request.NewTask, actor fleet.Actor, now time.Time) (err error) {
	if actor.Kind == fleet.ByRun { // A child that waited for the clock could hold its parent for ever.
		if n.At != "" || n.Cron != "" {
			return rules.MayGovern(actor, "give a task a time")
		}
		return nil
	}
	if n.Cron != "" {
		t.Cron, err = n.Cron.From(now, n.At)
		return err
	}
	t.AtOnce = n.AtOnce || n.At.IsNow()
	if !n.At.IsNow() {
		t.At, err = n.At.From(now, "--at")
	}
	return err
}

// checkTiming refuses times that cannot be kept, and notes when the task will start.
func (d *draft) checkTiming(ctx context.Context) error {
	var t fleet.Task
	now := d.survey.now.Local()
	if err := setTiming(&t, d.asked, d.survey.actor, now); err != nil {
		return err
	}
	if t.Repeats() {
		if err := d.checkRepeats(ctx); err != nil {
			return err
		}
		d.note("the task repeats until you cancel it, first %s (%s)", clock.Say(t.Cron.Next, now), t.Cron.Expression)
	}
	start := units.Later(now, cmp.Or(t.Cron.Next, t.At))
	hours := d.config.Host.Hours
	opens := hours.Opens(start.Local())
	// Among many hosts, another one's hours may be different.
	keepsHours := d.survey.host == "" && d.survey.actor.Kind != fleet.ByRun && !t.AtOnce && !d.asked.External
	switch {
	case keepsHours && !opens.IsZero() && start.After(now):
		d.note("that time is outside host.hours (%s), so work waits until %s", hours, clock.Say(opens, now))
	case keepsHours && !opens.IsZero():
		d.note("work waits until %s, for host.hours (%s); `--at now` would start it at once", clock.Say(opens, now), hours)
	case t.At.After(now):
		d.note("work waits until %s", clock.Say(t.At, now))
	}
	return nil
}

// checkRepeats refuses a repeating task whose occurrences would have no branch to start from.
func (d *draft) checkRepeats(ctx context.Context) error {
	switch place := d.spec.Place; {
	case d.spec.Part.Step != "":
		return fleet.Invalid.Errorf("a pipeline's task cannot repeat by itself").Try("`pipeline start --cron` repeats the whole")
	case place.InPlace, d.spec.Proposal.Asked() && !place.Pinned:
		return nil
	case place.Branch == "":
		return fleet.Invalid.Errorf("--cron starts each occurrence from the tip of a branch, and %s is no local branch",
			cmp.Or(d.asked.Base, "HEAD")).Try("name one with --base")
	case place.Travels():
		_, remote := d.checkout.Shared(ctx)
		if _, err := d.checkout.git.Fetch(ctx, worktree.Remote{Address: remote}, place.Branch, d.config.Host.GitTimeout); err != nil {
			return fleet.Invalid.Errorf("cannot get %s from %s, where each occurrence is to start: %w", place.Branch, remote, err).
				Try("push that branch first")
		}
	}
	return nil
}

// chooseTimes works out when a formula is started, and when again. The request's period or cron replaces the formula's own.
func (x *expansion) chooseTimes() error {
	every, cron, now := x.formula.Every, request.Cron(x.formula.Cron), x.state.Store.Now()
	switch n := x.asked; {
	case n.Every != nil && n.Cron != "":
		return fleet.Invalid.Errorf("--cron says when the formula starts, so it takes no --every or --once")
	case n.Every != nil:
		every, cron = *n.Every.Given(), ""
	case n.Cron != "":
		every, cron = 0, n.Cron
	}
	if cron != "" {
		repeats, err := cron.From(now, x.asked.At)
		x.times = fleet.Schedule{Cron: repeats.Expression, Wait: fleet.Wait{Until: repeats.Next}}
		x.asked.At = "now" // Its tasks are only checked, and not added.
		return err
	}
	at, err := x.asked.At.From(now, "--at")
	x.times = fleet.Schedule{Every: every, Wait: fleet.Wait{Since: now, Until: units.Later(now, at).Add(every)}}
	return err
}

package daemon

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/forge"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/text"
)

// A failure that may pass by itself is an alert once it has happened this often in a row.
const alertingFailures = 3

// forgeJob is a question that is put to a forge again and again.
type forgeJob struct {
	key, what string
	duty      string // the same on every host that has the job
	every     time.Duration
	do        func(context.Context) error
}

// pace is how a job has fared.
type pace struct {
	next     time.Time
	failures int
	trouble  string
}

// issueWatch takes labelled issues in, and cancels the tasks of closed ones. All
// that it remembers is its pace: the store says which issues have had a task.
type issueWatch struct {
	*daemon
	paces  map[string]pace
	duties duties
	told   map[fleet.Issue]string // why each waits, as last logged
}

// watchIssues keeps its own time, since a busy loop is no reason to ask a forge more often.
func (d *daemon) watchIssues(ctx context.Context, _ ticks) {
	w := &issueWatch{daemon: d, duties: duties{}, told: map[fleet.Issue]string{}}
	for ctx.Err() == nil {
		wait, err := w.round(ctx)
		d.failed(ctx, "watch the issues", err)
		sleep(ctx, wait)
	}
}

// round does the jobs that are due, and returns the time until the next round.
func (w *issueWatch) round(ctx context.Context) (wait time.Duration, err error) {
	wait = home.TickInterval
	jobs, err := w.jobs(ctx)
	if err != nil {
		return wait, err
	}
	w.duties.drop(func(name string) bool {
		return !slices.ContainsFunc(jobs, func(job forgeJob) bool { return job.duty == name })
	})
	var suffix string
	if w.store.Shared() {
		suffix = "@" + w.host
	}
	paces, troubles := map[string]pace{}, map[string]string{}
	for _, job := range jobs {
		held := w.duties.hold(ctx, w.lease.session(), job.duty)
		if held == nil {
			continue
		}
		p := w.paces[job.key]
		if !time.Now().Before(p.next) {
			p = w.try(held, job, p)
		}
		if paces[job.key], wait = p, min(wait, time.Until(p.next)); p.trouble != "" {
			troubles[job.key+suffix] = p.trouble
		}
	}
	w.paces = paces
	var change fleet.Change
	err = w.store.Update(ctx, func(r store.Reader) (fleet.Change, error) {
		open, err := r.OpenAlerts(ctx)
		change = rules.ForgeAlerts(w.moment(), suffix, troubles, open)
		return change, err
	})
	if err == nil && !change.Empty() {
		w.home.Wake() // For the couriers.
	}
	return wait, err
}

func (w *issueWatch) try(ctx context.Context, job forgeJob, last pace) pace {
	err := job.do(ctx)
	p := pace{next: time.Now().Add(max(job.every, forge.RetryAfter(err)))}
	if err == nil {
		return p
	}
	if p.failures, p.trouble = last.failures+1, last.trouble; p.failures == 1 {
		w.failed(ctx, job.what, err)
	}
	if forge.Lasting(err) || fleet.Invalid.Of(err) || p.failures >= alertingFailures {
		p.trouble = fmt.Sprintf("Cannot %s: %s.", job.what, text.Line(err.Error(), 1000))
	}
	return p
}

// jobs puts the closings first, so that nothing new follows a task that is about to be cancelled.
func (w *issueWatch) jobs(ctx context.Context) (jobs []forgeJob, err error) {
	tasks, err := w.store.IssueTasks(ctx)
	if err != nil {
		return nil, err
	}
	settings, byRepo := w.settings.get(), map[string][]fleet.Task{}
	for _, t := range tasks {
		if repo := strings.ToLower(t.Spec.Issue.Forge.Web()); w.mayUse(t, t.Spec.Issue.Forge) {
			byRepo[repo] = append(byRepo[repo], t)
		}
	}
	for repo, tasks := range byRepo {
		p, configured := settings.ProjectOn(tasks[0].Spec.Issue.Forge)
		if !configured {
			p = config.Watched{Forge: tasks[0].Spec.Issue.Forge, Intake: config.Intake{Poll: config.DefaultPoll}}
		}
		jobs = append(jobs, forgeJob{repo, "tell which issues of " + repo + " are closed", "closings " + repo, p.Intake.Poll, func(ctx context.Context) error {
			return w.acting(w.Env).CancelClosed(ctx, p, tasks)
		}})
	}
	for _, p := range settings.Projects() {
		if p.Intake.Label != "" && w.home.Order() == home.Serve {
			jobs = append(jobs, forgeJob{p.Name, "take in the issues of the project " + p.Name, "intake " + strings.ToLower(p.Forge.Web()) + " " + p.Intake.Label, p.Intake.Poll, func(ctx context.Context) error { return w.takeIn(ctx, p) }})
		}
	}
	return jobs, nil
}

func (w *issueWatch) takeIn(ctx context.Context, p config.Watched) error {
	waiting, err := w.acting(w.Env).TakeIn(ctx, p, w.settings.get().Host.GitTimeout)
	for number, why := range waiting {
		if issue := (fleet.Issue{Forge: p.Forge, Number: number}); w.told[issue] != why {
			w.told[issue] = why
			w.Log.Info("an issue waits", "issue", issue.URL(), "reason", why)
		}
	}
	return err
}

// takesIssuesIn reports whether the daemon should stay, though it has no task.
func (d *daemon) takesIssuesIn() bool {
	return slices.ContainsFunc(d.settings.get().Projects(), func(p config.Watched) bool { return p.Intake.Label != "" })
}

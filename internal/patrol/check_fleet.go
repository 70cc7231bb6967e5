package patrol

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/view"
)

func init() { register(check{name: "fleet", guides: []string{"dev-agent"}, collect: collectFleet}) }

type fleetFacts struct {
	workload
	daemon      view.Daemon
	enabled     bool // the daemon is meant to patrol
	lastLogLine string
}

func collectFleet(ctx context.Context, s *scene) (facts, error) {
	if s.state == nil {
		return fleetFacts{}, nil
	}
	work, err := readWorkload(ctx, s.state)
	if err != nil {
		return nil, err
	}
	return fleetFacts{work, view.Of(s.state).Daemon(), s.home.Patrol().Enabled(), text.LastLine(files.Tail(s.home.Log(), 1000))}, nil
}

func (f fleetFacts) summary() string {
	summary := text.Count(len(f.live), "live run")
	if len(f.live) > 0 {
		var runs []string
		for _, run := range f.live {
			runs = append(runs, fmt.Sprintf("%s %s", run.ID, run.State))
		}
		summary += " (" + text.List(runs) + ")"
	}
	return fmt.Sprintf("%s, %d ready; the daemon %s", summary, f.ready, f.daemonState())
}

func (f fleetFacts) daemonState() string {
	switch d := f.daemon; {
	case d.Stalled:
		return "is not ticking"
	case d.Running:
		return "runs"
	case d.Stopped:
		return "was stopped with `midwatch stop`"
	}
	return "is not running"
}

func (f fleetFacts) assess(now time.Time, l config.Patrol) (found []finding) {
	add := func(subject, format string, args ...any) {
		message := fmt.Sprintf(format, args...)
		found = append(found, finding{subject: subject, priority: fleet.P2, message: message, unblocks: "The tasks that are ready."})
	}
	// With nothing to do, or on a person's order, a daemon is meant to be absent.
	needed := f.enabled || len(f.live) > 0 || f.ready > 0 && !f.oldest.StartedByOthers() && !f.served
	idleSince := units.Later(f.oldest.MovedAt, f.lastRun)
	switch d := f.daemon; {
	case d.Stalled:
		add("daemon", "the daemon lives but is not ticking: %s", cmp.Or(d.Trouble, "it may be suspended, or wait on a disk"))
	case !d.Running && !d.Stopped && needed:
		add("daemon", "the daemon is dead, though it has work; `midwatch serve` starts it. Its log ends: %s",
			cmp.Or(f.lastLogLine, "(empty)"))
	case f.oldest.ID != 0 && f.running+len(f.live) == 0 && outlasted(idleSince, now, l.Stalled):
		add("stalled", "%d ready, but nothing has run for %s. The daemon %s; task %d: %s",
			f.ready, units.About(now.Sub(idleSince)), f.daemonState(), f.oldest.ID, f.waits)
	}
	return found
}

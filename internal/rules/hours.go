package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/clock"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// startAtOnce has a task that a person is waiting for ignore its time and the hosts' hours, until it is finished or blocked.
func startAtOnce(d *draft, t *fleet.Task) {
	if d.Actor.Kind == fleet.ByPerson {
		t.At = time.Time{}
		t.AtOnce = true
	}
}

// firstToOpen returns the host whose hours a task waits for. It reports false if any host that could run the task is within its own.
func (q Queue) firstToOpen(t fleet.Task) (first fleet.Host, waits bool) {
	if t.State != fleet.TaskReady || t.StartedByOthers() {
		return first, false
	}
	for _, h := range q.Hosts {
		switch {
		case !h.Fits(t) || !h.Present(q.Now) || h.Draining:
		case h.Takes(t, q.AtWork[t.Parent], q.Now):
			return fleet.Host{}, false
		case !waits || h.OpensAt.Before(first.OpensAt):
			first, waits = h, true
		}
	}
	return first, waits
}

// hoursHold says whose hours a task waits for, if it does.
func (q Queue) hoursHold(t fleet.Task) string {
	h, waits := q.firstToOpen(t)
	if !waits {
		return ""
	}
	whose := "host.hours"
	if q.Shared {
		whose = "the hours of " + h.Name
	}
	return fmt.Sprintf("waits until %s, for %s (%s)", clock.Say(h.OpensAt, q.Now), whose, h.Hours)
}

// WaitsUntil returns the time before which a person's plan keeps a task from going on: its own time, the end of a
// pause, or the beginning of a host's hours. It is zero if there is none.
func (q Queue) WaitsUntil(t fleet.Task) (until time.Time) {
	times := []time.Time{t.At, t.PausedUntil, t.Cron.Next, q.Accounts.Get(fleet.FleetRecord).ResumesAt()}
	if h, waits := q.firstToOpen(t); waits {
		times = append(times, h.OpensAt)
	}
	if t.State == fleet.TaskReady {
		times = append(times, q.Accounts[t.NextAgent().Account].ResumesAt())
	}
	for _, end := range times {
		if end.After(q.Now) && !t.State.Finished() {
			until = units.Later(until, end)
		}
	}
	return until
}

// AfterHours returns those of some menders that go on outside a host's hours. No landing waits all day for the others.
func AfterHours(menders []fleet.Task) []fleet.Task {
	return slices.DeleteFunc(slices.Clone(menders), func(t fleet.Task) bool { return t.State == fleet.TaskReady && !t.AtAnyHour() })
}

// AllClosed reports whether every host that takes tasks is outside its hours.
func AllClosed(hosts []fleet.Host, now time.Time) bool {
	taking := slices.DeleteFunc(slices.Clone(hosts), func(h fleet.Host) bool { return !h.Serving || h.Draining })
	return len(taking) > 0 && !slices.ContainsFunc(taking, func(h fleet.Host) bool { return !h.Closed(now) })
}

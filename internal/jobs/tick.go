package jobs

import (
	"cmp"
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/state"
)

const (
	// A tick reads every task that is under way, so the rest after it is a multiple of what it took.
	tickRest         = 50
	shortestTickRest = 200 * time.Millisecond
	longestTickRest  = time.Minute
	// restPerTask keeps a job that reads every live task as cheap for many tasks as for few.
	restPerTask = 150 * time.Millisecond
)

// ticker does what `midwatch tick` does, after the daemon's cycles and when a worker's lease ends.
type ticker struct{ host *host.Local }

func (t ticker) RunOnce(ctx context.Context) (Pace, error) {
	began := time.Now()
	var watched []fleet.Task
	err := updateAndWake(ctx, t.host, func(r store.Reader) (fleet.Change, error) {
		seen, err := state.ObserveTick(ctx, r, t.host.Settings.Get().Watchdog)
		if err != nil {
			return fleet.Change{}, err
		}
		seen.Served = true
		watched = seen.Tasks
		change, _, err := seen.Decide(t.host.Moment(), func(id fleet.TaskID) (fleet.Dossier, error) { return r.Dossier(ctx, id) })
		return change, err
	})

	pace := Pace{Within: untilALeaseEnds(watched, t.host.Store.Now(), time.Since(began))}
	rest := time.Duration(len(watched)) * restPerTask
	if pace.Within > 0 {
		rest = min(rest, pace.Within)
	}
	pace.Rest = min(max(tickRest*time.Since(began), shortestTickRest, rest), longestTickRest)
	return pace, err
}

// untilALeaseEnds returns the time until the first of the tasks' leases ends, or 0 if none will.
// One that has ended during the tick, which took a while, is due at once.
func untilALeaseEnds(tasks []fleet.Task, now time.Time, took time.Duration) (first time.Duration) {
	for _, t := range tasks {
		if ends := t.Lease.Ends(); ends.After(now.Add(-took)) {
			left := max(ends.Sub(now), time.Nanosecond)
			first = min(cmp.Or(first, left), left)
		}
	}
	return first
}

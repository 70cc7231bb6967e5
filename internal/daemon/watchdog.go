package daemon

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/store"
)

const (
	// A sweep reads every task that is under way, so the rest after it grows with what it took.
	sweepRest    = 50
	shortestRest = 200 * time.Millisecond
	// restPerTask keeps a chore that reads every live task as cheap for many as for few.
	restPerTask = 150 * time.Millisecond
)

// sweepStore does what `midwatch tick` does, after each of the loop's ticks and when a lease ends.
func (d *daemon) sweepStore(ctx context.Context, t ticks) {
	var leaseEnds <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-t:
		case <-leaseEnds:
		}
		began := time.Now()
		var next time.Time
		var watched int
		err := d.alone(ctx, "tick", func(ctx context.Context) (err error) {
			next, watched, err = d.sweep(ctx)
			return err
		})
		d.failed(ctx, "sweep the store", err)
		rest := time.Duration(watched) * restPerTask
		if leaseEnds = nil; !next.IsZero() {
			left := next.Sub(d.store.Now())
			leaseEnds, rest = time.After(left), min(rest, left)
		}
		sleep(ctx, min(max(sweepRest*time.Since(began), shortestRest, rest), time.Minute))
	}
}

// sweep returns when the next lease ends, or zero, and how many tasks it has read.
func (d *daemon) sweep(ctx context.Context) (next time.Time, watched int, err error) {
	var change fleet.Change
	err = d.store.Update(ctx, func(r store.Reader) (fleet.Change, error) {
		seen, err := state.ObserveTick(ctx, r, d.settings.get().Watchdog)
		if err != nil {
			return fleet.Change{}, err
		}
		m := d.moment()
		for _, t := range seen.Tasks {
			if ends := t.Lease.Ends(); ends.After(m.Now) && (next.IsZero() || ends.Before(next)) {
				next = ends
			}
		}
		seen.Served, watched = true, len(seen.Tasks)
		change, _, err = seen.Decide(m, func(id fleet.TaskID) (fleet.Dossier, error) { return r.Dossier(ctx, id) })
		return change, err
	})
	if err == nil && !change.Empty() {
		d.home.Wake()
	}
	return next, watched, err
}

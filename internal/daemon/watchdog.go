package daemon

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/store"
)

const (
	// A sweep reads every task that is under way, so the rest after it grows with what it took.
	sweepRest    = 50
	shortestRest = 200 * time.Millisecond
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
		err := d.alone(ctx, "tick", func(ctx context.Context) (err error) {
			next, err = d.sweep(ctx)
			return err
		})
		d.failed(ctx, "sweep the store", err)
		if leaseEnds = nil; !next.IsZero() {
			leaseEnds = time.After(next.Sub(d.store.Now()))
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(max(sweepRest*time.Since(began), shortestRest), time.Minute)):
		}
	}
}

// sweep returns when the next lease ends, or zero.
func (d *daemon) sweep(ctx context.Context) (next time.Time, err error) {
	var change fleet.Change
	err = d.store.Update(ctx, func(r store.Reader) (fleet.Change, error) {
		seen, err := service.Observe(ctx, r, d.settings.get().Watchdog)
		if err != nil {
			return fleet.Change{}, err
		}
		m := d.moment()
		for _, t := range seen.Tasks {
			if ends := t.Lease.Ends(); ends.After(m.Now) && (next.IsZero() || ends.Before(next)) {
				next = ends
			}
		}
		seen.Served = true
		change, _, err = seen.Decide(m, func(id fleet.TaskID) (fleet.Dossier, error) { return r.Dossier(ctx, id) })
		return change, err
	})
	if err == nil && !change.Empty() {
		d.home.Wake()
	}
	return next, err
}

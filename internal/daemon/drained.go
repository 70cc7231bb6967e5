package daemon

import (
	"context"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/store"
)

// announceDrains puts a message in the outbox each time that the queue drains.
func (d *daemon) announceDrains(ctx context.Context, t ticks) {
	for t.next(ctx) {
		news, err := d.drained(ctx, d.store.Reader)
		if err == nil && !news.Empty() {
			err = d.alone(ctx, "drained", func(ctx context.Context) error {
				return d.store.Update(ctx, func(r store.Reader) (fleet.Change, error) { return d.drained(ctx, r) })
			})
		}
		if !d.failed(ctx, "tell whether the queue has drained", err) && !news.Empty() {
			d.home.Wake() // For the couriers.
		}
	}
}

// drained goes by the order of events, which survives a restart and a clock
// that is set. With no run live, a run that has moved is one that has ended.
func (d *daemon) drained(ctx context.Context, r store.Reader) (none fleet.Change, err error) {
	announced, err := r.LastEventOf(ctx, fleet.EventDrained)
	if err != nil {
		return none, err
	}
	if moved, err := r.LastEventOf(ctx, fleet.EventRun); err != nil || moved <= announced {
		return none, err
	}
	if goesOn, err := r.CanGoOn(ctx); err != nil || goesOn {
		return none, err
	}
	if goesOn, err := service.WillMend(ctx, r); err != nil || goesOn {
		return none, err
	}
	arrivals, err := r.Arrivals(ctx, announced)
	return rules.Drained(d.moment(), arrivals), err
}

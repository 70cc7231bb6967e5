package jobs

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/service"
)

// drainAnnouncer puts a message in the outbox each time that the queue drains.
type drainAnnouncer struct{ host *host.Local }

// RunOnce looks before it takes the lock, since there is seldom any news.
func (a drainAnnouncer) RunOnce(ctx context.Context) (Pace, error) {
	if news, err := a.news(ctx, a.host.Store.Reader); err != nil || news.Empty() {
		return Pace{}, err
	}
	return Pace{}, alone(ctx, a.host.Lease, "drained", func(ctx context.Context) error {
		return updateAndWake(ctx, a.host, func(r store.Reader) (fleet.Change, error) { return a.news(ctx, r) })
	})
}

// news goes by the order of events, which survives a restart and a clock
// that is set. With no run live, a run that has moved is one that has ended.
func (a drainAnnouncer) news(ctx context.Context, r store.Reader) (none fleet.Change, err error) {
	announced, err := r.Events().LastIDOfKind(ctx, fleet.EventDrained)
	if err != nil {
		return none, err
	}
	if moved, err := r.Events().LastIDOfKind(ctx, fleet.EventRun); err != nil || moved <= announced {
		return none, err
	}
	hosts, err := r.Hosts().All(ctx)
	if err != nil {
		return none, err
	}
	now := a.host.Store.Now()
	if goesOn, err := r.Queue().CanGoOn(ctx, now, rules.AllClosed(hosts, now)); err != nil || goesOn {
		return none, err
	}
	if goesOn, err := service.WillMend(ctx, r); err != nil || goesOn {
		return none, err
	}
	arrivals, err := r.History().Arrivals(ctx, announced)
	if err != nil {
		return none, err
	}
	remarks, err := r.History().Remarks(ctx, time.Time{}, announced)
	return rules.Drained(a.host.Moment(), arrivals, remarks), err
}

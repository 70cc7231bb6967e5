package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
)

// repeater adds the occurrences of the repeating tasks whose time has come. Like pauseEnder, it sets no timer.
type repeater struct{ host *host.Local }

func (r repeater) RunOnce(ctx context.Context) (Pace, error) {
	h := r.host
	due, failures := h.Store.Queue().OccurrencesDue(ctx, h.Store.Now())
	for _, t := range due {
		if h.Home.Order() == home.Serve && responsibleFor(h, t) {
			err := alone(ctx, h.Lease, "repeat "+t.ID.String(), func(ctx context.Context) error {
				return service.Occur(ctx, state.ForDaemon(h.Home, h.Store, h.SavedEnv(t.Env)), t.ID)
			})
			failures = errors.Join(failures, about("task "+t.ID.String(), err))
		}
	}
	return Pace{Rest: time.Second}, failures
}

package service

import (
	"context"
	"slices"
	"strconv"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// Ack acknowledges an open alert, by its id or its key.
func (s *Service) Ack(ctx context.Context, alert, requestID string) (view.Alert, error) {
	key := request.AckKey(requestID, alert)
	return state.Once(ctx, s.State, key, func(r store.Reader) (change fleet.Change, acked view.Alert, err error) {
		open, err := r.OpenAlerts(ctx)
		if err != nil {
			return change, acked, err
		}
		i := slices.IndexFunc(open, func(a fleet.Alert) bool { return strconv.FormatInt(a.ID, 10) == alert || a.Key == alert })
		if i < 0 {
			return change, acked, fleet.NotFound.Errorf("there is no open alert %q", alert).Try("`midwatch alert list --all` lists them")
		}
		change, err = rules.Ack(s.State.Moment(), open[i])
		open[i].Acked = true
		return change, view.AlertOf(open[i]), err
	})
}

// ResetBreakers closes a service's breakers, or only the breaker of one agent, and returns them as they were.
func (s *Service) ResetBreakers(ctx context.Context, reset request.BreakerReset) ([]view.Breaker, error) {
	return state.Once(ctx, s.State, reset.Key(), func(r store.Reader) (fleet.Change, []view.Breaker, error) {
		all, err := r.Breakers(ctx)
		if err != nil {
			return fleet.Change{}, nil, err
		}
		chosen := slices.DeleteFunc(all, func(b fleet.Breaker) bool {
			return b.Service != reset.Service || reset.Agent != "" && b.Agent != reset.Agent
		})
		if len(chosen) == 0 {
			return fleet.Change{}, nil, fleet.NotFound.Errorf("no breaker of the service %q has strikes", reset.Service).
				Try("`midwatch breaker list` shows those that do")
		}
		change, err := rules.ResetBreakers(s.State.Moment(), chosen...)
		return change, view.Each(chosen, view.BreakerOf), err
	})
}

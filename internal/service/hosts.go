package service

import (
	"cmp"
	"context"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
)

// DrainHost keeps a host from taking tasks, or lets it take them again.
func (s *Service) DrainHost(ctx context.Context, name string, draining bool, requestID string) error {
	return s.decideOnHost(ctx, name, request.DrainHostKey(requestID, name, draining), func(h fleet.Host, _ int) (fleet.Change, error) {
		return rules.DrainHost(s.State.Moment(), h, draining)
	})
}

// ForgetHost gives up a host that has left.
func (s *Service) ForgetHost(ctx context.Context, name, requestID string) error {
	return s.decideOnHost(ctx, name, request.ForgetHostKey(requestID, name), func(h fleet.Host, liveRuns int) (fleet.Change, error) {
		return rules.ForgetHost(s.State.Moment(), h, liveRuns)
	})
}

// hostRule decides about one host.
type hostRule func(h fleet.Host, liveRuns int) (fleet.Change, error)

func (s *Service) decideOnHost(ctx context.Context, name string, key request.Key, rule hostRule) error {
	return s.State.Apply(ctx, key, func(r store.Reader) (fleet.Change, error) {
		h, hostErr := s.State.Hosts().Get(ctx, r, name)
		loads, err := r.Hosts().Loads(ctx)
		if err := cmp.Or(hostErr, err); err != nil {
			return fleet.Change{}, err
		}
		if h.Forgotten {
			return fleet.Change{}, fleet.NotFound.Errorf("the host %s has been forgotten", name).
				Try("`midwatch serve` there brings it back")
		}
		return rule(h, loads[name])
	})
}

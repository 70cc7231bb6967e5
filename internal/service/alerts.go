package service

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
)

// Alerts returns the open alerts, with or without those that were acknowledged.
func (s *Service) Alerts(ctx context.Context, acked bool) ([]Alert, error) {
	return openAlerts(ctx, s.store.Reader, acked)
}

func openAlerts(ctx context.Context, r store.Reader, acked bool) ([]Alert, error) {
	alerts, err := r.OpenAlerts(ctx)
	return views(slices.DeleteFunc(alerts, func(a fleet.Alert) bool { return a.Acked && !acked }), viewAlert), err
}

// Ack acknowledges an open alert, by its id or its key.
func (s *Service) Ack(ctx context.Context, which, requestID string) (Alert, error) {
	return once(ctx, s, newRequest(requestID, "alert-ack", which), func(r store.Reader) (fleet.Change, Alert, error) {
		open, err := r.OpenAlerts(ctx)
		i := slices.IndexFunc(open, func(a fleet.Alert) bool { return strconv.FormatInt(a.ID, 10) == which || a.Key == which })
		if i < 0 {
			return fleet.Change{}, Alert{}, cmp.Or[error](err, fleet.NotFound.Errorf("there is no open alert %q", which).Try("`midwatch alert list --all` lists them"))
		}
		change, err := rules.Ack(s.moment(), open[i])
		open[i].Acked = true
		return change, viewAlert(open[i]), err
	})
}

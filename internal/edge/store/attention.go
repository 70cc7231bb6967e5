package store

import (
	"context"
	"database/sql"

	"github.com/midwatch/midwatch/internal/fleet"
)

// OpenAlerts returns the alerts whose cause is not gone, oldest first.
func (r Reader) OpenAlerts(ctx context.Context) ([]fleet.Alert, error) {
	return collect(ctx, r, func(rows *sql.Rows) (a fleet.Alert, err error) {
		err = scanRecord(rows, &a, &a.ID, &a.Acked)
		return a, err
	}, `SELECT body, id, acked FROM alerts WHERE closed_at = 0 ORDER BY +id`)
}

// NextAlertID is NextTaskID for an alert.
func (r Reader) NextAlertID(ctx context.Context) (int64, error) { return r.nextID(ctx, "alerts") }

func scanBreaker(rows *sql.Rows) (b fleet.Breaker, err error) {
	err = scanRecord(rows, &b, &b.Rev)
	return b, err
}

// Breaker returns one breaker. A breaker that was never struck is closed.
func (r Reader) Breaker(ctx context.Context, key fleet.BreakerKey) (fleet.Breaker, error) {
	b, _, err := first(ctx, r, scanBreaker, `SELECT body, rev FROM breakers WHERE service = $1 AND agent = $2`, key.Service, key.Agent)
	b.BreakerKey = key
	return b, err
}

// Breakers returns the breakers that have strikes, which includes all open breakers.
func (r Reader) Breakers(ctx context.Context) ([]fleet.Breaker, error) {
	return collect(ctx, r, scanBreaker, `SELECT body, rev FROM breakers WHERE strikes > 0 ORDER BY service, agent`)
}

package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// LandingLine returns the place of every candidate, whether it waits or has its turn, in no order.
func (r Reader) LandingLine(ctx context.Context) ([]fleet.InLine, error) {
	scan := func(rows *sql.Rows) (entry fleet.InLine, err error) {
		var state fleet.TaskState
		err = rows.Scan(&entry.Task, &entry.Slot, instant{&entry.Since}, &entry.Paused, &state)
		entry.HoldsSlot = state != fleet.TaskCandidate
		return entry, err
	}
	return collect(ctx, r, scan, `SELECT id, slot, offered_at, paused, state FROM tasks
		WHERE state IN ('candidate', 'validating', 'reviewing')`)
}

// Candidates returns those of some candidates that a host may take now, in the order given.
func (r Reader) Candidates(ctx context.Context, now time.Time, host string, ids []fleet.TaskID) (all []fleet.Task, err error) {
	for _, id := range ids {
		tasks, err := r.tasks(ctx, `WHERE id = $3 AND state = 'candidate' AND outside = 0 AND paused = 0 AND live = 0
			AND `+waitIsOver+` AND `+fits("$2")+r.locking, nanos(now), host, int64(id))
		if err != nil {
			return nil, err
		}
		all = append(all, tasks...)
	}
	return all, nil
}

// Validating returns the candidates that have had their turn, and not yet landed.
func (r Reader) Validating(ctx context.Context) ([]fleet.Task, error) {
	return r.tasks(ctx, `WHERE state IN ('validating', 'reviewing')`)
}

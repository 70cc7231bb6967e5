package store

import (
	"context"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Candidates returns the candidates that a host may take and whose turn has come, oldest first: the first
// in line for each free slot, and those that need no slot. A paused candidate lets others pass.
func (r Reader) Candidates(ctx context.Context, now time.Time, host string) ([]fleet.Task, error) {
	const (
		slotIsFree  = `NOT EXISTS (SELECT 1 FROM tasks a WHERE a.slot = t.slot AND a.slot <> '' AND a.state IN ('validating', 'reviewing'))`
		firstInLine = `id = (SELECT id FROM tasks f WHERE f.state = 'candidate' AND f.slot = t.slot AND f.paused = 0
			ORDER BY offered_at, id LIMIT 1)`
	)
	tasks, err := r.tasks(ctx, `WHERE state = 'candidate' AND outside = 0 AND paused = 0 AND live = 0 AND `+waitIsOver+`
		AND (slot = '' OR `+slotIsFree+` AND `+firstInLine+`)
		AND `+fits("$2")+r.locking, nanos(now), host)
	slices.SortStableFunc(tasks, func(a, b fleet.Task) int { return a.Candidate.Since.Compare(b.Candidate.Since) })
	return tasks, err
}

// Validating returns the candidates that have had their turn, and not yet landed.
func (r Reader) Validating(ctx context.Context) ([]fleet.Task, error) {
	return r.tasks(ctx, `WHERE state IN ('validating', 'reviewing')`)
}

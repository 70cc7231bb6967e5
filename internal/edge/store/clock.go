package store

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// PausesOver returns the tasks that are paused until a time that has come.
func (q QueueQueries) PausesOver(ctx context.Context, now time.Time) ([]fleet.TaskID, error) {
	return collect(ctx, q.r, scanValue[fleet.TaskID], `SELECT id FROM tasks WHERE paused_until > 0 AND paused_until <= $1`, nanos(now))
}

// UsesAccount reports whether any task has been given an account, which a project's own settings may have named.
func (q QueueQueries) UsesAccount(ctx context.Context, name string) (bool, error) {
	_, found, err := first(ctx, q.r, scanValue[int], `SELECT 1 FROM tasks WHERE account = $1 LIMIT 1`, name)
	return found, err
}

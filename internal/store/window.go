package store

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Active returns, by id, the tasks that have run or finished since a time, and
// those that were started earlier and wait to go on.
func (r Reader) Active(ctx context.Context, since time.Time) ([]fleet.Task, error) {
	return r.tasks(ctx, `WHERE id IN (
		SELECT task_id FROM runs WHERE ended_at >= $1
		UNION ALL SELECT task_id FROM runs WHERE ended_at = 0
		UNION ALL SELECT id FROM tasks WHERE state IN ('done', 'cancelled') AND moved_at >= $1
		UNION ALL SELECT id FROM tasks WHERE state IN ('pending', 'ready', 'candidate', 'validating', 'reviewing', 'blocked') AND started = 1
	) ORDER BY id`, nanos(since))
}

// Count returns how many tasks are in one state. Unlike Counts, it reads no others.
func (r Reader) Count(ctx context.Context, state fleet.TaskState) (int, error) {
	n, _, err := first(ctx, r, scanValue[int], `SELECT COUNT(*) FROM tasks WHERE state = $1`, state)
	return n, err
}

package store

import (
	"context"
	"database/sql"

	"github.com/midwatch/midwatch/internal/fleet"
)

// LastEventOf returns the id of the newest event of a kind, or 0.
func (r Reader) LastEventOf(ctx context.Context, kind fleet.EventKind) (int64, error) {
	id, _, err := first(ctx, r, scanValue[int64], `SELECT id FROM events WHERE kind = $1 ORDER BY id DESC LIMIT 1`, kind)
	return id, err
}

// CanGoOn reports whether a run is live, or a task will get one without a
// person's help. Pending tasks are left out: such a task goes on only if a task
// that it follows does.
func (r Reader) CanGoOn(ctx context.Context) (bool, error) {
	_, found, err := first(ctx, r, scanValue[int], `SELECT 1 FROM runs WHERE live = 1
		UNION ALL SELECT 1 FROM tasks WHERE state IN ('running', 'candidate', 'validating', 'reviewing')
			AND (outside = 0 OR state = 'running')
		UNION ALL SELECT 1 FROM tasks t WHERE state = 'ready' AND outside = 0 AND paused = 0
			AND NOT EXISTS (SELECT 1 FROM breakers b WHERE b.service = t.service AND b.agent = t.agent AND b.is_open = 1)
		LIMIT 1`)
	return found, err
}

// Arrivals counts the tasks that have moved after an event, by the state that they are in now.
func (r Reader) Arrivals(ctx context.Context, after int64) (map[fleet.TaskState]int, error) {
	counts := map[fleet.TaskState]int{}
	_, err := collect(ctx, r, func(rows *sql.Rows) (state fleet.TaskState, err error) {
		err = rows.Scan(&state)
		counts[state]++
		return state, err
	}, `SELECT state FROM tasks WHERE id IN (SELECT task_id FROM events WHERE kind = $1 AND id > $2)`, fleet.EventTask, after)
	return counts, err
}

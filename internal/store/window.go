package store

import (
	"context"
	"database/sql"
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
		UNION ALL SELECT id FROM tasks WHERE state IN ('pending', 'ready', 'candidate', 'validating', 'reviewing', 'blocked')
			AND started = 1
	) ORDER BY id`, nanos(since))
}

// Count returns how many tasks are in one state. Unlike Counts, it reads no tasks in other states.
func (r Reader) Count(ctx context.Context, state fleet.TaskState) (int, error) {
	n, _, err := first(ctx, r, scanValue[int], `SELECT COUNT(*) FROM tasks WHERE state = $1`, state)
	return n, err
}

// LastDone returns the tasks that were done last, and since a time, the latest first.
func (r Reader) LastDone(ctx context.Context, since time.Time, limit int) ([]fleet.Task, error) {
	return r.tasks(ctx, `WHERE state = 'done' AND moved_at >= $1 ORDER BY moved_at DESC LIMIT $2`, nanos(since), limit)
}

// Worked returns the ids of the tasks that were worked on since a time, the highest first.
func (r Reader) Worked(ctx context.Context, since time.Time) ([]fleet.TaskID, error) {
	return collect(ctx, r, scanValue[fleet.TaskID], `SELECT task_id FROM runs WHERE ended_at >= $1
		UNION SELECT task_id FROM runs WHERE ended_at = 0
		UNION SELECT id FROM tasks WHERE state = 'running'
		UNION SELECT id FROM tasks WHERE state IN ('ready', 'candidate', 'blocked', 'done', 'cancelled') AND moved_at >= $1 AND started = 1
		ORDER BY 1 DESC`, nanos(since))
}

// Stint is when a run lived, and what it is known to have cost.
type Stint struct {
	StartedAt, EndedAt time.Time
	CostUSD            float64
}

// Stints returns the stints of the runs that are live, or have ended since a time.
func (r Reader) Stints(ctx context.Context, since time.Time) ([]Stint, error) {
	return collect(ctx, r, func(rows *sql.Rows) (s Stint, err error) {
		err = rows.Scan(instant{&s.StartedAt}, instant{&s.EndedAt}, &s.CostUSD)
		return s, err
	}, `SELECT started_at, ended_at, cost_usd FROM runs WHERE ended_at = 0 OR ended_at >= $1`, nanos(since))
}

// Total sums up the runs of one agent with one outcome. The outcome is empty for live runs.
type Total struct {
	Agent   string
	Outcome fleet.Outcome
	Runs    int64
	Tokens  int64
	CostUSD float64
}

// Totals covers every run that there has been.
func (r Reader) Totals(ctx context.Context) ([]Total, error) {
	return collect(ctx, r, func(rows *sql.Rows) (t Total, err error) {
		err = rows.Scan(&t.Agent, &t.Outcome, &t.Runs, &t.Tokens, &t.CostUSD)
		return t, err
	}, `SELECT agent, outcome, COUNT(*), SUM(tokens), SUM(cost_usd) FROM runs GROUP BY agent, outcome ORDER BY agent, outcome`)
}

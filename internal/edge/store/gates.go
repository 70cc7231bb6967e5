package store

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// GateQueries reads gates.
type GateQueries struct{ r Reader }

// Gates returns the queries about gates.
func (r Reader) Gates() GateQueries { return GateQueries{r} }

// Open returns the gates that wait for an answer, oldest first.
func (q GateQueries) Open(ctx context.Context) ([]fleet.Gate, error) {
	return q.List(ctx, GateFilter{})
}

// Holding returns the open gates that hold a task.
func (q GateQueries) Holding(ctx context.Context, id fleet.TaskID) ([]fleet.Gate, error) {
	gates, err := q.openWith(ctx, `AND id IN (SELECT gate_id FROM gate_tasks WHERE task_id = $1)`, id)
	return slices.DeleteFunc(gates, func(g fleet.Gate) bool { return !slices.Contains(g.Tasks, id) }), err
}

func (q GateQueries) openWith(ctx context.Context, and string, args ...any) ([]fleet.Gate, error) {
	return collect(ctx, q.r, scanGate, `SELECT body, id, rev FROM gates WHERE is_open = 1 `+and+` ORDER BY id`, args...)
}

func scanGate(rows *sql.Rows) (g fleet.Gate, err error) {
	err = scanRecord(rows, &g, &g.ID, &g.Rev)
	return g, err
}

// GateFilter selects gates.
type GateFilter struct {
	Resolved bool // include resolved gates
	After    fleet.GateID
	Limit    int // 0 for no limit
}

// List returns the gates that match, oldest first.
func (q GateQueries) List(ctx context.Context, f GateFilter) ([]fleet.Gate, error) {
	where := `is_open = 1 AND id > $1`
	if f.Resolved {
		where = `id > $1`
	}
	limit := cmp.Or(f.Limit, math.MaxInt32)
	return collect(ctx, q.r, scanGate, `SELECT body, id, rev FROM gates WHERE `+where+` ORDER BY id LIMIT $2`, f.After, limit)
}

// TimedOut returns the gates that have taken their recommendations since a time, in that order.
func (q GateQueries) TimedOut(ctx context.Context, since time.Time) ([]fleet.Gate, error) {
	return collect(ctx, q.r, scanGate,
		`SELECT body, id, rev FROM gates WHERE timed_out_at > 0 AND timed_out_at >= $1 ORDER BY timed_out_at, id`, nanos(since))
}

// CountOpen returns how many gates wait for an answer.
func (q GateQueries) CountOpen(ctx context.Context) (int, error) {
	n, _, err := first(ctx, q.r, scanValue[int], `SELECT COUNT(*) FROM gates WHERE is_open = 1`)
	return n, err
}

// Get returns one gate, open or not.
func (q GateQueries) Get(ctx context.Context, id fleet.GateID) (fleet.Gate, error) {
	g, found, err := first(ctx, q.r, scanGate, `SELECT body, id, rev FROM gates WHERE id = $1`, id)
	if err == nil && !found {
		err = fleet.NotFound.Errorf("there is no gate %s", id).Try("`midwatch gate list` lists them")
	}
	return g, err
}

// NextID is NextTaskID for a gate.
func (q GateQueries) NextID(ctx context.Context) (fleet.GateID, error) {
	id, err := q.r.nextID(ctx, "gates")
	return fleet.GateID(id), err
}

package store

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

// OpenGates returns the gates that wait for an answer, oldest first.
func (r Reader) OpenGates(ctx context.Context) ([]fleet.Gate, error) {
	return r.Gates(ctx, GateFilter{})
}

// GatesOn returns the open gates that hold a task.
func (r Reader) GatesOn(ctx context.Context, id fleet.TaskID) ([]fleet.Gate, error) {
	gates, err := r.gates(ctx, `AND id IN (SELECT gate_id FROM gate_tasks WHERE task_id = $1)`, id)
	return slices.DeleteFunc(gates, func(g fleet.Gate) bool { return !slices.Contains(g.Tasks, id) }), err
}

func (r Reader) gates(ctx context.Context, and string, args ...any) ([]fleet.Gate, error) {
	return collect(ctx, r, scanGate, `SELECT body, id, rev FROM gates WHERE is_open = 1 `+and+` ORDER BY id`, args...)
}

func scanGate(rows *sql.Rows) (g fleet.Gate, err error) {
	err = scanRecord(rows, &g, &g.ID, &g.Rev)
	return g, err
}

// GateFilter selects gates.
type GateFilter struct {
	Resolved bool // include resolved gates
	After    int64
	Limit    int // 0 for no limit
}

// Gates returns the gates that match, oldest first.
func (r Reader) Gates(ctx context.Context, f GateFilter) ([]fleet.Gate, error) {
	where := `is_open = 1 AND id > $1`
	if f.Resolved {
		where = `id > $1`
	}
	limit := cmp.Or(f.Limit, math.MaxInt32)
	return collect(ctx, r, scanGate, `SELECT body, id, rev FROM gates WHERE `+where+` ORDER BY id LIMIT $2`, f.After, limit)
}

// CountOpenGates returns how many gates wait for an answer.
func (r Reader) CountOpenGates(ctx context.Context) (int, error) {
	n, _, err := first(ctx, r, scanValue[int], `SELECT COUNT(*) FROM gates WHERE is_open = 1`)
	return n, err
}

// Gate returns one gate, open or not.
func (r Reader) Gate(ctx context.Context, id int64) (fleet.Gate, error) {
	g, found, err := first(ctx, r, scanGate, `SELECT body, id, rev FROM gates WHERE id = $1`, id)
	if err == nil && !found {
		err = fleet.NotFound.Errorf("there is no gate %d", id).Try("`midwatch gate list` lists them")
	}
	return g, err
}

// NextGateID is NextTaskID for a gate.
func (r Reader) NextGateID(ctx context.Context) (int64, error) { return r.nextID(ctx, "gates") }

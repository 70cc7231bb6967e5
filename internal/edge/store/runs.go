package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

func scanRun(rows *sql.Rows) (run fleet.Run, err error) {
	err = scanRecord(rows, &run, &run.Rev)
	return run, err
}

// Run returns one run.
func (r Reader) Run(ctx context.Context, id fleet.RunID) (fleet.Run, error) {
	run, found, err := first(ctx, r, scanRun, `SELECT body, rev FROM runs WHERE task_id = $1 AND number = $2`, id.Task, id.Number)
	if err == nil && !found {
		err = fleet.NotFound.Errorf("there is no run %s", id).Try("`midwatch show %d` lists the task's runs", id.Task)
	}
	return run, err
}

// Runs returns a task's runs and landings, oldest first.
func (r Reader) Runs(ctx context.Context, id fleet.TaskID) ([]fleet.Run, error) {
	runs, err := collect(ctx, r, scanRun, `SELECT body, rev FROM runs WHERE task_id = $1 ORDER BY number`, id)
	slices.SortFunc(runs, func(a, b fleet.Run) int { return cmp.Compare(a.Epoch, b.Epoch) })
	return runs, err
}

// LiveRuns returns the runs on a host that have not ended.
func (r Reader) LiveRuns(ctx context.Context, host string) ([]fleet.Run, error) {
	return collect(ctx, r, scanRun, `SELECT body, rev FROM runs WHERE live = 1 AND host = $1 ORDER BY task_id`, host)
}

// RunHead is as much of a live run as the daemon needs in every cycle.
type RunHead struct {
	ID  fleet.RunID
	Rev fleet.Revision
}

// LiveRunHeads lists the runs on a host that have not ended, or that the host has yet to clear up after.
func (r Reader) LiveRunHeads(ctx context.Context, host string) ([]RunHead, error) {
	return collect(ctx, r, func(rows *sql.Rows) (h RunHead, err error) {
		err = rows.Scan(&h.ID.Task, &h.ID.Number, &h.Rev)
		return h, err
	}, `SELECT task_id, number, rev FROM runs WHERE live = 1 AND host = $1
		UNION ALL SELECT task_id, number, rev FROM runs WHERE abandoned = 1 AND host = $1`, host)
}

package store

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

// PipelineQueries reads pipelines.
type PipelineQueries struct{ r Reader }

// Pipelines returns the queries about pipelines.
func (r Reader) Pipelines() PipelineQueries { return PipelineQueries{r} }

func (w *writer) pipeline(p fleet.Pipeline) {
	w.put(p.Rev,
		`INSERT INTO pipelines (rev, id, body) VALUES ($1 + 1, $2, $3)`,
		`UPDATE pipelines SET rev = $1 + 1, body = $3 WHERE id = $2 AND rev = $1`,
		p.ID, body(w, p))
}

func (w *writer) schedule(s fleet.Schedule) {
	w.put(s.Rev,
		`INSERT INTO schedules (rev, name, active, env, body) VALUES ($1 + 1, $2, $3, $4, $5)`,
		`UPDATE schedules SET rev = $1 + 1, active = $3, env = $4, body = $5 WHERE name = $2 AND rev = $1`,
		s.Key(), flag(s.Active()), s.Env, body(w, s))
}

func scanPipeline(rows *sql.Rows) (p fleet.Pipeline, err error) {
	err = scanRecord(rows, &p, &p.Rev)
	return p, err
}

// Get returns one pipeline.
func (q PipelineQueries) Get(ctx context.Context, id int64) (fleet.Pipeline, error) {
	p, found, err := first(ctx, q.r, scanPipeline, `SELECT body, rev FROM pipelines WHERE id = $1`, id)
	if err == nil && !found {
		err = fleet.NotFound.Errorf("there is no pipeline %d", id).Try("`midwatch pipeline list` lists them")
	}
	return p, err
}

// List returns the latest pipelines, or those before an id, oldest first.
func (q PipelineQueries) List(ctx context.Context, before int64, limit int) ([]fleet.Pipeline, error) {
	all, err := collect(ctx, q.r, scanPipeline, `SELECT body, rev FROM pipelines WHERE id < $1 ORDER BY id DESC LIMIT $2`,
		cmp.Or(before, math.MaxInt64), limit)
	slices.Reverse(all)
	return all, err
}

// NextID is NextTaskID for a pipeline.
func (q PipelineQueries) NextID(ctx context.Context) (int64, error) {
	return q.r.nextID(ctx, "pipelines")
}

// AwaitingFix returns the pipelines in which a task waits for a fix to be added.
func (q PipelineQueries) AwaitingFix(ctx context.Context) (pipelines []int64, err error) {
	tasks, err := q.r.tasks(ctx, `WHERE state = 'pending' AND started = 1`)
	for _, t := range tasks {
		if t.AwaitsFix {
			pipelines = append(pipelines, t.Spec.Part.Pipeline)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(pipelines))), err
}

func scanSchedule(rows *sql.Rows) (s fleet.Schedule, err error) {
	err = scanRecord(rows, &s, &s.Rev)
	return s, err
}

// ScheduleQueries reads the schedules of pipelines.
type ScheduleQueries struct{ r Reader }

// Schedules returns the queries about schedules.
func (r Reader) Schedules() ScheduleQueries { return ScheduleQueries{r} }

// Active returns the schedules that have not been ended.
func (q ScheduleQueries) Active(ctx context.Context) ([]fleet.Schedule, error) {
	return collect(ctx, q.r, scanSchedule, `SELECT body, rev FROM schedules WHERE active = 1 ORDER BY name`)
}

// Get returns the schedule with a key, which is zero if there has never been one.
func (q ScheduleQueries) Get(ctx context.Context, key string) (fleet.Schedule, error) {
	s, _, err := first(ctx, q.r, scanSchedule, `SELECT body, rev FROM schedules WHERE name = $1`, key)
	return s, err
}

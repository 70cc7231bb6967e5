package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// These bound what Remarks reads, however long the history is.
const (
	latestDoubtful  = 100
	latestFollowed  = 200
	latestWarnings  = 500
	firstUnreviewed = 500
)

// Remarks returns the doubtful and the followed tasks, and the warnings that runs have given since a time and after an event.
// It leaves out the warnings of tasks that were cancelled or cleaned.
func (q HistoryQueries) Remarks(ctx context.Context, since time.Time, after int64) (remarks fleet.Remarks, err error) {
	if remarks.Doubtful, err = q.r.tasks(ctx, `WHERE doubtful = 1 ORDER BY id DESC LIMIT $1`, latestDoubtful); err != nil {
		return remarks, err
	}
	slices.Reverse(remarks.Doubtful)
	if remarks.DoubtfulCount, _, err = first(ctx, q.r, scanValue[int], `SELECT COUNT(*) FROM tasks WHERE doubtful = 1`); err != nil {
		return remarks, err
	}
	if remarks.Followed, err = q.r.tasks(ctx, `WHERE followed = 1 ORDER BY id DESC LIMIT $1`, latestFollowed); err != nil {
		return remarks, err
	}
	slices.Reverse(remarks.Followed)
	remarks.Warnings, err = q.warnings(ctx, since, after)
	return remarks, err
}

// Unreviewed returns the first tasks whose work waits for a review, the doubtful before the rest, and counts them all.
func (q HistoryQueries) Unreviewed(ctx context.Context) (tasks []fleet.Task, count int, err error) {
	if tasks, err = q.r.tasks(ctx, `WHERE unreviewed = 1 ORDER BY doubtful DESC, id LIMIT $1`, firstUnreviewed); err != nil {
		return nil, 0, err
	}
	count, err = q.CountUnreviewed(ctx)
	return tasks, count, err
}

// CountUnreviewed returns how many tasks wait for a review.
func (q HistoryQueries) CountUnreviewed(ctx context.Context) (int, error) {
	n, _, err := first(ctx, q.r, scanValue[int], `SELECT COUNT(*) FROM tasks WHERE unreviewed = 1`)
	return n, err
}

func (q HistoryQueries) warnings(ctx context.Context, since time.Time, after int64) (warnings []fleet.Warning, err error) {
	events, err := collect(ctx, q.r, func(rows *sql.Rows) (e fleet.Event, err error) {
		err = rows.Scan(instant{&e.At}, &e.Task, &e.Run, &e.Reason)
		return e, err
	}, `SELECT at, task_id, run, reason FROM events WHERE kind = $1 AND id > $2 ORDER BY id DESC LIMIT $3`,
		fleet.EventWarning, after, latestWarnings)
	if err != nil {
		return nil, err
	}
	for _, e := range slices.Backward(events) {
		if e.Run == 0 || e.At.Before(since) {
			continue
		}
		t, err := q.r.Task(ctx, e.Task)
		if err != nil {
			return nil, err
		}
		if t.State == fleet.TaskCancelled || t.Work.Cleaned {
			continue
		}
		i := slices.IndexFunc(warnings, func(w fleet.Warning) bool { return w.Message == e.Reason })
		if i < 0 {
			warnings = append(warnings, fleet.Warning{Message: e.Reason, Tasks: []fleet.TaskID{t.ID}})
		} else if !slices.Contains(warnings[i].Tasks, t.ID) {
			warnings[i].Tasks = append(warnings[i].Tasks, t.ID)
		}
	}
	return warnings, nil
}

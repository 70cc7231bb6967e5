package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Events returns the events after an id, in order: a task's, or all if task is 0.
func (r Reader) Events(ctx context.Context, task fleet.TaskID, after int64, limit int) ([]fleet.Event, error) {
	where, args := `id > $1`, []any{after, limit}
	if task != 0 {
		where, args = where+` AND task_id = $3`, append(args, task)
	}
	return collect(ctx, r, func(rows *sql.Rows) (e fleet.Event, err error) {
		var at int64
		err = rows.Scan(&e.ID, &at, &e.Actor, &e.Kind, &e.Task, &e.Run, &e.From, &e.To, &e.Reason)
		e.At = time.Unix(0, at).UTC()
		return e, err
	}, `SELECT id, at, actor, kind, task_id, run, from_state, to_state, reason FROM events WHERE `+where+` ORDER BY id LIMIT $2`, args...)
}

// LastEventID returns the id of the newest event, or 0.
func (r Reader) LastEventID(ctx context.Context) (int64, error) {
	id, _, err := first(ctx, r, scanValue[int64], `SELECT COALESCE(MAX(id), 0) FROM events`)
	return id, err
}

package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

func (r Reader) events(ctx context.Context, rest string, args ...any) ([]fleet.Event, error) {
	return collect(ctx, r, func(rows *sql.Rows) (e fleet.Event, err error) {
		err = rows.Scan(&e.ID, instant{&e.At}, &e.Actor, &e.Kind, &e.Task, &e.Run, &e.From, &e.To, &e.Reason)
		return e, err
	}, `SELECT id, at, actor, kind, task_id, run, from_state, to_state, reason FROM events `+rest, args...)
}

// Events returns the events after an id, in order: a task's, or all if task is 0.
func (r Reader) Events(ctx context.Context, task fleet.TaskID, after int64, limit int) ([]fleet.Event, error) {
	if task == 0 {
		return r.events(ctx, `WHERE id > $1 ORDER BY id LIMIT $2`, after, limit)
	}
	return r.events(ctx, `WHERE id > $1 AND task_id = $3 ORDER BY id LIMIT $2`, after, limit, task)
}

// AccountEvents returns the latest events of accounts since a time, in order.
func (r Reader) AccountEvents(ctx context.Context, since time.Time, limit int) ([]fleet.Event, error) {
	events, err := r.events(ctx, `WHERE kind = $1 AND at >= $2 ORDER BY id DESC LIMIT $3`, fleet.EventAccount, nanos(since), limit)
	slices.Reverse(events)
	return events, err
}

// EventsFromOutside returns a task's first events since a time that neither the daemon nor a run has caused.
func (r Reader) EventsFromOutside(ctx context.Context, task fleet.TaskID, since time.Time, limit int) ([]fleet.Event, error) {
	return r.events(ctx, `WHERE task_id = $1 AND at >= $2 AND actor <> 'daemon' AND actor NOT LIKE 'run %' ORDER BY id LIMIT $3`,
		task, nanos(since), limit)
}

// LastEventID returns the id of the newest event, or 0.
func (r Reader) LastEventID(ctx context.Context) (int64, error) {
	id, _, err := first(ctx, r, scanValue[int64], `SELECT COALESCE(MAX(id), 0) FROM events`)
	return id, err
}

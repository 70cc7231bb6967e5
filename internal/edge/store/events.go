package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// EventQueries reads the log of events.
type EventQueries struct{ r Reader }

// Events returns the queries about the log of events.
func (r Reader) Events() EventQueries { return EventQueries{r} }

func (q EventQueries) query(ctx context.Context, rest string, args ...any) ([]fleet.Event, error) {
	return collect(ctx, q.r, func(rows *sql.Rows) (e fleet.Event, err error) {
		err = rows.Scan(&e.ID, instant{&e.At}, &e.Actor, &e.Kind, &e.Task, &e.Run, &e.From, &e.To, &e.Reason)
		return e, err
	}, `SELECT id, at, actor, kind, task_id, run, from_state, to_state, reason FROM events `+rest, args...)
}

// After returns the events after an id, in order: a task's, or all if task is 0.
func (q EventQueries) After(ctx context.Context, task fleet.TaskID, after int64, limit int) ([]fleet.Event, error) {
	if task == 0 {
		return q.query(ctx, `WHERE id > $1 ORDER BY id LIMIT $2`, after, limit)
	}
	return q.query(ctx, `WHERE id > $1 AND task_id = $3 ORDER BY id LIMIT $2`, after, limit, task)
}

// OfAccounts returns the latest events of accounts since a time, in order.
func (q EventQueries) OfAccounts(ctx context.Context, since time.Time, limit int) ([]fleet.Event, error) {
	events, err := q.query(ctx, `WHERE kind = $1 AND at >= $2 ORDER BY id DESC LIMIT $3`, fleet.EventAccount, nanos(since), limit)
	slices.Reverse(events)
	return events, err
}

// FromOutside returns a task's first events since a time that neither the daemon nor a run has caused.
func (q EventQueries) FromOutside(ctx context.Context, task fleet.TaskID, since time.Time, limit int) ([]fleet.Event, error) {
	return q.query(ctx, `WHERE task_id = $1 AND at >= $2 AND actor <> 'daemon' AND actor NOT LIKE 'run %' ORDER BY id LIMIT $3`,
		task, nanos(since), limit)
}

// LastID returns the id of the newest event, or 0.
func (q EventQueries) LastID(ctx context.Context) (int64, error) {
	id, _, err := first(ctx, q.r, scanValue[int64], `SELECT COALESCE(MAX(id), 0) FROM events`)
	return id, err
}

// LastIDOfKind returns the id of the newest event of a kind, or 0.
func (q EventQueries) LastIDOfKind(ctx context.Context, kind fleet.EventKind) (int64, error) {
	id, _, err := first(ctx, q.r, scanValue[int64], `SELECT id FROM events WHERE kind = $1 ORDER BY id DESC LIMIT 1`, kind)
	return id, err
}

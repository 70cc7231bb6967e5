package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/midwatch/midwatch/internal/fleet"
)

// batchSize is how many statements go to the database at once.
const batchSize = 1000

type statement struct {
	query string
	args  []any
	// vital means that the transaction is stale unless the statement writes a row.
	vital bool
}

// writer is one transaction. After its first error it does nothing.
//
// Statements wait until one's result is needed, so that most transactions cost
// two exchanges with a server, however many records they have.
type writer struct {
	*Store
	ctx    context.Context
	conn   *sql.Conn
	change fleet.Change
	stirs  bool
	err    error

	waiting []statement
	// appends add to the tables that readers follow by id. They go last, under a
	// lock that is held until the commit. So ids follow the order of commits, and
	// a reader who resumes from the last one that it saw skips none.
	appends []statement
}

func (s *Store) transact(ctx context.Context, write func(*writer)) error {
	select {
	case s.writer <- struct{}{}:
		defer func() { <-s.writer }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	conn, err := s.conn(ctx)
	if err != nil {
		return err
	}
	// Once begun it runs to its end, so that the caller learns the true result.
	w := &writer{Store: s, ctx: context.WithoutCancel(ctx), conn: conn}
	defer func() { s.release(ctx, conn, w.err != nil) }()
	w.exec(s.beginWrite)
	write(w)
	w.flush() // What is stale is known before the commit is sent.
	if len(w.appends) > 0 {
		s.server.lockLog(w)
		each(w.appends, w.queue)
	}
	if w.stirs {
		s.server.stir(w)
	}
	w.exec(`COMMIT`)
	w.flush()
	return w.err
}

func each[T any](items []T, write func(T)) {
	for _, item := range items {
		write(item)
	}
}

func (w *writer) queue(s statement) {
	if len(w.waiting) == batchSize {
		w.flush()
	}
	w.waiting = append(w.waiting, s)
}

// flush sends what waits, and reports whether the last of it wrote a row.
func (w *writer) flush() (wrote bool) {
	if w.err == nil && len(w.waiting) > 0 {
		ctx, cancel := w.bound(w.ctx)
		defer cancel()
		wrote, w.err = w.send(ctx, w.conn, w.waiting)
		w.err = w.explain(w.err)
	}
	w.waiting = w.waiting[:0]
	return wrote
}

func (w *writer) exec(query string, args ...any) { w.queue(statement{query: query, args: args}) }

// wrote is exec for a caller who must know whether it wrote a row.
func (w *writer) wrote(query string, args ...any) bool {
	w.exec(query, args...)
	return w.flush()
}

// put inserts a new record, or updates one at the revision that was read. Both
// statements take that revision as $1.
func (w *writer) put(rev fleet.Revision, insert, update string, args ...any) {
	query := update
	if rev == 0 {
		query = insert
	}
	w.queue(statement{query, append([]any{rev}, args...), true})
}

// appendTo inserts a row under a table's next id.
func (w *writer) appendTo(table, columns, values string, args ...any) {
	query := `INSERT INTO ` + table + ` (id, ` + columns + `) VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM ` + table + `), ` + values + `)`
	w.appends = append(w.appends, statement{query: query, args: args})
}

// reader sees what the transaction has written so far.
func (w *writer) reader() Reader {
	w.flush()
	return w.through(w.conn)
}

func (w *writer) nextID(table string) (id int64) {
	if r := w.reader(); w.err == nil {
		id, w.err = r.nextID(w.ctx, table)
	}
	return id
}

func body[T any](w *writer, record T) string {
	data, err := json.Marshal(record)
	w.err = errors.Join(w.err, err)
	return string(data)
}

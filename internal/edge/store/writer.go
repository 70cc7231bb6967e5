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
// Statements are held back until the result of one is needed, so that most transactions
// cost two exchanges with a server, however many records they have.
type writer struct {
	store  *Store
	ctx    context.Context
	conn   *sql.Conn
	change fleet.Change
	err    error

	numbered   map[fleet.GateID]fleet.GateID // the ids that the change's new gates have got
	wakesHosts bool                          // the change is one that other hosts must hear of

	waiting []statement
	// appends add to the tables that readers follow by id. They go last, under a
	// lock that is held until the commit. So ids follow the order of commits, and
	// a reader who resumes from the last id that it saw skips none.
	appends []statement
}

func (s *Store) transact(ctx context.Context, write func(*writer)) error {
	if s.sight != nil {
		return errVeiled
	}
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
	// Once begun, a transaction runs to its end, so that the caller learns the true result.
	w := &writer{store: s, ctx: context.WithoutCancel(ctx), conn: conn}
	defer func() { s.release(ctx, conn, w.err != nil) }()
	w.exec(s.dialect.beginWrite)
	write(w)
	w.flush() // What is stale is known before the commit is sent.
	if len(w.appends) > 0 {
		s.server.lockLog(w)
		each(w.appends, w.queue)
	}
	if w.wakesHosts {
		s.server.wakeHosts(w)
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

// flush sends the waiting statements, and reports whether the last of them wrote a row.
func (w *writer) flush() (wrote bool) {
	if w.err == nil && len(w.waiting) > 0 {
		dialect := w.store.dialect
		ctx, cancel := dialect.bound(w.ctx)
		defer cancel()
		wrote, w.err = dialect.send(ctx, w.conn, w.waiting)
		w.err = dialect.explain(w.err)
	}
	w.waiting = w.waiting[:0]
	return wrote
}

func (w *writer) exec(query string, args ...any) { w.queue(statement{query: query, args: args}) }

// wrote is exec for a caller who must know whether the statement wrote a row.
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

// reader returns a reader that sees what the transaction has written so far.
func (w *writer) reader() Reader {
	w.flush()
	return w.store.through(w.conn)
}

func (w *writer) nextID(table string) (id int64) {
	r := w.reader()
	if w.err == nil {
		id, w.err = r.nextID(w.ctx, table)
	}
	return id
}

func body[T any](w *writer, record T) string {
	data, err := json.Marshal(record)
	w.err = errors.Join(w.err, err)
	return string(data)
}

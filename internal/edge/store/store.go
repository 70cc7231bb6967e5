// Package store keeps the fleet's records in a database.
//
// Callers read, decide, and commit a fleet.Change against the revisions that
// they read. The SQL is what SQLite and PostgreSQL have in common; all that is
// particular to either is in its dialect, in files of its name.
package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/midwatch/midwatch/internal/edge/mask"
	"github.com/midwatch/midwatch/internal/fleet"
)

// ErrStale means that a record changed after it was read, and nothing was written.
var ErrStale = errors.New("another change came first")

var errTryAgain error = fleet.Conflict.Errorf("%w", ErrStale).Try("try again")

// ErrUnreachable means that the database's server did not answer. It may answer again soon.
var ErrUnreachable = errors.New("cannot be reached")

// Store is an open database. It is safe for concurrent use.
type Store struct {
	Reader
	// Secrets filters every change. Whoever opens the store may replace it, before any other use.
	Secrets *mask.Filter

	db   *sql.DB
	name string // for people
	// writer queues this process's transactions, which is kinder than letting
	// them poll for the database's lock.
	writer chan struct{}
	id     string
	group  group
	server *server // nil unless hosts share the store
}

// dialect is what differs between databases.
type dialect struct {
	beginRead, beginWrite string
	// claim ends a query for tasks that many race to take.
	claim string
	// now is the database's clock, in Unix nanoseconds.
	now string
	// bound limits one exchange with the database.
	bound func(context.Context) (context.Context, context.CancelFunc)
	// args returns arguments as the driver can take them.
	args func([]any) []any
	// send runs statements in order, and reports whether the last wrote a row.
	send func(context.Context, *sql.Conn, []statement) (bool, error)
	// explain turns a driver's error into one for people.
	explain func(error) error
}

// Shared reports whether many hosts can use the store.
func (s *Store) Shared() bool { return s.server != nil }

// Name says which store it is, with no password.
func (s *Store) Name() string { return s.name }

// ID is random, and tells this store's refs and worktrees from another's.
func (s *Store) ID() string { return s.id }

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

// Reader answers queries.
type Reader struct {
	dialect *dialect
	q       querier
	// locking ends a query of the queue. Within Exclusive it is the dialect's claim, and otherwise empty.
	locking string
	sight   Sight // is nil unless the store is veiled
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// through returns a reader whose queries go through q.
func (s *Store) through(q querier) Reader { return Reader{dialect: s.dialect, q: q, sight: s.sight} }

// View gives read a state of the store that no commit changes meanwhile.
func (s *Store) View(ctx context.Context, read func(Reader) error) error {
	conn, err := s.conn(ctx)
	if err != nil {
		return err
	}
	defer s.release(ctx, conn, true)
	bounded, cancel := s.dialect.bound(ctx)
	defer cancel()
	if _, err := conn.ExecContext(bounded, s.dialect.beginRead); err != nil {
		return s.failure(ctx, err)
	}
	return read(s.through(conn))
}

func (s *Store) conn(ctx context.Context) (*sql.Conn, error) {
	s.server.keepTime(ctx, s.Reader)
	bounded, cancel := s.dialect.bound(ctx)
	defer cancel()
	conn, err := s.db.Conn(bounded)
	return conn, s.failure(ctx, err)
}

// release gives a connection back to the pool, but never while it is still in a transaction.
func (s *Store) release(ctx context.Context, conn *sql.Conn, inTransaction bool) {
	if inTransaction {
		ctx, cancel := s.dialect.bound(context.WithoutCancel(ctx))
		defer cancel()
		if _, err := conn.ExecContext(ctx, `ROLLBACK`); err != nil && !rolledBackBySQLite(err) {
			discard(conn)
		}
	}
	_ = conn.Close()
}

func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }

// failure explains an error, but does not blame the database if the caller has stopped waiting.
func (r Reader) failure(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return r.dialect.explain(err)
}

// Update commits the change that decide makes from a view of the store. It calls decide
// again for as long as other changes come first.
func (s *Store) Update(ctx context.Context, decide func(Reader) (fleet.Change, error)) error {
	return whileStale(func() error {
		var change fleet.Change
		err := s.View(ctx, func(r Reader) (err error) {
			change, err = decide(r)
			return err
		})
		if err != nil {
			return err
		}
		return s.Commit(ctx, change)
	})
}

func whileStale(commit func() error) error {
	const maxTries = 200
	for try := 1; ; try++ {
		if err := commit(); !errors.Is(err, ErrStale) || try == maxTries {
			return err
		}
		time.Sleep(rand.N(time.Duration(min(try, 30)) * time.Millisecond))
	}
}

// collect runs a query and scans each row.
func collect[T any](ctx context.Context, r Reader, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	bounded, cancel := r.dialect.bound(ctx)
	defer cancel()
	rows, err := r.q.QueryContext(bounded, query, r.dialect.args(args)...)
	if err != nil {
		return nil, r.failure(ctx, err)
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		v, err := scan(rows)
		if err != nil {
			return nil, r.failure(ctx, err)
		}
		all = append(all, v)
	}
	if err := rows.Err(); err != nil || r.sight == nil {
		return all, r.failure(ctx, err)
	}
	return all, veil(ctx, r, all)
}

// params collects the arguments of a query that is put together.
type params []any

// add returns the placeholder for a value.
func (p *params) add(v any) string {
	*p = append(*p, v)
	return "$" + strconv.Itoa(len(*p))
}

// first is collect for at most one row.
func first[T any](ctx context.Context, r Reader, scan func(*sql.Rows) (T, error), query string, args ...any) (v T, found bool, err error) {
	all, err := collect(ctx, r, scan, query, args...)
	if len(all) == 0 {
		return v, false, err
	}
	return all[0], true, nil
}

// nextID numbers a new row. Of two callers who get the same id, the second finds its commit stale.
func (r Reader) nextID(ctx context.Context, table string) (int64, error) {
	id, _, err := first(ctx, r, scanValue[int64], `SELECT COALESCE(MAX(id), 0) + 1 FROM `+table)
	return id, err
}

func scanValue[T any](rows *sql.Rows) (v T, err error) {
	err = rows.Scan(&v)
	return v, err
}

// scanRecord reads a row that is a body, and then the given columns.
func scanRecord[T any](rows *sql.Rows, record *T, columns ...any) error {
	var body []byte
	if err := rows.Scan(append([]any{&body}, columns...)...); err != nil {
		return err
	}
	if err := json.Unmarshal(body, record); err != nil {
		return fmt.Errorf("%w: a record cannot be read: %w", errDamaged, err)
	}
	return nil
}

func nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

// instant scans what nanos has stored.
type instant struct{ *time.Time }

func (t instant) Scan(column any) error {
	var n sql.NullInt64
	err := n.Scan(column)
	*t.Time = time.Time{}
	if n.Int64 != 0 {
		*t.Time = time.Unix(0, n.Int64).UTC()
	}
	return err
}

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Package store keeps the fleet's records in a database.
//
// Callers read, decide, and commit a fleet.Change against the revisions that
// they read. The SQL is what SQLite and PostgreSQL have in common; all that is
// particular to SQLite is in sqlite.go.
package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// ErrStale means that a record changed after it was read, and nothing was written.
var ErrStale = errors.New("another change came first")

// Store is an open database. It is safe for concurrent use.
type Store struct {
	Reader
	db   *sql.DB
	name string // for people
	// writer queues this process's transactions, which is kinder than letting
	// them poll for the database's lock.
	writer chan struct{}
	id     string
}

// ID is random, and tells this store's refs and worktrees from another's.
func (s *Store) ID() string { return s.id }

// Version returns the database's schema, and fails if that is newer than this program.
func (s *Store) Version(ctx context.Context) (int64, error) {
	version, _, err := first(ctx, s.Reader, scanValue[int64], `SELECT MAX(version_id) FROM goose_db_version`)
	if err == nil && version > Schema {
		err = fleet.Failure.Errorf("the database %s has schema %d, and this midwatch knows only up to %d", s.name, version, Schema).
			Try("use the newer midwatch that wrote it")
	}
	return version, err
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

// Reader answers queries.
type Reader struct {
	q interface {
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
	// explain turns a driver's error into one for people.
	explain func(error) error
}

// View gives read a state of the store that no commit changes meanwhile.
func (s *Store) View(ctx context.Context, read func(Reader) error) error {
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return s.explain(err)
	}
	defer func() { _ = tx.Rollback() }()
	return read(Reader{tx, s.explain})
}

// Update commits what decide makes of the store, and asks it again for as long
// as other changes come first.
func (s *Store) Update(ctx context.Context, decide func(Reader) (fleet.Change, error)) error {
	const maxTries = 200
	for try := 1; ; try++ {
		var change fleet.Change
		err := s.View(ctx, func(r Reader) (err error) {
			change, err = decide(r)
			return err
		})
		if err != nil {
			return err
		}
		if err = s.Commit(ctx, change); !errors.Is(err, ErrStale) || try == maxTries {
			return err
		}
		time.Sleep(rand.N(time.Duration(min(try, 30)) * time.Millisecond))
	}
}

// collect runs a query and scans each row.
func collect[T any](ctx context.Context, r Reader, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := r.q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, r.explain(err)
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		v, err := scan(rows)
		if err != nil {
			return nil, r.explain(err)
		}
		all = append(all, v)
	}
	return all, r.explain(rows.Err())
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
	if *t.Time = (time.Time{}); n.Int64 != 0 {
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

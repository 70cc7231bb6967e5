// Package sqlite keeps a memory in one SQLite file, indexed with FTS5. Any
// number of processes on a host may open and write the file at once.
//
// Importing it makes the back end "sqlite", also named "cognitive", known to
// [memory.Open].
package sqlite

import (
	"context"
	"database/sql"
	_ "embed" // for the schema
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/midwatch/midwatch/memory"
)

// ErrNewerSchema means that a later version of this package wrote the file.
var ErrNewerSchema = errors.New("its schema is newer than this program")

const (
	schemaVersion = 1
	applicationID = 0x6d776d6d // "mwmm"

	// SQLite's own wait for a lock cannot be cancelled, so it is short and repeated.
	options = "mode=rw&_txlock=immediate&_pragma=busy_timeout(100)&_pragma=synchronous(FULL)&_pragma=cache_size(-16384)" +
		"&_pragma=secure_delete(1)"
	maxWait = time.Minute
)

//go:embed schema.sql
var schema string

func init() {
	memory.Register("sqlite", connect)
	memory.Register("cognitive", connect)
}

// Open opens the memory in a file. If need be it makes the file, with mode
// 0600, and its folders, with mode 0700.
func Open(ctx context.Context, path string) (*memory.Store, error) {
	return memory.Open(ctx, "sqlite", path)
}

type backend struct {
	db     *sql.DB
	writer chan struct{} // Writers in one process queue here, where they need not poll.
}

func connect(ctx context.Context, path string) (_ memory.Backend, err error) {
	if path == "" {
		return nil, fmt.Errorf("%w location: the sqlite memory needs a file's path", memory.ErrInvalid)
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("open the memory %s: %w", path, err)
		}
	}()
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := create(absolute); err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: absolute, RawQuery: options}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(4)
	b := &backend{db: db, writer: make(chan struct{}, 1)}
	if err := b.prepare(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return b, nil
}

// Closing a descriptor drops all of a process's locks on the file, so nothing
// may connect to a new file until create has closed it.
var creating sync.Mutex

// create makes the file private before anything is in it. SQLite gives its
// write-ahead log the same mode.
func create(path string) error {
	creating.Lock()
	defer creating.Unlock()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case info.Size() == 0:
		return os.Chmod(path, 0o600)
	default:
		return nil
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

// prepare gives an empty database its schema, and leaves any other untouched.
func (b *backend) prepare(ctx context.Context) error {
	var empty bool
	look := func(tx *sql.Tx) (err error) {
		empty, err = identify(ctx, tx)
		return err
	}
	if err := b.transact(ctx, reading, look); err != nil || !empty {
		return err
	}
	err := whileBusy(ctx, func() error {
		_, err := b.db.ExecContext(ctx, `PRAGMA journal_mode = WAL`)
		return err
	})
	if err != nil {
		return err
	}
	return b.transact(ctx, writing, func(tx *sql.Tx) error {
		if err := look(tx); err != nil || !empty { // Another process may have come first.
			return err
		}
		stamp := fmt.Sprintf(" PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, schemaVersion)
		_, err := tx.ExecContext(ctx, schema+stamp)
		return err
	})
}

// identify fails unless the database is empty or a memory that this package knows.
func identify(ctx context.Context, tx *sql.Tx) (empty bool, err error) {
	var application int
	const query = `SELECT application_id, NOT EXISTS (SELECT 1 FROM sqlite_schema) FROM pragma_application_id`
	if err := tx.QueryRowContext(ctx, query).Scan(&application, &empty); err != nil {
		return false, err
	}
	if !empty && application != applicationID {
		return false, errors.New("it is a database of something else")
	}
	return empty, checkVersion(ctx, tx)
}

func checkVersion(ctx context.Context, tx *sql.Tx) error {
	var version int
	if err := tx.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&version); err != nil {
		return err
	}
	if version > schemaVersion {
		return fmt.Errorf("%w (%d, against %d): use the version that wrote it", ErrNewerSchema, version, schemaVersion)
	}
	return nil
}

var (
	reading = sql.TxOptions{ReadOnly: true}
	writing = sql.TxOptions{}
)

func (b *backend) transact(ctx context.Context, mode sql.TxOptions, do func(*sql.Tx) error) error {
	return whileBusy(ctx, func() error {
		tx, err := b.db.BeginTx(ctx, &mode)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // It fails only when the transaction is over.
		if err := do(tx); err != nil {
			return err
		}
		return tx.Commit()
	})
}

// whileBusy repeats try for as long as it meets another connection's lock.
func whileBusy(ctx context.Context, try func() error) error {
	const primary = 0xff
	for start := time.Now(); ; {
		err := try()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if e, ok := errors.AsType[*sqlite.Error](err); !ok || e.Code()&primary != codes.SQLITE_BUSY || time.Since(start) > maxWait {
			return err
		}
		time.Sleep(time.Millisecond) // Where waiting could deadlock, SQLite has not waited.
	}
}

func (b *backend) Close() error { return b.db.Close() }

package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Schema is the number of the last migration.
const Schema = 1

//go:embed migrations/*.sql
var migrations embed.FS

// ErrNeedsMigration means that the database is absent or older than this program.
var ErrNeedsMigration = errors.New("the database needs migrating")

var errDamaged = errors.New("damaged")

// Open opens a SQLite database that Migrate has made. It never makes one.
func Open(ctx context.Context, path string) (*Store, error) {
	s, version, err := connect(ctx, path)
	if err != nil {
		return nil, err
	}
	if version < Schema {
		err = ErrNeedsMigration
	} else {
		s.id, _, err = first(ctx, s.Reader, scanValue[string], `SELECT value FROM meta WHERE name = 'id'`)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// Migrate makes the database or brings it up to date. The caller keeps all
// other writers away.
func Migrate(ctx context.Context, path string) error {
	if !files.Exists(path) {
		return create(ctx, path)
	}
	s, _, err := connect(ctx, path)
	if err != nil {
		return err
	}
	return errors.Join(s.explain(migrate(ctx, s.db)), s.Close())
}

// create builds the database under another name. To SQLite an empty file is an
// empty database; this way, one at path can only be a damaged one.
func create(ctx context.Context, path string) error {
	draft := path + ".new"
	for _, leftover := range []string{draft, draft + "-wal", draft + "-shm", path + "-wal", path + "-shm"} {
		_ = os.Remove(leftover)
	}
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	db, err := sql.Open("sqlite", source(draft)+"&_pragma=journal_mode(WAL)")
	if err != nil {
		return err
	}
	if err = migrate(ctx, db); err == nil {
		_, err = db.ExecContext(ctx, `INSERT INTO meta (name, value) VALUES ('id', $1)`, strings.ToLower(rand.Text()[:8]))
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return fmt.Errorf("make the database %s: %w", path, err)
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return files.SyncDir(filepath.Dir(path))
}

func migrate(ctx context.Context, db *sql.DB) error {
	scripts, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, scripts)
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

func source(path string) string {
	// Writers take the lock as they begin: one that upgrades from reading fails
	// at once instead of waiting. They wait long enough for the largest file of tasks.
	const options = "mode=rw&_txlock=immediate&_pragma=busy_timeout(60000)&_pragma=synchronous(FULL)&_pragma=foreign_keys(ON)"
	return (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String()
}

func connect(ctx context.Context, path string) (s *Store, version int64, err error) {
	explain := func(err error) error { return explainSQLite(path, err) }
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, 0, ErrNeedsMigration
	case err != nil:
		return nil, 0, explain(err)
	case info.Size() == 0: // Opening it would also discard its write-ahead log.
		return nil, 0, explain(fmt.Errorf("%w: the file is empty", errDamaged))
	}
	db, err := sql.Open("sqlite", source(path))
	if err != nil {
		return nil, 0, explain(err)
	}
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(4)
	s = &Store{Reader: Reader{db, explain}, db: db, name: path, writer: make(chan struct{}, 1)}

	if version, err = s.Version(ctx); err != nil {
		_ = db.Close()
		return nil, 0, err
	}
	return s, version, nil
}

// Check reads the whole database, and fails if any of it is damaged.
func (s *Store) Check(ctx context.Context) error {
	verdict, _, err := first(ctx, s.Reader, scanValue[string], `PRAGMA quick_check(1)`)
	if err == nil && verdict != "ok" {
		err = s.explain(fmt.Errorf("%w: %s", errDamaged, verdict))
	}
	return err
}

func explainSQLite(path string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		const primary = 0xff
		switch code := e.Code(); {
		case code == codes.SQLITE_CONSTRAINT_PRIMARYKEY || code == codes.SQLITE_CONSTRAINT_UNIQUE:
			err = ErrStale
		case code&primary == codes.SQLITE_CORRUPT || code&primary == codes.SQLITE_NOTADB || strings.Contains(e.Error(), "no such table"):
			err = fmt.Errorf("%w: %w", errDamaged, err)
		}
	}
	switch {
	case errors.Is(err, ErrStale):
		return fleet.Conflict.Errorf("%w", err).Try("try again")
	case errors.Is(err, errDamaged):
		return Unusable(path, err)
	}
	return fmt.Errorf("the database %s: %w", path, err)
}

// Unusable is the error for a database that is damaged or missing.
func Unusable(path string, cause error) error {
	return fleet.Failure.Errorf("the database %s is %w", path, cause).
		Try("nothing was changed, and your branches are intact. Restore the file from a backup or with sqlite3's .recover, "+
			"or start afresh by moving all of %s aside", filepath.Dir(path))
}

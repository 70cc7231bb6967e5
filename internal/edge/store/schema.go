package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"io/fs"
	"strings"

	"github.com/pressly/goose/v3"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Schema is the number of the last migration.
const Schema = 3

//go:embed migrations/*.sql
var migrations embed.FS

// ErrNeedsMigration means that the database is absent or older than this program.
var ErrNeedsMigration = errors.New("the database needs migrating")

// Version returns the database's schema, and fails if that is newer than this program.
func (s *Store) Version(ctx context.Context) (int64, error) {
	version, _, err := first(ctx, s.Reader, scanValue[int64], versionQuery)
	if err == nil && version > Schema {
		err = tooNew(s.name, version)
	}
	return version, err
}

const versionQuery = `SELECT MAX(version_id) FROM goose_db_version`

func tooNew(name string, version int64) error {
	return fleet.Failure.Errorf("the database %s has schema %d, and %w knows only up to %d", name, version, ErrNewer, Schema).
		Try("use the newer midwatch that wrote it")
}

// ErrNewer means that a later midwatch has migrated the database.
var ErrNewer = errors.New("this midwatch")

// migrate also gives a new store its id.
func migrate(ctx context.Context, dialect goose.Dialect, db *sql.DB) error {
	scripts, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, scripts)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	id := strings.ToLower(rand.Text()[:8])
	_, err = db.ExecContext(ctx, `INSERT INTO meta (name, value) VALUES ('id', $1) ON CONFLICT DO NOTHING`, id)
	return err
}

func (s *Store) readID(ctx context.Context) (err error) {
	s.id, _, err = first(ctx, s.Reader, scanValue[string], `SELECT value FROM meta WHERE name = 'id'`)
	return err
}

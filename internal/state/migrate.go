package state

import (
	"context"
	"errors"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/home"
)

// openLocal opens a folder's own database for a caller that does not hold the daemon's lock.
func openLocal(ctx context.Context, dir home.Dir) (own *store.Store, err error) {
	err = files.Poll(ctx, func() (done bool, err error) {
		own, err = store.Open(ctx, dir.Database())
		if !errors.Is(err, store.ErrNeedsMigration) {
			return true, err
		}
		return false, tryMigrate(ctx, dir)
	})
	return own, err
}

// openLocked is openLocal for the holder of the daemon's lock.
func openLocked(ctx context.Context, dir home.Dir) (*store.Store, error) {
	if err := migrate(ctx, dir); err != nil {
		return nil, err
	}
	return store.Open(ctx, dir.Database())
}

// tryMigrate does nothing if another process has the daemon's lock, since that process may be migrating too.
func tryMigrate(ctx context.Context, dir home.Dir) error {
	switch daemon := dir.Daemon(); {
	case daemon.Running && daemon.Schema < store.Schema:
		return daemon.Terminate(ctx)
	case daemon.Running && !files.Exists(dir.Database()):
		return store.Unusable(dir.Database(), errors.New("missing, though a daemon has it open"))
	}
	lock, err := dir.Lock(ctx, 50*time.Millisecond)
	if errors.Is(err, files.ErrLocked) {
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.Release()
	if dir.HasRuns() { // Old keepers start the daemon from the folder's copy of the binary, which must know the new schema.
		if err := dir.Install(); err != nil {
			return err
		}
	}
	return migrate(ctx, dir)
}

// migrate makes a folder's database or brings it up to date. The caller holds the daemon's lock.
func migrate(ctx context.Context, dir home.Dir) error {
	if !files.Exists(dir.Database()) && dir.HasRuns() {
		return store.Unusable(dir.Database(), errors.New("missing, though tasks have run here"))
	}
	return store.Migrate(ctx, dir.Database())
}

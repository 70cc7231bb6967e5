package service

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/store"
)

// Open opens the state folder that env names. Unless hosts share the store, it fails if there is no state yet.
func Open(ctx context.Context, env proc.Env) (*Service, error) {
	dir, err := home.Find(env)
	if err != nil {
		return nil, err
	}
	if files.Exists(dir.Database()) || dir.HasRuns() {
		return open(ctx, dir, env)
	}
	if address, err := storeAddress(dir, env); err != nil {
		return nil, err
	} else if address == "" {
		return nil, fleet.NotFound.Errorf("there are no tasks yet, and no state in %s", dir).Try("`midwatch run \"…\"` starts one")
	}
	return Create(ctx, env)
}

// Create is Open, but makes the state if there is none.
func Create(ctx context.Context, env proc.Env) (*Service, error) {
	dir, err := home.Find(env)
	if err == nil {
		err = dir.Create()
	}
	if err != nil {
		return nil, err
	}
	return open(ctx, dir, env)
}

func open(ctx context.Context, dir home.Dir, env proc.Env) (s *Service, err error) {
	s = &Service{Home: dir, env: env}
	older := dir.Daemon()
	if s.store, err = openStore(ctx, dir, env, "", s.openLocal); err != nil {
		return nil, err
	}
	if s.Actor, err = s.whoCalls(ctx); err == nil && older.Running && older.Schema < store.Schema {
		err = s.Revive(ctx) // It was dismissed for the migration.
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// OpenStore opens a folder's store for its daemon, which holds its lock.
func OpenStore(ctx context.Context, dir home.Dir, env proc.Env) (*store.Store, error) {
	return openStore(ctx, dir, env, dir.Host(), func(ctx context.Context) (*store.Store, error) {
		if err := Migrate(ctx, dir); err != nil {
			return nil, err
		}
		return store.Open(ctx, dir.Database())
	})
}

// storeAddress returns that of the shared store that a caller is to use, or nothing for the folder's own.
func storeAddress(dir home.Dir, env proc.Env) (string, error) {
	joined, err := dir.Joined()
	if _, inside := Within(env); inside || err != nil {
		return joined.URL, err
	}
	settings, err := LoadConfig(env, "")
	switch {
	case err != nil && joined.ID == "" && !files.Exists(dir.Database()) && strings.Contains(err.Error(), "store."):
		return "", err
	case err != nil: // Looking at tasks must not depend on them.
		return joined.URL, nil //nolint:nilerr // Whoever needs the settings reports it.
	case settings.Store.URL != "" || joined.ID == "":
		return settings.Store.URL, nil
	case dir.HasRuns() || dir.Host() != "":
		return "", fleet.Invalid.Errorf("the state folder %s belongs to the database %s, and store.url is not set", dir, config.ShowStore(joined.URL)).
			Try("set it, or set %s to another folder", home.EnvHome)
	}
	return "", dir.Unjoin() // It has only ever looked.
}

// openStore never lets a folder with one store's tasks be used for another's.
func openStore(ctx context.Context, dir home.Dir, env proc.Env, host string, local func(context.Context) (*store.Store, error)) (*store.Store, error) {
	address, err := storeAddress(dir, env)
	if err != nil {
		return nil, err
	} else if address == "" {
		return local(ctx)
	}
	shared, err := store.Connect(ctx, address, host)
	if err != nil {
		return nil, err
	}
	if err := bind(ctx, dir, home.Joined{ID: shared.ID(), URL: address}, local); err != nil {
		_ = shared.Close()
		return nil, err
	}
	return shared, nil
}

func bind(ctx context.Context, dir home.Dir, to home.Joined, local func(context.Context) (*store.Store, error)) error {
	was, err := dir.Joined()
	switch {
	case err != nil || was == to:
		return err
	case was.ID == to.ID:
		return dir.Join(to)
	case was.ID != "" && dir.HasRuns():
		return fleet.Invalid.Errorf("the state folder %s has the runs of another store than the one in %s", dir, config.ShowStore(to.URL)).
			Try("see that store.url is right, or set %s to another folder", home.EnvHome)
	case was.ID == "" && (files.Exists(dir.Database()) || dir.HasRuns()):
		own, err := local(ctx)
		if err != nil {
			return err
		}
		defer own.Close()
		if next, err := own.NextTaskID(ctx); err != nil {
			return err
		} else if next > 1 && own.ID() != to.ID {
			return fleet.Invalid.Errorf("store.url is set, but the state folder %s has tasks of its own", dir).
				Try("`midwatch store copy` moves them there; or set %s to another folder", home.EnvHome)
		}
	}
	if daemon := dir.Daemon(); daemon.Running { // It serves a store that has nothing for it.
		if err := daemon.Dismiss(ctx); err != nil {
			return err
		}
	}
	return dir.Join(to)
}

func (s *Service) openLocal(ctx context.Context) (own *store.Store, err error) {
	err = files.Poll(ctx, func() (done bool, err error) {
		if own, err = store.Open(ctx, s.Home.Database()); !errors.Is(err, store.ErrNeedsMigration) {
			return true, err
		}
		return false, s.migrate(ctx)
	})
	return own, err
}

// migrate does nothing if another process has the lock and may be doing the same.
func (s *Service) migrate(ctx context.Context) error {
	if daemon := s.Home.Daemon(); daemon.Running && daemon.Schema < store.Schema {
		return daemon.Dismiss(ctx)
	} else if daemon.Running && !files.Exists(s.Home.Database()) {
		return store.Unusable(s.Home.Database(), errors.New("missing, though a daemon has it open"))
	}
	lock, err := s.Home.Lock(ctx, 50*time.Millisecond)
	if errors.Is(err, files.ErrLocked) {
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.Release()
	if s.Home.HasRuns() { // Old keepers start the daemon from that copy, which must know the new schema.
		if err := s.Home.Install(); err != nil {
			return err
		}
	}
	return Migrate(ctx, s.Home)
}

// Migrate makes a folder's database or brings it up to date. The caller holds
// the daemon's lock.
func Migrate(ctx context.Context, dir home.Dir) error {
	if !files.Exists(dir.Database()) && dir.HasRuns() {
		return store.Unusable(dir.Database(), errors.New("missing, though tasks have run here"))
	}
	return store.Migrate(ctx, dir.Database())
}

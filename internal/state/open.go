package state

import (
	"context"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/mask"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

// Open opens the state folder that env names. Unless hosts share the store, it fails if there is no state yet.
func Open(ctx context.Context, env proc.Env) (*State, error) {
	dir, err := home.Find(env)
	if err != nil {
		return nil, err
	}
	if files.Exists(dir.Database()) || dir.HasRuns() {
		return open(ctx, dir, env)
	}
	address, err := storeAddress(dir, env)
	if err != nil {
		return nil, err
	}
	if address == "" {
		return nil, fleet.NotFound.Errorf("there are no tasks yet, and no state in %s", dir).Try("`midwatch run \"…\"` starts one")
	}
	return Create(ctx, env)
}

// Create is Open, but makes the state if there is none.
func Create(ctx context.Context, env proc.Env) (*State, error) {
	dir, err := home.Find(env)
	if err == nil {
		err = dir.Create()
	}
	if err != nil {
		return nil, err
	}
	return open(ctx, dir, env)
}

func open(ctx context.Context, dir home.Dir, env proc.Env) (s *State, err error) {
	if env.Sandboxed() && (files.Forbidden(dir.Database()) || files.Forbidden(dir.JoinedFile())) {
		return nil, fleet.Conflict.Errorf("this run's sandbox hides the state folder %s", dir).
			Try("a run's own commands reach it only while %s and %s are as the run got them", home.EnvRun, home.EnvStep)
	}
	s = &State{Home: dir, Env: env}
	daemon := dir.Daemon()
	if s.Store, err = openStore(ctx, dir, env, "", openLocal); err != nil {
		return nil, err
	}
	s.Actor, err = s.whoCalls(ctx)
	if err == nil {
		err = s.checkRun(ctx, s.limitSight)
	}
	if err == nil && daemon.Running && daemon.Schema < store.Schema {
		err = s.ReviveDaemon(ctx) // The migration has dismissed the older daemon.
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// whoCalls checks a run's marker as well as its id, since a run may start a midwatch with another state folder, where
// the same id means some other run.
func (s *State) whoCalls(ctx context.Context) (fleet.Actor, error) {
	person := fleet.Actor{Kind: fleet.ByPerson, Name: s.Env.Get("USER")}
	id, err := fleet.ParseRunID(s.Env.Get(home.EnvRun))
	if err != nil {
		return person, nil //nolint:nilerr // A caller with no run id is a person.
	}
	run, err := s.Store.Run(ctx, id)
	unknown := fleet.NotFound.Of(err) || err == nil && !run.HasMarker(s.Env.Get(home.EnvMarker))
	if !unknown {
		return fleet.Actor{Kind: fleet.ByRun, Run: id}, err
	}
	if _, _, inside := EnclosingStep(s.Env); inside { // A clerk must never pass for a person.
		return fleet.Actor{}, fleet.Conflict.Errorf("this step belongs to no run that is on record")
	}
	return person, nil
}

// OpenStore opens a folder's store for its daemon, which holds the folder's lock.
func OpenStore(ctx context.Context, dir home.Dir, env proc.Env) (*store.Store, error) {
	return openStore(ctx, dir, env, dir.Host(), openLocked)
}

// localOpener opens the database that is in a state folder, and migrates it if need be.
type localOpener func(context.Context, home.Dir) (*store.Store, error)

// openStore opens the store that a caller is to use, which then masks the caller's secrets.
func openStore(ctx context.Context, dir home.Dir, env proc.Env, host string, local localOpener) (*store.Store, error) {
	s, err := connect(ctx, dir, env, host, local)
	if err == nil {
		s.Secrets = mask.NewFilter(dir, env, s.Shared())
	}
	return s, err
}

// connect never lets a folder that has one store's tasks be used for another's.
func connect(ctx context.Context, dir home.Dir, env proc.Env, host string, local localOpener) (*store.Store, error) {
	address, err := storeAddress(dir, env)
	if err != nil {
		return nil, err
	}
	if address == "" {
		return local(ctx, dir)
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

// storeAddress returns the address of the shared store that a caller is to use, or nothing for the folder's own.
func storeAddress(dir home.Dir, env proc.Env) (string, error) {
	joined, err := dir.Joined()
	if _, _, inside := EnclosingStep(env); inside || err != nil {
		return joined.URL, err
	}
	settings, err := LoadConfig(env, "")
	switch {
	case config.RefusesStore(err) && joined.ID == "" && !files.Exists(dir.Database()):
		return "", err // Or a mistyped store.url would make a new local database.
	case err != nil: // Looking at tasks must not depend on the settings.
		return joined.URL, nil //nolint:nilerr // Whoever needs the settings reports the error.
	case settings.Store.URL != "" || joined.ID == "":
		return settings.Store.URL, nil
	case dir.HasRuns() || dir.Host() != "":
		database := config.ShowStore(joined.URL)
		return "", fleet.Invalid.Errorf("the state folder %s belongs to the database %s, and store.url is not set", dir, database).
			Try("set it, or set %s to another folder", home.EnvHome)
	}
	return "", dir.Unjoin() // The folder has only ever been used to look at that store.
}

// bind records which shared store a folder belongs to.
func bind(ctx context.Context, dir home.Dir, to home.Joined, local localOpener) error {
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
		own, err := local(ctx, dir)
		if err != nil {
			return err
		}
		defer own.Close()
		next, err := own.NextTaskID(ctx)
		if err != nil {
			return err
		}
		if next > 1 && own.ID() != to.ID {
			return fleet.Invalid.Errorf("store.url is set, but the state folder %s has tasks of its own", dir).
				Try("`midwatch store copy` moves them there; or set %s to another folder", home.EnvHome)
		}
	}
	if daemon := dir.Daemon(); daemon.Running { // The daemon serves the earlier store, which has no work for it.
		if err := daemon.Terminate(ctx); err != nil {
			return err
		}
	}
	return dir.Join(to)
}

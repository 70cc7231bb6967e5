package state

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/memory"
)

// Copied tells what CopyStore did.
type Copied struct {
	To       string       `json:"to"`
	Host     string       `json:"host"` // that the state folder now is
	Rows     store.Copied `json:"rows"`
	Memories int          `json:"memories"`
	// Configured means that store.url names the new database already.
	Configured bool `json:"configured"`
}

// CopyStore moves a state folder's own store and memory to an empty shared database, by default that of store.url.
// It ends the daemon, and leaves the runs alive.
func CopyStore(ctx context.Context, env proc.Env, address string) (copied Copied, err error) {
	settings, err := LoadConfig(env, "")
	if err != nil {
		return copied, err
	}
	address = cmp.Or(address, settings.Store.URL)
	if address == "" {
		return copied, fleet.Invalid.Errorf("there is no database to copy to").Try("name one with --to, or with store.url")
	}
	if err := config.CheckStore(address); err != nil {
		return copied, fleet.Invalid.Errorf("--to: %w", err)
	}
	s, err := openOwn(ctx, env)
	if err != nil {
		return copied, err
	}
	defer s.Close()
	to, err := store.Connect(ctx, address, "")
	if err != nil {
		return copied, err
	}
	defer to.Close()
	copied = Copied{To: to.Name(), Configured: address == settings.Store.URL}
	if err := cmp.Or(s.MayGovern("copy the store"), to.MayReceive(ctx)); err != nil {
		return copied, err
	}
	if err := s.Home.StopDaemon(ctx); err != nil {
		return copied, err
	}
	lock, err := s.Home.Lock(ctx, 10*time.Second)
	if err != nil {
		return copied, err
	}
	defer lock.Release()
	host, err := s.Hosts().Join(ctx)
	if err != nil {
		return copied, err
	}
	copied.Host = host.Name
	// The memory goes first: copying it may be repeated, and moving the store may not.
	if copied.Memories, err = s.copyMemory(ctx, address); err != nil {
		return copied, err
	}
	if copied.Rows, err = s.Store.MoveTo(ctx, to, host.Name); err != nil {
		return copied, err
	}
	return copied, s.Home.Join(home.Joined{ID: to.ID(), URL: address})
}

// openOwn opens the store in the state folder, whatever the settings say.
func openOwn(ctx context.Context, env proc.Env) (s *State, err error) {
	s = &State{Env: env}
	if s.Home, err = home.Find(env); err != nil {
		return nil, err
	}
	switch joined, err := s.Home.Joined(); {
	case err != nil:
		return nil, err
	case joined.ID != "":
		return nil, fleet.Conflict.Errorf("the state folder %s belongs to the database %s already", s.Home, config.ShowStore(joined.URL))
	case !files.Exists(s.Home.Database()):
		return nil, fleet.NotFound.Errorf("there is no state in %s to copy", s.Home).Try("setting store.url is all that it takes")
	}
	if s.Store, err = openLocal(ctx, s.Home); err != nil {
		return nil, err
	}
	if s.Actor, err = s.whoCalls(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *State) copyMemory(ctx context.Context, address string) (n int, err error) {
	if !files.Exists(s.Home.Memory()) {
		return 0, nil
	}
	to, err := Memory{address: address}.open(ctx)
	if err != nil {
		return 0, err
	}
	targets := map[memory.Partition][]memory.Partition{}
	err = Memory{home: s.Home}.read(ctx, func(from *memory.Store) (err error) {
		n, err = from.CopyTo(ctx, to, func(p memory.Partition) []memory.Partition {
			if targets[p] == nil {
				targets[p] = s.sharedPartitions(ctx, p)
			}
			return targets[p]
		})
		return err
	})
	return n, errors.Join(err, to.Close())
}

// sharedPartitions returns where a partition's entries go in a shared store. A project's also go under its remote,
// by which later tasks know the project.
func (s *State) sharedPartitions(ctx context.Context, p memory.Partition) []memory.Partition {
	checkout, err := worktree.Find(ctx, s.Env, filepath.Dir(p.Name()))
	if err != nil || p != memory.Project(checkout.GitDir) {
		return []memory.Partition{p}
	}
	checkout.Remote, _ = checkout.SharedRemote(ctx)
	if checkout.Remote == "" {
		return []memory.Partition{p}
	}
	return []memory.Partition{p, memory.Project(checkout.Project())}
}

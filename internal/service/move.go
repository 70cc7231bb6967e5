package service

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/worktree"
	"github.com/midwatch/midwatch/memory"
)

// Moved tells what CopyStore did.
type Moved struct {
	To       string       `json:"to"`
	Host     string       `json:"host"` // that the state folder now is
	Rows     store.Copied `json:"rows"`
	Memories int          `json:"memories"`
	// Configured means that store.url names that database already.
	Configured bool `json:"configured"`
}

// CopyStore moves a state folder's own store and memory to an empty shared one,
// by default that of store.url. It ends the daemon, and leaves the runs alive.
func CopyStore(ctx context.Context, env proc.Env, address string) (moved Moved, err error) {
	settings, err := LoadConfig(env, "")
	if err != nil {
		return moved, err
	}
	if address = cmp.Or(address, settings.Store.URL); address == "" {
		return moved, fleet.Invalid.Errorf("there is no database to copy to").Try("name one with --to, or with store.url")
	} else if err := config.CheckStore(address); err != nil {
		return moved, fleet.Invalid.Errorf("--to: %w", err)
	}
	s, err := openOwn(ctx, env)
	if err != nil {
		return moved, err
	}
	defer s.Close()
	to, err := store.Connect(ctx, address, "")
	if err != nil {
		return moved, err
	}
	defer to.Close()
	moved = Moved{To: to.Name(), Configured: address == settings.Store.URL}
	if err := cmp.Or(s.MayGovern("copy the store"), to.MayReceive(ctx)); err != nil {
		return moved, err
	}
	if err := s.Home.Halt(ctx); err != nil {
		return moved, err
	}
	lock, err := s.Home.Lock(ctx, 10*time.Second)
	if err != nil {
		return moved, err
	}
	defer lock.Release()
	host, err := s.Join(ctx)
	if moved.Host = host.Name; err == nil { // First, as it may be repeated.
		moved.Memories, err = s.copyMemory(ctx, address)
	}
	if err == nil {
		moved.Rows, err = s.store.MoveTo(ctx, to, host.Name)
	}
	if err != nil {
		return moved, err
	}
	return moved, s.Home.Join(home.Joined{ID: to.ID(), URL: address})
}

// openOwn opens the store in the state folder, whatever the settings say.
func openOwn(ctx context.Context, env proc.Env) (s *Service, err error) {
	s = &Service{env: env}
	if s.Home, err = home.Find(env); err != nil {
		return nil, err
	}
	if joined, err := s.Home.Joined(); err != nil || joined.ID != "" {
		return nil, cmp.Or[error](err, fleet.Conflict.Errorf("the state folder %s belongs to the database %s already", s.Home, config.ShowStore(joined.URL)))
	}
	if !files.Exists(s.Home.Database()) {
		return nil, fleet.NotFound.Errorf("there is no state in %s to copy", s.Home).Try("setting store.url is all that it takes")
	}
	if s.store, err = s.openLocal(ctx); err != nil {
		return nil, err
	}
	if s.Actor, err = s.whoCalls(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// copyMemory also puts a project's entries under its remote, by which later tasks know it.
func (s *Service) copyMemory(ctx context.Context, address string) (n int, err error) {
	if !files.Exists(s.Home.Memory()) {
		return 0, nil
	}
	to, err := Memory{address: address}.open(ctx)
	if err != nil {
		return 0, err
	}
	var names memo[memory.Partition, []memory.Partition]
	err = Memory{home: s.Home}.with(ctx, func(from *memory.Store) (err error) {
		n, err = from.CopyTo(ctx, to, func(p memory.Partition) []memory.Partition {
			all, _ := names.get(p, func() ([]memory.Partition, error) {
				if checkout, err := worktree.Find(ctx, s.env, filepath.Dir(p.Name())); err == nil && p == memory.Project(checkout.GitDir) {
					if checkout.Remote, _ = checkout.Shared(ctx); checkout.Remote != "" {
						return []memory.Partition{p, memory.Project(checkout.Project())}, nil
					}
				}
				return []memory.Partition{p}, nil
			})
			return all
		})
		return err
	})
	return n, errors.Join(err, to.Close())
}

// Package state opens a state folder with its store, and has what commands, views and the daemon all need of the two:
// who is calling, how a decision is committed, whether there is one host or many, and how the daemon is started.
package state

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/rules"
)

// State is an open state folder, as one caller sees it.
type State struct {
	Home  home.Dir
	Store *store.Store
	Actor fleet.Actor
	Env   proc.Env // the caller's

	sight store.Sight // is set for a sandboxed run
}

// ForDaemon returns the state as the daemon sees it: on the daemon's open store, with its own or a task's environment.
func ForDaemon(dir home.Dir, s *store.Store, env proc.Env) *State {
	return &State{Home: dir, Store: s, Actor: fleet.Actor{Kind: fleet.ByDaemon}, Env: DaemonEnv(env, dir)}
}

// As returns the same state for another actor. The copy shares the store, and needs no closing.
func (s *State) As(actor fleet.Actor) *State {
	other := *s
	other.Actor = actor
	return &other
}

// Close releases the store.
func (s *State) Close() { _ = s.Store.Close() }

// CheckVersion fails if a newer midwatch has migrated the store since it was opened.
func (s *State) CheckVersion(ctx context.Context) error {
	_, err := s.Store.Version(ctx)
	return err
}

// MayGovern refuses a caller who may not do what concerns the whole fleet.
func (s *State) MayGovern(what string) error { return rules.MayGovern(s.Actor, what) }

// Moment returns the time, the actor and the chance that a rule is given.
func (s *State) Moment() rules.Moment {
	return rules.Moment{Now: s.Store.Now(), Actor: s.Actor, Jitter: rand.Float64()}
}

// Dossier reads a task's dossier, and adds what only the state folder knows: whether a person has the task open.
func (s *State) Dossier(ctx context.Context, r store.Reader, id fleet.TaskID) (fleet.Dossier, error) {
	d, err := r.Dossier(ctx, id)
	d.Attended = s.Home.Attended(id)
	return d, err
}

// Dossiers is Dossier for several tasks.
func (s *State) Dossiers(ctx context.Context, r store.Reader, ids []fleet.TaskID) (all []fleet.Dossier, err error) {
	all = make([]fleet.Dossier, len(ids))
	for i, id := range ids {
		if all[i], err = s.Dossier(ctx, r, id); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Workspaces returns the folder in which this host makes new workspaces. Broken settings leave it at its default.
func (s *State) Workspaces() string {
	if settings, err := LoadConfig(s.Env, ""); err == nil {
		return settings.Host.Workspaces
	}
	return home.Workspaces(s.Env, "")
}

// Trees returns where this host keeps its worktrees.
func (s *State) Trees() worktree.Site {
	return worktree.Site{Store: s.Store.ID(), Host: s.Home.Host(), Home: s.Home, Machine: s.SandboxHost}
}

// Tree returns a task's worktree, in which git runs with the caller's environment.
func (s *State) Tree(t fleet.Task) *worktree.Tree { return s.Trees().TreeOf(t, s.Env, 0) }

// HasWorkOf reports whether whatever a task has on disk is on this host.
func (s *State) HasWorkOf(t fleet.Task) bool {
	return t.Work.Host == "" || t.Work.Host == s.Home.Host()
}

// RootOf returns the top of the checkout that holds dir, or nothing if dir is empty.
func (s *State) RootOf(ctx context.Context, dir string) (string, error) {
	if dir == "" {
		return "", nil
	}
	checkout, err := worktree.Find(ctx, s.Env, dir)
	return checkout.UsersRoot(), err
}

// Poll is files.Poll that goes on through an outage of a shared store, for as long as runs do.
func (s *State) Poll(ctx context.Context, done func() (bool, error)) error {
	answered := time.Now()
	return files.Poll(ctx, func() (bool, error) {
		ok, err := done()
		if !errors.Is(err, store.ErrUnreachable) {
			answered = time.Now()
			return ok, err
		}
		settings, _ := LoadConfig(s.Env, "")
		if settings != nil && time.Since(answered) < max(settings.Store.Tenure().Expiry(), time.Minute) {
			return false, nil
		}
		return ok, err
	})
}

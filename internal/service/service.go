// Package service has the operations that every front end calls. They write to
// the store and wake the daemon, so they work while it is dead.
package service

import (
	"context"
	"math/rand/v2"
	"path/filepath"

	"github.com/midwatch/midwatch/internal/adapter"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/worktree"
)

// Service acts on one state folder for one actor.
type Service struct {
	Home  home.Dir
	Actor fleet.Actor

	env   proc.Env // the caller's
	store *store.Store
}

// ForDaemon returns a service that acts for the daemon, on its store and with a task's environment.
func ForDaemon(dir home.Dir, s *store.Store, env proc.Env) *Service {
	return &Service{Home: dir, Actor: fleet.Actor{Kind: fleet.ByDaemon}, env: DaemonEnv(env, dir), store: s}
}

// whoCalls goes by the marker as well as the id, since a run may start a
// midwatch with another state folder, where its id means some other run.
func (s *Service) whoCalls(ctx context.Context) (fleet.Actor, error) {
	person := fleet.Actor{Kind: fleet.ByPerson, Name: s.env.Get("USER")}
	id, err := fleet.ParseRunID(s.env.Get(home.EnvRun))
	if err != nil {
		return person, nil //nolint:nilerr // No id, no run.
	}
	run, err := s.store.Run(ctx, id)
	if fleet.NotFound.Of(err) || err == nil && run.Marker != s.env.Get(home.EnvMarker) {
		return person, nil
	}
	return fleet.Actor{Kind: fleet.ByRun, Run: id}, err
}

// As returns the same service for another actor. It needs no closing of its own.
func (s *Service) As(actor fleet.Actor) *Service {
	other := *s
	other.Actor = actor
	return &other
}

// MayGovern refuses a caller who is not one to do what concerns the whole fleet.
func (s *Service) MayGovern(what string) error { return rules.MayGovern(s.Actor, what) }

// Current fails if a newer midwatch has migrated the store since it was opened.
func (s *Service) Current(ctx context.Context) error {
	_, err := s.store.Version(ctx)
	return err
}

// Close releases the store.
func (s *Service) Close() { _ = s.store.Close() }

// LoadConfig reads the settings for a project's top folder, or for none.
func LoadConfig(env proc.Env, root string) (*config.Config, error) {
	return config.Load(adapter.Names(), env, root)
}

// DaemonEnv is env as a daemon or a keeper gets it: free of any run or agent
// session, and good from any working directory.
func DaemonEnv(env proc.Env, dir home.Dir) proc.Env {
	env = config.AnchorOps(ownEnv(env)).With(home.EnvHome + "=" + string(dir))
	if path := env.Get(config.EnvFile); path != "" && !filepath.IsAbs(path) {
		env = env.With(config.EnvFile + "=" + config.UserFile(env))
	}
	return env
}

// ownEnv is env less all that says it belongs to a run, an agent, a git hook or a systemd unit.
func ownEnv(env proc.Env) proc.Env {
	return worktree.Unbound(adapter.Detach(home.Unmarked(env))).Without("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")
}

func (s *Service) moment() rules.Moment {
	return rules.Moment{Now: s.store.Now(), Actor: s.Actor, Jitter: rand.Float64()}
}

// mayWrite refuses a run that has lost its task.
func (s *Service) mayWrite(ctx context.Context, r store.Reader) error {
	if s.Actor.Kind != fleet.ByRun {
		return nil
	}
	switch own, err := r.Task(ctx, s.Actor.Run.Task); {
	case err != nil:
		return err
	case s.Actor.Run.Lands():
		return fleet.Conflict.Errorf("%s only validates its task, and may change nothing", s.Actor)
	case own.State != fleet.TaskRunning || !own.Live || own.LastRun() != s.Actor.Run:
		return fleet.Conflict.Errorf("%s no longer holds its task", s.Actor)
	}
	return nil
}

// saveEnv keeps the caller's environment for a task, less midwatch's own secrets.
func (s *Service) saveEnv() (string, error) {
	env := ownEnv(s.env)
	if settings, err := LoadConfig(s.env, ""); err == nil {
		env = settings.Conceal(env)
	}
	return s.Home.SaveEnv(env)
}

// tree returns a task's worktree, for the caller to work on.
func (s *Service) tree(t fleet.Task) *worktree.Tree { return s.trees().Of(t, s.env, 0) }

func (s *Service) trees() worktree.Site {
	return worktree.Site{Store: s.store.ID(), Host: s.Home.Host(), Home: s.Home}
}

// dossier also observes what the store cannot know.
func (s *Service) dossier(ctx context.Context, r store.Reader, id fleet.TaskID) (fleet.Dossier, error) {
	d, err := r.Dossier(ctx, id)
	d.Attended = s.Home.Attended(id)
	return d, err
}

func (s *Service) dossiers(ctx context.Context, r store.Reader, ids []fleet.TaskID) (all []fleet.Dossier, err error) {
	all = make([]fleet.Dossier, len(ids))
	for i, id := range ids {
		if all[i], err = s.dossier(ctx, r, id); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// ForgetEnv removes a saved environment once no run can need it.
func ForgetEnv(ctx context.Context, r store.Reader, dir home.Dir, name string) {
	if used, err := r.EnvInUse(context.WithoutCancel(ctx), name); err == nil && !used {
		dir.RemoveEnv(name)
	}
}

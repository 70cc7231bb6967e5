package service

import (
	"context"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/rules"
)

// Summon starts the daemon for new work, which also lifts an order to stop.
func (s *Service) Summon(ctx context.Context) error {
	if s.Actor.Kind == fleet.ByRun {
		return nil
	}
	if err := s.Home.SetOrder(home.Serve); err != nil {
		return err
	}
	return autostart(ctx, s.Home, s.env, s.Home.Start)
}

// Revive starts the daemon if it is absent and nobody has said otherwise.
func (s *Service) Revive(ctx context.Context) error {
	if s.Actor.Kind == fleet.ByRun || !s.Home.Missed() {
		return nil
	}
	return autostart(ctx, s.Home, s.env, s.Home.Start)
}

// ReviveForRuns is Revive if a run is live, as its task cannot be claimed until a daemon has ended that.
func (s *Service) ReviveForRuns(ctx context.Context) {
	if live, err := s.store.LiveOn(ctx, s.Home.Host()); err == nil && len(live) > 0 {
		_ = s.Revive(ctx) // The caller has its answer either way.
	}
}

// Revive is Service.Revive for a keeper, which has no need to open the store.
func Revive(ctx context.Context, dir home.Dir, env proc.Env) error {
	if !dir.Missed() {
		return nil
	}
	return autostart(ctx, dir, env, dir.Restart)
}

func autostart(ctx context.Context, dir home.Dir, env proc.Env, start func(context.Context, proc.Env) error) error {
	// Bad settings are the daemon's to report, and count as its failed start.
	if c, err := LoadConfig(env, ""); err == nil && !c.Host.Autostart {
		return nil
	}
	return start(ctx, DaemonEnv(env, dir))
}

// StopMode says what becomes of live runs when the daemon stops.
type StopMode int

// The ways to stop.
const (
	LeaveRuns StopMode = iota
	DrainRuns
	CancelRuns
)

// Stopped tells what stopping did.
type Stopped struct {
	WasRunning bool           `json:"was_running"`
	Cancelled  []fleet.TaskID `json:"cancelled"`
	LiveRuns   []fleet.RunID  `json:"live_runs"`
}

// Stop ends the daemon, and keeps it from being started again until there is new work.
func (s *Service) Stop(ctx context.Context, mode StopMode) (Stopped, error) {
	stopped := Stopped{WasRunning: s.Home.Daemon().Running, Cancelled: []fleet.TaskID{}, LiveRuns: []fleet.RunID{}}
	if err := rules.MayGovern(s.Actor, "stop the daemon"); err != nil {
		return stopped, err
	}
	if mode != LeaveRuns {
		if err := s.drain(ctx, mode, &stopped); err != nil {
			return stopped, err
		}
	}
	if err := s.Home.Halt(ctx); err != nil {
		return stopped, err
	}
	live, err := s.store.LiveRuns(ctx, s.Home.Host())
	for _, run := range live {
		stopped.LiveRuns = append(stopped.LiveRuns, run.ID)
	}
	return stopped, err
}

// drain returns once no run is live. That takes a daemon, to save their work.
func (s *Service) drain(ctx context.Context, mode StopMode, stopped *Stopped) error {
	if err := s.Home.SetOrder(home.Drain); err != nil {
		return err
	}
	return files.Poll(ctx, func() (bool, error) {
		if s.Home.Order() == home.Serve {
			return false, fleet.Conflict.Errorf("new work was added, which called the stop off")
		}
		// Read first: a daemon that has left admits nothing behind our back.
		running := s.Home.Daemon().Running
		live, err := s.store.LiveRuns(ctx, s.Home.Host())
		if err != nil || len(live) == 0 {
			return !running, err
		}
		for _, run := range live {
			if mode != CancelRuns || run.Stop != nil {
				continue
			}
			switch err := s.Cancel(ctx, run.ID.Task, ""); {
			case err == nil:
				stopped.Cancelled = append(stopped.Cancelled, run.ID.Task)
			case !fleet.Conflict.Of(err): // It may have finished just now.
				return false, err
			}
		}
		if s.Home.Order() == home.Stop {
			return false, fleet.Conflict.Errorf("the daemon was stopped before its runs ended")
		}
		if !running {
			err = s.Home.Start(ctx, DaemonEnv(s.env, s.Home))
		}
		return false, err
	})
}

// HasWork reports whether a daemon would have anything to do, now or later.
func (s *Service) HasWork(ctx context.Context) (bool, error) { return s.store.HasWork(ctx) }

package service

import (
	"context"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// StopMode says what becomes of live runs when the daemon stops.
type StopMode int

// The ways to stop.
const (
	LeaveRuns StopMode = iota
	DrainRuns
	CancelRuns
)

// Stop ends the daemon, and keeps it from being started again until there is new work.
func (s *Service) Stop(ctx context.Context, mode StopMode) (view.Stopped, error) {
	dir := s.State.Home
	stopped := view.Stopped{WasRunning: dir.Daemon().Running, Cancelled: []fleet.TaskID{}, LiveRuns: []fleet.RunID{}}
	if err := s.State.MayGovern("stop the daemon"); err != nil {
		return stopped, err
	}
	if mode != LeaveRuns {
		if err := s.drain(ctx, mode, &stopped); err != nil {
			return stopped, err
		}
	}
	if err := dir.StopDaemon(ctx); err != nil {
		return stopped, err
	}
	live, err := s.State.Store.LiveRuns(ctx, dir.Host())
	for _, run := range live {
		stopped.LiveRuns = append(stopped.LiveRuns, run.ID)
	}
	return stopped, err
}

// drain returns once no run is live. It starts a daemon if there is none, since only a daemon saves a run's work.
func (s *Service) drain(ctx context.Context, mode StopMode, stopped *view.Stopped) error {
	dir := s.State.Home
	if err := dir.SetOrder(home.Drain); err != nil {
		return err
	}
	return files.Poll(ctx, func() (bool, error) {
		if dir.Order() == home.Serve {
			return false, fleet.Conflict.Errorf("new work was added, which called the stop off")
		}
		// The daemon is looked at before the runs: once it has left, it cannot admit a run that this look has missed.
		running := dir.Daemon().Running
		live, err := s.State.Store.LiveRuns(ctx, dir.Host())
		if err != nil || len(live) == 0 {
			return !running, err
		}
		for _, run := range live {
			if mode != CancelRuns || run.Stop != nil {
				continue
			}
			switch _, err := s.Cancel(ctx, request.Only(run.ID.Task), ""); {
			case err == nil:
				stopped.Cancelled = append(stopped.Cancelled, run.ID.Task)
			case !fleet.Conflict.Of(err): // A conflict means that the task has finished just now.
				return false, err
			}
		}
		if dir.Order() == home.Stop {
			return false, fleet.Conflict.Errorf("the daemon was stopped before its runs ended")
		}
		if !running {
			err = dir.StartDaemon(ctx, state.DaemonEnv(s.State.Env, dir))
		}
		return false, err
	})
}

package service

import (
	"context"
	"errors"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/edge/keeper"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// Cancel ends tasks and the tasks that they added. Their processes are told to stop, with or without a daemon, and
// AwaitStop waits until they have.
func (s *Service) Cancel(ctx context.Context, of request.Selection, requestID string) (state.Selected, error) {
	found, err := each(ctx, s, bulk{
		of: of, key: request.CancelKey(requestID, of), usual: fleet.UnfinishedStates(),
		followersFirst: true, // So none of them is stranded on the way.
		prepare: func(t fleet.Task) error {
			if t.ID != s.State.Actor.Run.Task {
				return rules.MayTouch(s.State.Actor, t)
			}
			return s.cancelChildren(ctx, t.ID) // A run that has cancelled its own task has no rights left, and soon no life.
		},
		decide: func(_ store.Reader, d fleet.Dossier) (fleet.Change, error) { return rules.Cancel(s.State.Moment(), d) },
	})
	if err != nil {
		return found, err
	}
	for _, id := range found.IDs {
		err = errors.Join(err, s.followCancel(ctx, id))
	}
	return found, err
}

// CancelBy is Cancel for one task, with the rule that decides whether and why it is cancelled.
func (s *Service) CancelBy(ctx context.Context, id fleet.TaskID, rule state.TaskRule) error {
	if err := s.State.Decide(ctx, id, request.Key{}, rule); err != nil {
		return err
	}
	return s.followCancel(ctx, id)
}

// followCancel ends the children and the live steps of a task, if the task is cancelled.
func (s *Service) followCancel(ctx context.Context, id fleet.TaskID) error {
	dossier, err := s.State.Store.Dossier(ctx, id)
	if err != nil || dossier.Task.State != fleet.TaskCancelled {
		return err
	}
	err = s.cancelChildren(ctx, id)
	for _, name := range stoppableSteps(s.State, dossier.Run) {
		if folder, held := stepFolder(s.State, dossier.Run.ID, name); held && dossier.Run.Stop != nil {
			err = errors.Join(err, keeper.Stop(folder, *dossier.Run.Stop))
		}
	}
	return err
}

// followCancels is followCancel for the tasks of a decision, which may have cancelled any of them.
func (s *Service) followCancels(ctx context.Context, tasks []fleet.Dossier) (err error) {
	for _, d := range tasks {
		err = errors.Join(err, s.followCancel(ctx, d.Task.ID))
		s.forgetEnv(ctx, d.Task.Env)
	}
	return err
}

func (s *Service) cancelChildren(ctx context.Context, id fleet.TaskID) error {
	children, err := s.State.Store.Children(ctx, id)
	for _, child := range children {
		if child.State.Finished() {
			err = errors.Join(err, s.cancelChildren(ctx, child.ID))
		} else {
			err = errors.Join(err, s.CancelBy(ctx, child.ID, rules.CancelChild))
		}
	}
	return err
}

// stoppableSteps names the steps of a run on this host that may be live, other than teardown.
func stoppableSteps(s *state.State, run *fleet.Run) (names []string) {
	if run == nil || run.Host != s.Home.Host() {
		return nil
	}
	for _, live := range run.LiveSteps() {
		if live.Kind != fleet.StepTeardown {
			names = append(names, live.Name)
		}
	}
	return names
}

// stepFolder returns the folder of a step, and whether a keeper holds that step.
func stepFolder(s *state.State, run fleet.RunID, name string) (step.Folder, bool) {
	folder := step.Folder(s.Home.Step(run, name))
	phase, _, _ := keeper.Probe(folder) // A step that cannot be probed counts as alive.
	return folder, phase == step.Alive
}

// AwaitStop waits until a cancelled task's processes are gone and, if there is a daemon to do it, its work is saved.
// It reports whether the task's run has ended.
func (s *Service) AwaitStop(ctx context.Context, id fleet.TaskID) (stopped bool, err error) {
	t, err := s.State.Store.Task(ctx, id)
	if err != nil || !t.Live || id == s.State.Actor.Run.Task {
		return !t.Live, err
	}
	_ = s.State.ReviveDaemon(ctx) // The processes end without a daemon too.
	patience, cancel := context.WithTimeout(ctx, t.Spec.Limits.Grace+30*time.Second)
	defer cancel()
	err = files.Poll(patience, func() (bool, error) {
		run, err := s.State.Store.Run(ctx, t.LastRun())
		stopped = run.State.Ended()
		if stopped || err != nil || run.Host != s.State.Home.Host() || s.State.Home.Daemon().Running {
			return stopped, err
		}
		for _, name := range stoppableSteps(s.State, &run) {
			folder, held := stepFolder(s.State, run.ID, name)
			if held {
				return false, nil
			}
			// With neither a daemon nor a keeper, nobody else would sweep the step's processes.
			if _, err := keeper.Recover(patience, folder, home.EnvMarker+"="+run.MarkerOf(name), t.Spec.Limits.Grace); err != nil {
				return true, err
			}
		}
		return true, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return stopped, err
}

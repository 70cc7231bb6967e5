package runner

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// clearUp follows a run that another host has ended: it makes sure that the run's processes
// are gone, and saves what they left. The task may be far ahead by now.
func (r *runner) clearUp(ctx context.Context) error {
	r.checkpoints.stop()
	run := r.records.run
	steps := run.Services
	if last := run.LastStep(); last != nil {
		steps = append([]fleet.Step{*last}, steps...)
	}
	for _, s := range steps {
		if _, err := r.endProcesses(ctx, s.Name, fleet.Stop{Outcome: fleet.Lost, Reason: run.Verdict.Reason}, 0); err != nil {
			return err
		}
	}
	if run.Trial() != nil {
		r.host.LogFailure(ctx, "remove a trial's workspace", r.tree().Remove(ctx))
		r.records.run.Trials = nil
	}
	var left rules.Leftovers
	switch tree := r.tree(); {
	case run.ID.Lands():
		r.host.LogFailure(ctx, "remove a scratch workspace", tree.Remove(ctx))
	case r.records.task.Spec.Place.Travels() && tree.Handover().LeftBehind():
		left.SavedAs, left.Failure = tree.Handover().Checkpoint(ctx, run.Epoch)
		if worktree.Transient(left.Failure) {
			return left.Failure
		}
	}
	return r.host.Store.Update(ctx, func(from store.Reader) (fleet.Change, error) {
		run, err := from.Run(ctx, run.ID)
		return rules.Cleared(r.host.Moment(), run, left), err
	})
}

// endProcesses stops a step if it is still alive, and returns its exit once its processes are proven gone.
func (r *runner) endProcesses(ctx context.Context, name string, why fleet.Stop, grace time.Duration) (exit fleet.Exit, err error) {
	executor, folder := r.group.executor, r.folder(name)
	var phase step.Phase
	err = files.Poll(ctx, func() (_ bool, err error) {
		if phase, exit, err = executor.Probe(folder); phase != step.Alive || err != nil {
			return true, err
		}
		return false, executor.Stop(folder, why)
	})
	if err != nil || phase == step.Ended {
		return exit, err
	}
	return executor.Recover(ctx, folder, r.marker(name), grace)
}

package runner

import (
	"context"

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
	if last := run.LastStep(); last != nil {
		if err := r.endProcesses(ctx, r.folder(last.Name), run.Verdict); err != nil {
			return err
		}
	}
	var left rules.Leftovers
	switch tree := r.tree(); {
	case run.ID.Lands():
		r.host.LogFailure(ctx, "remove a scratch worktree", tree.Remove(ctx))
	case r.records.task.Spec.Place.Travels() && tree.LeftBehind():
		left.SavedAs, left.Failure = tree.Checkpoint(ctx, run.Epoch)
		if worktree.Transient(left.Failure) {
			return left.Failure
		}
	}
	return r.host.Store.Update(ctx, func(from store.Reader) (fleet.Change, error) {
		run, err := from.Run(ctx, run.ID)
		return rules.Cleared(r.host.Moment(), run, left), err
	})
}

// endProcesses stops a step if it is still alive, and returns once its processes are proven gone.
func (r *runner) endProcesses(ctx context.Context, folder step.Folder, why fleet.Verdict) error {
	executor := r.group.executor
	err := files.Poll(ctx, func() (bool, error) {
		if phase, _, err := executor.Probe(folder); phase != step.Alive || err != nil {
			return true, err
		}
		return false, executor.Stop(folder, fleet.Stop{Outcome: fleet.Lost, Reason: why.Reason})
	})
	if err != nil {
		return err
	}
	_, err = executor.Recover(ctx, folder, r.marker(), 0)
	return err
}

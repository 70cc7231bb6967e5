package daemon

import (
	"context"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/prompt"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/watch"
	"github.com/midwatch/midwatch/internal/worktree"
)

// complete takes a run whose agent has ended through its next stage.
func (r *driver) complete(ctx context.Context) error {
	r.checkpoints.follow(nil, 0, "")
	switch {
	case r.task.Spec.Place.InPlace:
		v, err := r.check(ctx)
		if err != nil {
			return err
		}
		return r.finish(ctx, v)
	case r.run.Stage == fleet.StageSaving:
		return r.save(ctx)
	case r.run.Stage == fleet.StageChecking:
		return r.accept(ctx)
	}
	return r.release(ctx)
}

// passing reports whether the run may yet finish its task.
func (r *driver) passing() bool { return r.run.Verdict.Outcome == fleet.Success && r.run.Stop == nil }

// overrule replaces the run's verdict, but keeps the agent's last message.
func (r *driver) overrule(v fleet.Verdict) fleet.Verdict {
	v.Result = r.run.Verdict.Result
	return v
}

// save snapshots what the agent has left, before any check can harm it.
func (r *driver) save(ctx context.Context) error {
	tree, v := r.tree(), r.run.Verdict
	var warnings []string
	var problem string
	failure := tree.Save(ctx, r.run.Epoch)
	if failure == nil && tree.Stashed(ctx) {
		warnings = append(warnings, watch.StashWarning)
	}
	if failure == nil && r.passing() && !r.task.Spec.Part.ReadOnly {
		problem, failure = tree.Stage(ctx)
	}
	if failure == nil && r.passing() && problem == "" {
		problem, failure = r.mergeProblem(ctx)
	}
	switch {
	case r.outwaits(failure):
		return failure
	case failure != nil && r.passing():
		v = r.unsaved(failure)
	case failure != nil:
		warnings = append(warnings, r.unsaved(failure).Reason)
	case problem != "":
		v = r.overrule(fleet.Verdict{Outcome: fleet.CheckFailed, Reason: problem})
	}
	return r.record(ctx, func(j *rules.Journal) {
		j.Task.Work, j.Run.Verdict, j.Run.Stage = tree.Work, v, fleet.StageChecking
		j.Warn(warnings...)
	})
}

// outwaits reports whether a failure of git is the host's, and so worth another try.
// Nobody waits for that after stopping the run.
func (r *driver) outwaits(failure error) bool {
	return r.run.Stop == nil && (worktree.Passing(failure) || failure != nil && r.home.Writable() != nil)
}

func (r *driver) unsaved(err error) fleet.Verdict {
	return r.overrule(gitVerdict(fleet.Blocked, "its work could not be saved in git, and stays in its worktree", err))
}

// check runs the task's checks, if the agent has succeeded.
func (r *driver) check(ctx context.Context) (fleet.Verdict, error) {
	if r.run.Verdict.Outcome != fleet.Success || r.run.ByHand == fleet.Unchecked {
		return r.run.Verdict, nil
	}
	v, err := r.runScripts(ctx, fleet.StepCheck, r.task.Spec.Checks)
	if err != nil || v.Outcome == fleet.Success {
		return r.run.Verdict, err
	}
	return r.overrule(v), nil
}

// accept checks and commits the work, and decides whether the worktree may go.
func (r *driver) accept(ctx context.Context) error {
	tree := r.tree()
	v, err := r.check(ctx)
	if err == nil && v.Outcome == fleet.Success && !r.task.Spec.Part.ReadOnly {
		v, err = r.commit(ctx, tree)
	}
	if err != nil {
		return err
	}
	// A step that only judges has no use for its worktree once it has its verdict.
	judged := r.task.Spec.Part.ReadOnly && r.task.Spec.Part.OnFailure != fleet.Retry && rules.FindsFault(r.run, v)
	done := (v.Outcome == fleet.Success || judged) && r.run.Stop == nil
	var failure error
	// Checks and hooks may have changed files too.
	if last := r.run.LastStep(); done || last != nil && last.Kind != fleet.StepAgent {
		failure = tree.Save(ctx, r.run.Epoch)
	}
	if done && failure == nil {
		failure = tree.MeasureBranch(ctx)
	}
	if done && failure == nil {
		tree.Work.Kept, failure = tree.Unsaved(ctx)
	}
	var warnings []string
	switch {
	case r.outwaits(failure):
		return failure
	case !done && failure != nil:
		warnings = append(warnings, r.unsaved(failure).Reason)
	case !done:
	case failure != nil:
		v = r.unsaved(failure)
	case tree.Work.Kept != "":
	case r.task.Spec.Keep:
		tree.Work.Kept = "--keep was given"
	default:
		tree.Work.Tree = fleet.TreeAbsent
	}
	return r.record(ctx, func(j *rules.Journal) {
		j.Task.Work, j.Run.Verdict, j.Run.Stage = tree.Work, v, fleet.StageReleasing
		j.Warn(warnings...)
	})
}

// commit commits what the agent has left uncommitted, through the repository's hooks.
func (r *driver) commit(ctx context.Context, tree *worktree.Tree) (fleet.Verdict, error) {
	name := string(fleet.StepCommit)
	if r.run.Step(name) == nil {
		if r.run.Stop != nil {
			return r.run.Verdict, nil
		}
		pending, failure := tree.Restage(ctx)
		if r.outwaits(failure) {
			return r.run.Verdict, failure
		} else if failure != nil {
			return r.unsaved(failure), ctx.Err()
		}
		if !pending {
			return r.run.Verdict, nil
		}
	}
	v, err := r.commitStep(ctx, tree, name, true)
	if err == nil && v.Outcome == fleet.CheckFailed && worktree.SigningFailed(v.Detail) {
		if err := r.record(ctx, func(j *rules.Journal) { j.Warn("git could not sign the commit unattended, so it is not signed") }); err != nil {
			return v, err
		}
		v, err = r.commitStep(ctx, tree, name+"-unsigned", false)
	}
	if v.Outcome == fleet.Success {
		return r.run.Verdict, err
	}
	return r.overrule(v), err
}

func (r *driver) commitStep(ctx context.Context, tree *worktree.Tree, name string, sign bool) (fleet.Verdict, error) {
	s := r.newStep(name, fleet.StepCommit)
	s.Command, s.dir = "git commit", r.task.Work.Dir
	s.stdin = prompt.CommitMessage(r.task, r.run.Verdict.Result)
	s.argv, s.env = tree.CommitCommand(ctx, sign)
	ending, err := s.perform(ctx)
	return watch.JudgeScript(s.Step, ending), err
}

// release removes the worktree if all of it is saved, so that the branch can be
// checked out by the time the task is done.
func (r *driver) release(ctx context.Context) error {
	if err := r.publish(ctx); err != nil {
		return err
	}
	if r.task.Work.Tree == fleet.TreeAbsent {
		if failure := r.tree().Release(ctx); failure != nil {
			warning := "its work is saved, but its worktree could not be removed: " + text.Line(failure.Error(), 300)
			if err := r.record(ctx, func(j *rules.Journal) { j.Warn(warning) }); err != nil {
				return err
			}
		}
	}
	return r.finish(ctx, r.run.Verdict)
}

package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/midwatch/midwatch/internal/adapter"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/prompt"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/worktree"
)

// The stages of a landing run. It changes nothing but a scratch worktree: the
// target is moved by moveTargets, after the run has ended.

// assemble merges the candidate with its target, and sets the result up.
func (r *driver) assemble(ctx context.Context) error {
	if r.run.Merge.Commit == "" && r.run.Stop == nil {
		landing := r.task.Landing()
		merge, failure := r.tree().Assemble(ctx, landing, prompt.CommitMessage(r.task, r.task.Result))
		conflict, conflicts := errors.AsType[*worktree.Conflict](failure)
		switch {
		case ctx.Err() != nil || r.outwaits(failure):
			return cmp.Or(ctx.Err(), failure)
		case conflicts:
			return r.endLanding(ctx, fleet.Verdict{Outcome: fleet.Conflicted, Reason: fmt.Sprintf("its branch conflicts with %s, in %s", landing.Into, conflict)})
		case failure != nil:
			return r.endLanding(ctx, r.unprepared("it could not be merged", failure))
		}
		if err := r.record(ctx, func(j *rules.Journal) { j.Run.Merge = merge }); err != nil {
			return err
		}
	}
	if !r.run.Merge.Empty {
		v, err := r.runScripts(ctx, fleet.StepSetup, r.task.Validation().Setup)
		if err != nil {
			return err
		}
		if v.Outcome != fleet.Success {
			return r.endLanding(ctx, v)
		}
	}
	if r.run.Stop != nil {
		return r.endLanding(ctx, fleet.Verdict{})
	}
	return r.record(ctx, (*rules.Journal).Initialized)
}

// validate checks the merge, and has it reviewed.
func (r *driver) validate(ctx context.Context) (err error) {
	// An evicted task may have other checks or no reviewer by now, but a step that has begun must be seen to its end.
	if r.run.AgentStep() != nil {
		return r.review(ctx)
	}
	v := fleet.Verdict{Outcome: fleet.Success, Reason: "there is nothing to merge"}
	if !r.run.Merge.Empty {
		if v, err = r.runScripts(ctx, fleet.StepCheck, r.task.Validation().Checks); err != nil {
			return err
		}
		if v.Outcome == fleet.Success && r.task.Landing().Reviewer != nil {
			return r.review(ctx)
		}
	}
	v.Reason = cmp.Or(v.Reason, fmt.Sprintf("%.12s has passed %s", r.run.Merge.Commit, text.Count(len(r.task.Validation().Checks), "check")))
	return r.record(ctx, func(j *rules.Journal) { j.Judged(v) })
}

func (r *driver) review(ctx context.Context) error {
	asked, err := r.store.Prompt(ctx, r.task.ID)
	if err != nil {
		return err
	}
	return r.runAgent(ctx, adapter.Launch{Agent: r.task.Acting(), Prompt: prompt.ForReviewer(r.task, asked, r.run.Merge)}, fleet.Conversation{})
}

func (r *driver) dismantle(ctx context.Context) error { return r.endLanding(ctx, r.run.Verdict) }

// endLanding removes the scratch worktree, which holds nobody's work, and ends the run.
func (r *driver) endLanding(ctx context.Context, v fleet.Verdict) error {
	if failure := r.tree().Remove(ctx); failure != nil {
		warning := "its scratch worktree could not be removed: " + text.Line(failure.Error(), 300)
		if err := r.record(ctx, func(j *rules.Journal) { j.Warn(warning) }); err != nil {
			return err
		}
	}
	return r.finish(ctx, v)
}

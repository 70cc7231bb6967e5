package worktree

import (
	"cmp"
	"context"
	"fmt"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

// Submission finds the commit that an outside worker names by a branch, an id or both.
func (t *Tree) Submission(ctx context.Context, branch, commit string) (string, error) {
	find := func(what, rev string) (string, error) {
		id, err := t.common.commit(ctx, rev)
		if id == "" && ctx.Err() == nil {
			err = fleet.NotFound.Errorf("there is no %s %q in %s", what, text.Line(rev, 100), t.task.Spec.Place.Root).Try("push or fetch it into that repository first")
		}
		return id, err
	}
	if branch == "" {
		return find("commit", commit)
	}
	tip, err := find("branch", branch)
	if err != nil || commit == "" {
		return tip, err
	}
	id, err := find("commit", commit)
	if err != nil {
		return "", err
	}
	if on, err := t.common.contains(ctx, tip, id); !on || err != nil {
		return "", cmp.Or[error](err, fleet.Invalid.Errorf("commit %.12s is not on the branch %s", id, branch))
	}
	return id, nil
}

// Adopt makes a submitted commit the task's work. The branch that it came on stays the worker's.
func (t *Tree) Adopt(ctx context.Context, name, commit string) error {
	if t.hasBranch() {
		if tip, err := t.tip(ctx); tip != commit || err != nil {
			return cmp.Or[error](err, fleet.Conflict.Errorf("task %d has work of its own, so what is submitted must be the tip of %s", t.task.ID, t.Work.Branch))
		}
		t.Work.Head = commit
		return t.MeasureBranch(ctx)
	}
	start, related, err := t.common.ask(ctx, "merge-base", t.task.Spec.Place.Base, commit)
	if !related {
		return cmp.Or[error](err, fleet.Invalid.Errorf("commit %.12s shares no history with the commit that task %d was added at", commit, t.task.ID))
	}
	t.Work.Start, t.Work.Head, t.Work.Submitted, t.Work.Cleaned = start, commit, name, false
	t.Work.Target = t.task.Landing().Into
	t.advanceStart(ctx, t.common)
	return t.MeasureBranch(ctx)
}

// Pin keeps the task's commit under a private ref, whatever becomes of the worker's branch.
func (t *Tree) Pin(ctx context.Context) error {
	return t.common.do(ctx, "update-ref", fmt.Sprintf("%ssubmitted-%d", t.refs, t.task.Epoch), t.Work.Head)
}

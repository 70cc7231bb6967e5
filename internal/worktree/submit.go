package worktree

import (
	"cmp"
	"context"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

var commitID = text.Pattern(`^[0-9a-fA-F]{4,64}$`)

// Submission finds the commit that an outside worker names by a branch, a commit or
// both. A name such as HEAD means what it does in dir, where the worker stands.
func (t *Tree) Submission(ctx context.Context, dir, branch, commit string) (id string, err error) {
	missing := func(what, name string) error {
		return cmp.Or[error](ctx.Err(), fleet.NotFound.Errorf("there is no %s %q in %s", what, text.Line(name, 100), cmp.Or(t.task.Spec.Place.Remote, t.task.Spec.Place.Root)).Try("push or fetch it into that repository first"))
	}
	if err := cmp.Or(t.common.refusal, t.fetch(ctx)); err != nil {
		return "", err
	}
	if id = commit; commit != "" && !commitID().MatchString(commit) {
		id, _ = t.git.in(dir).commit(ctx, commit) // What git cannot find is missing, whatever the cause.
	}
	if commit != "" {
		if id, _ = t.common.commit(ctx, id); id == "" {
			return "", missing("commit", commit)
		}
	}
	if branch == "" {
		return id, nil
	}
	var tip string
	for _, prefix := range []string{"refs/remotes/", t.common.targets} { // Never a tag of that name.
		found, _ := t.common.commit(ctx, prefix+strings.TrimPrefix(strings.TrimPrefix(branch, heads), prefix))
		tip = cmp.Or(found, tip)
	}
	if tip == "" {
		return "", missing("branch", branch)
	}
	if on, err := t.common.contains(ctx, tip, cmp.Or(id, tip)); !on || err != nil {
		return "", cmp.Or[error](err, fleet.Invalid.Errorf("commit %.12s is not on the branch %s", id, branch))
	}
	return cmp.Or(id, tip), nil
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
	ref := t.refs + "submitted-" + t.Work.Head
	if err := t.common.do(ctx, "update-ref", ref, t.Work.Head); err != nil {
		return err
	}
	return t.share(ctx, ref)
}

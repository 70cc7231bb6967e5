package worktree

import (
	"cmp"
	"context"
	"fmt"

	"github.com/midwatch/midwatch/internal/fleet"
)

// SetAside saves all of a task's work under a ref of its own, before its branch
// is given up. It returns that ref, or nothing if there was no work.
func (t *Tree) SetAside(ctx context.Context, epoch int64) (ref string, err error) {
	if t.Work.Start == "" {
		return "", nil
	}
	if err := t.Elsewhere(ctx); err != nil {
		return "", err
	}
	ref = fmt.Sprintf("%s%d-set-aside", t.refs, epoch)
	if t.Exists() {
		if why, err := t.Unsaved(ctx); why != "" || err != nil {
			return "", cmp.Or[error](err, fleet.Conflict.Errorf("git cannot hold all of its work, as %s", why).Try("see to that in %s, and retry", t.Work.Dir))
		}
		t.breakLocks()
		return ref, t.save(ctx, ref)
	}
	if saved, err := t.common.commit(ctx, ref); err != nil {
		return "", err
	} else if saved != "" {
		return ref, t.share(ctx, ref)
	}
	if err := t.arrive(ctx, nil); err != nil || t.Work.Start == "" {
		return "", err
	}
	tip, err := t.tip(ctx)
	if err != nil {
		return "", err
	}
	if err := t.common.do(ctx, "update-ref", ref, tip); err != nil {
		return "", err
	}
	return ref, t.share(ctx, ref)
}

// Rewind removes the worktree and the branch, whose work has been set aside, so that Create starts afresh.
func (t *Tree) Rewind(ctx context.Context, from fleet.Restart) error {
	if err := t.clone(ctx); err != nil {
		return err
	}
	if err := t.Remove(ctx); err != nil {
		return err
	}
	if t.hasBranch() {
		if err := t.common.do(ctx, "update-ref", "-d", t.branchRef()); err != nil {
			return err
		}
	}
	if from == fleet.FromPredecessors {
		t.Work.Start, t.Work.Submitted = "", ""
	}
	t.Work.Head, t.Work.Changes, t.Work.Files, t.Work.Target = t.Work.Start, nil, "", ""
	if t.travels() { // Or the next host would restore it.
		t.Work.Snapshot, t.Work.Lost = "", 0
	}
	return nil
}

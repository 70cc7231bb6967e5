package worktree

import (
	"context"
	"fmt"
	"os"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/fleet"
)

// SetAside saves all of a task's work under a ref of its own, before its branch
// is given up. It returns that work's revision, or nothing if there was no work.
func (t *Tree) SetAside(ctx context.Context, epoch int64) (ref string, err error) {
	if t.Work.Start == "" {
		return "", nil
	}
	if err := t.CheckSoleCheckout(ctx); err != nil {
		return "", err
	}
	ref = fmt.Sprintf("%s%d-set-aside", t.repo.refs, epoch)
	if t.Exists() {
		why, err := t.Unsaved(ctx)
		if err != nil {
			return "", err
		}
		if why != "" {
			return "", fleet.Conflict.Errorf("git cannot hold all of its work, as %s", why).Try("see to that in %s, and retry", t.Work.Dir)
		}
		err = t.inside(ctx, func(w *workspace) error {
			w.breakLocks()
			return w.save(ctx, ref)
		})
		return t.Work.Snapshot, err
	}
	saved, err := t.repo.git.commit(ctx, ref)
	if err != nil {
		return "", err
	}
	if saved != "" { // An earlier try got this far.
		return ref, t.repo.pushPrivate(ctx, ref)
	}
	if err := t.Handover().restoreFromRemote(ctx, nil); err != nil || t.Work.Start == "" {
		return "", err
	}
	tip, err := t.tip(ctx)
	if err != nil {
		return "", err
	}
	if err := t.repo.git.do(ctx, "update-ref", ref, tip); err != nil {
		return "", err
	}
	return ref, t.repo.pushPrivate(ctx, ref)
}

// Rewind removes the worktree and the branch, whose work has been set aside, so that Create starts afresh.
func (t *Tree) Rewind(ctx context.Context, from fleet.Restart) error {
	if err := t.repo.ensureClone(ctx); err != nil {
		return err
	}
	if err := t.Remove(ctx); err != nil {
		return err
	}
	if kept := keptFolder(t.Work.Dir); files.Exists(kept) { // The new workspace must not get these files back.
		t.Salvaged = fmt.Sprintf("%s-set-aside-%d", kept, t.task.Epoch)
		if err := os.Rename(kept, t.Salvaged); err != nil {
			return err
		}
	}
	t.Work.Ignored = nil
	if t.hasBranch() {
		if err := t.repo.git.do(ctx, "update-ref", "-d", t.branchRef()); err != nil {
			return err
		}
	}
	if from == fleet.FromPredecessors {
		t.Work.Start = ""
		t.Work.Submitted = ""
	}
	t.Work.Head = t.Work.Start
	t.Work.Changes = nil
	t.Work.Files = ""
	t.Work.Target = ""
	t.Work.Landed = ""
	if t.repo.travels() { // Or the next host would restore the snapshot.
		t.Work.Snapshot = ""
		t.Work.Lost = 0
	}
	return nil
}

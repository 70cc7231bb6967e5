package worktree

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Handover is how a task's work leaves one host, and comes to another.
type Handover struct{ tree *Tree }

// Handover returns the part of a tree that moves between hosts.
func (t *Tree) Handover() Handover { return Handover{t} }

// restoreFromRemote readies this host's clone for a task that travels, and whose worktree is not here.
func (h Handover) restoreFromRemote(ctx context.Context, predecessors []fleet.Task) error {
	t := h.tree
	if !t.repo.travels() {
		return nil
	}
	if err := t.repo.fetch(ctx, predecessors...); err != nil || !t.hasBranch() && t.Work.Pushed == "" {
		return err
	}
	if err := h.RemoveLeftBehind(ctx); err != nil || !t.hasBranch() {
		return err
	}
	if err := h.restoreSnapshot(ctx); err != nil {
		return err
	}
	// If a merge of the predecessors was lost with its host before anything was saved, Create makes it again.
	if start, err := t.repo.git.commit(ctx, t.Work.Start); start == "" && t.Work.Head == t.Work.Start {
		t.Work.Start, t.Work.Head = "", ""
		return err
	}
	tip, err := t.tip(ctx)
	if err != nil {
		return err
	}
	if local, _ := t.repo.git.commit(ctx, t.branchRef()); local != "" { // The worktree was deleted behind our back.
		if later, err := t.repo.git.contains(ctx, local, tip); later || err != nil {
			return err
		}
	}
	return t.repo.git.do(ctx, "update-ref", t.branchRef(), tip)
}

// restoreSnapshot makes the remote's last snapshot the task's, and copies its ref into this clone.
func (h Handover) restoreSnapshot(ctx context.Context) error {
	t := h.tree
	epochs, err := t.repo.git.run(ctx, "for-each-ref", "--sort=version:refname", "--format=%(refname)", fetchedAs(t.repo.refs))
	if err != nil {
		return err
	}
	// A run that was lost with its host may have pushed checkpoints that no record names.
	unrecorded := false
	for fetched := range strings.FieldsSeq(epochs) {
		name := strings.TrimPrefix(fetched, fetchedAs(t.repo.refs))
		epoch, err := strconv.ParseInt(name, 10, 64)
		if err != nil || t.Work.Lost == 0 {
			continue
		}
		if ref := t.repo.refs + name; epoch >= t.Work.Lost || t.Work.Snapshot == ref && t.Work.Vanished {
			t.Work.Snapshot = ref
			unrecorded = true
		}
	}
	t.Work.Lost = 0
	if t.Work.Snapshot == "" {
		return nil
	}
	snapshot, err := t.repo.latestSnapshot(ctx, t.Work.Snapshot)
	if snapshot == "" { // `midwatch clean` has removed it.
		return err
	}
	if unrecorded {
		if t.Work.Head, err = t.repo.git.commit(ctx, snapshot+"^"); err != nil {
			return err
		}
		t.Work.Vanished = true
	}
	return t.repo.git.do(ctx, "update-ref", t.Work.Snapshot, snapshot)
}

// Checkpoint puts a snapshot of a worktree in use on the remote, if the worktree has changed.
// No record names the snapshot: the host that takes over from a lost run looks for it.
func (h Handover) Checkpoint(ctx context.Context, epoch int64) (ref string, err error) {
	ref = h.tree.snapshotRef(epoch)
	_, err = h.pushSnapshot(ctx, ref, func(state string) bool { return state == h.tree.checkpoint })
	return ref, err
}

// pushSnapshot makes a snapshot and pushes it, unless isSaved says that the worktree's state is
// saved already. A state is the ids of the files' tree and of HEAD, as "TREE COMMIT".
func (h Handover) pushSnapshot(ctx context.Context, ref string, isSaved func(state string) bool) (pushed bool, err error) {
	t := h.tree
	err = t.inside(ctx, func(w *workspace) error {
		now, err := w.look(ctx)
		if err != nil {
			return err
		}
		if state := now.tree + " " + now.head; !isSaved(state) {
			if err := w.pushMoment(ctx, now, ref); err != nil {
				return err
			}
			t.checkpoint = state
			pushed = true
		}
		return strayKeeper{w}.save(ctx, now.refs)
	})
	return pushed, err
}

func (w *workspace) pushMoment(ctx context.Context, now moment, ref string) error {
	earlier, err := w.repo.git.commit(ctx, ref)
	if err != nil {
		return err
	}
	if _, objection, err := w.snapshot(ctx, now, ref, earlier); objection != nil || err != nil {
		return cmp.Or(err, objection)
	}
	return w.repo.pushPrivate(ctx, ref)
}

// LeftBehind reports whether this host has a whole workspace of the task's, whatever the task's record says.
func (h Handover) LeftBehind() bool {
	t := h.tree
	if t.Linked() { // Git leaves this lock on a worktree whose checkout was cut short.
		return strings.TrimSpace(files.Tail(filepath.Join(adminOf(t.Work.Dir), "locked"), 100)) != "initializing"
	}
	rec, found := recordPathsOf(t.site.Home, t.Work.Dir).read()
	return (rec.Whole || !found) && files.IsDir(filepath.Join(t.Work.Dir, ".git"))
}

// RemoveLeftBehind removes the worktree and the branch that a task has left here on moving to another host.
// First it pushes whatever no snapshot holds. If no snapshot can hold that, the worktree and branch stay.
func (h Handover) RemoveLeftBehind(ctx context.Context) error {
	t := h.tree
	if !h.LeftBehind() {
		return nil
	}
	why, err := t.Unsaved(ctx)
	if err != nil {
		return err
	}
	if why != "" {
		return fleet.Conflict.Errorf("an earlier workspace of task %d is kept, as %s", t.task.ID, why).
			Try("see to that in %s, or move it away", t.Work.Dir)
	}
	saved, err := t.repo.git.run(ctx, "for-each-ref", "--format=%(tree) %(parent)", t.repo.refs)
	if err != nil {
		return err
	}
	ref := fmt.Sprintf("%sleft-%d", t.repo.refs, time.Now().UnixNano())
	pushed, err := h.pushSnapshot(ctx, ref, func(state string) bool { return strings.Contains(saved, state) })
	if err != nil {
		_ = t.repo.git.do(ctx, "update-ref", "-d", ref) // Or the next try would take the snapshot for pushed.
		return err
	}
	if pushed {
		t.Salvaged = ref
	}
	return h.Release(ctx)
}

// Release is Remove for a worktree whose task is done or has moved to another host. A clone forgets the branch too,
// and so does the repository of a planner, which has nothing to land.
func (h Handover) Release(ctx context.Context) error {
	t := h.tree
	if err := t.Remove(ctx); err != nil {
		return err
	}
	switch {
	case t.repo.travels():
		return t.repo.git.do(ctx, "update-ref", "-d", t.branchRef())
	case t.task.Spec.Planning.On:
		return t.Planner().dropBranch(ctx)
	}
	return nil
}

// takePushed merges what others have pushed to the task's branch, if that takes no judgement.
func (h Handover) takePushed(ctx context.Context) error {
	t := h.tree
	if !t.repo.travels() || t.Work.Pushed == "" {
		return nil
	}
	tip, err := t.repo.git.commit(ctx, remoteHeads+t.Work.Branch)
	if tip == "" || tip == t.Work.Pushed {
		return err
	}
	return t.mergeCleanly(ctx, "origin/"+t.Work.Branch, remoteHeads+t.Work.Branch)
}

// CopyToCheckout copies a commit from the clone into the task's checkout, if the checkout is on this host.
func (h Handover) CopyToCheckout(ctx context.Context, commit string) {
	t := h.tree
	if place := t.repo.place; t.repo.travels() && commit != "" && isRepository(place.Root) {
		// A failure loses nothing, since the clone keeps the commit.
		_ = t.repo.plainGit.do(ctx, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no",
			"--", place.GitDir, commit)
	}
}

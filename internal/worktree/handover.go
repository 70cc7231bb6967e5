package worktree

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
)

// arrive readies this host's clone for a task that travels, and whose worktree is not here.
func (t *Tree) arrive(ctx context.Context, predecessors []fleet.Task) error {
	if !t.travels() {
		return nil
	}
	if err := t.fetch(ctx, predecessors...); err != nil || !t.hasBranch() && t.Work.Pushed == "" {
		return err
	}
	if err := t.Leave(ctx); err != nil || !t.hasBranch() {
		return err
	}
	if err := t.restoreSnapshot(ctx); err != nil {
		return err
	}
	// A merge of its predecessors that was lost with its host before anything was saved is made again.
	if start, err := t.common.commit(ctx, t.Work.Start); start == "" && t.Work.Head == t.Work.Start {
		t.Work.Start, t.Work.Head = "", ""
		return err
	}
	tip, err := t.tip(ctx)
	if err != nil {
		return err
	}
	if own, _ := t.common.commit(ctx, t.branchRef()); own != "" { // Its worktree was deleted behind our back.
		if later, err := t.common.contains(ctx, own, tip); later || err != nil {
			return err
		}
	}
	return t.common.do(ctx, "update-ref", t.branchRef(), tip)
}

// restoreSnapshot makes the last snapshot that the remote has the task's, and this clone's.
func (t *Tree) restoreSnapshot(ctx context.Context) error {
	epochs, err := t.common.run(ctx, "for-each-ref", "--sort=version:refname", "--format=%(refname:lstrip=-1)", fetchedAs(t.refs))
	if err != nil {
		return err
	}
	unrecorded := false
	for name := range strings.FieldsSeq(epochs) {
		if epoch, err := strconv.ParseInt(name, 10, 64); err == nil && t.Work.Lost != 0 && (epoch >= t.Work.Lost || t.Work.Snapshot == t.refs+name && t.Work.Vanished) {
			t.Work.Snapshot, unrecorded = t.refs+name, true
		}
	}
	if t.Work.Lost = 0; t.Work.Snapshot == "" {
		return nil
	}
	snapshot, err := t.lastSnapshot(ctx)
	if snapshot == "" { // It was cleaned away.
		return err
	}
	if unrecorded {
		if t.Work.Head, err = t.common.commit(ctx, snapshot+"^"); err != nil {
			return err
		}
		t.Work.Vanished = true
	}
	return t.common.do(ctx, "update-ref", t.Work.Snapshot, snapshot)
}

// Checkpoint puts a snapshot of a worktree in use on the remote, if it has
// changed. No record names it: whoever takes over from a lost run looks for it.
func (t *Tree) Checkpoint(ctx context.Context, epoch int64) (ref string, err error) {
	ref = t.refs + strconv.FormatInt(epoch, 10)
	return ref, t.keep(ctx, ref, func(state string) bool { return state == t.checkpoint })
}

// keep snapshots and pushes, unless known says that the files and HEAD, as "TREE COMMIT", are saved.
func (t *Tree) keep(ctx context.Context, ref string, known func(state string) bool) error {
	return t.inTreeLock(ctx, func(g git, admin string) error {
		tree, treeErr := t.writeTree(ctx, g, admin)
		head, headErr := g.commit(ctx, "HEAD")
		tip, err := g.commit(ctx, t.branchRef())
		if err = cmp.Or(treeErr, headErr, err); err != nil || known(tree+" "+head) {
			return err
		}
		if err := t.snapshot(ctx, g, fmt.Sprintf("Snapshot of task %d", t.task.ID), tree, tip, ref); err != nil {
			return err
		}
		if err = t.share(ctx, ref); err == nil {
			t.checkpoint = tree + " " + head
		}
		return err
	})
}

// Left reports whether this host has a worktree of the task's, whatever its record says.
func (t *Tree) Left() bool {
	admin, err := t.admin()
	return err == nil && strings.TrimSpace(files.Tail(filepath.Join(admin, "locked"), 100)) != "initializing" // Its checkout was cut short.
}

// Leave removes the worktree and the branch that a task which has travelled on has
// left here. First it pushes whatever no snapshot holds; if none can, they stay.
func (t *Tree) Leave(ctx context.Context) error {
	if !t.Left() {
		return nil
	}
	if why, err := t.Unsaved(ctx); why != "" || err != nil {
		return cmp.Or[error](err, fleet.Conflict.Errorf("an earlier worktree of task %d is kept, as %s", t.task.ID, why).Try("see to that in %s, or move it away", t.Work.Dir))
	}
	saved, err := t.common.run(ctx, "for-each-ref", "--format=%(tree) %(parent)", t.refs)
	if err != nil {
		return err
	}
	ref := fmt.Sprintf("%sleft-%d", t.refs, time.Now().UnixNano())
	known := true
	if err := t.keep(ctx, ref, func(state string) bool { known = strings.Contains(saved, state); return known }); err != nil {
		_ = t.common.do(ctx, "update-ref", "-d", ref) // Or the next try would take it for pushed.
		return err
	}
	if !known {
		t.Salvaged = ref
	}
	return t.Release(ctx)
}

// Release is Remove for a worktree whose work is done or has travelled on. A clone forgets the branch too.
func (t *Tree) Release(ctx context.Context) error {
	if err := t.Remove(ctx); err != nil || !t.travels() {
		return err
	}
	return t.common.do(ctx, "update-ref", "-d", t.branchRef())
}

// nameBase gives a clone the branch that the task was added on, which its checks and its agent may name.
func (t *Tree) nameBase(ctx context.Context) {
	place := t.task.Spec.Place
	if !t.travels() || place.Branch == "" || strings.HasPrefix(place.Branch, "midwatch") {
		return
	}
	at := place.Base
	if has, _ := t.common.contains(ctx, tracked+place.Branch, place.Base); has {
		at = tracked + place.Branch
	}
	_ = t.common.do(ctx, "update-ref", heads+place.Branch, at) // Another task may be doing the same.
}

// takePushed merges what others have pushed to the task's branch, if that takes no judgement.
func (t *Tree) takePushed(ctx context.Context) error {
	if !t.travels() || t.Work.Pushed == "" {
		return nil
	}
	tip, err := t.common.commit(ctx, tracked+t.Work.Branch)
	if tip == "" || tip == t.Work.Pushed {
		return err
	}
	return t.mergeCleanly(ctx, "origin/"+t.Work.Branch, tip)
}

// Retrieve puts a commit of the clone's in the task's checkout too, if that is here.
func (t *Tree) Retrieve(ctx context.Context, commit string) {
	if place := t.task.Spec.Place; t.travels() && commit != "" && isRepository(place.Root) {
		// The clone keeps it in any case.
		_ = t.git.in(place.Root).do(ctx, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--", place.GitDir, commit)
	}
}

package service

import (
	"context"
	"slices"

	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/view"
)

// Leftovers are the refs and folders that cleaning leaves, as the only copy of something, unless it is forced.

func (k cleaner) listLeftovers(done *view.Cleaning, t fleet.Task, refs []worktree.OnlyCopy, c request.Cleanup) {
	for _, only := range refs {
		done.OnlyCopies = append(done.OnlyCopies, view.OnlyCopy{Ref: only.Ref, Commit: only.Commit, Kept: !c.Force})
	}
	if t.Spec.Place.InPlace {
		return
	}
	tree := k.state.Tree(t)
	folders := tree.Files().KeptFolders()
	if ignored := t.Work.Ignored; ignored != nil && tree.Exists() && !slices.Contains(folders, ignored.KeptIn) {
		folders = append(folders, ignored.KeptIn) // The workspace's removal fills it.
	}
	for _, folder := range folders {
		done.Folders = append(done.Folders, view.KeptFolder{Path: folder, Kept: !c.Force})
	}
}

// mayHaveKeptFiles reports whether this host has ignored files of a task's, or the task's own host may.
func (k cleaner) mayHaveKeptFiles(t fleet.Task) bool {
	return !t.Spec.Place.InPlace && (len(k.state.Tree(t).Files().KeptFolders()) > 0 || t.Work.Ignored != nil && !k.state.HasWorkOf(t))
}

// giveUpLeftovers is the forced cleaning of a task that was cleaned before.
func (k cleaner) giveUpLeftovers(ctx context.Context, id fleet.TaskID, done view.Cleaning, c request.Cleanup) (view.Cleaning, error) {
	d, err := k.state.Store.Dossier(ctx, id)
	if err != nil {
		return done, err
	}
	t, tree := d.Task, k.state.Tree(d.Task)
	if !t.Work.Cleaned || !t.State.Finished() {
		return done, fleet.Conflict.Errorf("task %d has run again meanwhile", id)
	}
	refs, err := tree.Cleaner().RefsLeft(ctx)
	if err != nil {
		return done, err
	}
	done.Removed = true
	done.Reason = "forced, after an earlier cleaning"
	k.listLeftovers(&done, t, refs, c)
	if c.DryRun {
		return done, nil
	}
	for _, only := range refs {
		tree.Handover().CopyToCheckout(ctx, only.Commit)
	}
	if err := tree.Cleaner().GiveUpRefs(ctx); err != nil {
		return done, err
	}
	if err := tree.Files().GiveUpKept(); err != nil {
		return done, err
	}
	leftovers := k.mayHaveKeptFiles(t)
	return done, k.state.Decide(ctx, id, request.Key{}, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		return rules.Cleaned(m, d.Task, d.Task.Work.Start, d.Task.Work.Head, leftovers)
	})
}

package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// Clean removes the branches, worktrees, snapshots and output of tasks whose work is merged. Their records stay. If a
// task that is named must stay, none is cleaned.
func (s *Service) Clean(ctx context.Context, c request.Cleanup) ([]view.Cleaning, error) {
	if err := s.State.MayGovern("clean tasks"); err != nil {
		return nil, err
	}
	key := c.Key()
	if done, repeated, err := state.Replay[storedCleanings](ctx, s.State.Store.Reader, key); repeated || err != nil {
		return done, err
	}
	k := cleaner{s.State}
	pulls := mergedPulls{s.State, map[fleet.Forge]bool{}}
	ids, err := k.cleanable(ctx, c, pulls)
	if err != nil {
		return nil, err
	}
	done := []view.Cleaning{}
	oneOfEach := map[string]fleet.Task{} // repository
	for t, err := range s.State.Store.Each(ctx, ids) {
		if err != nil {
			return done, err
		}
		// Nothing shows that the work of a task in place was taken.
		if nothingLeft(t, c) && t.State.Finished() || len(c.Tasks) == 0 && t.Spec.Place.InPlace && !c.Force {
			continue
		}
		if !t.Spec.Place.InPlace {
			oneOfEach[t.Spec.Place.Repository()] = t
		}
		cleaning, err := k.clean(ctx, t, c, pulls)
		switch {
		case ctx.Err() != nil:
			return done, ctx.Err()
		case err != nil && len(c.Tasks) > 0 && !c.DryRun:
			return done, fmt.Errorf("cleaning stopped at task %d: %w", t.ID, err)
		case err != nil:
			cleaning.Removed = false
			cleaning.Reason = err.Error()
		}
		done = append(done, cleaning)
	}
	if !c.DryRun {
		if err := errors.Join(k.unpinBases(ctx, oneOfEach), s.State.Store.ForgetSealed(ctx)); err != nil {
			return done, err
		}
	}
	return state.Once(ctx, s.State, key, func(store.Reader) (fleet.Change, storedCleanings, error) {
		return fleet.Change{}, maskCleanings(s.State.Store.Secrets.Mask, done), nil
	})
}

// cleaner has the steps of cleaning.
type cleaner struct{ state *state.State }

// cleanable returns the tasks that a request is about, and fails if a task that it names may not be cleaned.
func (k cleaner) cleanable(ctx context.Context, c request.Cleanup, pulls mergedPulls) (ids []fleet.TaskID, err error) {
	var found state.Selected
	if !c.Empty() {
		if found, err = k.state.Select(ctx, c.Selection); err != nil {
			return nil, err
		}
	}
	if len(c.Tasks) == 0 {
		filter := store.Filter{States: []fleet.TaskState{fleet.TaskDone, fleet.TaskCancelled}}
		if filter.Root, err = k.state.RootOf(ctx, c.Repo); err != nil {
			return nil, err
		}
		ids, err = k.state.Store.TaskIDs(ctx, filter)
		return slices.DeleteFunc(ids, func(id fleet.TaskID) bool {
			_, selected := slices.BinarySearch(found.IDs, id)
			return !selected && c.Filters()
		}), err
	}
	ids = found.IDs
	for t, err := range k.state.Store.Each(ctx, ids) {
		if err == nil && !c.DryRun && (!t.Work.Cleaned || !t.State.Finished()) {
			_, _, err = k.remainsOf(ctx, t.ID, pulls, k.state.Home.Attended(t.ID), c.Force)
		}
		if err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// nothingLeft reports whether a task was cleaned as far as a request goes.
func nothingLeft(t fleet.Task, c request.Cleanup) bool {
	return t.Work.Cleaned && (!c.Force || !t.Work.Leftovers)
}

// remainsOf returns what is left of a task in git, and fails unless the task may be cleaned.
func (k cleaner) remainsOf(
	ctx context.Context, id fleet.TaskID, pulls mergedPulls, attended, force bool,
) (t fleet.Task, left worktree.Remains, err error) {
	d, err := k.state.Store.Dossier(ctx, id)
	d.Attended = attended
	if err == nil {
		err = rules.MayClean(d, false)
	}
	if err != nil {
		return d.Task, left, err
	}
	tree := k.state.Tree(d.Task)
	if left, err = tree.Cleaner().Remains(ctx); err != nil {
		return d.Task, left, fmt.Errorf("cannot tell whether task %d is merged: %w", id, err)
	}
	if left.OnlyBranch {
		tree.Cleaner().AllowForPull(ctx, &left, pulls.headOf(ctx, d.Task))
	}
	if left.Unmerged != "" && d.Task.Rejected() {
		left.Unmerged = "it was rejected, and " + left.Unmerged
	}
	if left.Unmerged != "" && !force {
		kept := fleet.Conflict.Errorf("%s", view.KeptReason(id, left.Unmerged))
		return d.Task, left, kept.Try("%s, and --force gives it up", howToKeep(d.Task, left))
	}
	if err := rules.MayClean(d, left.Unmerged != ""); err != nil || left.Gone {
		return d.Task, left, err
	}
	return d.Task, left, tree.CheckSoleCheckout(ctx)
}

// howToKeep says how a person can keep the work that cleaning would lose.
func howToKeep(t fleet.Task, left worktree.Remains) string {
	switch {
	case left.Gone:
		return "it was in " + t.Spec.Place.Root
	case left.Stray != "":
		return "`git branch NAME " + text.Shell(left.Stray) + "` keeps them"
	case left.Edited || t.State != fleet.TaskDone: // A landing would leave the edits out, or be refused.
		return fmt.Sprintf("`midwatch takeover %d` lets you finish it", t.ID)
	case t.Rejected():
		return "a rejected task keeps its branch"
	case len(t.OpenConcerns()) > 0:
		return fmt.Sprintf("`midwatch land %d --accept` merges it in spite of its concerns", t.ID)
	}
	return fmt.Sprintf("`midwatch land %d` merges it", t.ID)
}

func (k cleaner) clean(ctx context.Context, t fleet.Task, c request.Cleanup, pulls mergedPulls) (view.Cleaning, error) {
	done := view.Cleaning{Task: t.ID, Title: t.Title, Output: k.state.Home.OutputSize(t.ID)}
	if !c.DryRun { // No reply may bring the task back while its branch is being removed.
		attendance, err := k.state.Home.Attend(ctx, t.ID)
		if err != nil {
			return done, err
		}
		defer attendance.Release()
	}
	if t.Work.Cleaned && t.State.Finished() {
		return k.giveUpLeftovers(ctx, t.ID, done, c)
	}
	t, left, err := k.remainsOf(ctx, t.ID, pulls, c.DryRun && k.state.Home.Attended(t.ID), c.Force)
	done.Removed = true
	done.Commit, done.MergedInto = left.Tip, left.MergedInto
	if left.Tip != "" {
		done.Branch = t.Work.Branch
	}
	if err == nil {
		k.listLeftovers(&done, t, left.OnlyCopies, c)
	}
	switch {
	case left.Unmerged != "":
		done.Reason = "forced, though " + left.Unmerged
	case left.MergedInto != "":
		done.Reason = "merged into " + left.MergedInto
	default:
		done.Reason = "it has no commits of its own"
	}
	if err != nil || c.DryRun {
		return done, err
	}
	if left.Edited {
		done.Commit = cmp.Or(k.state.Tree(t).Cleaner().LastState(ctx), done.Commit)
	}
	if left.Unmerged != "" {
		k.state.Tree(t).Handover().CopyToCheckout(ctx, done.Commit)
	}
	if c.Force {
		for _, only := range left.OnlyCopies {
			k.state.Tree(t).Handover().CopyToCheckout(ctx, only.Commit)
		}
		left.OnlyCopies = nil
	}
	return done, k.removeRemains(ctx, t, left, c.Force)
}

// removeRemains records that cleaning has begun before it removes anything, so that a crash leaves it to be finished.
func (k cleaner) removeRemains(ctx context.Context, t fleet.Task, left worktree.Remains, force bool) error {
	err := k.state.Decide(ctx, t.ID, request.Key{}, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		if d.Task.Epoch != t.Epoch {
			return fleet.Change{}, fleet.Conflict.Errorf("task %d has run again meanwhile", t.ID)
		}
		d.Attended = false // The attendance is this cleaning's own.
		return rules.BeginClean(m, d, left.Unmerged != "")
	})
	if err == nil && !t.Spec.Place.InPlace {
		err = k.state.Tree(t).Cleaner().CleanRemains(ctx, left)
	}
	if err == nil && force && !t.Spec.Place.InPlace {
		err = k.state.Tree(t).Files().GiveUpKept()
	}
	if temp := t.Allotment.TempDir; err == nil && temp != "" && k.state.HasWorkOf(t) {
		err = files.RemoveTree(temp)
	}
	if err == nil {
		err = k.state.Home.Prune(t)
	}
	if err != nil {
		return err
	}
	leftovers := len(left.OnlyCopies) > 0 || k.mayHaveKeptFiles(t)
	return k.state.Decide(ctx, t.ID, request.Key{}, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		return rules.Cleaned(m, d.Task, left.Start, left.Head, leftovers)
	})
}

// unpinBases lets git collect the commits that no task has yet to start from, in the repositories of some tasks.
func (k cleaner) unpinBases(ctx context.Context, oneOfEach map[string]fleet.Task) error {
	if len(oneOfEach) == 0 {
		return nil
	}
	others, err := k.state.Store.TaskIDs(ctx, store.Filter{States: append(fleet.UnfinishedStates(), fleet.TaskCancelled)})
	if err != nil {
		return err
	}
	needed := map[string]bool{}
	for t, err := range k.state.Store.Each(ctx, others) {
		if err != nil {
			return err
		}
		if !t.Work.Cleaned || !t.State.Finished() {
			needed[t.Spec.Place.Base] = true
		}
	}
	for _, t := range oneOfEach {
		err = errors.Join(err, k.state.Tree(t).Cleaner().UnpinBases(ctx, needed))
	}
	return err
}

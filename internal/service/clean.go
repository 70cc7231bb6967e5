package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/units"
	"github.com/midwatch/midwatch/internal/worktree"
)

// Cleanup asks for finished tasks to be cleaned.
type Cleanup struct {
	Tasks  []fleet.TaskID // with none, all
	Dir    string         // if set, only those added in the checkout that holds it
	DryRun bool
	Force  bool // unmerged work too

	RequestID string
}

// Cleaning is what was done to one task, or would be.
type Cleaning struct {
	Task       fleet.TaskID `json:"task"`
	Title      string       `json:"title"`
	Branch     string       `json:"branch"`
	Commit     string       `json:"commit"`
	MergedInto string       `json:"merged_into"`
	Removed    bool         `json:"removed"`
	Reason     string       `json:"reason"`
	Output     units.Size   `json:"output_bytes"`
}

// Clean removes the branches, worktrees, snapshots and output of tasks whose work
// is merged. Their records stay. If a task that is named must stay, none is cleaned.
func (s *Service) Clean(ctx context.Context, c Cleanup) ([]Cleaning, error) {
	if err := rules.MayGovern(s.Actor, "clean tasks"); err != nil {
		return nil, err
	}
	q := newRequest(c.RequestID, "clean", c)
	if done, found, err := replay[[]Cleaning](ctx, s.store.Reader, q); found || err != nil {
		return done, err
	}
	tasks, err := s.cleanable(ctx, c)
	if err != nil {
		return nil, err
	}
	done := []Cleaning{}
	for _, t := range tasks {
		cleaning, err := s.clean(ctx, t, c)
		switch {
		case ctx.Err() != nil:
			return done, ctx.Err()
		case err != nil && len(c.Tasks) > 0 && !c.DryRun:
			return done, fmt.Errorf("cleaning stopped at task %d: %w", t.ID, err)
		case err != nil:
			cleaning.Removed, cleaning.Reason = false, err.Error()
		}
		done = append(done, cleaning)
	}
	return once(ctx, s, q, func(store.Reader) (fleet.Change, []Cleaning, error) { return fleet.Change{}, done, nil })
}

func (s *Service) cleanable(ctx context.Context, c Cleanup) (tasks []fleet.Task, err error) {
	if len(c.Tasks) == 0 {
		filter := store.Filter{States: []fleet.TaskState{fleet.TaskDone, fleet.TaskCancelled}}
		if filter.Root, err = s.rootOf(ctx, c.Dir); err == nil {
			tasks, err = s.store.Tasks(ctx, filter)
		}
		// Nothing shows that the work of a task in place was taken.
		return slices.DeleteFunc(tasks, func(t fleet.Task) bool { return t.Work.Cleaned || t.Spec.Place.InPlace && !c.Force }), err
	}
	if tasks, err = s.store.TasksByID(ctx, distinct(c.Tasks)); err != nil {
		return nil, err
	}
	tasks = slices.DeleteFunc(tasks, func(t fleet.Task) bool { return t.Work.Cleaned && t.State.Finished() })
	for _, t := range tasks {
		if _, _, err := s.remainsOf(ctx, t.ID, s.Home.Attended(t.ID), c.Force); err != nil && !c.DryRun {
			return nil, err
		}
	}
	return tasks, nil
}

// remainsOf fails unless a task may be cleaned.
func (s *Service) remainsOf(ctx context.Context, id fleet.TaskID, attended, force bool) (t fleet.Task, remains worktree.Remains, err error) {
	d, err := s.store.Dossier(ctx, id)
	if d.Attended = attended; err == nil {
		err = rules.MayClean(d, false)
	}
	if err != nil {
		return d.Task, remains, err
	}
	tree := s.tree(d.Task)
	if remains, err = tree.Remains(ctx); err != nil {
		return d.Task, remains, fmt.Errorf("cannot tell whether task %d is merged: %w", id, err)
	}
	if remains.Unmerged != "" && !force {
		return d.Task, remains, fleet.Conflict.Errorf("task %d is kept, as %s", id, remains.Unmerged).Try("%s, and --force gives it up", rescue(d.Task, remains))
	}
	if err = rules.MayClean(d, remains.Unmerged != ""); err == nil && !remains.Gone {
		err = tree.Elsewhere(ctx)
	}
	return d.Task, remains, err
}

// rescue says how to keep what cleaning would lose.
func rescue(t fleet.Task, remains worktree.Remains) string {
	switch {
	case remains.Gone:
		return "it was in " + t.Spec.Place.Root
	case remains.Edited || t.State != fleet.TaskDone: // A landing would leave the edits out, or be refused.
		return fmt.Sprintf("`midwatch takeover %d` lets you finish it", t.ID)
	}
	return fmt.Sprintf("`midwatch land %d` merges it", t.ID)
}

func (s *Service) clean(ctx context.Context, t fleet.Task, c Cleanup) (Cleaning, error) {
	done := Cleaning{Task: t.ID, Title: t.Title, Output: s.Home.OutputSize(t.ID)}
	if !c.DryRun { // No reply may bring it back while its branch is going.
		attendance, err := s.Home.Attend(ctx, t.ID)
		if err != nil {
			return done, err
		}
		defer attendance.Release()
	}
	t, remains, err := s.remainsOf(ctx, t.ID, c.DryRun && s.Home.Attended(t.ID), c.Force)
	if done.Commit, done.MergedInto = remains.Tip, remains.MergedInto; remains.Tip != "" {
		done.Branch = t.Work.Branch
	}
	switch done.Removed = true; {
	case remains.Unmerged != "":
		done.Reason = "forced, though " + remains.Unmerged
	case remains.MergedInto != "":
		done.Reason = "merged into " + remains.MergedInto
	default:
		done.Reason = "it has no commits of its own"
	}
	if err != nil || c.DryRun {
		return done, err
	}
	if remains.Edited {
		done.Commit = cmp.Or(s.tree(t).LastState(ctx), done.Commit)
	}
	if remains.Unmerged != "" {
		s.tree(t).Retrieve(ctx, done.Commit)
	}
	return done, s.remove(ctx, t, remains)
}

func (s *Service) remove(ctx context.Context, t fleet.Task, remains worktree.Remains) error {
	err := s.decide(ctx, t.ID, request{}, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		if d.Attended = false; d.Task.Epoch != t.Epoch {
			return fleet.Change{}, fleet.Conflict.Errorf("task %d has run again meanwhile", t.ID)
		}
		return rules.BeginClean(m, d, remains.Unmerged != "")
	})
	if err == nil && !t.Spec.Place.InPlace {
		err = s.tree(t).Clean(ctx, remains.Tip)
	}
	if err == nil {
		err = s.Home.Prune(t)
	}
	if err != nil {
		return err
	}
	return s.decide(ctx, t.ID, request{}, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		return rules.Cleaned(m, d.Task, remains.Start, remains.Head)
	})
}

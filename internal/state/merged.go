package state

import (
	"context"
	"errors"
	"slices"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// NoteMerged takes work out of the review that a person has merged, squashed or cherry-picked into its target.
// It is only bookkeeping, so a caller may ignore a failure.
func NoteMerged(ctx context.Context, s *State) error {
	if s.Actor.Kind == fleet.ByRun {
		return nil
	}
	waiting, _, err := s.Store.History().Unreviewed(ctx)
	byTarget := map[[2]string][]fleet.Task{}
	for _, t := range waiting {
		if t.State == fleet.TaskDone && t.HasCommits() && t.Target() != "" {
			key := [2]string{t.Spec.Place.Repository(), t.Target()}
			byTarget[key] = append(byTarget[key], t)
		}
	}
	for _, tasks := range byTarget {
		merged, failure := worktree.Merged(ctx, s.Tree(tasks[0]), tasks)
		err = errors.Join(err, failure, recordMerged(ctx, s, merged, fleet.Merged{Into: tasks[0].Target()}))
	}
	return err
}

// NoteCarried records which of its riders a task's landing has brought all the work of.
func NoteCarried(ctx context.Context, s *State, landed fleet.Member) error {
	riders, err := s.Store.TasksByID(ctx, landed.Riders)
	riders = slices.DeleteFunc(riders, func(t fleet.Task) bool { return t.Work.Landed == t.Work.Head || t.Appraisal.Merged.With != 0 })
	if len(riders) == 0 || err != nil {
		return err
	}
	carried, err := worktree.Within(ctx, s.Tree(riders[0]), riders, landed.Merge.Head)
	return errors.Join(err, recordMerged(ctx, s, carried, fleet.Merged{Into: landed.Merge.Into, With: landed.Task}))
}

func recordMerged(ctx context.Context, s *State, tasks []fleet.Task, how fleet.Merged) error {
	if len(tasks) == 0 {
		return nil
	}
	if err := s.CheckVersion(ctx); err != nil {
		return err
	}
	m := s.Moment()
	m.Actor = fleet.Actor{Kind: fleet.ByDaemon}
	if err := s.Store.Commit(ctx, rules.FoundMerged(m, tasks, how)); !errors.Is(err, store.ErrStale) {
		return err
	}
	return nil // The next look finds them again.
}

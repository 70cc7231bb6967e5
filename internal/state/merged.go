package state

import (
	"context"
	"errors"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// NoteMerged takes work out of the review that its target has got in another way: by hand, or with a follower's landing.
// Squashed names commits that have landed as others. It is only bookkeeping, so a caller may ignore a failure.
func NoteMerged(ctx context.Context, s *State, squashed ...string) error {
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
	var merged []fleet.Task
	for _, tasks := range byTarget {
		found, failure := worktree.Merged(ctx, s.Tree(tasks[0]), tasks, squashed)
		merged, err = append(merged, found...), errors.Join(err, failure)
	}
	if len(merged) == 0 {
		return err
	}
	if failure := s.CheckVersion(ctx); failure != nil {
		return failure
	}
	m := s.Moment()
	m.Actor = fleet.Actor{Kind: fleet.ByDaemon}
	failure := s.Store.Commit(ctx, rules.FoundMerged(m, merged))
	if errors.Is(failure, store.ErrStale) { // The next look finds them again.
		return err
	}
	return errors.Join(err, failure)
}

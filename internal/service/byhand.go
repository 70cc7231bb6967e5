package service

import (
	"cmp"
	"context"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// saveByHand pushes what a person has changed in the worktree of a task that waits
// for them, before it goes on: it may go on elsewhere.
func (s *Service) saveByHand(ctx context.Context, id fleet.TaskID) error {
	if !s.store.Shared() || s.Actor.Kind != fleet.ByPerson {
		return nil
	}
	t, err := s.store.Task(ctx, id)
	tree := s.tree(t)
	if err != nil || !t.Spec.Place.Travels() || t.Live || t.State != fleet.TaskBlocked || !tree.Exists() || s.Home.Attended(id) {
		return err
	}
	if err := tree.SaveInUse(ctx, t.Epoch); err != nil && !tree.Work.Unpushed { // Or else it stays on this host.
		return nil // Its next run meets the same fault, and says so.
	}
	return s.decide(ctx, id, request{}, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) { return rules.Saved(m, d.Task, tree.Work) })
}

// beforeAnswer is saveByHand for the tasks of a gate. One that a person has taken over is answered where they work.
func (s *Service) beforeAnswer(ctx context.Context, id int64, option string) error {
	if !s.store.Shared() || option == fleet.OptionCancel {
		return nil
	}
	gate, err := s.store.Gate(ctx, id)
	if err != nil || !gate.Open() {
		return err
	}
	tasks, err := s.store.TasksByID(ctx, gate.Tasks)
	for _, t := range tasks {
		if gate.Kind == fleet.GateTakeover && t.Spec.Place.Travels() && !s.holds(t) {
			return fleet.Conflict.Errorf("task %d was taken over on the host %s, whose worktree may have newer edits", t.ID, t.Work.Host).
				Try("answer it there; or `midwatch takeover %d` here goes on from what was last saved", t.ID)
		}
		err = cmp.Or(err, s.saveByHand(ctx, t.ID))
	}
	return err
}

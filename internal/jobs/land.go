package jobs

import (
	"context"
	"errors"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// lander moves the targets of the candidates that have passed. A target whose
// checkout is dirty is looked at again after each cycle.
type lander struct{ host *host.Local }

func (l lander) RunOnce(ctx context.Context) (Pace, error) {
	active, failures := l.host.Store.Queue().Validating(ctx)
	for _, t := range active {
		if t.Candidate.Passed.Exists() && responsibleFor(l.host, t) {
			err := alone(ctx, l.host.Lease, "land "+t.ID.String(), func(ctx context.Context) error { return l.land(ctx, t.ID) })
			failures = errors.Join(failures, about("task "+t.ID.String(), err))
		}
	}
	return Pace{}, failures
}

// land records its intent before it moves the target, and looks before both.
// So after a crash at any point, it finds out what was done and does the rest.
func (l lander) land(ctx context.Context, id fleet.TaskID) error {
	t, err := l.host.Store.Task(ctx, id) // Another host may have landed it just now.
	if err != nil || !t.Candidate.Passed.Exists() {
		return err
	}
	tree, batch := l.host.Tree(t), wholeBatch(t)
	for seen := (rules.Inspection{Merge: t.Candidate.Passed.Merge}); ; seen.Moves++ {
		seen.Target, seen.Err = tree.Targets().Inspect(ctx, seen.Merge)
		if ctx.Err() != nil || worktree.Transient(seen.Err) {
			return seen.Err
		}
		if t, err = l.record(ctx, id, seen); err != nil {
			return err
		}
		if t.State == fleet.TaskDone {
			return l.noteCarried(ctx, batch)
		}
		if !t.Candidate.Moving {
			return nil
		}
		seen.MoveErr = tree.Targets().Move(ctx, seen.Merge)
		if worktree.Transient(seen.MoveErr) {
			return seen.MoveErr
		}
	}
}

// record commits what the rules make of an inspection, and returns the task as that leaves it.
func (l lander) record(ctx context.Context, id fleet.TaskID, seen rules.Inspection) (fleet.Task, error) {
	var change fleet.Change
	err := updateAndWake(ctx, l.host, func(r store.Reader) (fleet.Change, error) {
		dossier, err := r.DossierToFinish(ctx, id)
		if err == nil {
			change, err = rules.AdvanceLanding(l.host.Moment(), dossier, seen.Merge, seen.Found())
		}
		return change, err
	})
	if err != nil {
		return fleet.Task{}, err
	}
	l.host.ForgetEnvs(ctx, change)
	return l.host.Store.Task(ctx, id)
}

// noteCarried records the other tasks whose work a batch has brought along, such as those that its tasks follow.
func (l lander) noteCarried(ctx context.Context, batch []fleet.Member) (failures error) {
	s := commands(l.host, l.host.Env).State
	for _, landed := range batch {
		failures = errors.Join(failures, state.NoteCarried(ctx, s, landed))
	}
	return failures
}

// wholeBatch returns a candidate that has passed, and then the members of its batch.
func wholeBatch(t fleet.Task) []fleet.Member {
	leader := fleet.Member{Task: t.ID, Merge: t.Candidate.Passed.Merge, Riders: t.Work.Cargo.Tasks()}
	return append([]fleet.Member{leader}, t.Candidate.Batch.Members...)
}

package daemon

import (
	"cmp"
	"context"
	"errors"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/worktree"
)

// moveTargets lands the candidates that have passed. One whose target's checkout
// is dirty is looked at again at each tick.
func (d *daemon) moveTargets(ctx context.Context, t ticks) {
	for t.next(ctx) {
		active, err := d.store.Validating(ctx)
		d.failed(ctx, "read the candidates", err)
		for _, task := range active {
			if task.Candidate.Passed.Exists() && d.minds(task) {
				d.failed(ctx, "land task "+task.ID.String(), d.alone(ctx, "land "+task.ID.String(), func(ctx context.Context) error { return d.land(ctx, task.ID) }))
			}
		}
	}
}

// land records its intent before it moves the target, and looks before both.
// So after a crash at any point, it finds out what was done and does the rest.
func (d *daemon) land(ctx context.Context, id fleet.TaskID) error {
	t, err := d.store.Task(ctx, id) // Another host may have landed it just now.
	if err != nil || !t.Candidate.Passed.Exists() {
		return err
	}
	tree, merge := d.treeOf(t), t.Candidate.Passed.Merge
	var failure error
	for tries := 0; ; tries++ {
		found, err := tree.Inspect(ctx, merge)
		if ctx.Err() != nil || worktree.Passing(err) {
			return err
		}
		// An editor's `git status` may hold a lock for a moment, so one failure is not the end.
		if err != nil || tries >= moveTries && found == (fleet.Target{}) {
			found.Failure = new(gitVerdict(fleet.SetupFailed, merge.Into+" could not be moved", cmp.Or(err, failure, errRestless)))
		}
		if t, err = d.recordTarget(ctx, t.ID, merge, found); err != nil || !t.Candidate.Moving {
			return err
		}
		if failure = tree.Move(ctx, merge); worktree.Passing(failure) {
			return failure
		}
	}
}

const moveTries = 3

var errRestless = errors.New("it keeps changing")

func (d *daemon) recordTarget(ctx context.Context, id fleet.TaskID, merge fleet.Merge, found fleet.Target) (fleet.Task, error) {
	var change fleet.Change
	err := d.store.Update(ctx, func(r store.Reader) (fleet.Change, error) {
		dossier, err := r.Dossier(ctx, id)
		if err == nil {
			change, err = rules.Advance(d.moment(), dossier, merge, found)
		}
		return change, err
	})
	if err != nil {
		return fleet.Task{}, err
	}
	if !change.Empty() {
		d.forgetEnvs(ctx, change)
		d.home.Wake()
	}
	return d.store.Task(ctx, id)
}

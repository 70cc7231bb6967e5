package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/keeper"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/worktree"
)

// What a host does for the tasks whose work travels through a remote.

// clearUp follows a run that others have ended: it makes sure that its processes
// are gone, and saves what they left. The task may be far ahead by now.
func (r *driver) clearUp(ctx context.Context) error {
	r.checkpoints.follow(nil, 0, "")
	if n := len(r.run.Steps); n > 0 {
		s := r.newStep(r.run.Steps[n-1].Name, r.run.Steps[n-1].Kind)
		err := files.Poll(ctx, func() (bool, error) {
			if phase, _, err := s.folder.Probe(); phase != keeper.Alive || err != nil {
				return true, err
			}
			return false, s.folder.Stop(fleet.Stop{Outcome: fleet.Lost, Reason: r.run.Verdict.Reason})
		})
		if err == nil {
			_, err = s.folder.Recover(ctx, s.marker(), 0)
		}
		if err != nil {
			return err
		}
	}
	what := "the run's processes are gone"
	switch tree := r.tree(); {
	case r.id.Lands():
		r.failed(ctx, "remove a scratch worktree", tree.Remove(ctx))
	case r.task.Spec.Place.Travels() && tree.Left():
		ref, err := tree.Checkpoint(ctx, r.run.Epoch)
		if what += ", and what they left is saved as " + ref; worktree.Passing(err) {
			return err
		} else if err != nil {
			what = "what the run left could not be saved, and stays in its worktree there: " + err.Error()
		}
	}
	return r.store.Update(ctx, func(from store.Reader) (fleet.Change, error) {
		run, err := from.Run(ctx, r.id)
		return rules.Cleared(r.moment(), run, what), err
	})
}

// publish moves the remote's branch to work whose commit the store has accepted
// from this run. If it cannot, the run has not succeeded, and keeps its worktree.
func (r *driver) publish(ctx context.Context) error {
	tree := r.tree()
	if !r.task.Spec.Place.Travels() || !r.passing() || r.task.Spec.Part.ReadOnly || tree.Work.Pushed == tree.Work.Head {
		return nil
	}
	failure, v := tree.Publish(ctx), r.run.Verdict
	switch {
	case worktree.Passing(failure):
		return failure
	case fleet.Conflict.Of(failure):
		v = r.overrule(fleet.Verdict{Outcome: fleet.CheckFailed, Reason: fmt.Sprintf("origin/%s has commits that the branch here lacks; merge them", tree.Work.Branch)})
	case failure != nil:
		v = r.overrule(gitVerdict(fleet.Blocked, "its branch could not be pushed", failure))
	}
	if failure != nil {
		tree.Work.Tree, tree.Work.Kept = fleet.TreeSetUp, ""
	}
	return r.record(ctx, func(j *rules.Journal) { j.Task.Work, j.Run.Verdict = tree.Work, v })
}

// tidy removes the worktrees of tasks that have gone on to other hosts, or were cleaned from one.
func (d *daemon) tidy(ctx context.Context, _ ticks) {
	for sleep(ctx, min(time.Duration(d.lease.Tenure), time.Minute)) {
		for _, id := range d.home.TasksWithWorktrees(d.store.ID()) {
			if err := d.tidyTask(ctx, id); !fleet.Conflict.Of(err) && !fleet.NotFound.Of(err) {
				d.failed(ctx, "remove a worktree of task "+id.String(), err)
			}
		}
	}
}

func (d *daemon) tidyTask(ctx context.Context, id fleet.TaskID) error {
	left := func() (fleet.Task, bool, error) {
		t, err := d.store.Task(ctx, id)
		gone := t.Work.Host != d.host || t.Work.Cleaned
		return t, err == nil && t.Spec.Place.Travels() && gone, err
	}
	if _, gone, err := left(); !gone {
		return err
	}
	attendance, err := d.home.Attend(ctx, id) // A run that brings the task back takes this too.
	if err != nil {
		return err
	}
	defer attendance.Release()
	runs, err := d.store.LiveOn(ctx, d.host)
	if err != nil || slices.ContainsFunc(runs, func(run store.RunHead) bool { return run.ID.Task == id }) {
		return err
	}
	t, gone, err := left()
	if !gone {
		return err
	}
	tree := d.treeOf(t)
	return errors.Join(tree.Leave(ctx), d.noteSalvage(ctx, id, tree))
}

func (d *daemon) noteSalvage(ctx context.Context, id fleet.TaskID, tree *worktree.Tree) error {
	if tree.Salvaged == "" {
		return nil
	}
	return d.store.Commit(ctx, rules.Left(d.moment(), id, d.host, tree.Salvaged))
}

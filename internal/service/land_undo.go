package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/plan"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// undo decides to add a task for each landing that is to be reverted, and returns their ids.
func (q queuer) undo(ctx context.Context, r store.Reader) (change fleet.Change, ids []fleet.TaskID, err error) {
	requests, err := q.undos(ctx, r)
	if err != nil {
		return change, nil, err
	}
	for i := range requests {
		undo := &requests[i].Undo
		tree := q.state.Tree(*undo)
		if err := tree.Revert(ctx, requests[i].Of.Proof.Merge, prompt.CommitMessage(*undo, "")); err != nil {
			return change, nil, err
		}
		if err := tree.Pin(ctx); err != nil {
			return change, nil, err
		}
		undo.Work = tree.Work
		ids = append(ids, undo.ID)
	}
	change, err = rules.Undo(q.state.Moment(), requests)
	return change, ids, err
}

// undos returns the new tasks, as yet with no commits. The latest landing is undone first, since it may build on the others.
func (q queuer) undos(ctx context.Context, r store.Reader) (all []rules.UndoRequest, err error) {
	for t, err := range r.Each(ctx, q.named) {
		if err != nil {
			return nil, err
		}
		landing, err := q.undoing(ctx, r, t)
		if err != nil {
			return nil, err
		}
		all = append(all, rules.UndoRequest{Undo: rules.UndoOf(t, landing), Of: t})
	}
	slices.SortFunc(all, func(a, b rules.UndoRequest) int {
		return cmp.Or(b.Of.MovedAt.Compare(a.Of.MovedAt), cmp.Compare(b.Of.ID, a.Of.ID))
	})
	first, err := r.NextTaskID(ctx)
	for i := range all {
		undo := &all[i].Undo
		undo.ID, undo.Env = first+fleet.TaskID(i), q.env
		undo.Work = plan.WorkOf(q.state, q.state.Workspaces(), *undo)
	}
	return all, err
}

// undoing returns the landing of a task's undo, and fails if the task may not have one.
func (q queuer) undoing(ctx context.Context, r store.Reader, t fleet.Task) (landing fleet.Landing, err error) {
	var earlier fleet.Task
	if t.Undone.By != 0 {
		if earlier, err = r.Task(ctx, t.Undone.By); err != nil {
			return landing, err
		}
	}
	if err := rules.MayUndo(t, earlier); err != nil {
		return landing, err
	}
	merge := t.Proof.Merge
	switch has, err := q.state.Tree(t).Targets().Has(ctx, merge.Into, merge.Commit); {
	case err != nil:
		return landing, err
	case !has:
		return landing, fleet.Conflict.Errorf("%s no longer has %.12s, which task %d landed as", merge.Into, merge.Commit, t.ID).
			Try("if it has a rebased copy, `git revert` that")
	}
	t.Spec.Landing.Into = merge.Into
	return q.landings.Of(ctx, t)
}

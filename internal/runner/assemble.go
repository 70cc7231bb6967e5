package runner

import (
	"cmp"
	"context"
	"errors"

	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// assemble merges a landing's work with its target, and then as much of its batch as merges with no question.
func (r *runner) assemble(ctx context.Context) (rules.Result, error) {
	task, tree := r.records.task, r.tree()
	members := task.Candidate.Batch.Members
	cargoes := map[fleet.TaskID]*fleet.Cargo{}
	arrivals := []worktree.Arrival{r.arrivalOf(ctx, task, cargoes)}
	for _, m := range members {
		other, err := r.host.Store.Task(ctx, m.Task)
		if err != nil {
			return rules.Result{}, err
		}
		arrivals = append(arrivals, r.arrivalOf(ctx, other, cargoes))
	}
	merge, merges, failure := tree.Assemble(ctx, task.Landing().Into, arrivals)

	tree.Work.Cargo = nil
	_, conflicts := errors.AsType[*worktree.Conflict](failure)
	if merge.Into != "" && (failure == nil || conflicts) {
		var err error
		tree.Work.Cargo, err = tree.Targets().Cargo(ctx, merge, r.host.Store.Task)
		failure = cmp.Or(err, failure)
	}
	result := r.resultOf(tree, failure)
	result.Merge = merge
	if conflicts {
		result.Clash = fleet.Clash{Base: merge.Base, Unheeded: tree.Targets().Lacks(ctx, merge.Head, task.Race.LostTo)}
	}
	for i, own := range merges {
		m := members[i]
		result.Merged = append(result.Merged, fleet.Member{Task: m.Task, Since: m.Since, Merge: own, Riders: cargoes[m.Task].Tasks()})
	}
	r.noteRefusal(result)
	return result, nil
}

// arrivalOf returns a task's arrival, which notes in cargoes what it measures.
func (r *runner) arrivalOf(ctx context.Context, t fleet.Task, cargoes map[fleet.TaskID]*fleet.Cargo) worktree.Arrival {
	own := r.host.Tree(t)
	return worktree.Arrival{
		Own: own, Squash: t.Landing().Squash, Message: prompt.CommitMessage(t, t.Result),
		Fits: func(m fleet.Merge) bool {
			cargo, err := own.Targets().Cargo(ctx, m, r.host.Store.Task)
			t.Work.Cargo, cargoes[t.ID] = cargo, cargo
			return err == nil && !rules.CargoStops(t) && !t.Candidate.Unread(m.Head)
		},
	}
}

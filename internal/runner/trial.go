package runner

import (
	"context"
	"errors"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// The actions around a run's trials.

func (r *runner) examine(ctx context.Context) (rules.Result, error) {
	task := r.records.task
	tree := r.host.Tree(task)
	found, failure := tree.Examine(ctx)
	var messages string
	if failure == nil && task.Prompted { // A bare command's messages are the user's own.
		messages, failure = worktree.Messages(ctx, tree)
	}
	if messages != "" {
		asked, err := r.host.Store.Prompt(ctx, task.ID)
		if err != nil {
			return rules.Result{}, err
		}
		found.Concerns = append(found.Concerns, prompt.UnaskedClosings(task, asked, messages)...)
	}
	result := r.resultOf(tree, failure)
	result.Examination = found
	return result, nil
}

func (r *runner) recallBase(ctx context.Context, a rules.Action) (rules.Result, error) {
	for r.records.run.Stop == nil {
		if known, settled := r.group.bases.recall(ctx, r.records.id, a.Base, r.records.changed); settled {
			return rules.Result{Base: known}, nil
		}
		if err := errors.Join(ctx.Err(), r.refreshLive(ctx)); err != nil {
			return rules.Result{}, err
		}
	}
	return rules.Result{}, nil
}

func (r *runner) endTrial(ctx context.Context, a rules.Action) rules.Result {
	if a.Base.Key != "" {
		r.host.LogFailure(ctx, "remember how a base has fared", r.group.bases.remember(a.Base))
	}
	r.group.bases.release(r.records.id)
	tree := r.tree()
	failure := tree.Remove(ctx)
	if r.allotment.TempDir != "" {
		failure = errors.Join(failure, files.RemoveTree(r.tempDir()))
	}
	return r.resultOf(tree, failure)
}

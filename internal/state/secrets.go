package state

import (
	"context"
	"io"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/secret"
	"github.com/midwatch/midwatch/internal/edge/mask"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

// Secrets returns the store's filter, once it knows the secrets of some tasks.
func (s *State) Secrets(ctx context.Context, of ...fleet.Task) *mask.Filter {
	for _, t := range of {
		s.Store.Secrets.LearnLoginsOnce(s.Logins, t)
		s.Store.Secrets.Learn(ctx, t, func(ctx context.Context) []secret.Secret { return worktree.CopiedSecrets(ctx, s.Tree(t)) })
	}
	return s.Store.Secrets
}

// learnCallers has the store's filter know the secrets of the run that calls, if a run does.
func (s *State) learnCallers(ctx context.Context) error {
	if s.Actor.Kind != fleet.ByRun {
		return nil
	}
	own, err := s.Store.Task(ctx, s.Actor.Run.Task)
	if err == nil {
		s.Secrets(ctx, own)
	}
	return err
}

// callersSecrets returns a filter for what a caller writes outside the store. Only a run needs the store for that.
func callersSecrets(ctx context.Context, dir home.Dir, env proc.Env) (*mask.Filter, error) {
	if _, _, inside := EnclosingStep(env); !inside {
		return mask.NewFilter(dir, env, false), nil
	}
	s, err := Open(ctx, env)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Store.Secrets, s.learnCallers(ctx)
}

// Diff writes the changes in a task's tree. Only the form that is to be applied has secrets unmasked.
func (s *State) Diff(
	ctx context.Context, t fleet.Task, tree *worktree.Tree, w io.Writer, form worktree.DiffForm,
) (changes fleet.Diffstat, err error) {
	if form == worktree.ToApply {
		return tree.Diff(ctx, w, form)
	}
	secrets := s.Secrets(ctx, t)
	secrets.Add(worktree.SecretsInWork(tree)...)
	err = secrets.Lines(w, func(masked io.Writer) (err error) {
		changes, err = tree.Diff(ctx, masked, form)
		return err
	})
	return changes, err
}

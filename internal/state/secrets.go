package state

import (
	"context"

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

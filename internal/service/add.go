package service

import (
	"context"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/forge"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/plan"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/state"
)

// Added is new tasks, with what their owner should know about them.
type Added struct {
	IDs    []fleet.TaskID // in the order of the request
	Advice []string
}

// Add queues all of some tasks, or none.
func (s *Service) Add(ctx context.Context, requestID string, tasks ...request.NewTask) (Added, error) {
	if len(tasks) == 0 {
		return Added{}, nil
	}
	batch, err := plan.NewBatch(s.State, tasks)
	if err != nil {
		return Added{}, err
	}
	return s.addBatch(ctx, batch, requestID)
}

// Plan queues the task that writes a plan for a goal.
func (s *Service) Plan(ctx context.Context, goal request.NewPlan) (Added, error) {
	if err := s.State.MayGovern("ask for a plan"); err != nil {
		return Added{}, err
	}
	batch, err := plan.GoalBatch(s.State, goal)
	if err != nil {
		return Added{}, err
	}
	return s.addBatch(ctx, batch, goal.RequestID)
}

func (s *Service) addBatch(ctx context.Context, batch *plan.Batch, requestID string) (Added, error) {
	// A repeat is answered before anything is resolved, since the repository may have moved on.
	key := batch.Key(requestID)
	first, repeated, err := state.Replay[fleet.TaskID](ctx, s.State.Store.Reader, key)
	if err != nil {
		return Added{}, err
	}
	if repeated {
		return Added{IDs: batch.IDs(first)}, nil
	}
	if err := s.State.MayWrite(ctx); err != nil {
		return Added{}, err
	}
	if err := batch.Resolve(ctx, false); err != nil {
		return Added{}, err
	}
	env, err := s.State.SaveEnv(ctx)
	if err != nil {
		return Added{}, err
	}
	defer s.forgetEnv(ctx, env)

	first, err = state.Once(ctx, s.State, key, func(r store.Reader) (change fleet.Change, first fleet.TaskID, err error) {
		if first, err = r.NextTaskID(ctx); err != nil {
			return change, 0, err
		}
		change, err = batch.Enqueue(ctx, r, first, env)
		return change, first, err
	})
	if err != nil {
		return Added{}, err
	}
	return Added{batch.IDs(first), batch.Advice()}, nil
}

// AddIssue queues the task that a project's intake makes of an issue which it has read.
func (s *Service) AddIssue(ctx context.Context, n request.NewTask, project config.WatchedProject, issue forge.Issue) (fleet.TaskID, error) {
	batch, err := plan.IssueBatch(s.State, n, project, issue)
	if err != nil {
		return 0, err
	}
	added, err := s.addBatch(ctx, batch, "")
	if err != nil {
		return 0, err
	}
	return added.IDs[0], nil
}

package service

import (
	"context"
	"fmt"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/plan"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// PlanPipeline returns what StartPipeline would start, and starts nothing.
func (s *Service) PlanPipeline(ctx context.Context, n request.NewPipeline) (planned view.Pipeline, notes []string, err error) {
	p, err := plan.NewPipeline(ctx, s.State, n, true)
	if err != nil {
		return planned, nil, err
	}
	change, err := p.Enqueue(ctx, s.State.Store.Reader, "")
	if err != nil {
		return planned, nil, err
	}
	notes = p.Notes()
	if schedule := p.Schedule(); schedule.Active() {
		notes = append(notes, "it would be scheduled, "+view.ScheduleOf(schedule).When())
	}
	return view.PlannedPipeline(change), notes, nil
}

// StartPipeline queues all of a formula's tasks or none, and schedules the formula if it has a period.
// With a cron expression it only schedules the formula, and the id is 0.
func (s *Service) StartPipeline(ctx context.Context, n request.NewPipeline) (id int64, advice []string, err error) {
	key := n.Key()
	if id, repeated, err := state.Replay[int64](ctx, s.State.Store.Reader, key); repeated || err != nil {
		return id, nil, err
	}
	p, err := plan.NewPipeline(ctx, s.State, n, false)
	if err != nil {
		return 0, nil, err
	}
	schedule := p.Schedule()
	if schedule.Env, err = s.State.SaveEnv(ctx); err != nil {
		return 0, nil, err
	}
	defer s.forgetEnv(ctx, schedule.Env)
	if replaced, err := s.State.Store.Schedules().Get(ctx, schedule.Key()); err == nil && replaced.Active() {
		defer s.forgetEnv(ctx, replaced.Env)
	}
	id, err = state.Once(ctx, s.State, key, func(r store.Reader) (fleet.Change, int64, error) {
		if schedule.Cron != "" {
			change, err := scheduleOnly(ctx, r, s.State.Moment(), schedule)
			return change, 0, err
		}
		change, err := p.Enqueue(ctx, r, schedule.Env)
		if err != nil {
			return change, 0, err
		}
		id := change.Pipelines[0].ID
		change.Schedules, err = s.reschedule(ctx, r, schedule, id)
		return change, id, err
	})
	if err != nil {
		return 0, nil, err
	}
	advice = p.Advice()
	if schedule.Active() {
		when := view.ScheduleOf(schedule).When()
		advice = append(advice, fmt.Sprintf("it runs %s; `midwatch pipeline unschedule %s` ends that", when, schedule.Formula))
	}
	return id, advice, nil
}

// WillMend reports whether a fix is about to be added to any pipeline.
func WillMend(ctx context.Context, r store.Reader) (bool, error) {
	pipelines, err := r.Pipelines().AwaitingFix(ctx)
	for _, id := range pipelines {
		if round, err := state.Round(ctx, r, id); err != nil || round.Over() {
			return err == nil, err
		}
	}
	return false, err
}

// Mend adds a pipeline's next fix, if its round is over.
func (s *Service) Mend(ctx context.Context, id int64) error {
	return s.State.Apply(ctx, request.Key{}, func(r store.Reader) (fleet.Change, error) {
		round, err := state.Round(ctx, r, id)
		if err != nil {
			return fleet.Change{}, err
		}
		next, err := r.NextTaskID(ctx)
		if err != nil {
			return fleet.Change{}, err
		}
		round.NewTask = func(t fleet.Task) fleet.Task {
			t.ID = next
			t.Work = plan.WorkOf(s.State, s.State.Workspaces(), t)
			return t
		}
		return rules.AddFix(s.State.Moment(), round)
	})
}

// CancelPipeline cancels all of a pipeline's unfinished tasks.
func (s *Service) CancelPipeline(ctx context.Context, id int64, requestID string) error {
	var tasks []fleet.Dossier
	err := s.State.Apply(ctx, request.CancelPipelineKey(requestID, id), func(r store.Reader) (fleet.Change, error) {
		p, err := r.Pipelines().Get(ctx, id)
		if err == nil {
			tasks, err = s.State.Dossiers(ctx, r, p.Tasks())
		}
		if err != nil {
			return fleet.Change{}, err
		}
		return rules.CancelPipeline(s.State.Moment(), p, tasks)
	})
	if err != nil {
		return err
	}
	return s.followCancels(ctx, tasks)
}

// ResumePipeline queues a pipeline's cancelled tasks again, with the caller's environment.
func (s *Service) ResumePipeline(ctx context.Context, id int64, requestID string) error {
	env, err := s.State.SaveEnv(ctx)
	if err != nil {
		return err
	}
	defer s.forgetEnv(ctx, env)
	return s.State.Apply(ctx, request.ResumePipelineKey(requestID, id), func(r store.Reader) (fleet.Change, error) {
		p, err := r.Pipelines().Get(ctx, id)
		if err != nil {
			return fleet.Change{}, err
		}
		tasks, err := s.State.Dossiers(ctx, r, p.Tasks())
		if err != nil {
			return fleet.Change{}, err
		}
		for i := range tasks {
			tasks[i].Task.Env = env
		}
		return rules.ResumePipeline(s.State.Moment(), p, tasks)
	})
}

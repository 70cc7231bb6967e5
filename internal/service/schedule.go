package service

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/plan"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// reschedule returns the schedule to store, if any, when a pipeline is started by hand. Such a start counts as one of
// its schedule's runs, which never overlap.
func (s *Service) reschedule(ctx context.Context, r store.Reader, asked fleet.Schedule, pipeline int64) ([]fleet.Schedule, error) {
	old, err := r.Schedules().Get(ctx, asked.Key())
	if err != nil || !old.Active() && !asked.Active() {
		return nil, err
	}
	switch busy, err := pipelineUnfinished(ctx, r, old.Last); {
	case err != nil:
		return nil, err
	case busy:
		return nil, fleet.Conflict.Errorf("pipeline %d, the last run of %s, is unfinished", old.Last, asked.Formula).
			Try("`midwatch pipeline show %d` says where it stands", old.Last)
	}
	next := asked
	if !asked.Active() { // A single run leaves the schedule as it was, and starts its period anew.
		next, err = advanced(old, s.State.Store.Now())
	}
	next.Rev = old.Rev
	next.Last = pipeline
	return []fleet.Schedule{next}, err
}

// advanced returns a schedule with its next time. That counts from now, so times that were missed collapse into one.
func advanced(s fleet.Schedule, now time.Time) (_ fleet.Schedule, err error) {
	s.Wait = fleet.Wait{Since: now, Until: now.Add(s.Every)}
	if s.Cron != "" {
		s.Wait.Since = time.Time{} // A clock that is set back must not bring a time round again.
		s.Wait.Until, err = request.Cron(s.Cron).After(now)
	}
	return s, err
}

// scheduleOnly stores a schedule whose first pipeline is to start later, in the place of any that its formula had.
func scheduleOnly(ctx context.Context, r store.Reader, m rules.Moment, asked fleet.Schedule) (fleet.Change, error) {
	old, err := r.Schedules().Get(ctx, asked.Key())
	asked.Rev, asked.Last = old.Rev, old.Last
	reason := fmt.Sprintf("%s, for %s: %s", asked.Formula, asked.Service, asked.Cron)
	return fleet.Change{
		At: m.Now, Actor: m.Actor, Schedules: []fleet.Schedule{asked},
		Events: []fleet.Event{{Kind: fleet.EventPipeline, To: "scheduled", Reason: reason}},
	}, err
}

// skip lets a cron's time pass, since the schedule's last pipeline is unfinished.
func skip(ctx context.Context, s *state.State, due fleet.Schedule) error {
	return s.Apply(ctx, request.Key{}, func(r store.Reader) (change fleet.Change, err error) {
		if now, err := r.Schedules().Get(ctx, due.Key()); err != nil || now.Rev != due.Rev {
			return change, err
		}
		m := s.Moment()
		next, err := advanced(due, m.Now)
		reason := fmt.Sprintf("%s, for %s: pipeline %d is unfinished", due.Formula, due.Service, due.Last)
		return fleet.Change{
			At: m.Now, Actor: m.Actor, Schedules: []fleet.Schedule{next},
			Events: []fleet.Event{{Kind: fleet.EventPipeline, To: "skipped", Reason: reason}},
		}, err
	})
}

func pipelineUnfinished(ctx context.Context, r store.Reader, pipeline int64) (bool, error) {
	if pipeline == 0 {
		return false, nil
	}
	p, err := r.Pipelines().Get(ctx, pipeline)
	if err != nil {
		return false, err
	}
	tasks, err := r.TasksByID(ctx, p.Tasks())
	return slices.ContainsFunc(tasks, func(t fleet.Task) bool { return t.Live || !t.State.Finished() }), err
}

// Fire starts a schedule's next pipeline, once its last has finished. It reads the formula afresh. If that fails, an
// alert says so until a later start succeeds.
func (s *Service) Fire(ctx context.Context, due fleet.Schedule) error {
	switch busy, err := pipelineUnfinished(ctx, s.State.Store.Reader, due.Last); {
	case err == nil && busy && due.Cron != "":
		return skip(ctx, s.State, due)
	case err != nil || busy:
		return err
	}
	p, planErr := plan.NewPipeline(ctx, s.State, plan.Scheduled(s.State.Store.Secrets.OpenSchedule(due)), false)
	return s.State.Apply(ctx, request.Key{}, func(r store.Reader) (change fleet.Change, err error) {
		if now, err := r.Schedules().Get(ctx, due.Key()); err != nil || now.Rev != due.Rev {
			return change, err
		}
		m := s.State.Moment()
		failure := planErr
		if failure == nil {
			change, failure = p.Enqueue(ctx, r, due.Env)
		}
		next := due
		if failure == nil {
			next.Last = change.Pipelines[0].ID
			change.Clear = append(change.Clear, scheduleAlertKey(due))
		} else {
			change = fleet.Change{At: m.Now, Actor: m.Actor, Raise: []fleet.Alert{{
				Key: scheduleAlertKey(due), Type: "schedule_failed", Priority: fleet.P2,
				Message: fmt.Sprintf("The scheduled %s of %s could not start: %s.", due.Formula, due.Service, failure),
			}}}
		}
		next, err = advanced(next, m.Now)
		change.Schedules = []fleet.Schedule{next}
		return change, cmp.Or(err, ctx.Err())
	})
}

func scheduleAlertKey(s fleet.Schedule) string { return "schedule:" + s.Key() }

// Unschedule ends the schedules of a formula, or only its schedule for one service. Their pipelines go on.
func (s *Service) Unschedule(ctx context.Context, formula, service, requestID string) ([]view.Schedule, error) {
	if err := s.State.MayGovern("end a schedule"); err != nil {
		return nil, err
	}
	path, _ := filepath.Abs(formula) // The formula may have been started by its file.
	var ended []fleet.Schedule
	defer func() {
		for _, schedule := range ended {
			s.forgetEnv(ctx, schedule.Env)
		}
	}()
	key := request.UnscheduleKey(requestID, formula, service)
	return state.Once(ctx, s.State, key, func(r store.Reader) (fleet.Change, []view.Schedule, error) {
		all, err := r.Schedules().Active(ctx)
		if err != nil {
			return fleet.Change{}, nil, err
		}
		ended = slices.DeleteFunc(all, func(s fleet.Schedule) bool {
			return s.Formula != formula && s.Path != path || service != "" && s.Service != service
		})
		if len(ended) == 0 {
			return fleet.Change{}, nil, fleet.NotFound.Errorf("%s has no such schedule", formula).
				Try("`midwatch pipeline list` shows the schedules")
		}
		change := fleet.Change{At: s.State.Store.Now(), Actor: s.State.Actor}
		for _, schedule := range ended {
			schedule.Every, schedule.Cron = 0, ""
			change.Schedules = append(change.Schedules, schedule)
			change.Clear = append(change.Clear, scheduleAlertKey(schedule))
			reason := schedule.Formula + ", for " + schedule.Service
			change.Events = append(change.Events, fleet.Event{Kind: fleet.EventPipeline, To: "unscheduled", Reason: reason})
		}
		return change, view.Each(ended, view.ScheduleOf), nil
	})
}

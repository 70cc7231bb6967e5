package service

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/units"
)

// Schedule is a formula that is started again and again.
type Schedule struct {
	Formula string    `json:"formula"`
	Service string    `json:"service"`
	Repo    string    `json:"repo"`
	Every   string    `json:"every"`
	NextAt  time.Time `json:"next_at"`
	Last    string    `json:"last_pipeline"`
}

func viewSchedule(s fleet.Schedule) Schedule {
	return Schedule{s.Formula, s.Service, s.Root, units.Duration(s.Every), s.Wait.Until, strconv.FormatInt(s.Last, 10)}
}

// Schedules returns those that are active.
func (s *Service) Schedules(ctx context.Context) ([]Schedule, error) {
	schedules, err := s.store.Schedules(ctx)
	return views(schedules, viewSchedule), err
}

// schedule adds to the start of a pipeline what that means for its schedule. A
// start by hand counts as one of the schedule's runs, which never overlap.
func (s *Service) schedule(ctx context.Context, r store.Reader, p plannedPipeline, env string, change *fleet.Change) error {
	next := fleet.Schedule{
		Formula: p.formula.Name, Service: p.Service, Root: p.checkout.Root, Every: p.every(),
		Path: p.formula.Path, Base: p.Base, Priority: p.Priority, On: p.On, Vars: p.Vars, Settings: p.Settings, Env: env,
	}
	if s.store.Shared() {
		next.Host = s.Home.Host()
	}
	old, err := r.Schedule(ctx, next.Key())
	if err != nil || old.Every == 0 && next.Every == 0 {
		return err
	}
	if busy, err := unfinished(ctx, r, old.Last); busy || err != nil {
		return cmp.Or[error](err, fleet.Conflict.Errorf("pipeline %d, the last run of %s, is unfinished", old.Last, next.Formula).Try("`midwatch pipeline show %d` says where it stands", old.Last))
	}
	if next.Rev = old.Rev; next.Every == 0 {
		next = old
	}
	next.Last = change.Pipelines[0].ID
	change.Schedules = []fleet.Schedule{rules.Reschedule(s.moment(), next)}
	return nil
}

func unfinished(ctx context.Context, r store.Reader, pipeline int64) (bool, error) {
	if pipeline == 0 {
		return false, nil
	}
	p, err := r.Pipeline(ctx, pipeline)
	if err != nil {
		return false, err
	}
	tasks, err := r.TasksByID(ctx, p.Tasks())
	return slices.ContainsFunc(tasks, func(t fleet.Task) bool { return t.Live || !t.State.Finished() }), err
}

// Fire starts a schedule's next pipeline, once its last has finished. It reads
// the formula afresh; if that fails, an alert says so until a later time succeeds.
func (s *Service) Fire(ctx context.Context, due fleet.Schedule) error {
	if busy, err := unfinished(ctx, s.store.Reader, due.Last); busy || err != nil {
		return err
	}
	p, failure := s.planPipeline(ctx, NewPipeline{
		Formula: due.Path, Dir: due.Root, Base: due.Base, Service: due.Service, Priority: due.Priority, Vars: due.Vars, Settings: due.Settings, On: due.On,
	}, false)
	return s.apply(ctx, request{}, func(r store.Reader) (change fleet.Change, err error) {
		if now, err := r.Schedule(ctx, due.Key()); err != nil || now.Rev != due.Rev {
			return change, err
		}
		m, next := s.moment(), due
		failure := failure
		if failure == nil {
			change, failure = s.enqueuePipeline(ctx, r, p, due.Env)
		}
		if failure == nil {
			next.Last, change.Clear = change.Pipelines[0].ID, append(change.Clear, scheduleAlertKey(due))
		} else {
			change = fleet.Change{At: m.Now, Actor: m.Actor, Raise: []fleet.Alert{{
				Key: scheduleAlertKey(due), Type: "schedule_failed", Priority: fleet.P2,
				Message: fmt.Sprintf("The scheduled %s of %s could not start: %s.", due.Formula, due.Service, failure),
			}}}
		}
		change.Schedules = []fleet.Schedule{rules.Reschedule(m, next)}
		return change, ctx.Err()
	})
}

func scheduleAlertKey(s fleet.Schedule) string { return "schedule:" + s.Key() }

// Unschedule ends the schedules of a formula, or only that of one service. Their pipelines go on.
func (s *Service) Unschedule(ctx context.Context, formula, service, requestID string) ([]Schedule, error) {
	if err := rules.MayGovern(s.Actor, "end a schedule"); err != nil {
		return nil, err
	}
	path, _ := filepath.Abs(formula) // It may have been started by its file.
	var ended []fleet.Schedule
	defer func() {
		for _, schedule := range ended {
			ForgetEnv(ctx, s.store.Reader, s.Home, schedule.Env)
		}
	}()
	return once(ctx, s, newRequest(requestID, "unschedule", [2]string{formula, service}), func(r store.Reader) (fleet.Change, []Schedule, error) {
		all, err := r.Schedules(ctx)
		ended = slices.DeleteFunc(all, func(s fleet.Schedule) bool {
			return s.Formula != formula && s.Path != path || service != "" && s.Service != service
		})
		if len(ended) == 0 {
			return fleet.Change{}, nil, cmp.Or[error](err, fleet.NotFound.Errorf("%s has no such schedule", formula).Try("`midwatch pipeline list` shows the schedules"))
		}
		change := fleet.Change{At: s.moment().Now, Actor: s.Actor}
		for _, schedule := range ended {
			schedule.Every = 0
			change.Schedules, change.Clear = append(change.Schedules, schedule), append(change.Clear, scheduleAlertKey(schedule))
			change.Events = append(change.Events, fleet.Event{Kind: fleet.EventPipeline, To: "unscheduled", Reason: schedule.Formula + ", for " + schedule.Service})
		}
		return change, views(ended, viewSchedule), nil
	})
}

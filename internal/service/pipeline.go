package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
)

// NewPipeline asks for a formula to be run.
type NewPipeline struct {
	Formula  string // a name or a file
	Dir      string
	Base     string
	Service  string
	Priority int
	On       string `json:",omitempty"`
	Vars     map[string]string
	Settings config.Flags
	Every    *time.Duration // instead of the formula's; 0 runs it once
}

// plannedPipeline is one that only lacks its ids.
type plannedPipeline struct {
	*expansion
	batch batch
	specs []fleet.Spec
}

func (s *Service) planPipeline(ctx context.Context, n NewPipeline, dry bool) (p plannedPipeline, err error) {
	if s.Actor.Kind == fleet.ByRun {
		return p, rules.MayGovern(s.Actor, "start a pipeline")
	}
	if n.Every != nil && *n.Every != 0 && *n.Every < time.Second {
		return p, fleet.Invalid.Errorf("--every: the least is 1s")
	}
	if p.expansion, err = s.expand(ctx, n); err != nil {
		return p, err
	}
	if p.batch, err = newBatch(p.tasks); err != nil {
		return p, err
	}
	all := slices.Clone(p.batch.tasks)
	if p.fix != nil {
		all = append(all, *p.fix)
	}
	var notes []string
	if p.specs, notes, err = s.resolveAll(ctx, all, dry); err != nil {
		return p, err
	}
	if p.notes = append(p.notes, notes...); p.fix != nil {
		p.record.FixSpec, p.record.FixPrompt, p.specs = p.specs[len(p.tasks)], p.fix.Prompt, p.specs[:len(p.tasks)]
	}
	if len(p.specs) > 0 {
		p.record.Base = p.specs[0].Place.Base
	}
	return p, nil
}

func (p plannedPipeline) every() time.Duration { return *cmp.Or(p.Every, &p.formula.Every) }

// enqueuePipeline decides what starting a pipeline changes.
func (s *Service) enqueuePipeline(ctx context.Context, r store.Reader, p plannedPipeline, env string) (change fleet.Change, err error) {
	record := p.record
	first, err := r.NextTaskID(ctx)
	if err == nil {
		record.ID, err = r.NextPipelineID(ctx)
	}
	if err != nil {
		return change, err
	}
	for i := range p.specs {
		p.specs[i].Part.Pipeline = record.ID
	}
	if change, err = s.enqueue(ctx, r, p.batch, p.specs, first, env); err != nil {
		return change, err
	}
	ids := p.batch.ids(first)
	numbered := func(indexes []fleet.TaskID) []fleet.TaskID {
		return views(indexes, func(i fleet.TaskID) fleet.TaskID { return ids[i] })
	}
	record.Steps = slices.Clone(record.Steps)
	for i := range record.Steps {
		record.Steps[i].Tasks = numbered(record.Steps[i].Tasks)
	}
	record.Loop, record.FixSpec.Part.Pipeline, record.StartedAt = numbered(record.Loop), record.ID, change.At
	change.Pipelines = []fleet.Pipeline{record}
	change.Events = append(change.Events, fleet.Event{Kind: fleet.EventPipeline, To: "started", Reason: fmt.Sprintf("pipeline %d: %s, for %s", record.ID, record.Formula, record.Service)})
	return change, nil
}

// PlanPipeline returns what StartPipeline would start, and starts nothing.
func (s *Service) PlanPipeline(ctx context.Context, n NewPipeline) (plan Pipeline, notes []string, err error) {
	p, err := s.planPipeline(ctx, n, true)
	if err != nil {
		return plan, nil, err
	}
	change, err := s.enqueuePipeline(ctx, s.store.Reader, p, "")
	if err != nil {
		return plan, nil, err
	}
	plan = viewPipeline(change.Pipelines[0], change.Tasks, views(change.Tasks, func(t fleet.Task) Task { return viewTask(t, work(t), nil) }))
	plan.ID, plan.State = "", "planned"
	if every := p.every(); every > 0 {
		p.notes = append(p.notes, "it would be scheduled, every "+units.Duration(every))
	}
	return plan, p.notes, nil
}

// work says what a task that is only planned would do.
func work(t fleet.Task) string {
	var parts []string
	add := func(when bool, words string) {
		if when {
			parts = append(parts, words)
		}
	}
	part, command := t.Spec.Part, t.Spec.Agent.Command
	add(part.Gate != "", "asks you first")
	add(t.Spec.Agent.Name == fleet.Plain && command[len(command)-1] != ":", "runs "+command[len(command)-1])
	add(len(t.Spec.Checks) > 0, text.Count(len(t.Spec.Checks), "check"))
	add(t.Spec.Pool != "", "in the pool "+t.Spec.Pool)
	add(t.Spec.Landing.Into != "", "lands on "+t.Spec.Landing.Into)
	add(part.OnFailure != fleet.Retry, "on failure: "+string(part.OnFailure))
	return strings.Join(parts, "; ")
}

// StartPipeline queues all of a formula's tasks or none, and schedules it if it has a period.
func (s *Service) StartPipeline(ctx context.Context, n NewPipeline, requestID string) (id int64, notes []string, err error) {
	q := newRequest(requestID, "pipeline-start", n)
	if id, found, err := replay[int64](ctx, s.store.Reader, q); found || err != nil {
		return id, nil, err
	}
	p, err := s.planPipeline(ctx, n, false)
	if err != nil {
		return 0, nil, err
	}
	env, err := s.saveEnv()
	if err != nil {
		return 0, nil, err
	}
	defer ForgetEnv(ctx, s.store.Reader, s.Home, env)
	id, err = once(ctx, s, q, func(r store.Reader) (fleet.Change, int64, error) {
		change, err := s.enqueuePipeline(ctx, r, p, env)
		if err == nil {
			err = s.schedule(ctx, r, p, env, &change)
		}
		if err != nil {
			return change, 0, err
		}
		return change, change.Pipelines[0].ID, nil
	})
	if err != nil {
		return 0, nil, err
	}
	if every := p.every(); every > 0 {
		p.notes = append(p.notes, fmt.Sprintf("it runs again every %s, until `midwatch pipeline unschedule %s`", units.Duration(every), p.formula.Name))
	}
	return id, append(s.firstUse(p.specs), p.notes...), nil
}

func readRound(ctx context.Context, r store.Reader, id int64) (round rules.Round, err error) {
	round.Pipeline, err = r.Pipeline(ctx, id)
	round.Loop = make([]fleet.Dossier, len(round.Pipeline.Loop))
	for i, task := range round.Pipeline.Loop {
		if round.Loop[i], err = r.Dossier(ctx, task); err != nil {
			break
		}
	}
	return round, err
}

// WillMend reports whether a fix is about to be added to any pipeline.
func WillMend(ctx context.Context, r store.Reader) (bool, error) {
	pipelines, err := r.Mending(ctx)
	for _, id := range pipelines {
		if round, err := readRound(ctx, r, id); err != nil || round.Over() {
			return err == nil, err
		}
	}
	return false, err
}

// Mend adds a pipeline's next fix, if its round is over.
func (s *Service) Mend(ctx context.Context, id int64) error {
	return s.apply(ctx, request{}, func(r store.Reader) (fleet.Change, error) {
		round, err := readRound(ctx, r, id)
		if err != nil {
			return fleet.Change{}, err
		}
		next, err := r.NextTaskID(ctx)
		if err != nil {
			return fleet.Change{}, err
		}
		round.NewTask = func(t fleet.Task) fleet.Task {
			t.ID = next
			t.Work = s.place(t)
			return t
		}
		return rules.Mend(s.moment(), round)
	})
}

// CancelPipeline cancels all of a pipeline's unfinished tasks.
func (s *Service) CancelPipeline(ctx context.Context, id int64, requestID string) error {
	var tasks []fleet.Dossier
	err := s.apply(ctx, newRequest(requestID, "pipeline-cancel", id), func(r store.Reader) (fleet.Change, error) {
		p, err := r.Pipeline(ctx, id)
		if err == nil {
			tasks, err = s.dossiers(ctx, r, p.Tasks())
		}
		if err != nil {
			return fleet.Change{}, err
		}
		return rules.CancelAll(s.moment(), p, tasks)
	})
	if err != nil {
		return err
	}
	return s.followCancels(ctx, tasks)
}

// ResumePipeline queues a pipeline's cancelled tasks again.
func (s *Service) ResumePipeline(ctx context.Context, id int64, requestID string) error {
	env, err := s.saveEnv()
	if err != nil {
		return err
	}
	defer ForgetEnv(ctx, s.store.Reader, s.Home, env)
	return s.apply(ctx, newRequest(requestID, "pipeline-resume", id), func(r store.Reader) (fleet.Change, error) {
		p, err := r.Pipeline(ctx, id)
		if err != nil {
			return fleet.Change{}, err
		}
		tasks, err := s.dossiers(ctx, r, p.Tasks())
		if err != nil {
			return fleet.Change{}, err
		}
		for i := range tasks {
			tasks[i].Task.Env = env
		}
		return rules.Resume(s.moment(), p, tasks)
	})
}

// followCancels is followCancel for those of some tasks that a decision has cancelled.
func (s *Service) followCancels(ctx context.Context, tasks []fleet.Dossier) (err error) {
	for _, d := range tasks {
		err = errors.Join(err, s.followCancel(ctx, d.Task.ID))
		ForgetEnv(ctx, s.store.Reader, s.Home, d.Task.Env)
	}
	return err
}

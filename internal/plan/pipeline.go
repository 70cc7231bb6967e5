package plan

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/state"
)

// Pipeline is a formula that has been turned into tasks, and lacks only their ids and its own.
type Pipeline struct {
	batch  *Batch
	record fleet.Pipeline // until there are ids, it names tasks by their index in the batch
	// schedule starts the formula again as it was asked for now. It is not Active if the formula is to run once.
	schedule fleet.Schedule
}

// NewPipeline reads a formula and resolves its tasks. A dry run pushes nothing.
func NewPipeline(ctx context.Context, s *state.State, n request.NewPipeline, dryRun bool) (*Pipeline, error) {
	if s.Actor.Kind == fleet.ByRun {
		return nil, s.MayGovern("start a pipeline")
	}
	if every := n.Every.Given(); every != nil && *every != 0 && *every < time.Second {
		return nil, fleet.Invalid.Errorf("--every: the least is 1s")
	}
	x, err := expand(ctx, s, n)
	if err != nil {
		return nil, err
	}
	batch, err := newBatch(s, x.tasks)
	if err != nil {
		return nil, err
	}
	all := slices.Clone(batch.tasks)
	if x.fix != nil {
		all = append(all, *x.fix)
	}
	known, err := surveyFor(ctx, s, all)
	if err != nil {
		return nil, err
	}
	specs, notes, err := known.resolveAll(ctx, all, dryRun || x.times.Cron != "")
	if err != nil {
		return nil, err
	}
	batch.specs = specs[:len(batch.tasks)]
	batch.notes = slices.Concat(x.notes, notes)

	p := &Pipeline{batch: batch, record: x.record}
	if x.fix != nil {
		p.record.FixSpec, p.record.FixPrompt = specs[len(batch.tasks)], x.fix.asked.Prompt
	}
	if len(batch.specs) > 0 {
		p.record.Base = batch.specs[0].Place.Base
	}
	p.schedule = fleet.Schedule{
		Formula: x.formula.Name, Path: x.formula.Path, Root: x.checkout.git.Root, Host: known.host,
		Every: x.times.Every, Cron: x.times.Cron, Wait: x.times.Wait, Service: x.asked.Service, Vars: x.asked.Vars,
		Base: n.Base, Priority: n.Priority, On: n.On, Settings: n.Settings,
	}
	return p, nil
}

// Scheduled returns the request with which a schedule starts its formula.
func Scheduled(s fleet.Schedule) request.NewPipeline {
	return request.NewPipeline{
		Formula: s.Path, Repo: s.Root, Base: s.Base, Service: s.Service, Priority: s.Priority, On: s.On, Vars: s.Vars, Settings: s.Settings,
		Every: new(request.Duration), // The schedule has the times, whatever the formula says by now.
	}
}

// Schedule returns the schedule that the request asks for. With a Cron, the pipeline is not to be started now.
func (p *Pipeline) Schedule() fleet.Schedule { return p.schedule }

// Notes returns what the pipeline's owner should know before it is started.
func (p *Pipeline) Notes() []string { return p.batch.notes }

// Advice is Batch.Advice for a pipeline that has been started.
func (p *Pipeline) Advice() []string { return p.batch.Advice() }

// Enqueue decides what starting the pipeline changes. The pipeline's record is the first of the change's Pipelines.
func (p *Pipeline) Enqueue(ctx context.Context, r store.Reader, env string) (change fleet.Change, err error) {
	record := p.record
	first, err := r.NextTaskID(ctx)
	if err == nil {
		record.ID, err = r.Pipelines().NextID(ctx)
	}
	if err != nil {
		return change, err
	}
	for i := range p.batch.specs {
		p.batch.specs[i].Part.Pipeline = record.ID
	}
	if change, err = p.batch.Enqueue(ctx, r, first, env); err != nil {
		return change, err
	}
	ids := p.batch.IDs(first)
	numbered := func(indexes []fleet.TaskID) []fleet.TaskID {
		return mapEach(indexes, func(i fleet.TaskID) fleet.TaskID { return ids[i] })
	}
	record.Steps = slices.Clone(record.Steps)
	for i := range record.Steps {
		record.Steps[i].Tasks = numbered(record.Steps[i].Tasks)
	}
	record.Loop = numbered(record.Loop)
	record.FixSpec.Part.Pipeline = record.ID
	record.StartedAt = change.At
	change.Pipelines = []fleet.Pipeline{record}
	reason := fmt.Sprintf("pipeline %d: %s, for %s", record.ID, record.Formula, record.Service)
	change.Events = append(change.Events, fleet.Event{Kind: fleet.EventPipeline, To: "started", Reason: reason})
	return change, nil
}

package view

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// Pipeline is a pipeline as users see it.
type Pipeline struct {
	ID        string          `json:"id"`
	Formula   string          `json:"formula"`
	Version   string          `json:"version"`
	Service   string          `json:"service"`
	Repo      string          `json:"repo"`
	State     fleet.TaskState `json:"state"`
	StartedAt time.Time       `json:"started_at"`
	Steps     []PipelineStep  `json:"steps"`
	Fixes     []Task          `json:"fixes"`
	// Result is the last task that has a branch with work, or null.
	Result *fleet.TaskID `json:"result_task"`
	// Lacks lists, once the pipeline is done, the tasks whose work that branch does not have.
	Lacks []fleet.TaskID `json:"result_lacks"`

	Mark       Badge  `json:"mark"`
	Conclusion string `json:"conclusion" doc:"once it is done, where its work is, in words"`
}

// PipelineStep is a step with its tasks.
type PipelineStep struct {
	ID      string          `json:"id"`
	Needs   []string        `json:"needs"`
	Depth   int             `json:"depth"` // steps of one depth can run side by side
	State   fleet.TaskState `json:"state"` // or "skipped"
	Skipped string          `json:"skipped"`
	Tasks   []Task          `json:"tasks"`
	Mark    Badge           `json:"mark"`
}

// Tasks returns the ids of all the pipeline's tasks.
func (p Pipeline) Tasks() (ids []fleet.TaskID) {
	for _, step := range append(slices.Clip(p.Steps), PipelineStep{Tasks: p.Fixes}) {
		for _, t := range step.Tasks {
			ids = append(ids, t.ID)
		}
	}
	return ids
}

// Faulted returns the tasks whose findings stand.
func (p Pipeline) Faulted() (tasks []Task) {
	for _, step := range p.Steps {
		tasks = append(tasks, slices.DeleteFunc(slices.Clone(step.Tasks), func(t Task) bool { return t.Findings == "" })...)
	}
	return tasks
}

func pipelineOf(p fleet.Pipeline, tasks []fleet.Task, described []Task) Pipeline {
	at := map[fleet.TaskID]int{}
	for i, t := range tasks {
		at[t.ID] = i
	}
	record := func(id fleet.TaskID) fleet.Task { return tasks[at[id]] }
	view := func(id fleet.TaskID) Task { return described[at[id]] }
	v := Pipeline{
		ID: strconv.FormatInt(p.ID, 10), Formula: p.Formula, Version: p.Version, Service: p.Service, Repo: p.Root,
		State: rules.CombinedState(Each(p.Tasks(), record)), StartedAt: p.StartedAt,
		Steps: []PipelineStep{}, Fixes: Each(p.Fixes, view), Lacks: []fleet.TaskID{},
	}
	if v.State == fleet.TaskPending { // Between a round and its fix.
		v.State = fleet.TaskRunning
	}
	v.Mark = groupBadge(v.State, described)
	depths := map[string]int{}
	for _, step := range p.Steps {
		for _, need := range step.Needs {
			depths[step.ID] = max(depths[step.ID], depths[need]+1)
		}
		state := rules.CombinedState(Each(step.Tasks, record))
		if step.Skipped != "" {
			state = "skipped"
		}
		shown := Each(step.Tasks, view)
		v.Steps = append(v.Steps, PipelineStep{
			ID: step.ID, Needs: listed(step.Needs), Depth: depths[step.ID], State: state, Skipped: step.Skipped,
			Tasks: shown, Mark: groupBadge(state, shown),
		})
		if len(step.Tasks) != 1 || state != fleet.TaskDone {
			continue
		}
		if work := record(step.Tasks[0]).Work; work.Head != p.Base && !work.Cleaned {
			v.Result = &step.Tasks[0]
		}
	}
	slices.SortStableFunc(v.Steps, func(a, b PipelineStep) int { return a.Depth - b.Depth })
	return v
}

func (v Reader) describePipeline(ctx context.Context, r store.Reader, p fleet.Pipeline) (Pipeline, error) {
	tasks, err := r.TasksByID(ctx, p.Tasks())
	if err != nil {
		return Pipeline{}, err
	}
	described, err := v.Describe(ctx, r, tasks...)
	if err != nil {
		return Pipeline{}, err
	}
	shown := pipelineOf(p, tasks, described)
	if shown.Result != nil && shown.State == fleet.TaskDone {
		result := tasks[slices.IndexFunc(tasks, func(t fleet.Task) bool { return t.ID == *shown.Result })]
		lacks, err := v.state.Tree(result).MissingWorkOf(ctx, tasks)
		shown.Lacks = listed(lacks)
		if err != nil { // The result's branch or its repository is gone.
			shown.Result = nil
		}
		shown.Conclusion = shown.conclusion(result)
	}
	return shown, nil
}

func (p Pipeline) conclusion(result fleet.Task) string {
	switch {
	case p.Result == nil:
		return ""
	case len(p.Lacks) > 0:
		return fmt.Sprintf("The branch of task %d, the last, lacks the work of task %s.", *p.Result, text.List(p.Lacks))
	case result.Proof.Merge.Into != "" && !result.Undone.Happened():
		return fmt.Sprintf("The branch of task %d has all the work, and has landed on %s.", *p.Result, result.Proof.Merge.Into)
	}
	return fmt.Sprintf("The branch of task %d has all the work; `midwatch land %d` merges it.", *p.Result, *p.Result)
}

// Pipeline returns one pipeline.
func (v Reader) Pipeline(ctx context.Context, id int64) (shown Pipeline, err error) {
	err = v.state.Store.View(ctx, func(r store.Reader) error {
		p, err := r.Pipelines().Get(ctx, id)
		if err == nil {
			shown, err = v.describePipeline(ctx, r, p)
		}
		return err
	})
	return shown, err
}

// Pipelines returns the latest pipelines, or those before an id, oldest first.
func (v Reader) Pipelines(ctx context.Context, before int64, limit int) (all []Pipeline, err error) {
	err = v.state.Store.View(ctx, func(r store.Reader) error {
		records, err := r.Pipelines().List(ctx, before, limit)
		all = make([]Pipeline, len(records))
		for i := 0; i < len(records) && err == nil; i++ {
			all[i], err = v.describePipeline(ctx, r, records[i])
		}
		return err
	})
	return all, err
}

// PlannedPipeline shows the pipeline that a change would start.
func PlannedPipeline(change fleet.Change) Pipeline {
	described := Each(change.Tasks, func(t fleet.Task) Task { return taskOf(t, plannedWork(t), nil) })
	planned := pipelineOf(change.Pipelines[0], change.Tasks, described)
	planned.ID = ""
	planned.State = "planned"
	planned.Mark = stateBadge(planned.State)
	return planned
}

// plannedWork says what a task that is only planned would do.
func plannedWork(t fleet.Task) string {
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

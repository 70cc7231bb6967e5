package service

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/worktree"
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
}

// PipelineStep is a step with its tasks.
type PipelineStep struct {
	ID      string          `json:"id"`
	Needs   []string        `json:"needs"`
	Depth   int             `json:"depth"` // steps of one depth can run side by side
	State   fleet.TaskState `json:"state"` // or "skipped"
	Skipped string          `json:"skipped"`
	Tasks   []Task          `json:"tasks"`
}

// Tasks returns the ids of all the pipeline's.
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

func viewPipeline(p fleet.Pipeline, tasks []fleet.Task, described []Task) Pipeline {
	at := map[fleet.TaskID]int{}
	for i, t := range tasks {
		at[t.ID] = i
	}
	record := func(id fleet.TaskID) fleet.Task { return tasks[at[id]] }
	view := func(id fleet.TaskID) Task { return described[at[id]] }
	v := Pipeline{
		ID: strconv.FormatInt(p.ID, 10), Formula: p.Formula, Version: p.Version, Service: p.Service, Repo: p.Root,
		State: rules.Standing(views(p.Tasks(), record)), StartedAt: p.StartedAt, Steps: []PipelineStep{}, Fixes: views(p.Fixes, view), Lacks: []fleet.TaskID{},
	}
	if v.State == fleet.TaskPending { // Between a round and its fix.
		v.State = fleet.TaskRunning
	}
	depths := map[string]int{}
	for _, step := range p.Steps {
		for _, need := range step.Needs {
			depths[step.ID] = max(depths[step.ID], depths[need]+1)
		}
		state := rules.Standing(views(step.Tasks, record))
		if step.Skipped != "" {
			state = "skipped"
		}
		v.Steps = append(v.Steps, PipelineStep{step.ID, listed(step.Needs), depths[step.ID], state, step.Skipped, views(step.Tasks, view)})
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

func (s *Service) describePipeline(ctx context.Context, r store.Reader, p fleet.Pipeline) (Pipeline, error) {
	tasks, err := r.TasksByID(ctx, p.Tasks())
	if err != nil {
		return Pipeline{}, err
	}
	described, err := s.describe(ctx, r, tasks...)
	if err != nil {
		return Pipeline{}, err
	}
	v := viewPipeline(p, tasks, described)
	if v.Result != nil && v.State == fleet.TaskDone {
		result := tasks[slices.IndexFunc(tasks, func(t fleet.Task) bool { return t.ID == *v.Result })]
		lacks, err := s.tree(result).Lacks(ctx, tasks)
		if v.Lacks = listed(lacks); err != nil { // Its branch or its repository is gone.
			v.Result = nil
		}
	}
	return v, nil
}

// Pipeline returns one pipeline.
func (s *Service) Pipeline(ctx context.Context, id int64) (v Pipeline, err error) {
	err = s.store.View(ctx, func(r store.Reader) error {
		p, err := r.Pipeline(ctx, id)
		if err == nil {
			v, err = s.describePipeline(ctx, r, p)
		}
		return err
	})
	return v, err
}

// Pipelines returns the latest few, or those before an id, oldest first.
func (s *Service) Pipelines(ctx context.Context, before int64, limit int) (all []Pipeline, err error) {
	err = s.store.View(ctx, func(r store.Reader) error {
		records, err := r.Pipelines(ctx, before, limit)
		all = make([]Pipeline, len(records))
		for i := 0; i < len(records) && err == nil; i++ {
			all[i], err = s.describePipeline(ctx, r, records[i])
		}
		return err
	})
	return all, err
}

// Recipe is a formula or a role.
type Recipe struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Text        string `json:"text"`
}

// Formulas returns those that can be started in dir.
func Formulas(ctx context.Context, env proc.Env, dir string) ([]Recipe, error) {
	checkout, err := worktree.Find(ctx, env, dir)
	formulas := library(env, checkout.Root)
	return views(formulas.Names(), func(name string) Recipe {
		source, _, _ := formulas.Source(name) // Load says what is wrong.
		f, err := formulas.Load(name)
		if err != nil {
			return Recipe{name, err.Error(), string(source)}
		}
		return Recipe{name, f.Description, string(source)}
	}), err
}

// Roles returns the bundled ones, with any prompt that the settings in dir give them instead.
func Roles(ctx context.Context, env proc.Env, dir string) ([]Recipe, error) {
	checkout, err := worktree.Find(ctx, env, dir)
	if err != nil {
		return nil, err
	}
	c, err := LoadConfig(env, checkout.Root)
	if err != nil {
		return nil, err
	}
	return views(config.Roles(), func(name string) Recipe {
		prompt := c.RolePrompt(name)
		first, _, _ := strings.Cut(prompt, "\n")
		return Recipe{name, first, prompt}
	}), nil
}

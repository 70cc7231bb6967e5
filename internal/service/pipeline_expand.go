package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/formula"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/text"
)

// activeFor is how long after its last task a project counts as active.
const activeFor = 7 * 24 * time.Hour

// expansion is a formula while it is turned into tasks. Until they have ids, the
// record names them by their index.
type expansion struct {
	NewPipeline
	*survey
	service  *Service
	formula  *formula.Formula
	checkout *surveyedCheckout
	config   *config.Config

	values  formula.Values
	context string

	record fleet.Pipeline
	tasks  []NewTask
	fix    *NewTask
	notes  []string
}

func (s *Service) expand(ctx context.Context, n NewPipeline) (x *expansion, err error) {
	n.Vars = maps.Clone(n.Vars)
	x = &expansion{NewPipeline: n, survey: &survey{env: s.env}, service: s}
	if x.checkout, err = x.findCheckout(ctx, n.Dir); err != nil {
		return nil, err
	}
	if x.formula, err = library(s.env, x.checkout.Root).Load(n.Formula); err != nil {
		return nil, err
	}
	if x.config, err = x.settings(x.checkout.Root, n.Settings); err != nil {
		return nil, err
	}
	x.Service = cmp.Or(n.Service, serviceAt(x.checkout.Root))
	if err := config.CheckName("a service", x.Service); err != nil {
		return nil, err
	}
	x.record = fleet.Pipeline{Formula: x.formula.Name, Version: x.formula.Version, Service: x.Service, Root: x.checkout.Root}
	for _, stage := range []func(context.Context) error{x.checkAgents, x.bind, x.readContext, x.addSteps} {
		if err := stage(ctx); err != nil {
			return nil, err
		}
	}
	return x, nil
}

func serviceAt(root string) string { return cmp.Or(text.Slug(filepath.Base(root), 60), "project") }

func library(env proc.Env, root string) formula.Library {
	own := filepath.Join(filepath.Dir(config.UserFile(env)), "formulas")
	return formula.Library{filepath.Join(filepath.Dir(config.ProjectFile(root)), "formulas"), own}
}

// checkAgents finds an unknown role or pool even in a step that is skipped today.
func (x *expansion) checkAgents(context.Context) error {
	for _, step := range append(slices.Clone(x.formula.Steps), x.formula.Fix) {
		if step.Agent != "" && !x.config.IsRole(step.Agent) {
			if _, err := x.config.Agent(step.Agent); err != nil {
				return step.At("agent").Blame(err)
			}
		}
		if step.Pool != "" {
			if _, err := x.config.Pool(step.Pool); err != nil {
				return step.At("pool").Blame(err)
			}
		}
	}
	return nil
}

func (x *expansion) addSteps(ctx context.Context) error {
	loop := x.formula.Loop()
	ends := map[string][]int{} // the tasks that stand for each step: its own, or those that it would have followed
	for _, step := range x.formula.Steps {
		var follows []int
		for _, need := range step.Needs {
			follows = append(follows, ends[need]...)
		}
		planned := fleet.PlannedStep{ID: step.ID, Needs: step.Needs, FansOut: step.ForEach != ""}
		var tasks []NewTask
		if off := x.values.Off(step.When); len(off) > 0 {
			planned.Skipped = "not set: " + text.List(off)
		} else {
			var err error
			if tasks, err = x.tasksOf(ctx, step); err != nil {
				return err
			} else if len(tasks) == 0 {
				planned.Skipped = "there are no " + step.ForEach
			}
		}
		if ends[step.ID] = follows; len(tasks) > 0 {
			ends[step.ID] = nil
		}
		first := len(x.tasks)
		for i, n := range tasks {
			n.Follows = append(views(n.Follows, func(row int) int { return first + row }), follows...)
			x.tasks, ends[step.ID] = append(x.tasks, n), append(ends[step.ID], first+i)
			if planned.Tasks = append(planned.Tasks, fleet.TaskID(first+i)); loop[step.ID] {
				x.record.Loop = append(x.record.Loop, fleet.TaskID(first+i))
			}
		}
		x.record.Steps = append(x.record.Steps, planned)
	}
	x.closeLoop()
	return nil
}

// closeLoop plans the fix, and has whatever follows a part of the loop wait for
// all of it: until then, the work may yet change.
func (x *expansion) closeLoop() {
	loop := views(x.record.Loop, func(i fleet.TaskID) int { return int(i) })
	inLoop := func(i int) bool { return slices.Contains(loop, i) }
	for i := range x.tasks {
		if n := &x.tasks[i]; !inLoop(i) && slices.ContainsFunc(n.Follows, inLoop) {
			n.Follows = append(n.Follows, loop...)
		}
	}
	if len(loop) > 0 {
		step := x.formula.Fix
		step.ID, step.OnFailure = "fix", fleet.Retry
		step.Description = cmp.Or(step.Description, "The work on {{service}} that is checked out here has failed its tests or its review. Mend each of the findings below at its cause.")
		x.fix = new(x.newTask(step, x.values, x.defaults(step)))
	}
}

func (x *expansion) tasksOf(ctx context.Context, step formula.Step) (tasks []NewTask, err error) {
	switch step.ForEach {
	case "":
		return []NewTask{x.newTask(step, x.values, x.defaults(step))}, nil
	case formula.Projects:
		tasks, err = x.projects(ctx, step)
	default:
		tasks, err = x.items(step)
	}
	if err == nil && len(tasks) > maxPredecessor {
		err = step.At("for_each").Blame(fmt.Errorf("a step can fan out over at most %d items", maxPredecessor))
	}
	if err != nil {
		return nil, err
	}
	for i, item := range tasks {
		values := maps.Clone(x.values)
		values["task"], values["task_title"] = item.Prompt, item.Headline()
		if err := checkWords("an item of the list", item.Prompt, maxVar); err != nil {
			return nil, item.blame(err)
		}
		step.Title, step.Description = cmp.Or(step.Title, "{{task_title}}"), cmp.Or(step.Description, "{{task}}")
		tasks[i] = x.newTask(step, values, item)
	}
	return tasks, nil
}

func (x *expansion) items(step formula.Step) ([]NewTask, error) {
	path := x.values[step.ForEach]
	if path == "" {
		return nil, step.At("for_each").Blame(fleet.Invalid.Errorf("the step %s needs the file of tasks that %s names", step.ID, step.ForEach).Try("give it with --var %s=FILE", step.ForEach))
	}
	file, err := ReadTaskFile(files.Under(x.checkout.Root, path), "")
	if err != nil {
		return nil, err
	}
	x.notes = append(x.notes, file.Notes...)
	x.record.Ticked = slices.Compact(append(x.record.Ticked, file.Ticked()...))
	return TasksOf(x.env, file, filepath.Dir(file.Name), x.defaults(step))
}

// projects does not count the step's own earlier tasks, which would keep every project active for good.
func (x *expansion) projects(ctx context.Context, step formula.Step) (tasks []NewTask, err error) {
	recent, err := x.service.store.Tasks(ctx, store.Filter{MovedSince: time.Now().Add(-activeFor)})
	active := map[string]bool{}
	for _, t := range recent {
		if t.Spec.Part.Step != step.ID {
			active[t.Spec.Place.Root] = true
		}
	}
	for _, root := range slices.Sorted(maps.Keys(active)) {
		if files.Exists(filepath.Join(root, ".git")) {
			n := x.defaults(step)
			n.Dir, n.Base, n.Prompt, n.Title, n.Service = root, "", root, serviceAt(root), serviceAt(root)
			tasks = append(tasks, n)
		}
	}
	return tasks, err
}

// defaults lays a step's settings over those of the request.
func (x *expansion) defaults(step formula.Step) NewTask {
	n := NewTask{Dir: x.checkout.Root, Base: x.Base, Service: x.Service, Pool: step.Pool, Priority: x.Priority, On: x.On, Origin: step.At("").Where, Settings: config.Flags{}}
	if x.formula.Model != "" {
		n.Settings["model"] = []string{x.formula.Model}
	}
	maps.Copy(n.Settings, x.Settings)
	if step.ReadOnly || step.Merge || step.Idle() || step.Command != "" { // The usual checks are for an agent's edits.
		n.Settings["check"] = []string{}
	}
	for key, words := range step.Settings {
		if n.Settings[key] = views(words, x.values.Text); key == "check" || key == "setup" {
			n.Settings[key] = views(words, formula.Shell)
		}
	}
	return n
}

// newTask fills a step in, on top of its defaults or of an item of its list.
func (x *expansion) newTask(step formula.Step, values formula.Values, n NewTask) NewTask {
	n.Title, n.Env = text.Line(values.Text(cmp.Or(step.Title, step.ID)), maxTitle), values.Env()
	n.Landing.Into = cmp.Or(values.Text(step.Into), n.Landing.Into)
	n.Part = fleet.Part{
		Step: step.ID, Name: cmp.Or(step.Agent, step.ID), Gate: text.Line(values.Text(step.Gate), 1000), OnFailure: step.OnFailure,
		Review: step.Review, ReadOnly: step.ReadOnly, Merge: step.Merge,
	}
	switch {
	case step.Command != "":
		n.Prompt, n.Command = "", []string{"/bin/sh", "-c", formula.Shell(step.Command)}
	case step.Idle():
		n.Command = []string{"/bin/sh", "-c", ":"}
	case len(n.Command) == 0:
		n.Role, n.Prompt = step.Agent, cmp.Or(strings.TrimSpace(values.Text(step.Description)), n.Title)+x.context
		return n
	}
	n.Settings = maps.Clone(n.Settings)
	delete(n.Settings, "agent")
	return n
}

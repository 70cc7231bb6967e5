package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/formula"
	"github.com/midwatch/midwatch/internal/format/taskfile"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/state"
)

// ActiveFor is how long after its last task a project counts as active.
const ActiveFor = 7 * 24 * time.Hour

// defaultFixPrompt is for a formula that has a loop, and does not describe its fix.
const defaultFixPrompt = "The work on {{service}} that is checked out here has failed its tests or its review. " +
	"Mend each of the findings below at its cause."

// expansion is a formula while it is turned into requests for tasks.
type expansion struct {
	asked    request.NewPipeline
	state    *state.State
	formula  *formula.Formula
	checkout *surveyedCheckout
	config   *config.Config

	values  formula.Values
	context string // what ends each agent's prompt

	times fleet.Schedule // only its Every, Cron and Wait

	record fleet.Pipeline // it names tasks by their index in tasks
	tasks  []task
	fix    *task
	notes  []string
}

func expand(ctx context.Context, s *state.State, n request.NewPipeline) (x *expansion, err error) {
	n.Vars = maps.Clone(n.Vars)
	x = &expansion{asked: n, state: s}
	known := newSurvey(s)
	if x.checkout, err = known.findCheckout(ctx, n.Repo); err != nil {
		return nil, err
	}
	root := x.checkout.git.Root
	if x.formula, err = state.Formulas(s.Env, root).Load(n.Formula); err != nil {
		return nil, err
	}
	if x.config, err = known.settings(root, n.Settings); err != nil {
		return nil, err
	}
	if err := x.chooseTimes(); err != nil {
		return nil, err
	}
	x.asked.Service = cmp.Or(n.Service, serviceAt(root))
	if err := config.CheckName("a service", x.asked.Service); err != nil {
		return nil, err
	}
	x.record = fleet.Pipeline{Formula: x.formula.Name, Version: x.formula.Version, Service: x.asked.Service, Root: root}
	for _, stage := range []func(context.Context) error{x.checkAgents, x.checkSandboxes, x.bind, x.readContext, x.addSteps} {
		if err := stage(ctx); err != nil {
			return nil, err
		}
	}
	return x, nil
}

func serviceAt(root string) string { return cmp.Or(text.Slug(filepath.Base(root), 60), "project") }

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
	// ends has the tasks that stand for each step: its own, or if it is skipped, those that it would have followed.
	ends := map[string][]int{}
	for _, step := range x.formula.Steps {
		var follows []int
		for _, need := range step.Needs {
			follows = append(follows, ends[need]...)
		}
		tasks, skipped, err := x.tasksOf(ctx, step)
		if err != nil {
			return err
		}
		if len(tasks) == 0 {
			ends[step.ID] = follows
		}
		planned := fleet.PlannedStep{ID: step.ID, Needs: step.Needs, FansOut: step.ForEach != "", Skipped: skipped}
		first := len(x.tasks)
		for i, t := range tasks {
			t.asked.Follows = append(mapEach(t.asked.Follows, func(row int) int { return first + row }), follows...)
			x.tasks = append(x.tasks, t)
			ends[step.ID] = append(ends[step.ID], first+i)
			planned.Tasks = append(planned.Tasks, fleet.TaskID(first+i))
		}
		if loop[step.ID] {
			x.record.Loop = append(x.record.Loop, planned.Tasks...)
		}
		x.record.Steps = append(x.record.Steps, planned)
	}
	x.closeLoop()
	return nil
}

// closeLoop plans the fix, and has whatever follows a part of the loop wait for the whole loop: until that has passed,
// the work may yet change.
func (x *expansion) closeLoop() {
	loop := mapEach(x.record.Loop, func(i fleet.TaskID) int { return int(i) })
	inLoop := func(i int) bool { return slices.Contains(loop, i) }
	for i := range x.tasks {
		if n := &x.tasks[i].asked; !inLoop(i) && slices.ContainsFunc(n.Follows, inLoop) {
			n.Follows = append(n.Follows, loop...)
		}
	}
	if len(loop) > 0 {
		step := x.formula.Fix
		step.ID = "fix"
		step.OnFailure = fleet.Retry
		step.Description = cmp.Or(step.Description, defaultFixPrompt)
		x.fix = new(x.newTask(step, x.values, x.defaults(step)))
	}
}

// tasksOf returns a step's tasks, or else why the step is skipped.
func (x *expansion) tasksOf(ctx context.Context, step formula.Step) (tasks []task, skipped string, err error) {
	if off := x.values.SwitchedOff(step.When); len(off) > 0 {
		return nil, "not set: " + text.List(off), nil
	}
	var items []request.NewTask
	switch step.ForEach {
	case "":
		return []task{x.newTask(step, x.values, x.defaults(step))}, "", nil
	case formula.Projects:
		items, err = x.activeProjects(ctx, step)
	default:
		items, err = x.itemsOfFile(step)
	}
	switch {
	case err != nil:
		return nil, "", err
	case len(items) > request.MaxPredecessors:
		return nil, "", step.At("for_each").Blame(fmt.Errorf("a step can fan out over at most %d items", request.MaxPredecessors))
	case len(items) == 0:
		return nil, "there are no " + step.ForEach, nil
	}
	step.Title = cmp.Or(step.Title, "{{task_title}}")
	step.Description = cmp.Or(step.Description, "{{task}}")
	for _, item := range items {
		if err := request.CheckWords("an item of the list", item.Prompt, maxVar); err != nil {
			return nil, "", item.Blame(err)
		}
		values := maps.Clone(x.values)
		values["task"], values["task_title"] = item.Prompt, item.Headline()
		tasks = append(tasks, x.newTask(step, values, item))
	}
	return tasks, "", nil
}

func (x *expansion) itemsOfFile(step formula.Step) ([]request.NewTask, error) {
	path := x.values[step.ForEach]
	if path == "" {
		missing := fleet.Invalid.Errorf("the step %s needs the file of tasks that %s names", step.ID, step.ForEach)
		return nil, step.At("for_each").Blame(missing.Try("give it with --var %s=FILE", step.ForEach))
	}
	file, err := taskfile.Open(request.OwnFiles, files.AbsFrom(x.checkout.git.Root, path), "")
	if err != nil {
		return nil, err
	}
	x.notes = append(x.notes, file.Notes...)
	x.record.CheckedOff = slices.Compact(append(x.record.CheckedOff, file.CheckedOff()...))
	return file.Tasks(request.OwnFiles, x.state.Env, filepath.Dir(file.Name), x.defaults(step))
}

// activeProjects does not count the step's own earlier tasks, which would keep every project active for good.
func (x *expansion) activeProjects(ctx context.Context, step formula.Step) (items []request.NewTask, err error) {
	recent, err := x.state.Store.TaskIDs(ctx, store.Filter{MovedSince: time.Now().Add(-ActiveFor)})
	active := map[string]bool{}
	for t, err := range x.state.Store.Each(ctx, recent) {
		if err != nil {
			return nil, err
		}
		if t.Spec.Part.Step != step.ID {
			active[t.Spec.Place.Root] = true
		}
	}
	for _, root := range slices.Sorted(maps.Keys(active)) {
		if !files.IsCheckout(root) {
			continue
		}
		n := x.defaults(step)
		n.Repo, n.Base = root, ""
		n.Prompt = root
		n.Service = serviceAt(root)
		n.Title = n.Service
		items = append(items, n)
	}
	return items, err
}

// defaults lays a step's settings over those of the request.
func (x *expansion) defaults(step formula.Step) request.NewTask {
	n := request.NewTask{
		Repo: x.checkout.git.Root, Base: x.asked.Base, Service: x.asked.Service, Priority: x.asked.Priority, On: x.asked.On,
		At: x.asked.At, Pool: step.Pool, Origin: step.At("").Where, Settings: request.Settings{},
	}
	if x.formula.Model != "" {
		n.Settings["model"] = []string{x.formula.Model}
	}
	maps.Copy(n.Settings, x.asked.Settings)
	if step.ReadOnly || step.Merge || step.HasNoOwnWork() || step.Command != "" { // The usual checks are for an agent's edits.
		n.Settings["check"] = []string{}
	}
	if _, own := step.Settings[fleet.KeyServices]; own {
		delete(n.Settings, fleet.KeyReady)
	}
	for key, words := range step.Settings {
		switch {
		case formula.IsScript(key):
			n.Settings[key] = mapEach(words, formula.Shell)
		case key == fleet.KeyEnv:
			n.Settings[key] = slices.Concat(n.Settings[key], mapEach(words, formula.Variable))
		default:
			n.Settings[key] = mapEach(words, x.values.Text)
		}
	}
	x.layerSandbox(step, n.Settings)
	return n
}

// newTask fills a step in, on top of its defaults or of an item of its list.
func (x *expansion) newTask(step formula.Step, values formula.Values, base request.NewTask) task {
	t := task{asked: base, env: values.Env()}
	t.part = fleet.Part{
		Step: step.ID, Name: cmp.Or(step.Agent, step.ID), Gate: text.Line(values.Text(step.Gate), 1000), OnFailure: step.OnFailure,
		Review: step.Review, ReadOnly: step.ReadOnly, Merge: step.Merge,
	}
	n := &t.asked
	n.Title = text.Line(values.Text(cmp.Or(step.Title, step.ID)), request.MaxTitle)
	n.Into = cmp.Or(values.Text(step.Into), n.Into)
	switch {
	case step.Command != "":
		n.Prompt = ""
		n.Command = []string{"/bin/sh", "-c", formula.Shell(step.Command)}
	case step.HasNoOwnWork():
		n.Command = []string{"/bin/sh", "-c", ":"}
	case len(n.Command) == 0:
		t.role = step.Agent
		n.Prompt = cmp.Or(strings.TrimSpace(values.Text(step.Description)), n.Title) + x.context
		return t
	}
	n.Settings = maps.Clone(n.Settings)
	delete(n.Settings, "agent")
	return t
}

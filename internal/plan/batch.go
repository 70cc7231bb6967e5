// Package plan turns requests into tasks. A request, the settings and a checkout become a fleet.Spec, which holds for
// the task's whole life, and a formula becomes the requests of a pipeline.
//
// Planning reads git, the disk and the forge, and is done before any transaction. Only numbering the tasks is left for
// the transaction, in which it may be repeated.
package plan

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/forge"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// task is a request for a task, with what only midwatch itself can add to one.
type task struct {
	asked request.NewTask

	issue   fleet.Issue // once it has been read
	project string      // whose intake adds the task
	plans   bool        // the prompt is a goal

	// Of a pipeline's step. The role is played by the agent that the settings choose, unless it has a CLI of its own.
	role string
	part fleet.Part
	env  []string
}

// Batch is tasks that are added together, all or none. It is made, resolved, and then enqueued.
type Batch struct {
	state *state.State
	tasks []task
	// order holds the tasks' indexes, each behind those that it follows, since a task can follow only lower ids. The
	// order depends on nothing but the tasks, so the first id is all that is stored for a repeated request.
	order []int

	specs []fleet.Spec
	notes []string
}

// NewBatch checks requests, and puts them in order. It reads nothing.
func NewBatch(s *state.State, requests []request.NewTask) (*Batch, error) {
	return newBatch(s, mapEach(requests, func(n request.NewTask) task { return task{asked: n} }))
}

// IssueBatch is NewBatch for the one task that a project's intake makes of an issue that it has read.
func IssueBatch(s *state.State, n request.NewTask, project config.WatchedProject, issue forge.Issue) (*Batch, error) {
	t := task{asked: n, project: project.Name}
	t.takeIssue(project.Forge, issue)
	return newBatch(s, []task{t})
}

func newBatch(s *state.State, tasks []task) (*Batch, error) {
	b := &Batch{state: s, tasks: slices.Clone(tasks)}
	var absolute memo[string, string]
	for i := range b.tasks {
		n := &b.tasks[i].asked
		if n.Repo != "" || n.Issue == "" { // An issue's project may yet say where its task is added.
			// If there is no working directory, resolving reports it.
			n.Repo, _ = absolute.get(n.Repo, func() (string, error) { return filepath.Abs(n.Repo) })
		}
		n.After = slices.Compact(slices.Sorted(slices.Values(n.After)))
		n.Follows = slices.Compact(slices.Sorted(slices.Values(n.Follows)))
		if err := n.Check(); err != nil {
			return nil, n.Blame(err)
		}
		if slices.ContainsFunc(n.Follows, func(other int) bool { return tasks[other].asked.Cron != "" }) {
			return nil, n.Blame(fleet.Invalid.Errorf("after: that task repeats, and never runs itself, so nothing can follow it"))
		}
	}
	return b, b.sort()
}

// sort keeps the order that was given, except that it moves predecessors forward.
func (b *Batch) sort() error {
	var path []int
	begun := make([]bool, len(b.tasks))
	placed := make([]bool, len(b.tasks))
	var place func(int) error
	place = func(i int) error {
		if placed[i] {
			return nil
		}
		if begun[i] {
			return b.cycleError(path[slices.Index(path, i):])
		}
		begun[i] = true
		path = append(path, i)
		for _, predecessor := range b.tasks[i].asked.Follows {
			if err := place(predecessor); err != nil {
				return err
			}
		}
		path = path[:len(path)-1]
		placed[i] = true
		b.order = append(b.order, i)
		return nil
	}
	for i := range b.tasks {
		if err := place(i); err != nil {
			return err
		}
	}
	return nil
}

func (b *Batch) cycleError(members []int) error {
	var through string
	if len(members) > 1 {
		through = ", through " + text.List(mapEach(members[1:], func(i int) string { return b.tasks[i].asked.Origin }))
	}
	return b.tasks[members[0]].asked.Blame(fleet.Invalid.Errorf("after: this is a cycle: the task follows itself%s", through))
}

// Key identifies the batch in the store. It must be taken before Resolve, which fills in what issues say.
func (b *Batch) Key(requestID string) request.Key {
	return request.AddKey(requestID, mapEach(b.tasks, func(t task) request.NewTask { return t.asked }))
}

// IDs numbers the tasks from first, and lists the numbers in the order in which the tasks were given.
func (b *Batch) IDs(first fleet.TaskID) []fleet.TaskID {
	ids := make([]fleet.TaskID, len(b.order))
	for rank, i := range b.order {
		ids[i] = first + fleet.TaskID(rank)
	}
	return ids
}

// Resolve reads the tasks' issues, and works out their specs. A dry run pins and pushes nothing.
func (b *Batch) Resolve(ctx context.Context, dryRun bool) error {
	for i := range b.tasks {
		if err := b.tasks[i].readIssue(ctx, b.state); err != nil {
			return b.tasks[i].asked.Blame(err)
		}
	}
	known, err := surveyFor(ctx, b.state, b.tasks)
	if err != nil {
		return err
	}
	b.specs, b.notes, err = known.resolveAll(ctx, b.tasks, dryRun)
	return err
}

// Enqueue decides what adding a resolved batch changes, with its ids counted from first. The tasks are to run with the
// saved environment that env names.
func (b *Batch) Enqueue(ctx context.Context, r store.Reader, first fleet.TaskID, env string) (fleet.Change, error) {
	intake := rules.NewIntake(b.state.Moment(), len(b.specs))
	add := func(i int, t fleet.Task) { intake.Add(t, b.tasks[i].asked.Prompt) }
	if err := b.build(ctx, r, intake, first, env, add); err != nil {
		return fleet.Change{}, err
	}
	return intake.Change()
}

// Rehearse refuses what Enqueue would. It shows each task to see, with its index in the request, and keeps none: their
// records are most of the memory that a long batch takes.
func (b *Batch) Rehearse(ctx context.Context, r store.Reader, first fleet.TaskID, see func(i int, t fleet.Task)) error {
	return b.build(ctx, r, rules.NewIntake(b.state.Moment(), 0), first, "", see)
}

// build makes each task in the order of their ids, ties it to the stored tasks in intake, and hands it to take.
func (b *Batch) build(
	ctx context.Context, r store.Reader, intake *rules.Intake, first fleet.TaskID, env string, take func(i int, t fleet.Task),
) error {
	var stored memo[fleet.TaskID, fleet.Task]
	ids := b.IDs(first)
	workspaces := b.state.Workspaces()
	now := b.state.Store.Now()
	for _, i := range b.order {
		n := b.tasks[i].asked
		t := fleet.Task{ID: ids[i], Title: n.Headline(), Tags: n.AllTags(), Spec: b.specs[i], Env: env}
		t.Title = b.state.Secrets(ctx, t).Mask(t.Title) // The branch is named after it.
		t.Work = WorkOf(b.state, workspaces, t)
		if err := cmp.Or(setTiming(&t, n, b.state.Actor, now), mayTakeIssue(ctx, r, b.state.Actor, t.Spec.Issue)); err != nil {
			return n.Blame(err)
		}
		if b.state.Actor.Kind == fleet.ByRun {
			if err := b.makeChild(ctx, r, intake, &t); err != nil {
				return n.Blame(err)
			}
		}
		for _, id := range n.After {
			predecessor, err := stored.get(id, func() (fleet.Task, error) { return r.Task(ctx, id) })
			if err == nil {
				err = cmp.Or(mayFollow(t, predecessor), intake.Follow(&t, predecessor))
			}
			if err != nil {
				return n.Blame(err)
			}
		}
		for _, other := range n.Follows {
			t.Spec.After = append(slices.Clip(t.Spec.After), ids[other])
			t.Awaits = append(t.Awaits, ids[other])
		}
		take(i, t)
	}
	return nil
}

// makeChild makes a task the child of the task whose run adds it.
func (b *Batch) makeChild(ctx context.Context, r store.Reader, intake *rules.Intake, child *fleet.Task) error {
	settings, err := state.LoadConfig(b.state.Env, "")
	if err != nil {
		return err
	}
	parent, err := r.Task(ctx, b.state.Actor.Run.Task)
	if err != nil {
		return err
	}
	return intake.MakeChild(child, parent, settings.Host.HostLimits)
}

// Notes is Advice for a batch that is not added, which leaves what is said only once for later.
func (b *Batch) Notes() []string { return b.notes }

// Advice returns what the owner of a batch that has been added should know. The warning of a missing sandbox is
// given only the first time for each agent.
func (b *Batch) Advice() []string {
	firstUse := false
	seen := map[string]bool{}
	for _, spec := range b.specs {
		if name := spec.Agent.Name; !seen[name] && !spec.External && !spec.Sandbox.On {
			seen[name] = true
			firstUse = b.state.Home.FirstTime("agent-"+name) || firstUse
		}
	}
	if !firstUse {
		return b.notes
	}
	const unattended = "the task runs unattended and with no sandbox, so it has all your files and keys; " +
		"--sandbox would confine it. (This is said once for each agent.)"
	return append([]string{unattended}, b.notes...)
}

// WorkOf returns where a new task, which has its id, is to work.
func WorkOf(s *state.State, workspaces string, t fleet.Task) fleet.Work {
	if t.Spec.Place.InPlace {
		return fleet.Work{Dir: t.Spec.Place.Root}
	}
	return fleet.Work{Dir: filepath.Join(workspaces, worktree.FolderName(t, s.Store.ID())), Branch: worktree.BranchName(t)}
}

func mapEach[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

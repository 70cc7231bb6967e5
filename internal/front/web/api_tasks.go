package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/patch"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func taskRoutes() []route {
	return []route{
		get("/tasks", "listTasks", "Tasks, the newest first", listTasks),
		post("/tasks", "addTask", "Queue a task", addTask),
		post("/plans", "addPlanner", "Queue a task that writes a task file for a goal; once it is done, its `plan` has that", addPlanner),
		get("/tasks/{task}", "getTask", "A task, its runs and their evidence",
			ofTask(func(c call, id fleet.TaskID, _ none) (view.Detail, error) { return c.view.Show(c.ctx, id) })),
		get("/tasks/{task}/diff", "getDiff", "What a task has changed, committed or not", ofTask(getDiff)),
		get("/tasks/{task}/change", "getChange", "A task's work for review: its files, and their coloured lines", ofTask(getChange)),
		get("/tasks/{task}/actions", "getActions", "The operations that would do something to a task now",
			ofTask(func(c call, id fleet.TaskID, _ none) (view.Actions, error) { return c.view.Actions(c.ctx, id) })),
		get("/tasks/{task}/log", "getLog", "The end of a task's transcript", ofTask(getLog)),
		stream("/tasks/{task}/log/stream", "streamLog", "The end of a task's transcript, and then all that is added", ofTask(streamLog)),

		post("/tasks/{task}/cancel", "cancelTask", "End a task and its processes; its work is kept",
			act(func(c call, id fleet.TaskID, _ none) error {
				return dropResult(c.service.Cancel(c.ctx, request.Only(id), c.requestID()))
			})),
		post("/tasks/{task}/pause", "pauseTask", "Freeze a task, or keep it from starting",
			act(func(c call, id fleet.TaskID, in request.Pause) error {
				return dropResult(c.service.Pause(c.ctx, request.Only(id), c.pause(in)))
			})),
		post("/tasks/{task}/resume", "resumeTask", "Let a paused task go on",
			act(func(c call, id fleet.TaskID, _ none) error {
				return dropResult(c.service.Pause(c.ctx, request.Only(id), c.resume()))
			})),
		post("/tasks/{task}/retry", "retryTask", "Give a task all its attempts again", act(retryTask)),
		post("/tasks/{task}/edit", "editTask", "Change a task that is not running", act(editTask)),
		post("/tasks/{task}/reply", "replyToTask", "Continue a task's conversation", act(replyToTask)),
		post("/land", "land", "Queue done tasks to be merged, each checked again first", land),
		post("/land/dry-run", "rehearseLanding", "Say which tasks would conflict, and which would be left out", rehearseLanding),
		post("/clean", "clean", "Remove what is left of merged tasks", clean),
	}
}

// act answers an operation on a task with the task as it then is.
func act[In any](do func(call, fleet.TaskID, In) error) func(call, In) (view.Detail, error) {
	return ofTask(func(c call, id fleet.TaskID, in In) (view.Detail, error) {
		if err := do(c, id, in); err != nil {
			return view.Detail{}, err
		}
		return c.view.Show(c.ctx, id)
	})
}

type taskQuery struct {
	State  []string `json:"state,omitempty" doc:"only those in these states"`
	Tag    []string `json:"tag,omitempty" doc:"only those with any of these tags"`
	Title  string   `json:"title,omitempty" doc:"only those with each of these words in their title, or as their id"`
	Paused bool     `json:"paused,omitempty" doc:"only those that a pause holds"`
	Repo   string   `json:"repo,omitempty" doc:"only those of this checkout"`
	paging
}

func listTasks(c call, in taskQuery) (page[view.Task], error) {
	states, err := view.ParseStates(in.State)
	if err != nil {
		return page[view.Task]{}, err
	}
	listing := view.Listing{
		Dir: c.locate(in.Repo), States: states, Tags: in.Tag, Words: in.Title, Paused: in.Paused,
		Before: fleet.TaskID(in.Cursor), Last: in.size() + 1,
	}
	tasks, err := c.view.List(c.ctx, listing)
	slices.Reverse(tasks)
	return pageOf(in.paging, tasks, func(t view.Task) string { return t.ID.String() }), err
}

type addedTask struct {
	view.Task
	view.Particulars
	Advice []string `json:"advice" doc:"what its owner should know"`
}

func addTask(c call, in request.NewTask) (addedTask, error) {
	if in.Issue == "" {
		in.Repo = c.dir(in.Repo)
	} else { // The checkout of the issue's project comes before the server's folder.
		in.Repo = c.locate(in.Repo)
	}
	added, err := c.service.Add(c.ctx, c.requestID(), in)
	if err != nil {
		return addedTask{}, err
	}
	return showAdded(c, added)
}

func addPlanner(c call, in request.NewPlan) (addedTask, error) {
	in.Repo = c.dir(in.Repo)
	in.RequestID = c.requestID()
	added, err := c.service.Plan(c.ctx, in)
	if err != nil {
		return addedTask{}, err
	}
	return showAdded(c, added)
}

// showAdded sees that a daemon will run a new task, and answers with that task.
func showAdded(c call, added service.Added) (addedTask, error) {
	advice := c.startDaemon(added.Advice)
	detail, err := c.view.Show(c.ctx, added.IDs[0])
	return addedTask{detail.Task, detail.Particulars, advice}, err
}

// locate places a path that a request names.
func (c call) locate(named string) string {
	return request.Locate(c.service.State.Env, c.server.options.Dir, named)
}

// dir is locate for a folder that a request may leave out.
func (c call) dir(named string) string { return cmp.Or(c.locate(named), c.server.options.Dir) }

// startDaemon starts the daemon for new work. The work is queued either way, so a failure is only added to the advice.
func (c call) startDaemon(advice []string) []string {
	if err := c.service.State.StartDaemon(c.ctx); err != nil {
		advice = append(advice, fmt.Sprintf("it is queued, but %v", err))
	}
	return append([]string{}, advice...)
}

func retryTask(c call, id fleet.TaskID, in request.Retry) error {
	in.Of = request.Only(id)
	in.RequestID = c.requestID()
	return dropResult(c.service.Retry(c.ctx, in))
}

func editTask(c call, id fleet.TaskID, in request.Edit) error {
	in.Of = request.Only(id)
	in.RequestID = c.requestID()
	return dropResult(c.service.Edit(c.ctx, in))
}

func dropResult[T any](_ T, err error) error { return err }

func replyToTask(c call, id fleet.TaskID, in request.Reply) error {
	in.Of = request.Only(id)
	in.RequestID = c.requestID()
	return dropResult(c.service.Reply(c.ctx, in))
}

func land(c call, in request.Land) ([]view.Task, error) {
	in.RequestID = c.requestID()
	done, err := c.service.Land(c.ctx, c.locateLanding(in))
	if err != nil {
		return nil, err
	}
	tasks, err := c.view.Tasks(c.ctx, done.Tasks...)
	return append([]view.Task{}, tasks...), err
}

func rehearseLanding(c call, in request.Land) ([]view.Prospect, error) {
	return c.service.RehearseLanding(c.ctx, c.locateLanding(in))
}

func (c call) locateLanding(in request.Land) request.Land {
	if in.All {
		in.Repo = c.dir(in.Repo)
	}
	return in
}

func clean(c call, in request.Cleanup) ([]view.Cleaning, error) {
	in.Repo = c.locate(in.Repo)
	in.RequestID = c.requestID()
	return c.service.Clean(c.ctx, in)
}

const longestPatch = 4 * units.MiB

type diff struct {
	Task fleet.TaskID `json:"task"`
	fleet.Diffstat
	Patch string      `json:"patch"`
	Cut   bool        `json:"cut" doc:"the patch is over 4 MiB, and this is its beginning"`
	Cargo *view.Cargo `json:"cargo" doc:"how a landing would differ from the patch, if at all"`
}

// head keeps the beginning of all that is written to it.
type head struct {
	kept strings.Builder
	cut  bool
}

func (h *head) Write(p []byte) (int, error) {
	fits := min(len(p), int(longestPatch)-h.kept.Len())
	h.kept.Write(p[:fits])
	h.cut = h.cut || fits < len(p)
	return len(p), nil
}

func getDiff(c call, id fleet.TaskID, _ none) (diff, error) {
	var written head
	changes, err := c.view.Diff(c.ctx, id, &written, view.DiffToRead)
	if err != nil {
		return diff{}, err
	}
	cargo, err := c.view.Cargo(c.ctx, id)
	return diff{id, changes, patch.Reveal(written.kept.String()), written.cut, cargo}, err
}

type logQuery struct {
	Run  fleet.RunID `json:"run,omitzero" doc:"only this run's, such as 12.3"`
	Last int         `json:"last,omitempty" doc:"how many lines to keep; 1000 by default, and never more than 10000"`
}

func (in logQuery) open(c call, id fleet.TaskID) (*view.Tail, error) {
	if in.Run.Task != 0 && in.Run.Task != id {
		return nil, fleet.Invalid.Errorf("%s is not a run of task %d", in.Run, id)
	}
	return c.view.Tail(c.ctx, fleet.RunID{Task: id, Number: in.Run.Number}, min(cmp.Or(in.Last, 1000), 10_000))
}

func getLog(c call, id fleet.TaskID, in logQuery) (view.Passage, error) {
	tail, err := in.open(c, id)
	if err != nil {
		return view.Passage{}, err
	}
	return tail.Next(c.ctx)
}

func streamLog(c call, id fleet.TaskID, in logQuery) (feed[view.Passage], error) {
	tail, err := in.open(c, id)
	first := true
	return feed[view.Passage]{next: func(send func(string, view.Passage) error) error {
		passage, err := tail.Next(c.ctx)
		if err != nil || len(passage.Lines) == 0 && !first {
			return err
		}
		first = false
		return send("", passage)
	}}, err
}

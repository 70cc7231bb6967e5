package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
)

func taskRoutes() []route {
	return []route{
		get("/tasks", "listTasks", "Tasks, the newest first", listTasks),
		post("/tasks", "addTask", "Queue a task", addTask),
		get("/tasks/{task}", "getTask", "A task, its runs and their evidence",
			ofTask(func(c call, id fleet.TaskID, _ none) (service.Detail, error) { return c.Show(c.ctx, id) })),
		get("/tasks/{task}/diff", "getDiff", "What a task has changed, committed or not", ofTask(getDiff)),
		get("/tasks/{task}/log", "getLog", "The end of a task's transcript", ofTask(getLog)),
		stream("/tasks/{task}/log/stream", "streamLog", "The end of a task's transcript, and then all that is added", ofTask(streamLog)),

		post("/tasks/{task}/cancel", "cancelTask", "End a task and its processes; its work is kept",
			act(func(c call, id fleet.TaskID, _ none) error { return c.Cancel(c.ctx, id, c.requestID()) })),
		post("/tasks/{task}/pause", "pauseTask", "Freeze a task, or keep it from starting",
			act(func(c call, id fleet.TaskID, _ none) error { return c.Pause(c.ctx, id, true, c.requestID()) })),
		post("/tasks/{task}/resume", "resumeTask", "Let a paused task go on",
			act(func(c call, id fleet.TaskID, _ none) error { return c.Pause(c.ctx, id, false, c.requestID()) })),
		post("/tasks/{task}/retry", "retryTask", "Give a task all its attempts again", act(func(c call, id fleet.TaskID, in retry) error {
			return c.Retry(c.ctx, service.Retry{Task: id, Note: in.Note, Settings: in.Settings.flags(), Rollback: in.Rollback, RequestID: c.requestID()})
		})),
		post("/tasks/{task}/reply", "replyToTask", "Continue a task's conversation",
			act(func(c call, id fleet.TaskID, in message) error { return c.Reply(c.ctx, id, in.Text, c.requestID()) })),
		post("/land", "land", "Queue done tasks to be merged, each checked again first", land),
		post("/clean", "clean", "Remove what is left of merged tasks", func(c call, in cleanup) ([]service.Cleaning, error) {
			return c.Clean(c.ctx, service.Cleanup{Tasks: in.Tasks, Dir: c.locate(in.Repo), DryRun: in.DryRun, Force: in.Force, RequestID: c.requestID()})
		}),
	}
}

// act answers an operation on a task with the task as it then is.
func act[In any](do func(call, fleet.TaskID, In) error) func(call, In) (service.Detail, error) {
	return ofTask(func(c call, id fleet.TaskID, in In) (service.Detail, error) {
		if err := do(c, id, in); err != nil {
			return service.Detail{}, err
		}
		return c.Show(c.ctx, id)
	})
}

type taskQuery struct {
	State []string `json:"state,omitempty" doc:"only those in these states"`
	Title string   `json:"title,omitempty" doc:"only those with these words in their title"`
	Repo  string   `json:"repo,omitempty" doc:"only those of this checkout"`
	paging
}

func listTasks(c call, in taskQuery) (page[service.Task], error) {
	states, err := service.ParseStates(in.State)
	if err != nil {
		return page[service.Task]{}, err
	}
	tasks, err := c.List(c.ctx, service.Listing{Dir: c.locate(in.Repo), States: states, Words: in.Title, Before: fleet.TaskID(in.Cursor), Last: in.size() + 1})
	slices.Reverse(tasks)
	return pageOf(in.paging, tasks, func(t service.Task) string { return t.ID.String() }), err
}

type landing struct {
	Into   string   `json:"into,omitempty" doc:"the branch to land on"`
	Squash bool     `json:"squash,omitempty"`
	Review []string `json:"review,omitempty" doc:"an agent, human, or both"`
}

type newTask struct {
	Prompt   string         `json:"prompt,omitempty"`
	Command  []string       `json:"command,omitempty" doc:"a program and its arguments, instead of an agent"`
	Issue    string         `json:"issue,omitempty" doc:"the address of an issue to make it from"`
	Title    string         `json:"title,omitempty"`
	Repo     string         `json:"repo,omitempty" doc:"a folder on the server; by default, the checkout of the issue's project, or else where the server was started"`
	Base     string         `json:"base,omitempty"`
	Service  string         `json:"service,omitempty"`
	Pool     string         `json:"pool,omitempty"`
	On       string         `json:"on,omitempty" doc:"a host's name or label"`
	Priority int            `json:"priority,omitempty"`
	After    []fleet.TaskID `json:"after,omitempty"`
	InPlace  bool           `json:"in_place,omitempty"`
	Keep     bool           `json:"keep,omitempty"`
	External bool           `json:"external,omitempty" doc:"leave it for an outside worker"`
	PR       bool           `json:"pr,omitempty"`
	Settings settings       `json:"settings,omitempty" doc:"keys of [task], such as agent, check and timeout"`
	landing
}

type addedTask struct {
	service.Detail
	Advice []string `json:"advice" doc:"what its owner should know"`
}

func addTask(c call, in newTask) (addedTask, error) {
	dir := c.dir(in.Repo)
	if in.Issue != "" { // Its project's checkout comes before the server's folder.
		dir = c.locate(in.Repo)
	}
	ids, notes, err := c.AddAll(c.ctx, []service.NewTask{{
		Prompt: in.Prompt, Command: in.Command, Issue: in.Issue, Title: in.Title, Dir: dir, Base: in.Base,
		Service: in.Service, Pool: in.Pool, On: in.On, Priority: in.Priority, After: in.After, InPlace: in.InPlace, Keep: in.Keep,
		External: in.External, PR: in.PR, Settings: in.Settings.flags(), Landing: service.Landing(in.landing),
	}}, c.requestID())
	if err != nil {
		return addedTask{}, err
	}
	notes = c.summon(notes)
	task, err := c.Show(c.ctx, ids[0])
	return addedTask{task, notes}, err
}

// locate places a path that a request names.
func (c call) locate(named string) string { return c.Locate(c.server.options.Dir, named) }

// dir is locate for a folder that a request may leave out.
func (c call) dir(named string) string { return cmp.Or(c.locate(named), c.server.options.Dir) }

// summon starts the daemon for new work. That work is queued either way, so a failure is one more note.
func (c call) summon(notes []string) []string {
	if err := c.Summon(c.ctx); err != nil {
		notes = append(notes, fmt.Sprintf("it is queued, but %v", err))
	}
	return append([]string{}, notes...)
}

type retry struct {
	Note     string   `json:"note,omitempty" doc:"for the agent to read"`
	Rollback bool     `json:"rollback,omitempty" doc:"save its work, and start again from its base commit"`
	Settings settings `json:"settings,omitempty" doc:"keys of [task], to replace its own"`
}

type message struct {
	Text string `json:"text"`
}

type landingOrder struct {
	Tasks []fleet.TaskID `json:"tasks"`
	landing
}

var errNoTasks = fleet.Invalid.Errorf("no task was named").Try("list their ids under tasks")

func land(c call, in landingOrder) ([]service.Task, error) {
	if len(in.Tasks) == 0 {
		return nil, errNoTasks
	}
	if _, err := c.Land(c.ctx, in.Tasks, service.Landing(in.landing), c.requestID()); err != nil {
		return nil, err
	}
	return c.Tasks(c.ctx, in.Tasks...)
}

type cleanup struct {
	Tasks  []fleet.TaskID `json:"tasks,omitempty" doc:"by default, all that are finished"`
	Repo   string         `json:"repo,omitempty"`
	DryRun bool           `json:"dry_run,omitempty"`
	Force  bool           `json:"force,omitempty" doc:"unmerged work too"`
}

const longestPatch = 4 * units.MiB

type diff struct {
	Task fleet.TaskID `json:"task"`
	fleet.Diffstat
	Patch string `json:"patch"`
	Cut   bool   `json:"cut" doc:"the patch is over 4 MiB, and this is its beginning"`
}

// head keeps the beginning of all that is written to it.
type head struct {
	kept strings.Builder
	cut  bool
}

func (h *head) Write(p []byte) (int, error) {
	room := min(len(p), int(longestPatch)-h.kept.Len())
	h.kept.Write(p[:room])
	h.cut = h.cut || room < len(p)
	return len(p), nil
}

func getDiff(c call, id fleet.TaskID, _ none) (diff, error) {
	var patch head
	changes, err := c.Diff(c.ctx, id, &patch, service.DiffToRead)
	return diff{id, changes, text.Clean(patch.kept.String()), patch.cut}, err
}

type logQuery struct {
	Run  fleet.RunID `json:"run,omitzero" doc:"only this run's, such as 12.3"`
	Last int         `json:"last,omitempty" doc:"how many lines to keep; 1000 by default, and never more than 10000"`
}

func (in logQuery) open(c call, id fleet.TaskID) (*service.Tail, error) {
	if in.Run.Task != 0 && in.Run.Task != id {
		return nil, fleet.Invalid.Errorf("%s is not a run of task %d", in.Run, id)
	}
	return c.Tail(c.ctx, fleet.RunID{Task: id, Number: in.Run.Number}, min(cmp.Or(in.Last, 1000), 10_000))
}

func getLog(c call, id fleet.TaskID, in logQuery) (service.Passage, error) {
	tail, err := in.open(c, id)
	if err != nil {
		return service.Passage{}, err
	}
	return tail.Next(c.ctx)
}

func streamLog(c call, id fleet.TaskID, in logQuery) (feed[service.Passage], error) {
	tail, err := in.open(c, id)
	first := true
	return feed[service.Passage]{next: func(send func(string, service.Passage) error) error {
		passage, err := tail.Next(c.ctx)
		if err != nil || len(passage.Lines) == 0 && !first {
			return err
		}
		first = false
		return send("", passage)
	}}, err
}

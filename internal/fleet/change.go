package fleet

import (
	"slices"
	"time"
)

// Change is what one transaction writes. Each record carries the revision that was read, and the
// whole change is refused if any record has been written since.
type Change struct {
	At    time.Time
	Actor Actor

	Tasks     []Task
	Prompts   []Prompt
	Follows   []Follow // of tasks that are stored already
	Relink    []TaskID // stored tasks whose tags or predecessors may have been replaced
	CountOff  []Follow // of far followers, whose predecessor is now done
	Pipelines []Pipeline
	Schedules []Schedule
	Runs      []Run
	Gates     []Gate
	Ballots   []Ballot
	Breakers  []Breaker
	Accounts  []Account
	Hosts     []Host
	Reports   []Report
	Events    []Event
	Messages  []Message // beside those that alerts send

	// Raise opens alerts, and Clear closes them by key. Raising an open alert or clearing a closed one
	// does nothing, so one incident sends one message.
	Raise []Alert
	Clear []string
	Ack   []int64 // alerts, by id

	// Expire ends the terms of the named hosts. The change is stale unless their leases have run out.
	Expire []string

	Request *Request
}

// Empty reports whether the change would write nothing.
func (c Change) Empty() bool {
	records := len(c.Tasks) + len(c.Prompts) + len(c.Runs) + len(c.Gates) + len(c.Breakers) + len(c.Accounts) +
		len(c.Pipelines) + len(c.Schedules) + len(c.Hosts) + len(c.Expire) + len(c.Ballots)
	notices := len(c.Reports) + len(c.Events) + len(c.Raise) + len(c.Clear) + len(c.Ack) + len(c.Messages)
	return records+notices == 0 && c.Request == nil
}

// WakesHosts reports whether other hosts may have to act on the change. Most changes only record a
// live run's progress, and those wake nobody.
func (c Change) WakesHosts() bool {
	if c.Actor.Kind != ByDaemon || len(c.Messages)+len(c.Raise)+len(c.Ballots) > 0 {
		return true
	}
	endsRun := slices.ContainsFunc(c.Runs, func(r Run) bool { return r.State.Ended() })
	return endsRun || slices.ContainsFunc(c.Events, func(e Event) bool {
		return e.Kind == EventTask && e.To != string(TaskRunning) || e.Kind == EventAccount || e.Kind == EventHost
	})
}

// Follow is a task and one of its predecessors.
type Follow struct{ Task, After TaskID }

// Prompt is the whole text of a task.
type Prompt struct {
	Task TaskID
	Text string
}

// Request remembers an operation under its caller's id, so that a repeat gets
// the first result.
type Request struct {
	ID     string
	Digest string // of what was asked
	Result string // JSON
}

// Dossier is a task with all that a decision about it may touch.
type Dossier struct {
	Task      Task
	Run       *Run   // the task's live run, if any
	Followers []Task // the tasks that were added with --after this one, and are not done
	Gates     []Gate // the open gates on the task and on its followers
	Breaker   Breaker
	Set       []Dossier // the other tasks of its candidate set
	Undoing   *Task     // the task of its Spec.Undoes
	Batch     []Dossier // the tasks that its Candidate.Batch names
	Riders    []Task    // those of Task.Carries
	Repo      Peers     // read only for a run that fails as its base does
	Charged   []Dossier // those of ChargedTasks; read only for the end of a run
	// FarFollowers await many other tasks too. A dossier that is read only to finish its task has them here and not in
	// Followers, since rewriting each one's long list at every end would cost the square of that list.
	FarFollowers []TaskID
	// Attended means that a person has the task's worktree or conversation open.
	Attended bool

	Account Account // of the task's live or next run; a plain command has none
	Agent   Account // the record of that run's agent
	Fleet   Account // the record that says whether the fleet is paused
	Peers   int     // live runs on Account, the task's own included
}

// ChargedTasks returns the other tasks that the end of this task's run may acquit.
func (d Dossier) ChargedTasks() (ids []TaskID) {
	for _, c := range append([]Charge{d.Account.StallCharge}, d.Agent.Suspects.Charges...) {
		if id := c.Run.Task; id != 0 && id != d.Task.ID {
			ids = append(ids, id)
		}
	}
	return ids
}

// Event is one line of the log. It is written with the change that it explains.
type Event struct {
	ID     int64
	At     time.Time
	Actor  string
	Kind   EventKind
	Task   TaskID
	Run    int    // the run's number, or 0
	From   string // a move's states
	To     string
	Reason string
}

// EventKind says what an event is about.
type EventKind string

// The kinds of event.
const (
	EventTask     EventKind = "task"    // a task moved
	EventRun      EventKind = "run"     // a run moved
	EventStep     EventKind = "step"    // a step began or ended
	EventWatch    EventKind = "watch"   // a run was adopted, went quiet or is being stopped
	EventWarning  EventKind = "warning" // something that a person may want to know
	EventGate     EventKind = "gate"
	EventEdit     EventKind = "edit" // a person has changed a task
	EventReport   EventKind = "report"
	EventAlert    EventKind = "alert"
	EventBreaker  EventKind = "breaker"
	EventAccount  EventKind = "account" // an account, an agent or the fleet was paused or released
	EventHost     EventKind = "host"
	EventPipeline EventKind = "pipeline"
	EventDrained  EventKind = "drained" // nothing is left that could run
)

// The values of To in an EventStep. Its Reason has the step's name as its subject: see ReasonAbout.
const (
	StepStarted = "started"
	StepEnded   = "ended"
)

// Actor is who calls an operation.
type Actor struct {
	Kind ActorKind
	Name string // of a person or a worker
	Run  RunID
}

// ActorKind says what rights an actor has.
type ActorKind string

// The kinds of actor.
const (
	ByPerson ActorKind = "person"
	ByRun    ActorKind = "run"
	ByWorker ActorKind = "worker"
	ByDaemon ActorKind = "daemon"
)

func (a Actor) String() string {
	switch {
	case a.Kind == ByRun:
		return "run " + a.Run.String()
	case a.Name != "":
		return a.Name
	}
	return string(a.Kind)
}

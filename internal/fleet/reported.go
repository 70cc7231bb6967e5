package fleet

import (
	"cmp"
	"encoding/json"
	"time"
)

// Keywords lists every keyword that a status can open with.
func Keywords() []Keyword {
	return []Keyword{StatusDone, StatusFailed, StatusRunning, StatusBlocked, StatusBlockedExternal}
}

// Blocks reports whether the status asks for a person.
func (s Status) Blocks() bool {
	return s.Keyword == StatusBlocked || s.Keyword == StatusBlockedExternal
}

// Reporter is the name that reports are made under, and that files in the ops folder have.
type Reporter struct {
	Service string `json:"service"`
	Agent   string `json:"agent"` // a stage may have none
}

// Name is SERVICE/AGENT, or the service alone if there is no agent.
func (r Reporter) Name() string {
	if r.Agent == "" {
		return r.Service
	}
	return r.Service + "/" + r.Agent
}

// Reporter is the task's name in reports and in the ops folder.
func (t Task) Reporter() Reporter {
	return Reporter{
		Service: cmp.Or(t.Spec.Service, "task-"+t.ID.String()),
		Agent:   cmp.Or(t.Spec.Part.Name, t.Spec.Agent.Name),
	}
}

// ReporterOf is the name that one of the task's runs reports under. A landing's
// reviewer does not speak as the author.
func (t Task) ReporterOf(run Run) Reporter {
	by := t.Reporter()
	if run.ID.Lands() {
		by.Agent = run.Agent
	}
	return by
}

// Mirrored reports whether the task has a status file in the ops folder.
func (t Task) Mirrored() bool { return t.Spec.Service != "" || t.Reported }

// ReportKind says what a report is about.
type ReportKind string

// The kinds of report.
const (
	ReportStatus ReportKind = "status"
	ReportReview ReportKind = "review"
	ReportStage  ReportKind = "stage"
	ReportLesson ReportKind = "lesson"
)

// Report is one thing that an agent has said through `midwatch report`.
type Report struct {
	Kind ReportKind `json:"kind"`
	Reporter

	// Of these four, only the field that Kind names is set.
	Status Status       `json:"status,omitzero"`
	Review Review       `json:"review,omitzero"`
	Stage  ServiceStage `json:"stage,omitzero"`
	Lesson Lesson       `json:"lesson,omitzero"`
	// Document is a review as it was written, with fields that only its readers know.
	Document json.RawMessage `json:"document,omitempty"`

	// These are set when the report is stored.
	At  time.Time `json:"at,omitzero"`
	Run RunID     `json:"run,omitzero"`
	// Receipt names the inbox file that the report came from, so that no file is taken twice.
	Receipt string `json:"-"`
	// Topic is what the report is the last word on. A later report of the same kind and topic replaces it.
	Topic string `json:"topic,omitempty"`
}

// ServiceStage says how far a service has come in its delivery.
type ServiceStage struct {
	Project string `json:"project"`
	State   string `json:"state"`
	Details string `json:"details,omitempty"`
}

// Lesson is what an agent has learned, for those who come after it.
type Lesson struct {
	Problem    string `json:"problem"`
	RootCause  string `json:"root_cause"`
	Fix        string `json:"fix"`
	Prevention string `json:"prevention"`
}

// Portfolio is all that a reporter's status is derived from.
type Portfolio struct {
	Reporter
	// Tasks holds a few of the reporter's tasks in each state, preferring those that have been started, then the latest to move.
	Tasks    []Task
	LastRuns map[TaskID]Run
	Gates    []Gate // the open ones on Tasks
	Breakers []Breaker
	Outside  Report // the reporter's last status from outside any run, if any
}

// Standing is where a reporter's work stands.
type Standing struct {
	Reporter
	Status
	Task  TaskID // the task that decides the status, if one does
	Since time.Time
	// Current means that the status rests on an unfinished task or an open breaker, and not on the past.
	Current bool
	// Pipeline is the latest pipeline that any of the reporter's tasks belongs to, or 0.
	Pipeline int64
}

package fleet

import "time"

// Pipeline is one run of a formula. Its tasks are ordinary ones, and its state is theirs.
type Pipeline struct {
	ID        int64     `json:"id"`
	Rev       Revision  `json:"-"`
	Formula   string    `json:"formula"`
	Version   string    `json:"version,omitempty"`
	Service   string    `json:"service"`
	Root      string    `json:"root"`
	Base      string    `json:"base,omitempty"`
	StartedAt time.Time `json:"started_at"`

	Steps      []PlannedStep `json:"steps"`
	CheckedOff []string      `json:"ticked,omitempty"` // the items of its task lists that were done before it started

	// Loop is the tasks that run again after each fix.
	Loop      []TaskID `json:"loop,omitempty"`
	FixSpec   Spec     `json:"fix_spec,omitzero"`
	FixPrompt string   `json:"fix_prompt,omitempty"`
	Fixes     []TaskID `json:"fixes,omitempty"`
}

// Tasks returns the ids of all the pipeline's tasks, fixes included.
func (p Pipeline) Tasks() (ids []TaskID) {
	for _, step := range p.Steps {
		ids = append(ids, step.Tasks...)
	}
	return append(ids, p.Fixes...)
}

// PlannedStep is a formula's step within a pipeline.
type PlannedStep struct {
	ID      string   `json:"id"`
	Needs   []string `json:"needs,omitempty"`
	FansOut bool     `json:"fans_out,omitempty"`
	Skipped string   `json:"skipped,omitempty"` // why the step has no task
	Tasks   []TaskID `json:"tasks,omitempty"`
}

// Part is a task's part in a pipeline.
type Part struct {
	Pipeline  int64     `json:"pipeline"`
	Step      string    `json:"step"`
	Name      string    `json:"name"` // the task's role, or else its step
	Gate      string    `json:"gate,omitempty"`
	OnFailure OnFailure `json:"on_failure,omitempty"`

	Review   bool `json:"review,omitempty"`    // the task must report a review
	ReadOnly bool `json:"read_only,omitempty"` // the task passes on the commit that it got, unchanged
	Merge    bool `json:"merge,omitempty"`     // the task's agent runs only if its predecessors conflict
}

// OnFailure says what follows when a step finds fault with the work. A hang or a crash is always retried.
type OnFailure string

// The values of a step's on_failure.
const (
	Retry    OnFailure = "retry"
	Fix      OnFailure = "fix"
	Block    OnFailure = "block"
	Continue OnFailure = "continue"
)

// OnFailures lists every value of OnFailure.
func OnFailures() []OnFailure { return []OnFailure{Retry, Fix, Block, Continue} }

// Restart says from where a task's next run starts afresh.
type Restart string

// The places to start from.
const (
	FromBase         Restart = "base"
	FromPredecessors Restart = "predecessors" // as they are now
)

// Schedule starts a formula again and again.
type Schedule struct {
	Formula string   `json:"formula"`
	Service string   `json:"service"`
	Root    string   `json:"root"`
	Host    string   `json:"host,omitempty"` // that has Root, in a store that hosts share
	Rev     Revision `json:"-"`

	// A schedule has one of Every and Cron, and neither once it has been ended.
	Every time.Duration `json:"every"`
	Cron  string        `json:"cron,omitempty"`
	Wait  Wait          `json:"wait"`
	Last  int64         `json:"last"` // the id of the latest pipeline that it started

	// The arguments that each of its pipelines is started with.
	Path     string              `json:"path"`
	Base     string              `json:"base,omitempty"`
	Priority int                 `json:"priority,omitempty"`
	On       string              `json:"on,omitempty"`
	Vars     map[string]string   `json:"vars,omitempty"`
	Settings map[string][]string `json:"settings,omitempty"`
	Env      string              `json:"env"`
}

// Active reports whether the schedule has times to come.
func (s Schedule) Active() bool { return s.Every > 0 || s.Cron != "" }

// Key tells a schedule from all others.
func (s Schedule) Key() string { return s.Formula + ":" + s.Service + ":" + s.Root }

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
	CheckedOff []string      `json:"ticked,omitempty"` // the items of its task lists that were done before it

	// Loop is the tasks that run again after each fix.
	Loop      []TaskID `json:"loop,omitempty"`
	FixSpec   Spec     `json:"fix_spec,omitzero"`
	FixPrompt string   `json:"fix_prompt,omitempty"`
	Fixes     []TaskID `json:"fixes,omitempty"`
}

// Tasks returns all of the pipeline's.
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
	Skipped string   `json:"skipped,omitempty"` // why it has no task
	Tasks   []TaskID `json:"tasks,omitempty"`
}

// Part is a task's part in a pipeline.
type Part struct {
	Pipeline  int64     `json:"pipeline"`
	Step      string    `json:"step"`
	Name      string    `json:"name"` // its role, or else its step
	Gate      string    `json:"gate,omitempty"`
	OnFailure OnFailure `json:"on_failure,omitempty"`

	Review   bool `json:"review,omitempty"`    // it must report one
	ReadOnly bool `json:"read_only,omitempty"` // it passes on the commit that it got
	Merge    bool `json:"merge,omitempty"`     // its agent runs only if its predecessors conflict
}

// OnFailure says what follows when a step finds fault with the work. A hang or a crash is always retried.
type OnFailure string

// What may follow.
const (
	Retry    OnFailure = "retry"
	Fix      OnFailure = "fix"
	Block    OnFailure = "block"
	Continue OnFailure = "continue"
)

// OnFailures lists them.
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

	Every time.Duration `json:"every"` // 0 once it has been ended
	Wait  Wait          `json:"wait"`
	Last  int64         `json:"last"` // its latest pipeline

	// What it was started with.
	Path     string              `json:"path"`
	Base     string              `json:"base,omitempty"`
	Priority int                 `json:"priority,omitempty"`
	On       string              `json:"on,omitempty"`
	Vars     map[string]string   `json:"vars,omitempty"`
	Settings map[string][]string `json:"settings,omitempty"`
	Env      string              `json:"env"`
}

// Key tells a schedule from all others.
func (s Schedule) Key() string { return s.Formula + ":" + s.Service + ":" + s.Root }

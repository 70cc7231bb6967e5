package fleet

import (
	"time"
)

// Account is a quota and a login that agents share. It is paused as a whole.
//
// Two other things are paused as a whole: an agent whose CLI is broken, and the fleet. Each has an
// Account record too, under a name that no real account can have (AgentRecord and FleetRecord).
type Account struct {
	Name string   `json:"name"`
	Rev  Revision `json:"-"`

	// Hold is a person's pause of an account. It is apart from Pause, so that neither can end the other.
	Hold *Hold `json:"hold,omitempty"`

	// Pause stays after its wait is over, until a probe gets an answer.
	Pause       *Pause    `json:"pause,omitempty"`
	LastSuccess time.Time `json:"last_success,omitzero"`
	LastStall   time.Time `json:"last_stall,omitzero"`
	StallCharge Charge    `json:"stall_charge,omitzero"` // for the last stall that was taken for a hang
	Probation   Probation `json:"probation,omitzero"`

	Ramp     Ramp     `json:"ramp,omitzero"`
	Throttle Throttle `json:"throttle,omitzero"`
	// Paced is set for good once the account's CLIs have collided on starting together.
	Paced     bool `json:"paced,omitempty"`
	NextStart Wait `json:"next_start,omitzero"`

	Windows Windows `json:"windows,omitempty"`
	// Unmetered says that its runs succeed and report no window, as those of an API key do.
	Unmetered bool `json:"unmetered,omitempty"`

	Suspects Suspects `json:"suspects,omitzero"` // only an agent's record has them
}

// FleetRecord names the record that is paused when the whole fleet is.
const FleetRecord = "fleet:"

// AgentRecord names an agent's own record.
func AgentRecord(agent string) string { return "agent:" + agent }

// PauseOrder is a person's order to pause a task, an account or the fleet, or to resume it.
type PauseOrder struct {
	Resume bool
	Until  time.Time // zero unless the pause ends by itself
}

// Hold keeps runs from starting on an account, by a person's order.
type Hold struct {
	By    string    `json:"by"`
	Began time.Time `json:"began"`
	Until time.Time `json:"until,omitzero"`
}

// ResumesAt returns when a person's pause of an account or of the fleet ends by itself, or else the zero time.
func (a Account) ResumesAt() time.Time {
	switch {
	case a.Hold != nil:
		return a.Hold.Until
	case a.Pause != nil && a.Name == FleetRecord:
		return a.Pause.Wait.Until
	}
	return time.Time{}
}

// Pause says why nothing may start, and until when.
type Pause struct {
	Outcome Outcome   `json:"outcome,omitempty"`
	Cause   Cause     `json:"cause,omitempty"`
	Reason  string    `json:"reason"`
	Began   time.Time `json:"began"`  // the first refusal of the incident
	Probes  int       `json:"probes"` // how many probes were refused since Began
	Wait    Wait      `json:"wait"`
	// Prompted means that a person has asked for the next probe.
	Prompted bool `json:"prompted,omitempty"`
}

// Probation lasts from a probe's first answer to its end. One answer proves
// little, so a refusal meanwhile backs off from where the last pause left off.
type Probation struct {
	Run    RunID `json:"run"`
	Probes int   `json:"probes"` // how many the last pause took, Run included
}

// Ramp doubles an account's concurrency at each step after a pause.
type Ramp struct {
	Since time.Time     `json:"since"`
	Step  time.Duration `json:"step"`
}

// Throttle is the concurrency that an account was lowered to. It grows by one at each step.
type Throttle struct {
	Ramp
	Runs int `json:"runs"`
}

// Suspects are the tasks that have failed alike, in a row, before any progress.
type Suspects struct {
	Failure string   `json:"failure"`
	Tasks   []TaskID `json:"tasks"`
	Charges []Charge `json:"charges,omitempty"` // until their agent is blamed
}

// Charge is what a task has paid for failures that may yet prove to be its agent's, or its provider's.
type Charge struct {
	Run     RunID `json:"run"` // the last that failed so
	Strikes int   `json:"strikes,omitempty"`
}

// Seat is what a live run takes of the fleet's limits.
type Seat struct {
	Run                  RunID
	Agent, Account, Pool string
	StartedAt            time.Time
	Frozen               bool // its task is paused
}

// Takes reports whether the run counts against the named record: that of its account, or of its agent.
func (s Seat) Takes(record string) bool { return s.Account == record || AgentRecord(s.Agent) == record }

// Full lists the records, pools, remotes and folders that can take no further run.
type Full struct {
	Records []string // of accounts and agents
	Pools   []string
	Remotes []string // that refuse this host
	Folders []Occupant
	Models  bool // the daily budget is spent, so no agent with an account may start
	Closed  bool // the host is outside its hours
}

// Accounts holds records by name.
type Accounts map[string]Account

// Get returns the named record. A record that was never written comes back with only its name.
func (all Accounts) Get(name string) Account {
	a := all[name]
	a.Name = name
	return a
}

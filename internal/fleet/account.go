package fleet

import (
	"time"

	"github.com/midwatch/midwatch/internal/units"
)

// Account is what agents share a quota and a login on. It is paused as a whole.
//
// Two other things are paused as a whole, and have a record of this kind under
// a name that no account can have: an agent whose CLI is broken, and the fleet.
type Account struct {
	Name string   `json:"name"`
	Rev  Revision `json:"-"`

	// Pause stays after its wait is over, until a probe gets an answer.
	Pause       *Pause    `json:"pause,omitempty"`
	LastSuccess time.Time `json:"last_success,omitzero"`
	Probation   Probation `json:"probation,omitzero"`

	Ramp     Ramp     `json:"ramp,omitzero"`
	Throttle Throttle `json:"throttle,omitzero"`
	// Paced is set for good once its CLIs have collided on starting together.
	Paced     bool `json:"paced,omitempty"`
	NextStart Wait `json:"next_start,omitzero"`

	// Of an agent's record.
	Suspects Suspects     `json:"suspects,omitzero"`
	Peaks    []units.Size `json:"peaks,omitempty"` // of its latest runs
}

// FleetRecord names the record that is paused when the whole fleet is.
const FleetRecord = "fleet:"

// AgentRecord names an agent's own record.
func AgentRecord(agent string) string { return "agent:" + agent }

// Pause says why nothing may start, and until when.
type Pause struct {
	Outcome Outcome   `json:"outcome,omitempty"`
	Cause   Cause     `json:"cause,omitempty"`
	Reason  string    `json:"reason"`
	Began   time.Time `json:"began"`  // the first refusal of the incident
	Probes  int       `json:"probes"` // that were refused since
	Wait    Wait      `json:"wait"`
	// Prompted means that a person has asked for the next probe.
	Prompted bool `json:"prompted,omitempty"`
}

// Probation lasts from a probe's first answer to its end. One answer proves
// little, so a refusal meanwhile backs off from where the last pause left off.
type Probation struct {
	Run    RunID `json:"run"`
	Probes int   `json:"probes"` // of that pause, this one included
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
}

// Seat is what a live run takes of the fleet's limits.
type Seat struct {
	Run                  RunID
	Agent, Account, Pool string
	StartedAt            time.Time
	Frozen               bool // its task is paused
}

// Takes reports whether the run is on the account, or the agent, with a record's name.
func (s Seat) Takes(record string) bool { return s.Account == record || AgentRecord(s.Agent) == record }

// Full is what can take no further run.
type Full struct {
	Records []string // of accounts and agents
	Pools   []string
	Remotes []string // that refuse this host
	Models  bool     // nothing with an account
}

// Accounts holds records by name.
type Accounts map[string]Account

// Get returns a record. One that was never written has nothing against it.
func (all Accounts) Get(name string) Account {
	a := all[name]
	a.Name = name
	return a
}

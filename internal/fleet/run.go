package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
)

// Run is one attempt at a task: a sequence of steps on one host.
type Run struct {
	ID     RunID    `json:"id"`
	Rev    Revision `json:"-"`
	State  RunState `json:"state"`
	Host   string   `json:"host"`
	Term   int64    `json:"term,omitempty"` // of its host's lease
	Epoch  int64    `json:"epoch"`
	Parent RunID    `json:"parent,omitzero"` // the run that was live on its task's parent
	// Marker is random, and in the environment of all the run's processes.
	Marker  string     `json:"marker"`
	Reserve units.Size `json:"reserve"`
	Peak    units.Size `json:"peak,omitempty"` // the most memory that it was seen to hold
	// ReserveDisk and PeakDisk are the same for its workspace and its temporary folder.
	ReserveDisk units.Size `json:"reserve_disk,omitempty"`
	PeakDisk    units.Size `json:"peak_disk,omitempty"`
	Workload    Workload   `json:"workload,omitzero"`

	// These are copied from the task when the run starts, since a fallback may change the task's.
	Agent   string `json:"agent"`
	Adapter string `json:"adapter"`
	Account string `json:"account,omitempty"`
	Pool    string `json:"pool,omitempty"`
	// Model is the one that last answered, or else the one that was asked for. It is empty if neither is known.
	Model string `json:"model,omitempty"`

	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`

	Resumed bool   `json:"resumed,omitempty"`
	Session string `json:"session,omitempty"`
	Usage   Usage  `json:"usage,omitzero"`
	Pulse   Pulse  `json:"pulse,omitzero"`
	// Windows is what its CLI has reported of its account's quota.
	Windows Windows `json:"windows,omitempty"`
	// Answered is true once the model has said or done something.
	Answered  bool       `json:"answered,omitempty"`
	Turns     int        `json:"turns,omitempty"`
	SubAgents []SubAgent `json:"sub_agents,omitempty"`

	Told  int    `json:"told,omitempty"`  // how many of its task's notes the run was given
	Asked string `json:"asked,omitempty"` // the question that holds the task once the run has ended
	// Owed is how many of those notes it is to have, once a reply has come for it in mid-turn. Steered says that one has arrived.
	Owed      int  `json:"owed,omitempty"`
	Steered   bool `json:"steered,omitempty"`
	Steerable bool `json:"steerable,omitempty"` // its agent takes replies, as far as is known
	// Status and Review are the last of each that the run has reported.
	Status  Status  `json:"status,omitzero"`
	Review  *Review `json:"review,omitempty"`
	Reviews bool    `json:"reviews,omitempty"` // the run's purpose is to review work
	Reports int     `json:"reports,omitempty"` // how many reports the run has made
	ByHand  ByHand  `json:"by_hand,omitempty"`
	Merge   Merge   `json:"merge,omitzero"` // of a landing
	Clash   Clash   `json:"clash,omitzero"` // instead, if its work conflicts

	Allotment Allotment `json:"allotment,omitzero"`

	Steps []Step `json:"steps,omitempty"`
	// Services live beside the Steps.
	Services []Step `json:"services,omitempty"`
	// Trials follow the run's own checks, and Concerns are what has been found against its work so far.
	Trials   []Trial   `json:"trials,omitempty"`
	Concerns []Concern `json:"concerns,omitempty"`
	AsBase   bool      `json:"as_base,omitempty"` // a check has failed just as it does on the base
	// Stop is set when the run has lost its right to go on.
	Stop *Stop `json:"stop,omitempty"`
	// Abandoned means that another host has ended the run, and its own host has yet to clear up after it.
	Abandoned bool `json:"abandoned,omitempty"`
	// Verdict is the agent's while the run is completing, and then the run's.
	Verdict  Verdict  `json:"verdict,omitzero"`
	Stage    Stage    `json:"stage,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Outcome is how the run ended, or empty while it lives.
func (r Run) Outcome() Outcome {
	if !r.State.Ended() {
		return ""
	}
	return r.Verdict.Outcome
}

// Step returns the run's record of the named step or service, or nil.
func (r *Run) Step(name string) *Step {
	for _, steps := range [][]Step{r.Steps, r.Services} {
		if i := slices.IndexFunc(steps, func(s Step) bool { return s.Name == name }); i >= 0 {
			return &steps[i]
		}
	}
	return nil
}

// AgentStep returns the step of the run's agent, or nil if that has not begun.
func (r *Run) AgentStep() *Step { return r.Step(string(StepAgent)) }

// LastStep returns the only step that can be live beside the services, or nil if none has begun.
func (r *Run) LastStep() *Step {
	if len(r.Steps) == 0 {
		return nil
	}
	return &r.Steps[len(r.Steps)-1]
}

// Stage says how far a completing run has come, so that a new daemon repeats
// nothing that would be unsafe to repeat.
type Stage string

// The stages of completing, in order.
const (
	StageSaving    Stage = ""
	StageChecking  Stage = "checking"
	StageWindingUp Stage = "winding_up" // its services are stopped, and its teardown runs; a run in any state may come to this
	StageExamining Stage = "examining"  // it is found out which trials are needed
	StageTrying    Stage = "trying"
	StageReleasing Stage = "releasing"
)

// Pulse is what a live run was last seen doing.
type Pulse struct {
	Activity   string    `json:"activity,omitempty"`
	QuietSince time.Time `json:"quiet_since,omitzero"`
}

// SubAgent is an agent that a run's agent has started within its own process.
type SubAgent struct {
	ID       string    `json:"id"`
	Title    string    `json:"title"`
	Activity string    `json:"activity,omitempty"`
	Steps    int       `json:"steps,omitempty"` // how many things the sub-agent has said or done
	ActiveAt time.Time `json:"active_at"`
}

// StepKind says what a step is for.
type StepKind string

// The kinds of step, in the order of a run.
const (
	StepSetup    StepKind = "setup"
	StepService  StepKind = "service"
	StepReady    StepKind = "ready"
	StepAgent    StepKind = "agent"
	StepCheck    StepKind = "check"
	StepCommit   StepKind = "commit"
	StepTeardown StepKind = "teardown"
)

// Step is one command of a run, held by one keeper. It is recorded before it starts.
type Step struct {
	Name    string    `json:"name"` // also the name of the step's folder
	Kind    StepKind  `json:"kind"`
	Command string    `json:"command"`
	Trial   TrialKind `json:"trial,omitempty"` // that the step is part of
	Exit    *Exit     `json:"exit,omitempty"`
	Doubt   *Doubt    `json:"doubt,omitempty"` // set on a check whose result does not count
}

// Stop says why a process tree is ended before its time. With no outcome the
// agent's own result stands.
type Stop struct {
	Outcome Outcome `json:"outcome,omitempty"`
	Reason  string  `json:"reason"`
	Remedy  string  `json:"remedy,omitempty"` // set only if the outcome's usual remedy does not apply
}

// Judges reports whether such a step judges the work, as a check or a commit's hook does.
func (k StepKind) Judges() bool { return k == StepCheck || k == StepCommit }

// Exit is how a step ended. With neither code nor signal, the command's status is unknown.
type Exit struct {
	Code       *int          `json:"code,omitempty"`
	Signal     string        `json:"signal,omitempty"`
	StartError string        `json:"start_error,omitempty"`
	Stop       *Stop         `json:"stop,omitempty"`
	Duration   time.Duration `json:"duration"`
	Swept      int           `json:"swept,omitempty"` // processes that outlived the command
	Denials    []Denial      `json:"denials,omitempty"`
	DiskFull   bool          `json:"disk_full,omitempty"` // as the command ended
}

// OK reports whether the command exited by itself with status 0.
func (e Exit) OK() bool { return e.Stop == nil && e.Code != nil && *e.Code == 0 }

func (e Exit) String() string {
	switch {
	case e.Stop != nil:
		return "was stopped: " + e.Stop.Reason
	case e.StartError != "":
		return "could not start: " + e.StartError
	case e.Signal != "":
		return "died of " + e.Signal
	case e.Code != nil:
		return fmt.Sprintf("exited with status %d", *e.Code)
	}
	return "ended in an unknown way"
}

// Listens reports whether the run's agent is at work, and would hear a reply with no stop.
func (r Run) Listens() bool {
	agent := r.AgentStep()
	return r.Steerable && agent != nil && agent.Exit == nil && r.Stop == nil && r.Asked == "" && !r.ID.Lands()
}

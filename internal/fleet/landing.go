package fleet

import (
	"slices"
	"time"
)

// Landing is what is asked for a task's work once its agent has finished.
type Landing struct {
	Into     string `json:"into,omitempty"` // the target; with none, the work is only reviewed
	Squash   bool   `json:"squash,omitempty"`
	Human    bool   `json:"human,omitempty"` // a person approves it first
	Reviewer *Agent `json:"reviewer,omitempty"`
	// ReviewerSandbox confines the reviewer of a task that has no sandbox itself, such as a bare command.
	ReviewerSandbox *Sandbox `json:"reviewer_sandbox,omitempty"`
}

// Asked reports whether any landing or review is asked for.
func (l Landing) Asked() bool { return l != Landing{} }

// Candidate is finished work on its way to its target.
type Candidate struct {
	Since        time.Time `json:"since"`            // when it was offered, which sets its place in the queue
	Commit       string    `json:"commit,omitempty"` // submitted by a worker; if empty, the head of the task's branch lands
	Approved     bool      `json:"approved,omitempty"`
	ReviewErrors int       `json:"mishaps,omitempty"` // how many reviews gave no verdict
	// Read is the commit that a person had read when they let the task land, if that is known. No other lands unasked.
	Read string `json:"read,omitempty"`

	ActiveAt time.Time `json:"active_at,omitzero"` // when its last landing run started

	// Set lists the tasks that were submitted together, if there were several. The first is the leader:
	// its landing lands them all, with the settings below that the others add to its own.
	Set       []TaskID   `json:"set,omitempty"`
	Setup     []Script   `json:"setup,omitempty"`
	Checks    []Script   `json:"checks,omitempty"`
	Copy      []string   `json:"copy,omitempty"`
	Variables []Variable `json:"variables,omitempty"`
	Services  []Service  `json:"services,omitempty"`
	Teardown  []Script   `json:"teardown,omitempty"`

	Batch Batch `json:"batch,omitzero"`

	// Passed is set once only the target's move is left.
	Passed Proof `json:"passed,omitzero"`
	// Hold says why the target cannot move yet.
	Hold string `json:"hold,omitempty"`
	// Moving is the intent to move the target. Until it is known whether the target
	// has moved, nothing else may be done to the task.
	Moving bool `json:"moving,omitempty"`
}

// InLine is a candidate's place in the queue for its target.
type InLine struct {
	Task   TaskID
	Slot   string    // empty if the candidate has no target
	Since  time.Time // when it was offered
	Paused bool
	// HoldsSlot means that the candidate has its turn, and has not yet landed.
	HoldsSlot bool
}

// Merge is a task's work put together with its target.
type Merge struct {
	Into   string `json:"into,omitempty"`
	Base   string `json:"base"`   // where the target stood
	Head   string `json:"head"`   // where the task's branch stood
	Commit string `json:"commit"` // the result, which is Base if the target has it all
	Squash bool   `json:"squash,omitempty"`
	// Empty means that there is nothing to land, and nothing that is yet to be checked.
	Empty bool `json:"empty,omitempty"`
	// Halved means that it has failed as a batch's, which says nothing yet of the task that leads that.
	Halved bool `json:"halved,omitempty"`
}

// Target is what an inspection found of the branch that is to move to a merge.
type Target struct {
	Has   bool   // the branch contains the merge's commit
	Moved bool   // the branch has left the merge's base
	Hold  string // why a checkout of the branch cannot follow a move
	// Failure is why git could not tell, or could not move it.
	Failure *Verdict
}

// Proof is the evidence that a task is done.
type Proof struct {
	Run    RunID  `json:"run,omitzero"`
	Commit string `json:"commit,omitempty"` // that was checked; a task in place has none
	Checks []Step `json:"checks,omitempty"`
	Waived bool   `json:"waived,omitempty"` // its checks were not run
	Worker string `json:"worker,omitempty"` // who submitted it

	Reviewer string `json:"reviewer,omitempty"`
	Review   string `json:"review,omitempty"`
	Merge    Merge  `json:"merge,omitzero"`
}

// Exists reports whether there is any evidence.
func (p Proof) Exists() bool { return p.Run != RunID{} || p.Worker != "" }

// Landing returns what is to become of the task's work.
func (t Task) Landing() Landing {
	if t.Asked.Asked() {
		return t.Asked
	}
	return t.Spec.Landing
}

// Offered reports whether the task's work is a candidate, though a gate may hold it.
func (t Task) Offered() bool { return !t.Candidate.Since.IsZero() }

// InSetOfAnother reports whether the task belongs to a set that another task leads, and so lands with that task.
func (t Task) InSetOfAnother() bool { return len(t.Candidate.Set) > 0 && t.Candidate.Set[0] != t.ID }

// Validation returns the settings that the task's landing goes by.
func (t Task) Validation() Spec {
	spec := t.Spec
	spec.Setup = slices.Concat(spec.Setup, t.Candidate.Setup)
	spec.Checks = slices.Concat(spec.Checks, t.Candidate.Checks)
	spec.Copy = slices.Concat(spec.Copy, t.Candidate.Copy)
	spec.Variables = WithVariables(t.Candidate.Variables, spec.Variables)
	spec.Services = slices.Concat(spec.Services, t.Candidate.Services)
	spec.Teardown = slices.Concat(spec.Teardown, t.Candidate.Teardown)
	return spec
}

// Slot names the target for which a candidate queues, if it has one. One candidate at a time holds a slot.
func (t Task) Slot() string {
	if into := t.Landing().Into; t.Offered() && !t.InSetOfAnother() && into != "" {
		return t.Spec.Place.Repository() + ":" + into // No branch's name has a colon.
	}
	return ""
}

// NextAgent returns the agent of the task's next run. A run that only has checks to do gets a plain
// agent, which reserves as much memory as the task's own and takes no account.
func (t Task) NextAgent() Agent {
	switch reviewer := t.Landing().Reviewer; {
	case t.Offered() && reviewer != nil:
		return *reviewer
	case t.Offered() || t.ByHand != "":
		return Agent{Name: Plain, Adapter: Plain, Reserve: t.Spec.Agent.Reserve}
	}
	return t.Spec.Agent
}

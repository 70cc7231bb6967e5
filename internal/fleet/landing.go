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
}

// Asked reports whether anything is.
func (l Landing) Asked() bool { return l != Landing{} }

// Candidate is finished work on its way to its target.
type Candidate struct {
	Since        time.Time `json:"since"`            // its place in the queue
	Commit       string    `json:"commit,omitempty"` // that a worker has submitted; with none, its branch as it is then
	Approved     bool      `json:"approved,omitempty"`
	ReviewErrors int       `json:"mishaps,omitempty"` // reviews that gave no verdict

	ActiveAt time.Time `json:"active_at,omitzero"` // when it last had its turn

	// Set lists the tasks that were submitted together, if more than one was. The
	// first leads: its landing is theirs, and also gets what they add to its settings.
	Set    []TaskID `json:"set,omitempty"`
	Setup  []Script `json:"setup,omitempty"`
	Checks []Script `json:"checks,omitempty"`
	Copy   []string `json:"copy,omitempty"`

	// Passed is set once only the target's move is left.
	Passed Proof `json:"passed,omitzero"`
	// Hold says why the target cannot move yet.
	Hold string `json:"hold,omitempty"`
	// Moving is the intent to move the target. Until it is known whether that
	// happened, nothing else may be done to the task.
	Moving bool `json:"moving,omitempty"`
}

// InLine is a candidate's place in the queue for its target.
type InLine struct {
	Task   TaskID
	Slot   string    // empty if it needs none
	Since  time.Time // when it was offered
	Paused bool
	// HoldsSlot means that it has its turn, and has not yet landed.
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
}

// Target is what was found of a branch that is to move to a merge.
type Target struct {
	Has   bool   // the merge's commit
	Moved bool   // away from the merge's base
	Hold  string // why its checkout cannot follow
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

// InSetOfAnother reports whether the task lands with another's landing.
func (t Task) InSetOfAnother() bool { return len(t.Candidate.Set) > 0 && t.Candidate.Set[0] != t.ID }

// Validation returns the settings that the task's landing goes by.
func (t Task) Validation() Spec {
	s, k := t.Spec, t.Candidate
	s.Setup, s.Checks, s.Copy = slices.Concat(s.Setup, k.Setup), slices.Concat(s.Checks, k.Checks), slices.Concat(s.Copy, k.Copy)
	return s
}

// Slot names the target for which a candidate queues, if it has one. One at a time holds it.
func (t Task) Slot() string {
	if into := t.Landing().Into; t.Offered() && !t.InSetOfAnother() && into != "" {
		return t.Spec.Place.Repository() + ":" + into // No branch's name has a colon.
	}
	return ""
}

// NextAgent returns the agent of the task's next run. One that only runs checks
// takes the task's memory, and no account.
func (t Task) NextAgent() Agent {
	switch reviewer := t.Landing().Reviewer; {
	case t.Offered() && reviewer != nil:
		return *reviewer
	case t.Offered() || t.ByHand != "":
		return Agent{Name: Plain, Adapter: Plain, Reserve: t.Spec.Agent.Reserve}
	}
	return t.Spec.Agent
}

package fleet

import (
	"cmp"
)

// Appraisal is a person's review of a task's finished work. The zero value, which older tasks have, asks for none.
type Appraisal struct {
	Due    bool   `json:"due,omitempty"` // the task was done with work that nobody has decided on
	Ruling Ruling `json:"ruling,omitempty"`
	// Reworked says that the task was rejected, and has been done again since. Its branch still has what was rejected.
	Reworked bool `json:"reworked,omitempty"`
	// Seen is the commit that a person last decided on or replied to.
	Seen   string `json:"seen,omitempty"`
	Merged Merged `json:"merged,omitzero"`
}

// Merged is how a branch has got a task's work, if not by the task's own landing.
type Merged struct {
	Into string `json:"into"`
	With TaskID `json:"with,omitzero"` // whose landing brought it; 0 if it was found there
}

// String is empty for the zero value.
func (m Merged) String() string {
	switch {
	case m.Into == "":
		return ""
	case m.With != 0:
		return "landed with task " + m.With.String()
	}
	return "merged into " + m.Into
}

// Ruling is a person's word on work that stays on its branch.
type Ruling string

// The rulings.
const (
	RulingAccepted Ruling = "accepted"
	RulingRejected Ruling = "rejected"
)

// Decision is what a person can do with work under review.
type Decision string

// The decisions.
const (
	DecideLand   Decision = "land"
	DecidePull   Decision = "pr"
	DecideAccept Decision = "accept"
	DecideReply  Decision = "reply"
	DecideReject Decision = "reject"
)

// Decisions lists them all.
func Decisions() []Decision {
	return []Decision{DecideLand, DecidePull, DecideAccept, DecideReply, DecideReject}
}

// Rejected reports whether a person has ruled that the task's work must not land.
func (t Task) Rejected() bool { return t.Appraisal.Ruling == RulingRejected }

// Unreviewed reports whether finished work waits for a person's decision: on its branch, or at a gate on its way to land.
func (t Task) Unreviewed() bool {
	if t.State == TaskBlocked {
		return t.NeedsApproval() || t.Offered() && !t.InSetOfAnother() && len(t.OpenConcerns()) > 0
	}
	return t.State == TaskDone && t.Appraisal.Due && !t.Work.Cleaned
}

// NeedsApproval reports whether a candidate may not land until a person approves it.
func (t Task) NeedsApproval() bool {
	asks := t.Landing().Human || t.Rejected() || t.Candidate.Read != ""
	return t.Offered() && !t.InSetOfAnother() && asks && !t.Candidate.Approved
}

// Unread reports whether the tip of a candidate's branch is known to differ from the commit that a person let land.
func (c Candidate) Unread(tip string) bool { return c.Read != "" && tip != "" && tip != c.Read }

// ReviewBase is the commit since which a reviewer reads the task's work. A pipeline's last step stands for all its steps.
func (t Task) ReviewBase() string {
	if t.Spec.Part.Pipeline != 0 && t.Work.Start != "" {
		return t.Spec.Place.Base
	}
	return t.Work.Start
}

// HasCommits reports whether there is anything between ReviewBase and the task's last commit.
func (t Task) HasCommits() bool {
	if changes := t.Work.Changes; t.Spec.Part.Pipeline == 0 && changes != nil && changes.Files == 0 {
		return false
	}
	return t.Work.Head != "" && t.Work.Head != t.ReviewBase() && !t.Spec.Planning.On
}

// Target is the branch that the task's work lands on, unless another is named.
func (t Task) Target() string { return cmp.Or(t.Landing().Into, t.Spec.Place.Branch) }

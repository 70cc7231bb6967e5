package fleet

import (
	"fmt"
	"slices"
)

// Cargo is how a merge of a task's branch would differ from the task's own change.
type Cargo struct {
	Into string `json:"into"`
	// Riders are the commits that the target would gain, and that are not the task's own.
	Riders []Rider `json:"riders,omitempty"`
	// Uncarried are files that the task has changed by rewriting commits which the target has. No merge carries such a change.
	Uncarried []string `json:"uncarried,omitempty"`
}

// Rider is some commits with one origin, which would land with a task's own.
type Rider struct {
	Task      TaskID    `json:"task,omitzero"` // whose work they are, if any task's
	Objection Objection `json:"objection,omitempty"`
	Count     int       `json:"count"`
	// Latest has the id and subject of the latest few, and Digest stands for all.
	Latest []string `json:"latest"`
	Digest string   `json:"digest"`
}

// Objection is why a rider may not land unless a person approves it.
type Objection string

// The objections.
const (
	RiderDeclined   Objection = "declined"
	RiderRejected   Objection = "rejected" // which no approval overrules
	RiderCancelled  Objection = "cancelled"
	RiderUnreviewed Objection = "unreviewed"
	RiderConcern    Objection = "concern"
	RiderUndone     Objection = "undone"    // the rider stands for the undo that the merge would take back
	RiderDropped    Objection = "dropped"   // the target had the commits once
	RiderWithdrawn  Objection = "withdrawn" // a task that this one follows had them once
)

// Objection returns why the task's work may not land with another task's, if anything speaks against that.
func (t Task) Objection() Objection {
	landing := t.Landing()
	switch {
	case t.Rejected():
		return RiderRejected
	case t.State == TaskCancelled:
		return RiderCancelled
	case t.Declined || t.Pull.State == PullClosed && t.Proof.Merge.Into == "":
		return RiderDeclined
	case len(t.OpenConcerns()) > 0:
		return RiderConcern
	case t.Appraisal.Reworked, t.State != TaskDone && (landing.Human && !t.Candidate.Approved || landing.Reviewer != nil):
		return RiderUnreviewed
	}
	return ""
}

// Key stands for all that a person is told of the rider, and so for what an approval covers.
func (r Rider) Key() string { return fmt.Sprintf("%d %s %s", r.Task, r.Objection, r.Digest) }

// Objected returns the part of the cargo that needs an approval, less the riders whose keys are cleared.
func (c *Cargo) Objected(cleared []string) *Cargo {
	if c == nil {
		return &Cargo{}
	}
	return &Cargo{Into: c.Into, Riders: slices.DeleteFunc(slices.Clone(c.Riders), func(r Rider) bool {
		return r.Objection == "" || slices.Contains(cleared, r.Key())
	})}
}

// Rejected returns the first task whose rejected work is among the riders, or 0.
func (c *Cargo) Rejected() TaskID {
	for _, r := range c.Objected(nil).Riders {
		if r.Objection == RiderRejected {
			return r.Task
		}
	}
	return 0
}

// Tasks returns those whose work is among the riders.
func (c *Cargo) Tasks() (ids []TaskID) {
	if c == nil {
		return nil
	}
	for _, r := range c.Riders {
		if r.Task != 0 {
			ids = append(ids, r.Task)
		}
	}
	return ids
}

// Carries returns the other tasks whose commits would reach a target with no further look at the task's cargo: by a
// landing that has passed, or by a pull request that merges unasked. A person may yet reject one of them.
func (t Task) Carries() []TaskID {
	if !t.Candidate.Passed.Exists() && (!t.Followed() || !t.Spec.Following.AutoMerge) {
		return nil
	}
	ids := t.Work.Cargo.Tasks()
	for _, m := range t.Candidate.Batch.Members {
		ids = append(ids, m.Riders...)
	}
	return ids
}

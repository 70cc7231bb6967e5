package rules

import (
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Omission is why `land --all` leaves a done task out. It goes on from the task as its subject.
type Omission string

// The omissions that are the same for many tasks.
const (
	OmitLanded    Omission = "has landed"
	OmitElsewhere Omission = "belongs to another repository"
)

// OmissionOf returns what a done task's record says against landing it unasked. Steps are the tasks of its pipeline.
func OmissionOf(t fleet.Task, steps []fleet.Task) Omission {
	landed := t.Proof.Merge.Into != "" && t.Proof.Merge.Head == t.Work.Head
	switch {
	case t.Undone.Happened():
		return "was undone"
	case landed || t.Work.Cleaned && t.Work.Head != "":
		return OmitLanded
	case t.Work.Cleaned:
		return "was cleaned"
	case t.Spec.Place.InPlace:
		return "worked in place"
	case t.Rejected():
		return "was rejected"
	case t.Declined:
		return "was declined"
	case t.Pull.Number != 0:
		return "is in a pull request"
	case t.Work.Head == "" || t.Spec.ReadOnly() || t.Work.Changes != nil && t.Work.Changes.Files == 0:
		return "changed nothing"
	case len(t.OpenConcerns()) > 0:
		return "has an open concern"
	case t.Parent != 0:
		return "is a child, whose work is for its parent to merge"
	case slices.ContainsFunc(steps, func(step fleet.Task) bool { return step.State != fleet.TaskDone || step.Declined }):
		return "is in a pipeline that has not passed"
	case slices.ContainsFunc(steps, func(step fleet.Task) bool { return step.Landing().Into != "" || step.Pull.Number != 0 }):
		return "is in a pipeline that has delivered its work"
	}
	return ""
}

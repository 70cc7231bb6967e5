package view

import (
	"context"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Prospect is what a request to land would do with one task.
type Prospect struct {
	Task    fleet.TaskID `json:"task" doc:"with undo, the task whose landing is undone"`
	Title   string       `json:"title"`
	Into    string       `json:"into"`
	Outcome Outlook      `json:"outcome" doc:"merges, conflicts, waits (for a person) or left_out"`
	Reason  string       `json:"reason" doc:"which goes on from the task as its subject"`

	WithTarget bool           `json:"with_target" doc:"it conflicts with the target as that is now"`
	With       []fleet.TaskID `json:"with" doc:"the tasks ahead of it that it conflicts with"`
	Files      []string       `json:"files" doc:"that are in conflict"`
	Cargo      *Cargo         `json:"cargo"`
}

// Outlook is how a task's landing would begin. Whether its checks pass is not foreseen.
type Outlook string

// The outlooks.
const (
	Merges    Outlook = "merges"
	Conflicts Outlook = "conflicts"
	Waits     Outlook = "waits"
	LeftOut   Outlook = "left_out"
)

// ProspectOf begins a task's prospect.
func ProspectOf(t fleet.Task, outcome Outlook, reason string, cargo *fleet.Cargo) Prospect {
	return Prospect{
		Task: t.ID, Title: t.Title, Outcome: outcome, Reason: reason, With: []fleet.TaskID{}, Files: []string{}, Cargo: cargoOf(cargo),
	}
}

// mergedOf returns nil unless a branch has got a task's work in another way than by the task's own landing.
func mergedOf(ctx context.Context, r store.Reader, t fleet.Task) (merged *Merged, err error) {
	m := t.Appraisal.Merged
	if m.Into == "" || t.State != fleet.TaskDone || t.Rejected() {
		return merged, nil
	}
	merged = &Merged{m.Into, optional(m.With), m.String()}
	if m.With == 0 {
		return merged, nil
	}
	carrier, err := r.Task(ctx, m.With)
	if carrier.Undone.Happened() {
		merged.Words += ", and undone with it"
	}
	return merged, err
}

func undoneBy(t fleet.Task) *fleet.TaskID {
	if !t.Undone.Happened() {
		return nil
	}
	return &t.Undone.By
}

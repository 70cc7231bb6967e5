package rules

import (
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

// The tasks of a set share one commit, so they land together or not at all.
// Those that are led stay candidates until their leader's landing has ended.

// mates returns the other tasks of a task's set, as the change has left them.
func (d *draft) mates(c fleet.Dossier, t fleet.Task) (mates []fleet.Dossier) {
	for _, mate := range c.Set {
		if mate.Task = d.task(mate.Task); len(t.Candidate.Set) > 0 && slices.Equal(mate.Task.Candidate.Set, t.Candidate.Set) {
			mates = append(mates, mate)
		}
	}
	return mates
}

// withdrawn is the answer to a gate whose cause has gone.
const withdrawn = "withdrawn"

// retract ends a task's time as a candidate, and sends the rest of its set back to ready.
func (d *draft) retract(c fleet.Dossier, t *fleet.Task) {
	reason := fmt.Sprintf("task %d has left the set that it was submitted in", t.ID)
	for _, mate := range d.mates(c, *t) {
		o := mate.Task
		d.evict(mate, &o, fleet.Interrupted, reason)
		o.Candidate, o.Wait = fleet.Candidate{}, fleet.Wait{}
		setSetback(&o, "Its work has not landed, as "+reason+".")
		for _, gate := range d.holding(mate.Gates, o.ID) {
			if gate.Kind != fleet.GateQuestion {
				d.close(gate, withdrawn, "")
			}
		}
		d.release(mate.Gates, &o, reason)
		d.putTask(o)
	}
	t.Candidate, t.Pull.Due = fleet.Candidate{}, ""
}

// unite makes one set of candidates, whose first runs the commands of all.
func unite(tasks []fleet.Task) error {
	lead, set := &tasks[0], make([]fleet.TaskID, len(tasks))
	for i, t := range tasks {
		if set[i] = t.ID; t.Spec.Place.Repository() != lead.Spec.Place.Repository() || !sameLanding(t.Landing(), lead.Landing()) {
			return fleet.Conflict.Errorf("tasks %d and %d differ in their repository, target or review, so they cannot be one set", lead.ID, t.ID)
		}
		have, k := lead.Validation(), &lead.Candidate
		k.Setup = append(k.Setup, lacking(have.Setup, t.Spec.Setup)...)
		k.Checks = append(k.Checks, lacking(have.Checks, t.Spec.Checks)...)
		k.Copy = append(k.Copy, lacking(have.Copy, t.Spec.Copy)...)
	}
	for i := range tasks {
		if len(tasks) > 1 {
			tasks[i].Candidate.Set = set
		}
	}
	return nil
}

func sameLanding(a, b fleet.Landing) bool {
	if a.Reviewer != nil && b.Reviewer != nil && a.Reviewer.Name == b.Reviewer.Name {
		a.Reviewer = b.Reviewer
	}
	return a == b
}

func lacking[T comparable](have, want []T) []T {
	return slices.DeleteFunc(slices.Clone(want), func(item T) bool { return slices.Contains(have, item) })
}

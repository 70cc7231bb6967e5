package rules

import (
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

// TakeOver holds a task for a person who is about to work on it, and evicts its run.
func TakeOver(m Moment, dossier fleet.Dossier) (fleet.Change, error) {
	d := m.draft()
	t := dossier.Task
	d.refuse(MayGovern(m.Actor, "take a task over"))
	if t.Runs == 0 || t.Spec.External || len(t.Awaits) > 0 {
		d.refuse(fleet.Conflict.Errorf("no agent has run task %d, so there is nothing to take over", t.ID))
	}
	reason := "taken over by " + m.Actor.String()
	d.evict(dossier, &t, fleet.Interrupted, reason)
	d.retractCandidate(dossier, &t)
	returnToAgent(&t)
	unpause(&t)
	t.Restart = ""
	if !slices.ContainsFunc(d.gatesHolding(dossier.Gates, t.ID), func(g fleet.Gate) bool { return g.Kind == fleet.GateTakeover }) {
		d.withdrawFromGates(dossier.Gates, t.ID, "takeover", "")
		d.block(&t, fleet.GateTakeover, fleet.Verdict{Reason: reason, Remedy: takeoverRemedy(t)})
	}
	if dossier.Task.State.Finished() {
		d.recallFollowers(dossier)
	}
	d.putTask(t)
	return d.done()
}

func takeoverRemedy(t fleet.Task) string {
	return fmt.Sprintf("`midwatch takeover %d` opens it again", t.ID)
}

// RecordTakeover records where a task's work is, before or after a person has had it.
func RecordTakeover(m Moment, t fleet.Task, work fleet.Work, what string) (fleet.Change, error) {
	d := m.draft()
	t.Work = work
	tellHandover(&t, fleet.FromPerson)
	d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: m.Actor.String() + " " + what})
	d.putTask(t)
	return d.done()
}

package rules

import (
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

// TakeOver holds a task for a person who is about to work on it, and evicts its run.
func TakeOver(m Moment, c fleet.Dossier) (fleet.Change, error) {
	d, t := m.draft(), c.Task
	d.refuse(MayGovern(m.Actor, "take a task over"))
	if t.Runs == 0 || t.Spec.External || len(t.Awaits) > 0 {
		d.refuse(fleet.Conflict.Errorf("no agent has run task %d, so there is nothing to take over", t.ID))
	}
	reason := "taken over by " + m.Actor.String()
	d.evict(c, &t, fleet.Interrupted, reason)
	d.retract(c, &t)
	t.ByHand, t.Paused, t.AwaitsFix, t.Restart = "", false, false, ""
	if !slices.ContainsFunc(d.holding(c.Gates, t.ID), func(g fleet.Gate) bool { return g.Kind == fleet.GateTakeover }) {
		d.withdraw(c.Gates, t.ID, "takeover", "")
		d.block(&t, fleet.GateTakeover, fleet.Verdict{Reason: reason, Remedy: takeoverRemedy(t)})
	}
	if c.Task.State.Finished() {
		d.recallFollowers(c)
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

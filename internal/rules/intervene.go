package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

// MayTouch refuses an actor that has no rights over a task. This guards
// against accidents, not against a hostile agent.
func MayTouch(a fleet.Actor, t fleet.Task) error {
	if a.Kind == fleet.ByRun && a.Run.Task != t.ID && a.Run.Task != t.Parent {
		return fleet.Conflict.Errorf("%s may act only on its own task and its children, not on task %d", a, t.ID)
	}
	return nil
}

// MayGovern refuses what only a person may do.
func MayGovern(a fleet.Actor, what string) error {
	if a.Kind != fleet.ByPerson {
		return fleet.Conflict.Errorf("%s may not %s", a, what).Try("a person can, from outside the run")
	}
	return nil
}

// unattended refuses what could resume a conversation that a person has open.
func unattended(c fleet.Dossier) error {
	if c.Attended {
		return fleet.Conflict.Errorf("a person has task %d open", c.Task.ID).Try("end that `midwatch takeover` first")
	}
	return nil
}

// Cancel ends a task at once. Its run, if it has one, is evicted and stays live
// until its processes are gone. Cancelling twice changes nothing.
func Cancel(m Moment, c fleet.Dossier) (fleet.Change, error) {
	d := m.draft()
	d.refuse(MayTouch(m.Actor, c.Task))
	if m.Actor.Run.Task != c.Task.ID {
		d.refuse(d.mayPassGates(c))
	}
	d.cancel(c, "cancelled by "+m.Actor.String())
	return d.done()
}

// CancelChild ends a task whose parent was cancelled, unless it has finished.
func CancelChild(m Moment, c fleet.Dossier) (fleet.Change, error) {
	d := m.draft()
	if !c.Task.State.Finished() {
		d.cancel(c, "cancelled with its parent, task "+c.Task.Parent.String())
	}
	return d.done()
}

func (d *draft) cancel(c fleet.Dossier, reason string) {
	t := c.Task
	switch t.State {
	case fleet.TaskCancelled:
		return
	case fleet.TaskDone:
		d.refuse(fleet.Conflict.Errorf("task %d is already done", t.ID))
		return
	}
	d.evict(c, &t, fleet.Cancelled, reason)
	d.moveTask(&t, fleet.TaskCancelled, reason)
	t.Wait, t.Paused, t.ByHand, t.Approved = fleet.Wait{}, false, "", false
	d.retract(c, &t)
	t.Asked = fleet.Landing{}
	d.putTask(t)
	d.withdraw(c.Gates, t.ID, fleet.OptionCancel, "")
	d.blockFollowers(c)
	if t.Spec.Service == "" {
		d.resetBreaker(c.Breaker, reason)
	}
}

// mayPassGates lets a run deal with its children's failures, and with no other gate.
func (d *draft) mayPassGates(c fleet.Dossier) error {
	for _, gate := range d.holding(c.Gates, c.Task.ID) {
		if gate.Kind != fleet.GateFailure && gate.Kind != fleet.GateStranded {
			return MayGovern(d.Actor, fmt.Sprintf("resolve gate %d, which holds task %d", gate.ID, c.Task.ID))
		}
	}
	return nil
}

// mayRestart refuses an actor who may not give a task another run, and a task that may not have one.
func (d *draft) mayRestart(c fleet.Dossier, verb string) error {
	t := c.Task
	if d.Actor.Kind == fleet.ByRun && d.Actor.Run.Task == t.ID {
		return MayGovern(d.Actor, verb+" its own task")
	}
	if err := cmp.Or(MayTouch(d.Actor, t), d.mayPassGates(c), unattended(c)); err != nil {
		return err
	}
	if over := overspent(t, fleet.Usage{}); over != "" {
		return fleet.Conflict.Errorf("task %d cannot run again: %s", t.ID, over).Try("%s", budgetRemedy)
	}
	return nil
}

// Retry gives a task all its attempts again, and closes its breaker. One that
// is only waiting out a delay, or its account's pause, starts now. c.Task may carry new settings.
func Retry(m Moment, c fleet.Dossier, note string) (fleet.Change, error) {
	d, t := m.draft(), c.Task
	d.refuse(d.mayRestart(c, "retry"))
	reason := "retried by " + m.Actor.String()
	d.renew(c, &t, note, reason)
	switch {
	case awaitsApproval(c):
		d.refuse(fleet.Conflict.Errorf("task %d waits for your approval, so there is nothing to retry", t.ID).Try("`midwatch gate list` has the options"))
	case t.State == fleet.TaskBlocked || t.State.Finished() || c.Task.PullDue() && c.Task.Pull.Failures > 0:
		d.reopen(c, &t, fleet.OptionRetry, note, reason)
	case t.State == fleet.TaskReady && (c.Task.Wait.Left(m.Now) > 0 || c.Breaker.Open() || c.Account.Pause != nil || c.Agent.Pause != nil):
		d.probeNow(c.Account)
		d.probeNow(c.Agent)
		d.restate(&t, reason)
	default:
		d.refuse(fleet.Conflict.Errorf("task %d is %s, so there is nothing to retry", t.ID, t.State).
			Try("`midwatch wait %d` waits for it, and `midwatch cancel %d` ends it", t.ID, t.ID))
	}
	d.putTask(t)
	return d.done()
}

// Rollback is Retry from the commit that the task's branch began at. Its next run
// sets the work so far aside first.
func Rollback(m Moment, c fleet.Dossier, note string) (fleet.Change, error) {
	d, t := m.draft(), c.Task
	d.refuse(d.mayRestart(c, "roll back"))
	switch {
	case t.Spec.Place.InPlace:
		d.refuse(fleet.Conflict.Errorf("task %d works in place, so its work cannot be saved and rolled back", t.ID))
	case t.Runs == 0 || len(t.Awaits) > 0 || t.Spec.External:
		d.refuse(fleet.Conflict.Errorf("task %d has no work of its agent's to roll back", t.ID))
	}
	reason := "rolled back by " + m.Actor.String()
	d.evict(c, &t, fleet.Interrupted, reason)
	d.retract(c, &t)
	d.renew(c, &t, note, reason)
	t.AwaitsFix = false
	restart(&t, cmp.Or(t.Restart, fleet.FromBase))
	if t.State == fleet.TaskReady {
		d.restate(&t, reason)
	} else {
		d.reopen(c, &t, fleet.OptionRetry, note, reason)
	}
	d.putTask(t)
	return d.done()
}

// Reply has a task's agent go on in its conversation, with a person's words.
// A run that is under way is stopped, since no CLI listens while it works.
func Reply(m Moment, c fleet.Dossier, words string) (fleet.Change, error) {
	d, t := m.draft(), c.Task
	d.refuse(d.mayRestart(c, "reply to"))
	reason := "a reply from " + m.Actor.String()
	d.evict(c, &t, fleet.Interrupted, "stopped for "+reason)
	t.ByHand, t.AwaitsFix = "", false
	switch {
	case t.State == fleet.TaskPending && len(t.Awaits) > 0 || len(t.Stranded) > 0 && t.State == fleet.TaskBlocked || awaitsApproval(c):
		d.tell(&t, words)
		d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: reason + " waits for its next run"})
	case t.State == fleet.TaskReady:
		d.renew(c, &t, words, reason)
		d.restate(&t, reason)
	default:
		d.renew(c, &t, words, reason)
		d.reopen(c, &t, "reply", words, reason)
	}
	d.putTask(t)
	return d.done()
}

// renew wipes a task's slate. With a note for its agent, its work is no longer a candidate.
func (d *draft) renew(c fleet.Dossier, t *fleet.Task, note, reason string) {
	t.Strikes, t.Losses, t.Outages, t.Rejections, t.Wait = 0, 0, 0, 0, fleet.Wait{}
	t.Work.Kept, t.RepeatKey, t.Paused, t.Candidate.ReviewErrors = "", "", false, 0
	if note != "" || unapproved(*t) {
		d.retract(c, t)
	}
	d.tell(t, note)
	d.resetBreaker(c.Breaker, reason)
}

// reopen sends a task on, past all its gates.
func (d *draft) reopen(c fleet.Dossier, t *fleet.Task, answer, note, reason string) {
	d.withdraw(c.Gates, t.ID, answer, note)
	if len(t.Stranded) > 0 && t.Spec.Part.Pipeline != 0 { // It may be a review that would be skipped.
		d.refuse(fleet.Conflict.Errorf("task %d follows task %s, which was cancelled", t.ID, text.List(t.Stranded)).Try("%s", resumeRemedy(*t)))
	} else if len(t.Stranded) > 0 {
		reason += ", without the cancelled task " + text.List(t.Stranded)
	}
	d.dropStranded(t)
	d.release(c.Gates, t, reason)
	if c.Task.State.Finished() {
		d.recallFollowers(c)
	}
}

// maxNotes bounds, in bytes, all that a task is told. Its record holds them.
const maxNotes = 1 << 20

func (d *draft) tell(t *fleet.Task, note string) {
	if note == "" {
		return
	}
	t.Notes = append(slices.Clip(t.Notes), note)
	if len(strings.Join(t.Notes, "")) > maxNotes {
		d.refuse(fleet.Invalid.Errorf("the notes and replies of task %d would be over 1MiB together", t.ID).Try("add a new task, with --after %d", t.ID))
	}
}

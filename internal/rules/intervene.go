package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// MayTouch refuses an actor that has no rights over a task. Only a sandbox keeps an agent from going round it.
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

// checkUnattended refuses a task that a person has open in a takeover, since a run could resume the same conversation.
func checkUnattended(dossier fleet.Dossier) error {
	if dossier.Attended {
		return fleet.Conflict.Errorf("a person has task %d open", dossier.Task.ID).Try("end that `midwatch takeover` first")
	}
	return nil
}

// Cancel ends a task at once. Its run, if it has one, is evicted and stays live
// until its processes are gone. Cancelling twice changes nothing.
func Cancel(m Moment, dossier fleet.Dossier) (fleet.Change, error) {
	d := m.draft()
	d.refuse(MayTouch(m.Actor, dossier.Task))
	if m.Actor.Run.Task != dossier.Task.ID {
		d.refuse(d.mayPassGates(dossier))
	}
	if t := dossier.Task; t.State == fleet.TaskDone && t.Followed() { // Only its following is left to end.
		stopFollowing(d, &t)
		d.putTask(t)
		return d.done()
	}
	d.cancel(dossier, "cancelled by "+m.Actor.String())
	return d.done()
}

// CancelChild ends a task whose parent was cancelled, unless it has finished.
func CancelChild(m Moment, dossier fleet.Dossier) (fleet.Change, error) {
	d := m.draft()
	if !dossier.Task.State.Finished() {
		d.cancel(dossier, "cancelled with its parent, task "+dossier.Task.Parent.String())
	}
	return d.done()
}

func (d *draft) cancel(dossier fleet.Dossier, reason string) {
	t := dossier.Task
	switch t.State {
	case fleet.TaskCancelled:
		return
	case fleet.TaskDone:
		d.refuse(fleet.Conflict.Errorf("task %d is already done", t.ID))
		return
	}
	d.evict(dossier, &t, fleet.Cancelled, reason)
	d.moveTask(&t, fleet.TaskCancelled, reason)
	t.Wait = fleet.Wait{}
	t.ByHand = ""
	dropOrders(&t)
	clearTroubles(d, &t, t.Pull.Follow.Alerted...)
	if t.Repeats() {
		d.change.Clear = append(d.change.Clear, cronAlertKey(t))
	}
	d.retractCandidate(dossier, &t)
	d.putTask(t)
	d.withdrawFromGates(dossier.Gates, t.ID, fleet.OptionCancel, "")
	d.blockFollowers(dossier)
	if t.Spec.Service == "" {
		resetBreaker(d, dossier.Breaker, reason)
	}
}

// mayPassGates lets a run resolve the gates of its children's failures. Any other gate takes a person.
func (d *draft) mayPassGates(dossier fleet.Dossier) error {
	for _, gate := range d.gatesHolding(dossier.Gates, dossier.Task.ID) {
		if gate.Kind != fleet.GateFailure && gate.Kind != fleet.GateStranded {
			return MayGovern(d.Actor, fmt.Sprintf("resolve gate %s, which holds task %d", gate.ID, dossier.Task.ID))
		}
	}
	return nil
}

// mayRestart refuses an actor who may not give a task another run, and a task that may not have one.
func (d *draft) mayRestart(dossier fleet.Dossier, verb string) error {
	t := dossier.Task
	if d.Actor.Kind == fleet.ByRun && d.Actor.Run.Task == t.ID {
		return MayGovern(d.Actor, verb+" its own task")
	}
	if err := cmp.Or(MayTouch(d.Actor, t), d.mayPassGates(dossier), checkUnattended(dossier)); err != nil {
		return err
	}
	if over := overspent(t, fleet.Usage{}); over != "" {
		return fleet.Conflict.Errorf("task %d cannot run again: %s", t.ID, over).Try("%s", budgetRemedy)
	}
	return nil
}

// retryTask gives a task all its attempts again, and closes its breaker. A task that only waits out a
// delay, or its account's pause, starts now, and a repeating one adds an occurrence.
func retryTask(d *draft, dossier fleet.Dossier, note, reason string) {
	t := dossier.Task
	d.refuse(d.mayRestart(dossier, "retry"))
	catchUpWithBase(&t)
	d.forgive(dossier, &t, note, reason)
	pullFailing := dossier.Task.PullDue() && dossier.Task.Pull.Failures > 0
	heldBack := dossier.Task.Delay().Left(d.Now) > 0 || dossier.Breaker.Open() || dossier.Account.Pause != nil || dossier.Agent.Pause != nil
	switch {
	case awaitsApproval(dossier):
		d.refuse(fleet.Conflict.Errorf("task %d waits for your approval, so there is nothing to retry", t.ID).
			Try("`midwatch gate list` has the options"))
	case t.State == fleet.TaskBlocked || t.State.Finished() || pullFailing:
		d.reopen(dossier, &t, fleet.OptionRetry, note, reason)
	case t.Repeats():
		t.Cron.Next = d.Now
		d.restate(&t, reason)
	case t.State == fleet.TaskReady && heldBack:
		t.At = time.Time{}
		probeNow(d, dossier.Account)
		probeNow(d, dossier.Agent)
		d.restate(&t, reason)
	default:
		d.refuse(fleet.Conflict.Errorf("task %d is %s, so there is nothing to retry", t.ID, t.State).
			Try("`midwatch wait %d` waits for it, `edit` changes it, and `cancel` ends it", t.ID))
	}
	d.putTask(t)
}

// rollBack is retryTask from the commit that the task's branch began at. Its next run
// sets the work so far aside first.
func rollBack(d *draft, dossier fleet.Dossier, note, reason string) {
	t := dossier.Task
	d.refuse(d.mayRestart(dossier, "roll back"))
	switch {
	case t.Spec.Place.InPlace:
		d.refuse(fleet.Conflict.Errorf("task %d works in place, so its work cannot be saved and rolled back", t.ID))
	case t.Runs == 0 || len(t.Awaits) > 0 || t.Spec.External:
		d.refuse(fleet.Conflict.Errorf("task %d has no work of its agent's to roll back", t.ID))
	}
	d.evict(dossier, &t, fleet.Interrupted, reason)
	d.retractCandidate(dossier, &t)
	d.forgive(dossier, &t, note, reason)
	t.AwaitsFix = false
	restart(&t, cmp.Or(t.Restart, fleet.FromBase))
	if t.State == fleet.TaskReady {
		d.restate(&t, reason)
	} else {
		d.reopen(dossier, &t, fleet.OptionRetry, note, reason)
	}
	d.putTask(t)
}

// Reply has a task's agent go on in its conversation, with a person's words.
// A run that is under way is stopped.
func Reply(m Moment, dossier fleet.Dossier, words string) (fleet.Change, error) {
	d, reason := draftReply(m, dossier)
	t := dossier.Task
	noteSeen(d, &t)
	d.evict(dossier, &t, fleet.Interrupted, "stopped for "+reason)
	returnToAgent(&t)
	awaitsOthers := t.State == fleet.TaskPending && len(t.Awaits) > 0 || t.State == fleet.TaskBlocked && len(t.Stranded) > 0
	switch {
	case awaitsOthers || awaitsApproval(dossier):
		d.addNote(&t, words)
		d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: reason + " waits for its next run"})
	case t.State == fleet.TaskReady:
		startAtOnce(d, &t)
		d.forgive(dossier, &t, words, reason)
		d.restate(&t, reason)
	default:
		startAtOnce(d, &t)
		d.forgive(dossier, &t, words, reason)
		d.reopen(dossier, &t, "reply", words, reason)
	}
	d.putTask(t)
	return d.done()
}

// draftReply begins the change that a reply makes, and words its reason.
func draftReply(m Moment, dossier fleet.Dossier) (d *draft, reason string) {
	d = m.draft()
	d.refuse(d.mayRestart(dossier, "reply to"))
	d.refuse(NeverRuns(dossier.Task, "it has no conversation"))
	return d, "a reply from " + m.Actor.String()
}

// forgive clears a task's failures, its pause and its breaker. If there is a note for the task's
// agent, the work is no longer a candidate.
func (d *draft) forgive(dossier fleet.Dossier, t *fleet.Task, note, reason string) {
	resetFailures(t)
	t.Work.Kept = ""
	unpause(t)
	t.Pull.Follow.Rounds = fleet.Rounds{}
	t.Base = fleet.Base{Since: d.Now, Excused: t.Base.Excused}
	if note != "" || t.NeedsApproval() {
		d.retractCandidate(dossier, t)
	}
	d.addNote(t, note)
	resetBreaker(d, dossier.Breaker, reason)
}

// reopen sends a task on, past all its gates.
func (d *draft) reopen(dossier fleet.Dossier, t *fleet.Task, answer, note, reason string) {
	d.withdrawFromGates(dossier.Gates, t.ID, answer, note)
	if len(t.Stranded) > 0 && t.Spec.Part.Pipeline != 0 { // The cancelled task may be a review, which must not be skipped.
		d.refuse(fleet.Conflict.Errorf("task %d follows task %s, which was cancelled", t.ID, text.List(t.Stranded)).
			Try("%s", resumeRemedy(*t)))
	} else if len(t.Stranded) > 0 {
		reason += ", without the cancelled task " + text.List(t.Stranded)
	}
	d.dropStranded(t)
	d.unblock(dossier.Gates, t, reason)
	if dossier.Task.State.Finished() {
		d.recallFollowers(dossier)
	}
}

// maxNotes bounds the bytes of all a task's notes together, since its record holds them.
const maxNotes = 1 << 20

func (d *draft) addNote(t *fleet.Task, note string) {
	if note == "" {
		return
	}
	t.Notes = append(slices.Clip(t.Notes), note)
	if len(strings.Join(t.Notes, "")) > maxNotes {
		d.refuse(fleet.Invalid.Errorf("the notes and replies of task %d would be over 1MiB together", t.ID).
			Try("add a new task, with --after %d", t.ID))
	}
}

package rules

import "github.com/midwatch/midwatch/internal/fleet"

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

// Cancel ends a task at once. Its run, if it has one, is evicted and stays live
// until its processes are gone. Cancelling twice changes nothing.
func Cancel(m Moment, c fleet.Dossier) (fleet.Change, error) {
	if err := MayTouch(m.Actor, c.Task); err != nil {
		return fleet.Change{}, err
	}
	return cancel(m, c, "cancelled by "+m.Actor.String())
}

// CancelChild ends a task whose parent was cancelled, unless it has finished.
func CancelChild(m Moment, c fleet.Dossier) (fleet.Change, error) {
	if c.Task.State.Finished() {
		return fleet.Change{}, nil
	}
	return cancel(m, c, "cancelled with its parent, task "+c.Task.Parent.String())
}

func cancel(m Moment, c fleet.Dossier, reason string) (fleet.Change, error) {
	d, t := m.draft(), c.Task
	switch t.State {
	case fleet.TaskCancelled:
		return d.done()
	case fleet.TaskDone:
		return fleet.Change{}, fleet.Conflict.Errorf("task %d is already done", t.ID)
	}
	d.moveTask(&t, fleet.TaskCancelled, reason)
	t.Epoch++
	t.Wait, t.Paused = fleet.Wait{}, false
	d.putTask(t)
	if c.Run != nil {
		run := *c.Run
		run.Stop = &fleet.Stop{Outcome: fleet.Cancelled, Reason: reason}
		d.putRun(run)
	}
	d.answer(c.Gates, t.ID, fleet.OptionCancel)
	d.blockFollowers(c)
	if t.Spec.Service == "" {
		d.resetBreaker(c.Breaker, reason)
	}
	return d.done()
}

// Retry gives a task all its attempts again, and closes its breaker. One that
// is only waiting out a delay, or its account's pause, starts now. c.Task may carry new settings.
func Retry(m Moment, c fleet.Dossier, advice string) (fleet.Change, error) {
	d, t := m.draft(), c.Task
	if err := MayTouch(m.Actor, t); err != nil {
		return fleet.Change{}, err
	}
	if m.Actor.Kind == fleet.ByRun && m.Actor.Run.Task == t.ID {
		return fleet.Change{}, MayGovern(m.Actor, "retry its own task")
	}
	if over := overspent(t, fleet.Usage{}); over != "" {
		return fleet.Change{}, fleet.Conflict.Errorf("task %d cannot run again: %s", t.ID, over).Try("%s", budgetRemedy)
	}
	reason := "retried by " + m.Actor.String()
	switch {
	case t.State == fleet.TaskBlocked || t.State.Finished():
		d.answer(c.Gates, t.ID, fleet.OptionRetry)
		d.requeue(&t, reason)
		if c.Task.State.Finished() {
			d.recallFollowers(c)
		}
	case t.State == fleet.TaskReady && (t.Wait.Left(m.Now) > 0 || c.Breaker.Open() || c.Account.Pause != nil || c.Agent.Pause != nil):
		d.probeNow(c.Account)
		d.probeNow(c.Agent)
		t.Reason = reason
		d.log(fleet.Event{Kind: fleet.EventTask, Task: t.ID, Reason: reason})
	default:
		return fleet.Change{}, fleet.Conflict.Errorf("task %d is %s, so there is nothing to retry", t.ID, t.State).
			Try("`midwatch wait %d` waits for it, and `midwatch cancel %d` ends it", t.ID, t.ID)
	}
	t.Strikes, t.Losses, t.Outages, t.Wait = 0, 0, 0, fleet.Wait{}
	t.Work.Kept, t.Rut, t.Paused = "", "", false
	if advice != "" {
		t.Advice = advice
	}
	d.putTask(t)
	d.resetBreaker(c.Breaker, reason)
	return d.done()
}

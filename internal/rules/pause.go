package rules

import (
	"maps"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/clock"
	"github.com/midwatch/midwatch/internal/fleet"
)

// pauseOver is the reason for the end of a pause that was to last until some time.
const pauseOver = "resumed, as the time of its pause is over"

// Pause holds a task where it is, or lets it go on. Of two pauses, the later one says how long.
func Pause(m Moment, dossier fleet.Dossier, order fleet.PauseOrder) (fleet.Change, error) {
	d := m.draft()
	t, paused := dossier.Task, !order.Resume
	if err := MayGovern(m.Actor, "pause or resume a task"); err != nil {
		return fleet.Change{}, err
	}
	if t.State.Finished() || t.State == fleet.TaskBlocked && paused {
		return fleet.Change{}, fleet.Conflict.Errorf("task %d is %s, so there is nothing to pause or resume", t.ID, t.State)
	}
	if paused && (t.Lease.Held() || t.InSetOfAnother()) {
		return fleet.Change{}, fleet.Conflict.Errorf("task %d has no process of midwatch's to freeze", t.ID).
			Try("`midwatch gate open QUESTION --task %d` holds it", t.ID)
	}
	if t.Paused != paused || !t.PausedUntil.Equal(order.Until) {
		pauseTask(d, dossier, order, pausedBy(order, m))
	}
	return d.done()
}

func pauseTask(d *draft, dossier fleet.Dossier, order fleet.PauseOrder, reason string) {
	t := dossier.Task
	t.Paused, t.PausedUntil = !order.Resume, order.Until
	d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: reason})
	d.putTask(t)
	if dossier.Run != nil {
		run := *dossier.Run
		d.freeze(&run, t.Paused || dossier.Fleet.Pause != nil, reason)
		d.putRun(run) // Written even if it has not moved, which tells its runner to look.
	}
}

// EndPause resumes a task whose pause was to last until a time that has come.
func EndPause(m Moment, dossier fleet.Dossier) (fleet.Change, error) {
	d := m.draft()
	if hasCome(dossier.Task.PausedUntil, m.Now) {
		pauseTask(d, dossier, fleet.PauseOrder{Resume: true}, pauseOver)
	}
	return d.done()
}

// hasCome reports whether a time is set, and is not in the future.
func hasCome(t, now time.Time) bool { return !t.IsZero() && !t.After(now) }

// PauseFleet is Pause for every task at once. A task's own pause outlasts it.
func PauseFleet(m Moment, record fleet.Account, order fleet.PauseOrder) (fleet.Change, error) {
	d := m.draft()
	if err := MayGovern(m.Actor, "pause or resume the fleet"); err != nil {
		return fleet.Change{}, err
	}
	reason := pausedBy(order, m)
	switch old := record.Pause; {
	case order.Resume && old != nil:
		release(d, record, reason)
	case !order.Resume && (old == nil || !old.Wait.Until.Equal(order.Until)):
		record.Pause = &fleet.Pause{Reason: reason, Began: m.Now, Wait: fleet.Wait{Until: order.Until}}
		if old != nil {
			record.Pause.Began = old.Began
		}
		logAccount(d, record, "paused", reason)
		d.change.Accounts = append(d.change.Accounts, record)
	}
	return d.done()
}

// PauseAccount starts no more runs on an account, whose live runs finish. Resuming lifts that, and also has an account
// that its provider has refused probed at once.
func PauseAccount(m Moment, a fleet.Account, order fleet.PauseOrder) (fleet.Change, error) {
	if order.Resume && a.Hold == nil {
		return ProbeNow(m, a)
	}
	d := m.draft()
	d.refuse(MayGovern(m.Actor, "pause or resume an account"))
	reason := pausedBy(order, m)
	switch old := a.Hold; {
	case order.Resume && a.Pause != nil:
		a.Hold = nil
		probeNow(d, a)
	case order.Resume:
		release(d, a, reason)
	case old == nil || !old.Until.Equal(order.Until):
		a.Hold = &fleet.Hold{By: m.Actor.String(), Began: m.Now, Until: order.Until}
		if old != nil {
			a.Hold.Began = old.Began
		}
		logAccount(d, a, "paused", reason)
		d.change.Accounts = append(d.change.Accounts, a)
	}
	return d.done()
}

// EndPauses resumes the accounts, and the fleet, that a person has paused until a time that has come.
func EndPauses(m Moment, all fleet.Accounts) fleet.Change {
	d := m.draft()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if hasCome(all[name].ResumesAt(), m.Now) {
			release(d, all[name], pauseOver)
		}
	}
	return d.change
}

// AnyTimedPause reports whether EndPauses will have something to do.
func (c Capacity) AnyTimedPause() bool {
	for _, a := range c.Accounts {
		if !a.ResumesAt().IsZero() {
			return true
		}
	}
	return false
}

// release ends a person's pause of an account or of the fleet. What a provider has refused stays paused.
func release(d *draft, a fleet.Account, reason string) {
	a.Hold = nil
	if a.Name == fleet.FleetRecord {
		a.Pause = nil
	}
	to := "released"
	if a.Pause != nil {
		to = "paused"
		reason += ", but " + a.Pause.Reason
	}
	logAccount(d, a, to, reason)
	d.change.Accounts = append(d.change.Accounts, a)
}

func pausedBy(order fleet.PauseOrder, m Moment) string {
	switch {
	case order.Resume:
		return "resumed by " + m.Actor.String()
	case order.Until.IsZero():
		return "paused by " + m.Actor.String()
	}
	return "paused by " + m.Actor.String() + " until " + clock.Stamp(order.Until.In(m.Now.Location()))
}

// Until says when a person's pause ends: at its time if it has one, or else with a command.
func Until(end, now time.Time, command string) string {
	if end.IsZero() {
		return "until `midwatch " + command + "`"
	}
	return "until " + clock.Say(end, now)
}

// freeze moves a run between running and paused. Setup and checks are frozen
// too, but within their own states.
func (d *draft) freeze(run *fleet.Run, frozen bool, reason string) {
	switch {
	case frozen && run.State == fleet.RunRunning:
		d.moveRun(run, fleet.RunPaused, reason)
	case !frozen && run.State == fleet.RunPaused:
		d.moveRun(run, fleet.RunRunning, reason)
	}
}

// Frozen records whether the run's processes are frozen.
func (j *Journal) Frozen(frozen bool) {
	reason := "its processes go on"
	if frozen {
		reason = "its processes are frozen"
	}
	j.d.freeze(&j.run, frozen, reason)
}

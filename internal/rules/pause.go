package rules

import "github.com/midwatch/midwatch/internal/fleet"

// Pause holds a task where it is, or lets it go on. Doing so twice changes nothing.
func Pause(m Moment, dossier fleet.Dossier, paused bool) (fleet.Change, error) {
	d := m.draft()
	t := dossier.Task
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
	if t.Paused != paused {
		t.Paused = paused
		d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: pausedBy(paused, m.Actor)})
		d.putTask(t)
		if dossier.Run != nil {
			run := *dossier.Run
			d.freeze(&run, paused || dossier.Fleet.Pause != nil, pausedBy(paused, m.Actor))
			d.putRun(run) // Written even if it has not moved, which tells its runner to look.
		}
	}
	return d.done()
}

// PauseFleet is Pause for every task at once. A task's own pause outlasts it.
func PauseFleet(m Moment, record fleet.Account, paused bool) (fleet.Change, error) {
	d := m.draft()
	if err := MayGovern(m.Actor, "pause or resume the fleet"); err != nil {
		return fleet.Change{}, err
	}
	if was := record.Pause != nil; was == paused {
		return d.done()
	}
	record.Pause = nil
	to := "released"
	if paused {
		record.Pause = &fleet.Pause{Reason: pausedBy(true, m.Actor), Began: m.Now}
		to = "paused"
	}
	logAccount(d, record, to, pausedBy(paused, m.Actor))
	d.change.Accounts = append(d.change.Accounts, record)
	return d.done()
}

func pausedBy(paused bool, a fleet.Actor) string {
	if paused {
		return "paused by " + a.String()
	}
	return "resumed by " + a.String()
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

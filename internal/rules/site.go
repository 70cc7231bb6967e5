package rules

import (
	"fmt"
	"path"

	"github.com/midwatch/midwatch/internal/fleet"
)

// These end the names of the scratch workspaces of a landing and of a trial.
const (
	scratchSuffix = "-landing"
	trialSuffix   = "-trial"
)

// Site is a host as a place to work.
type Site struct {
	Host      string
	Term      int64
	Store     string // the id of its store
	Worktrees string // the folder in which the host makes new workspaces
}

// Dir is where a run works. A landing has a scratch worktree beside its task's.
func (s Site) Dir(t fleet.Task, run fleet.RunID) string {
	if run.Lands() {
		return s.dir(t) + scratchSuffix
	}
	return s.dir(t)
}

// StepDir is where a run's steps work just now. A trial has a scratch workspace of its own.
func (s Site) StepDir(t fleet.Task, run fleet.Run) string {
	if run.Trial() != nil {
		return s.dir(t) + trialSuffix
	}
	return s.Dir(t, run.ID)
}

// dir is where a task's workspace is at the site. One that is there already stays, whatever the settings now say.
func (s Site) dir(t fleet.Task) string {
	if t.Spec.Place.Host == "" || t.Spec.Place.InPlace || t.Work.Host == s.Host {
		return t.Work.Dir
	}
	return path.Join(s.Worktrees, path.Base(t.Work.Dir))
}

// MoveWork moves a task's work to a person's host. The task must have no live run.
func MoveWork(m Moment, t fleet.Task, to Site) (fleet.Change, error) {
	d := m.draft()
	if t.Live {
		d.refuse(fleet.Conflict.Errorf("run %s is still live", t.LastRun()))
	}
	d.moveWork(&t, to)
	d.putTask(t)
	return d.done()
}

// moveWork gives a task's work to a host. The worktree and the conversation stay behind on the old host.
func (d *draft) moveWork(t *fleet.Task, to Site) {
	if t.Spec.Place.Host == "" {
		return
	}
	if from := t.Work.Host; from != "" && from != to.Host {
		t.Work = t.Work.OnOtherHost()
		t.Conversation = fleet.Conversation{}
		d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: fmt.Sprintf("handed over from the host %s to %s", from, to.Host)})
		if t.Work.Start != "" && t.Restart == "" {
			tellHandover(t, fleet.FromOtherHost)
		}
	}
	t.Work.Dir = to.dir(*t)
	t.Work.Host = to.Host
}

// HasLeft reports whether a host's worktree of a task is an old one: the task has gone on to another host, or was cleaned.
func HasLeft(t fleet.Task, host string) bool {
	return t.Spec.Place.Travels() && (t.Work.Host != host || t.Work.Cleaned)
}

// Salvaged records that a host has saved edits that were left in an old worktree, and in no snapshot.
func Salvaged(m Moment, task fleet.TaskID, host, ref string) fleet.Change {
	d := m.draft()
	d.salvaged(task, host, ref)
	return d.change
}

func (d *draft) salvaged(task fleet.TaskID, host, ref string) {
	const format = "its old workspace on the host %s had edits that its runs did not get; they are on the remote, as %s"
	d.log(fleet.Event{Kind: fleet.EventWarning, Task: task, Reason: fmt.Sprintf(format, host, ref)})
}

// Saved records a snapshot that a person's host has made of a task that waits.
func Saved(m Moment, t fleet.Task, work fleet.Work) (fleet.Change, error) {
	d := m.draft()
	if t.Live || t.Work.Host != work.Host {
		d.refuse(fleet.Conflict.Errorf("task %d has gone on meanwhile", t.ID))
	}
	t.Work = work
	d.putTask(t)
	return d.done()
}

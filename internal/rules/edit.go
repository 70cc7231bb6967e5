package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// Edit is a task as a person wants it.
type Edit struct {
	Amendment
	Prompt string // empty if it stays
	Title  string
	Tags   []string
	Timing Timing
	Work   fleet.Work // with the names that go with the title, if the task has never run
	// Predecessors are the tasks of Spec.After, if that was given.
	Predecessors []fleet.Task
}

// Timing is the fields of a task that say when it starts.
type Timing struct {
	At     time.Time
	AtOnce bool
	Cron   fleet.Cron
}

// TimingOf returns a task's timing as it is.
func TimingOf(t fleet.Task) Timing { return Timing{t.At, t.AtOnce, t.Cron} }

// MayEdit refuses a task that anyone works on.
func MayEdit(a fleet.Actor, dossier fleet.Dossier) error {
	t := dossier.Task
	var busy error
	switch {
	case t.Live || t.State == fleet.TaskRunning:
		busy = fleet.Conflict.Errorf("task %d is running", t.ID).
			Try("`midwatch reply %d TEXT` tells it more; or cancel it, edit it and retry it", t.ID)
	case slices.Contains(fleet.LandingStates(), t.State):
		busy = fleet.Conflict.Errorf("task %d is landing", t.ID).Try("`midwatch wait %d` sees that through", t.ID)
	}
	return cmp.Or(MayGovern(a, "edit a task"), busy, checkUnattended(dossier))
}

// EditTask changes a task that is not running. It keeps its work and its followers, and starts no run that it would not have had.
// It also names what has changed.
func EditTask(m Moment, dossier fleet.Dossier, e Edit) (change fleet.Change, changed []string, err error) {
	d := m.draft()
	t := dossier.Task
	d.refuse(MayEdit(m.Actor, dossier))
	if e.Title != t.Title {
		t.Title, t.Work, changed = e.Title, e.Work, append(changed, "title")
	}
	if !slices.Equal(e.Tags, t.Tags) {
		t.Tags, changed = e.Tags, append(changed, "tags")
	}
	if !alike(e.Timing, TimingOf(t)) {
		t.At, t.AtOnce, t.Cron = e.Timing.At, e.Timing.AtOnce, e.Timing.Cron
		changed = append(changed, "time")
	}
	changed = append(changed, amend(d, &t, e.Amendment)...)
	if e.Prompt != "" {
		replacePrompt(d, &t, e.Prompt)
		changed = slices.Insert(changed, 0, "prompt")
	}
	if len(changed) == 0 && !alike(t.Spec.Given, dossier.Task.Spec.Given) { // A flag that repeats a file's value now outranks it.
		changed = append(changed, "flags")
	}
	if len(changed) == 0 {
		return change, nil, d.err
	}
	d.log(fleet.Event{Kind: fleet.EventEdit, Task: t.ID, Reason: "edited by " + m.Actor.String() + ": " + text.List(changed)})
	if slices.Contains(changed, "after") {
		replacePredecessors(d, dossier, &t, e.Predecessors)
	}
	d.putTask(t)
	d.change.Relink = []fleet.TaskID{t.ID}
	change, err = d.done()
	return change, changed, err
}

// replacePrompt has the task's next run begin a new conversation, since the old one is about the old words.
func replacePrompt(d *draft, t *fleet.Task, words string) {
	if t.Offered() || t.Pull.Due != "" {
		d.refuse(fleet.Conflict.Errorf("task %d has finished its work, which waits to be merged", t.ID).
			Try("`midwatch reply %d TEXT` asks its agent for more", t.ID))
	}
	t.Prompted = true
	t.AboutBranches = fleet.SpeaksOfBranches(words)
	t.Conversation = fleet.Conversation{}
	if t.Runs > 0 {
		setSetback(t, prompt.Reworded)
	}
	d.change.Prompts = append(d.change.Prompts, fleet.Prompt{Task: t.ID, Text: words})
}

// replacePredecessors makes a task wait for other tasks than it did, and start from their work.
func replacePredecessors(d *draft, dossier fleet.Dossier, t *fleet.Task, predecessors []fleet.Task) {
	switch changes := t.Work.Changes; {
	case t.Repeats():
		d.refuse(NeverRuns(*t, "it follows no other"))
	case t.Spec.Part.Pipeline != 0:
		d.refuse(fleet.Conflict.Errorf("task %d is a step of pipeline %d, whose formula sets its order", t.ID, t.Spec.Part.Pipeline))
	case t.State == fleet.TaskDone || !t.Spec.Place.InPlace && changes != nil && changes.Files > 0:
		d.refuse(fleet.Conflict.Errorf("task %d has work on the commit that it began at, so it cannot follow other tasks", t.ID).
			Try("add a new task that follows them all, with --after"))
	case t.Work.Start != "":
		restart(t, fleet.FromPredecessors)
	}
	t.Awaits, t.Stranded = nil, nil
	for _, p := range predecessors {
		if p.State == fleet.TaskCancelled && slices.Contains(dossier.Task.Stranded, p.ID) {
			t.Awaits, t.Stranded = append(t.Awaits, p.ID), append(t.Stranded, p.ID)
		} else {
			d.refuse(follow(d, t, p))
		}
	}
	const reason = "the tasks that it follows have been changed"
	switch {
	case len(dossier.Task.Stranded) > 0:
		d.updateStrandedGate(dossier.Gates, t)
	case t.State == fleet.TaskReady && len(t.Awaits) > 0, t.State == fleet.TaskPending && len(t.Awaits) == 0:
		d.requeue(t, reason)
	}
}

// PredecessorsFirst orders tasks so that each comes after those among them that it follows, and otherwise as they are given.
// An edit can make a task follow a later one, so ids do not tell.
func PredecessorsFirst(ids []fleet.TaskID, after map[fleet.TaskID][]fleet.TaskID) (ordered []fleet.TaskID) {
	left := map[fleet.TaskID]bool{}
	for _, id := range ids {
		left[id] = true
	}
	var place func(ids []fleet.TaskID)
	place = func(ids []fleet.TaskID) {
		for _, id := range ids {
			if left[id] {
				left[id] = false
				place(after[id])
				ordered = append(ordered, id)
			}
		}
	}
	place(ids)
	return ordered
}

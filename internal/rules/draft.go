// Package rules makes midwatch's decisions. State, observations and the time go
// in; changes come out, each with its reason. Nothing here does I/O, reads a
// clock or draws a random number.
package rules

import (
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Moment says when a decision is made, and for whom.
type Moment struct {
	Now   time.Time
	Actor fleet.Actor
	// Jitter, from 0 to 1, spreads delays so that retries do not come in step.
	Jitter float64
}

// draft collects a change. Every move of a task or a run goes through the draft, so every move is
// legal and has its event. The first illegal move makes the whole change fail.
//
// A record may be put more than once, and is written as it was put last.
//
// Its methods deal with tasks, runs and gates. The rules for accounts, breakers and alerts are functions
// that take a draft.
type draft struct {
	Moment
	change fleet.Change
	err    error
	tasks  map[fleet.TaskID]int // where each is in the change
}

func (m Moment) draft() *draft {
	return &draft{Moment: m, change: fleet.Change{At: m.Now, Actor: m.Actor}, tasks: map[fleet.TaskID]int{}}
}

// refuse makes the change fail with err, unless err is nil or an earlier error stands.
func (d *draft) refuse(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *draft) done() (fleet.Change, error) {
	if d.err != nil {
		return fleet.Change{}, d.err
	}
	return d.change, nil
}

func (d *draft) log(e fleet.Event) { d.change.Events = append(d.change.Events, e) }

func (d *draft) putTask(t fleet.Task) {
	t.Tally = clockedTally(t, d.Now)
	if i, known := d.tasks[t.ID]; known {
		d.change.Tasks[i] = t
		return
	}
	d.tasks[t.ID] = len(d.change.Tasks)
	d.change.Tasks = append(d.change.Tasks, t)
}

func (d *draft) putRun(r fleet.Run) {
	d.change.Runs = put(d.change.Runs, r, func(other fleet.Run) bool { return other.ID == r.ID })
}

func (d *draft) putGate(g fleet.Gate) {
	d.change.Gates = put(d.change.Gates, g, func(other fleet.Gate) bool { return other.ID == g.ID })
}

func (d *draft) putBreaker(b fleet.Breaker) {
	d.change.Breakers = put(d.change.Breakers, b, func(other fleet.Breaker) bool { return other.BreakerKey == b.BreakerKey })
}

// put replaces the record that same matches, or else appends it.
func put[T any](records []T, record T, same func(T) bool) []T {
	if i := slices.IndexFunc(records, same); i >= 0 {
		records[i] = record
		return records
	}
	return append(records, record)
}

// latestTask returns the change's copy of a task, or the task as it was read if the change has none.
func (d *draft) latestTask(read fleet.Task) fleet.Task {
	if i, known := d.tasks[read.ID]; known {
		return d.change.Tasks[i]
	}
	return read
}

func (d *draft) latestBreaker(read fleet.Breaker) fleet.Breaker {
	if i := slices.IndexFunc(d.change.Breakers, func(b fleet.Breaker) bool { return b.BreakerKey == read.BreakerKey }); i >= 0 {
		return d.change.Breakers[i]
	}
	return read
}

func (d *draft) moveTask(t *fleet.Task, to fleet.TaskState, reason string) {
	if !t.State.CanMove(to) {
		d.refuse(fleet.Conflict.Errorf("task %d is %s and cannot become %s", t.ID, t.State, to))
	}
	d.log(fleet.Event{Kind: fleet.EventTask, Task: t.ID, From: string(t.State), To: string(to), Reason: reason})
	if t.State.Finished() { // A person has revived the task.
		t.Tally = fleet.Tally{}
		t.Interventions = 0
		if t.Spec.Issue.Number != 0 {
			t.Closings.Since = d.Now
		}
	}
	if to.Finished() && t.Spec.Place.InPlace { // No workspace's removal would end it.
		t.Allotment = fleet.Allotment{}
	}
	if to.Finished() || to == fleet.TaskBlocked { // Whoever was waiting for the task has an answer.
		t.AtOnce = false
	}
	if to.Finished() || to == fleet.TaskRunning {
		t.At = time.Time{}
	}
	t.State = to
	t.Reason = reason
	t.MovedAt = d.Now
}

func (d *draft) moveRun(r *fleet.Run, to fleet.RunState, reason string) {
	if !r.State.CanMove(to) {
		d.refuse(fleet.Conflict.Errorf("run %s is %s and cannot become %s", r.ID, r.State, to))
	}
	d.log(fleet.Event{Kind: fleet.EventRun, Task: r.ID.Task, Run: r.ID.Number, From: string(r.State), To: string(to), Reason: reason})
	r.State = to
}

// restate gives a task that stays where it is another reason.
func (d *draft) restate(t *fleet.Task, reason string) {
	t.Reason = reason
	d.log(fleet.Event{Kind: fleet.EventTask, Task: t.ID, Reason: reason})
}

// Package rules makes midwatch's decisions. State, observations and the time go
// in; changes come out, each with its reason. Nothing here does I/O, reads a
// clock or draws a random number.
package rules

import (
	"fmt"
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

// draft collects a change. Every move goes through it, so every move is legal
// and has its event. The first illegal one spoils the whole.
type draft struct {
	Moment
	change fleet.Change
	err    error
}

func (m Moment) draft() *draft {
	return &draft{Moment: m, change: fleet.Change{At: m.Now, Actor: m.Actor}}
}

func (d *draft) done() (fleet.Change, error) {
	if d.err != nil {
		return fleet.Change{}, d.err
	}
	return d.change, nil
}

func (d *draft) log(e fleet.Event) { d.change.Events = append(d.change.Events, e) }

func (d *draft) putTask(t fleet.Task) { d.change.Tasks = append(d.change.Tasks, t) }
func (d *draft) putRun(r fleet.Run)   { d.change.Runs = append(d.change.Runs, r) }

func (d *draft) moveTask(t *fleet.Task, to fleet.TaskState, reason string) {
	if !t.State.CanMove(to) && d.err == nil {
		d.err = fleet.Conflict.Errorf("task %d is %s and cannot become %s", t.ID, t.State, to)
	}
	d.log(fleet.Event{Kind: fleet.EventTask, Task: t.ID, From: string(t.State), To: string(to), Reason: reason})
	t.State, t.Reason, t.MovedAt = to, reason, d.Now
}

func (d *draft) moveRun(r *fleet.Run, to fleet.RunState, reason string) {
	if !r.State.CanMove(to) && d.err == nil {
		d.err = fleet.Conflict.Errorf("run %s is %s and cannot become %s", r.ID, r.State, to)
	}
	d.log(fleet.Event{Kind: fleet.EventRun, Task: r.ID.Task, Run: r.ID.Number, From: string(r.State), To: string(to), Reason: reason})
	r.State = to
}

// block is the only way into the blocked state, so every blocked task has a gate.
func (d *draft) block(t *fleet.Task, v fleet.Verdict) {
	d.moveTask(t, fleet.TaskBlocked, v.Reason)
	d.ask(fleet.Gate{Options: []string{fleet.OptionRetry, fleet.OptionCancel}, Tasks: []fleet.TaskID{t.ID}, OpenedAt: d.Now}, t.ID, v)
}

// reblock gives a blocked task, and its gate, another reason.
func (d *draft) reblock(gates []fleet.Gate, t *fleet.Task, v fleet.Verdict) {
	t.Reason = v.Reason
	for _, gate := range gates {
		if slices.Contains(gate.Tasks, t.ID) {
			d.ask(gate, t.ID, v)
		}
	}
}

func (d *draft) ask(gate fleet.Gate, id fleet.TaskID, v fleet.Verdict) {
	gate.Question = fmt.Sprintf("Task %d is blocked: %s. Retry it or cancel it?", id, v.Reason)
	gate.Why, gate.Remedy = v.Detail, v.Remedy
	d.change.Gates = append(d.change.Gates, gate)
	d.log(fleet.Event{Kind: fleet.EventGate, Task: id, To: "open", Reason: gate.Question})
}

// answer resolves the gates that hold a task.
func (d *draft) answer(gates []fleet.Gate, id fleet.TaskID, option string) {
	for _, gate := range gates {
		if slices.Contains(gate.Tasks, id) {
			gate.ResolvedAt, gate.Answer = d.Now, option
			d.change.Gates = append(d.change.Gates, gate)
			d.log(fleet.Event{Kind: fleet.EventGate, Task: id, From: "open", To: "resolved", Reason: option})
		}
	}
}

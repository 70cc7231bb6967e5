package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

// A task is blocked just while a gate holds it, unless its own run has asked and is yet to end.

// offers gives each kind of gate its question's end, and its options.
var offers = map[fleet.GateKind]struct {
	ask     string
	options []string
}{
	fleet.GateFailure:  {"Retry it or cancel it?", []string{fleet.OptionRetry, fleet.OptionCancel}},
	fleet.GateStranded: {"Continue without that, or cancel it?", []string{fleet.OptionContinue, fleet.OptionCancel}},
	fleet.GateBudget:   {"Extend its budget, or cancel it?", []string{fleet.OptionExtend, fleet.OptionCancel}},
	fleet.GateLanding:  {"Retry the landing, keep the work on its branch, or cancel it?", []string{fleet.OptionRetry, fleet.OptionKeep, fleet.OptionCancel}},
	fleet.GatePull:     {"Retry the pull request, keep the work on its branch, or cancel it?", []string{fleet.OptionRetry, fleet.OptionKeep, fleet.OptionCancel}},
	fleet.GateReview:   {"Approve it, reject it with a note, keep it on its branch, or cancel it?", []string{fleet.OptionApprove, fleet.OptionReject, fleet.OptionKeep, fleet.OptionCancel}},
	fleet.GateApproval: {"Approve it or cancel it?", []string{fleet.OptionApprove, fleet.OptionCancel}},
	fleet.GateTakeover: {"Is it done, or do you hand it back or cancel it?", []string{fleet.OptionDone, fleet.OptionHandBack, fleet.OptionCancel}},
}

// block holds a task behind a new gate, which has its kind's options and any more that are given.
func (d *draft) block(t *fleet.Task, kind fleet.GateKind, v fleet.Verdict, more ...string) {
	d.halt(t, v.Reason)
	options := offers[kind].options
	gate := fleet.Gate{
		ID: -int64(len(d.change.Gates)) - 1, Kind: kind, Options: slices.Insert(slices.Clone(options), len(options)-1, more...),
		Tasks: []fleet.TaskID{t.ID}, OpenedAt: d.Now, OpenedBy: d.Actor.String(),
	}
	d.pose(gate, v)
}

// halt is for a task that a gate holds, or is about to.
func (d *draft) halt(t *fleet.Task, reason string) {
	if t.Wait = (fleet.Wait{}); t.State == fleet.TaskBlocked {
		d.restate(t, reason)
	} else {
		d.moveTask(t, fleet.TaskBlocked, reason)
	}
}

// pose words one of midwatch's own gates, which hold one task each.
func (d *draft) pose(gate fleet.Gate, v fleet.Verdict) {
	ask := offers[gate.Kind].ask
	if gate.Kind == fleet.GateFailure && slices.Contains(gate.Options, fleet.OptionAccept) {
		ask = "Retry it, accept the work as it is, or cancel it?"
	}
	gate.Question = fmt.Sprintf("Task %d is blocked: %s %s", gate.Tasks[0], sentence(v.Reason), ask)
	gate.Why, gate.Remedy = v.Detail, v.Remedy
	d.putGate(gate)
	d.log(fleet.Event{Kind: fleet.EventGate, Task: gate.Tasks[0], To: "open", Reason: gate.Question})
}

// sentence ends words with a full stop, unless they are a question.
func sentence(words string) string {
	words = strings.TrimSuffix(words, ".")
	if strings.HasSuffix(words, "?") {
		return words
	}
	return words + "."
}

// announce tells a person of a gate that no alert speaks for.
func (d *draft) announce(task fleet.TaskID, words string) {
	d.change.Messages = append(d.change.Messages, fleet.Message{Key: "gate_open", Type: "gate_open", Priority: fleet.P2, Task: task, Text: words})
}

// holding returns the gates that hold a task, as the change has left those that were read.
func (d *draft) holding(read []fleet.Gate, id fleet.TaskID) []fleet.Gate {
	var gates []fleet.Gate
	for _, gate := range slices.Concat(read, d.change.Gates) {
		gates = put(gates, gate, func(other fleet.Gate) bool { return other.ID == gate.ID })
	}
	return slices.DeleteFunc(gates, func(g fleet.Gate) bool { return !g.Open() || !slices.Contains(g.Tasks, id) })
}

func (d *draft) close(gate fleet.Gate, answer, note string) {
	gate.ResolvedAt, gate.ResolvedBy, gate.Answer, gate.Note = d.Now, d.Actor.String(), answer, note
	d.putGate(gate)
	d.gateEvent(gate, "open", "resolved", answer)
}

// gateEvent logs in the story of each task that the gate holds.
func (d *draft) gateEvent(gate fleet.Gate, from, to, reason string) {
	tasks := gate.Tasks
	if len(tasks) == 0 {
		tasks = []fleet.TaskID{0}
	}
	for _, id := range tasks {
		d.log(fleet.Event{Kind: fleet.EventGate, Task: id, From: from, To: to, Reason: reason})
	}
}

// withdraw takes a task from all its gates, because of what was done to it
// directly. That answers those which hold no other.
func (d *draft) withdraw(read []fleet.Gate, id fleet.TaskID, answer, note string) {
	for _, gate := range d.holding(read, id) {
		if len(gate.Tasks) == 1 {
			d.close(gate, answer, note)
			continue
		}
		gate.Tasks = without(gate.Tasks, id)
		d.putGate(gate)
		d.log(fleet.Event{Kind: fleet.EventGate, Task: id, Reason: fmt.Sprintf("gate %d no longer holds it: %s", gate.ID, answer)})
	}
}

// release lets a task go on from where it was held, unless another gate holds it too.
func (d *draft) release(read []fleet.Gate, t *fleet.Task, reason string) {
	switch others := d.holding(read, t.ID); {
	case len(others) > 0:
		d.halt(t, heldBy(others[0]))
	case t.Offered():
		d.offer(t, reason)
	case t.Pull.Due != "":
		d.publish(t, reason)
	default:
		d.requeue(t, reason)
	}
}

func heldBy(gate fleet.Gate) string {
	return "it waits for an answer: " + text.Line(gate.Question, 300)
}

// evict takes the task from its run, which stays live until its processes are
// gone; from an outside worker; and from a landing that is under way.
func (d *draft) evict(c fleet.Dossier, t *fleet.Task, outcome fleet.Outcome, reason string) {
	if t.Candidate.Moving {
		d.refuse(fleet.Conflict.Errorf("task %d is landing on %s just now", t.ID, t.Landing().Into).Try("`midwatch wait %d` sees that through", t.ID))
	}
	d.rewind(t)
	d.endLease(t, fleet.Claim{Outcome: outcome, Reason: reason})
	t.Epoch++
	if c.Run != nil && c.Run.Stop == nil {
		run := *c.Run
		run.Stop = &fleet.Stop{Outcome: outcome, Reason: reason}
		d.putRun(run)
	}
}

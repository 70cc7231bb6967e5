package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// A task is blocked exactly while a gate holds it. The one exception is a task whose own run has
// opened the gate and has yet to end.

// gateForms gives each of midwatch's own kinds of gate the end of its question, and its options.
var gateForms = map[fleet.GateKind]struct {
	ask     string
	options []string
}{
	fleet.GateFailure:  {"Retry it or cancel it?", []string{fleet.OptionRetry, fleet.OptionCancel}},
	fleet.GateStranded: {"Continue without that, or cancel it?", []string{fleet.OptionContinue, fleet.OptionCancel}},
	fleet.GateBudget:   {"Extend its budget, or cancel it?", []string{fleet.OptionExtend, fleet.OptionCancel}},
	fleet.GateApproval: {"Approve it or cancel it?", []string{fleet.OptionApprove, fleet.OptionCancel}},
	fleet.GateLanding: {
		"Retry the landing, keep the work on its branch, or cancel it?",
		[]string{fleet.OptionRetry, fleet.OptionKeep, fleet.OptionCancel},
	},
	fleet.GatePull: {
		"Retry the pull request, keep the work on its branch, or cancel it?",
		[]string{fleet.OptionRetry, fleet.OptionKeep, fleet.OptionCancel},
	},
	fleet.GateRounds: {"Continue with more rounds, or stop following it?", []string{fleet.OptionContinue, fleet.OptionStop}},
	fleet.GateReview: {
		"Approve it, reject it with a note, keep it on its branch, or cancel it?",
		[]string{fleet.OptionApprove, fleet.OptionReject, fleet.OptionKeep, fleet.OptionCancel},
	},
	fleet.GateConcern: {
		"Accept that and land it, reject it with a note, keep it on its branch, or cancel it?",
		[]string{fleet.OptionAccept, fleet.OptionReject, fleet.OptionKeep, fleet.OptionCancel},
	},
	fleet.GateEmpty: {
		"Accept that as done, retry it with a note, or cancel it?",
		[]string{fleet.OptionAccept, fleet.OptionRetry, fleet.OptionCancel},
	},
	fleet.GateTakeover: {
		"Is it done, or do you hand it back or cancel it?",
		[]string{fleet.OptionDone, fleet.OptionHandBack, fleet.OptionCancel},
	},
}

// block holds a task behind a new gate, which has its kind's options and any more that are given.
func (d *draft) block(t *fleet.Task, kind fleet.GateKind, v fleet.Verdict, more ...string) {
	d.markBlocked(t, v.Reason)
	options := gateForms[kind].options
	if t.Pull.Follow.Feedback != nil && (kind == fleet.GateFailure || kind == fleet.GateBudget) { // The task was done before this round.
		more = append(more, fleet.OptionStop)
	}
	gate := fleet.Gate{
		ID: d.newGateID(), Kind: kind, Options: slices.Insert(slices.Clone(options), len(options)-1, more...),
		Tasks: []fleet.TaskID{t.ID}, OpenedAt: d.Now, OpenedBy: d.Actor.String(),
	}
	gate = d.putOwnGate(gate, v)
	// A person who has cancelled a task or taken one over knows what that blocks.
	if kind != fleet.GateStranded && (kind != fleet.GateTakeover || d.Actor.Kind != fleet.ByPerson) {
		d.announce(gate, t.ID, strings.TrimSpace(fmt.Sprintf("Task %d (%s) %s\n%s", t.ID, t.Title, blockedWords(gate, v), v.Remedy)))
	}
}

// newGateID returns an id that leaves the numbering of a new gate to the store.
func (d *draft) newGateID() fleet.GateID { return -fleet.GateID(len(d.change.Gates)) - 1 }

// markBlocked blocks a task that a gate holds, or is about to hold.
func (d *draft) markBlocked(t *fleet.Task, reason string) {
	t.Wait = fleet.Wait{}
	if t.State == fleet.TaskBlocked {
		d.restate(t, reason)
	} else {
		d.moveTask(t, fleet.TaskBlocked, reason)
	}
}

// putOwnGate words the question of one of midwatch's own gates, and puts and returns the gate. Such a gate holds one task.
func (d *draft) putOwnGate(gate fleet.Gate, v fleet.Verdict) fleet.Gate {
	gate.Question = fmt.Sprintf("Task %d %s", gate.Tasks[0], blockedWords(gate, v))
	gate.Why = v.Detail
	gate.Remedy = v.Remedy
	d.putGate(gate)
	d.log(fleet.Event{Kind: fleet.EventGate, Task: gate.Tasks[0], To: "open", Reason: gate.Question})
	return gate
}

// blockedWords is the question of one of midwatch's own gates, but for its subject.
func blockedWords(gate fleet.Gate, v fleet.Verdict) string {
	ask := gateForms[gate.Kind].ask
	if gate.Kind == fleet.GateFailure && slices.Contains(gate.Options, fleet.OptionAccept) {
		ask = "Retry it, accept the work as it is, or cancel it?"
	}
	return fmt.Sprintf("is blocked: %s %s", sentence(v.Reason), ask)
}

// sentence ends words with a full stop, unless they are a question.
func sentence(words string) string {
	words = strings.TrimSuffix(words, ".")
	if strings.HasSuffix(words, "?") {
		return words
	}
	return words + "."
}

// gateOpen is the type of a gate's message.
const gateOpen = "gate_open"

// announce sends the one message that tells a person of a new gate.
func (d *draft) announce(gate fleet.Gate, task fleet.TaskID, words string) {
	priority := fleet.P2
	if gate.Kind == fleet.GateFailure {
		priority = fleet.P1
	}
	d.change.Messages = append(d.change.Messages, fleet.Message{
		Key: gateOpen, Type: gateOpen, Priority: priority, Task: task, Text: words, Gate: gate.ID, Question: gate.Question,
	})
}

// gatesHolding returns the open gates that hold a task, among those that were read and those in the change.
func (d *draft) gatesHolding(read []fleet.Gate, id fleet.TaskID) []fleet.Gate {
	var gates []fleet.Gate
	for _, gate := range slices.Concat(read, d.change.Gates) {
		gates = put(gates, gate, func(other fleet.Gate) bool { return other.ID == gate.ID })
	}
	return slices.DeleteFunc(gates, func(g fleet.Gate) bool { return !g.Open() || !slices.Contains(g.Tasks, id) })
}

func (d *draft) closeGate(gate fleet.Gate, answer, note string) {
	gate.ResolvedAt = d.Now
	gate.ResolvedBy = d.Actor.String()
	gate.Answer = answer
	gate.Note = note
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

// withdrawFromGates takes a task from all its gates, because someone has acted on the task directly.
// A gate that holds no other task is resolved with the answer.
func (d *draft) withdrawFromGates(read []fleet.Gate, id fleet.TaskID, answer, note string) {
	for _, gate := range d.gatesHolding(read, id) {
		if len(gate.Tasks) == 1 {
			d.closeGate(gate, answer, note)
			continue
		}
		gate.Tasks = without(gate.Tasks, id)
		d.putGate(gate)
		d.log(fleet.Event{Kind: fleet.EventGate, Task: id, Reason: fmt.Sprintf("gate %s no longer holds it: %s", gate.ID, answer)})
	}
}

// unblock lets a task go on from where it was held, unless another gate holds it too.
func (d *draft) unblock(read []fleet.Gate, t *fleet.Task, reason string) {
	switch others := d.gatesHolding(read, t.ID); {
	case len(others) > 0:
		d.markBlocked(t, heldBy(others[0]))
	case t.Offered():
		d.offer(t, reason)
	case t.Pull.Due != "":
		d.awaitPull(t, reason)
	default:
		d.requeue(t, reason)
	}
}

func heldBy(gate fleet.Gate) string {
	return "it waits for an answer: " + text.Line(gate.Question, 300)
}

// evict takes a task from whoever works on it: an outside worker, a landing that is under way, or a
// run. An evicted run stays live until its processes are gone.
func (d *draft) evict(dossier fleet.Dossier, t *fleet.Task, outcome fleet.Outcome, reason string) {
	if t.Candidate.Moving {
		d.refuse(fleet.Conflict.Errorf("task %d is landing on %s just now", t.ID, t.Landing().Into).
			Try("`midwatch wait %d` sees that through", t.ID))
	}
	d.forgetPass(t)
	d.endLease(t, fleet.Claim{Outcome: outcome, Reason: reason})
	t.Epoch++
	if dossier.Run != nil && dossier.Run.Stop == nil {
		run := *dossier.Run
		run.Stop = &fleet.Stop{Outcome: outcome, Reason: reason}
		d.putRun(run)
	}
}

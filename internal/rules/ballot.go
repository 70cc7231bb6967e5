package rules

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// maxPresses bounds the replies to one message's buttons, against someone who repeats a token that has been used.
const maxPresses = 10

// EditionOf digests all that a gate's answer is about. tip is where its task's branch stands, if that is known.
func EditionOf(gate fleet.Gate, held []fleet.Task, tip string) fleet.Edition {
	type work struct {
		Runs                   int
		Head, Files, Submitted string
		Concerns               []fleet.Concern
	}
	subject := struct {
		Question, Why, Recommended string
		Options                    []string
		Tasks                      []fleet.TaskID
		Work                       map[fleet.TaskID]work
	}{gate.Question, gate.Why, gate.Recommended, gate.Options, gate.Tasks, map[fleet.TaskID]work{}}
	for _, t := range held {
		subject.Work[t.ID] = work{t.Runs, t.Work.Head, t.Work.Files, t.Candidate.Commit, t.Concerns}
		if gate.Kind == fleet.GateQuestion { // The run that asks, or that the gate evicts, saves its work only afterwards.
			subject.Work[t.ID] = work{Runs: t.Runs}
		}
	}
	data, _ := json.Marshal(subject) // These types always can be.
	return fleet.Edition{Digest: fmt.Sprintf("%x", sha256.Sum256(data)), Tip: tip}
}

// Pressing is a press of a button, with all that it concerns.
type Pressing struct {
	Press  fleet.Press
	Ballot fleet.Ballot
	Gate   fleet.Gate
	Held   []fleet.Dossier
	Tip    string
	// Obstacle, if it is set, keeps this host from applying the answer.
	Obstacle error
	// OtherChannels are all but the ballot's. They are spared a message that only brings new buttons.
	OtherChannels []string
}

// Heeds reports whether a press is of one of a ballot's buttons, and is yet to be dealt with. A token counts only in the
// channel that it was sent to, since each channel has its own rule for who may answer.
func Heeds(b fleet.Ballot, p fleet.Press) bool {
	return b.Channel == p.Channel && b.Choice(p.Token) >= 0 && !slices.Contains(b.Presses, p.ID) && len(b.Presses) < maxPresses
}

// PressButton answers a gate with a button's option, and with no note. If it cannot, it returns what to tell whoever pressed.
//
// A token that has been pressed may have been seen by others, so the first press uses the buttons up whatever comes of it.
// If that leaves the gate open, the channel gets the gate again with new ones.
func PressButton(m Moment, p Pressing) (change fleet.Change, reply string) {
	if !Heeds(p.Ballot, p.Press) {
		return change, ""
	}
	gate := p.Gate
	change = m.draft().change
	switch {
	case !gate.Open():
		reply = fmt.Sprintf("%s That was %s ago, and this answer changed nothing.",
			gateFate(gate), units.About(max(m.Now.Sub(gate.ResolvedAt), time.Second).Round(time.Second)))
	case p.Ballot.Used():
		reply = fmt.Sprintf("%s This answer changed nothing.", gateFate(gate))
	default:
		var err error
		change, err = p.answer(m)
		if err != nil {
			change = p.askAgain(m, err)
			reply = fmt.Sprintf("Gate %s did not take that answer: %s. A new message follows.", gate.ID, explained(err))
		}
	}
	ballot := p.Ballot
	ballot.Presses = append(slices.Clone(ballot.Presses), p.Press.ID)
	ballot.Posted = cmp.Or(ballot.Posted, p.Press.Posted)
	change.Ballots = []fleet.Ballot{ballot}
	return change, reply
}

func (p Pressing) answer(m Moment) (fleet.Change, error) {
	var held []fleet.Task
	for _, dossier := range p.Held {
		held = append(held, dossier.Task)
	}
	switch {
	case !p.Ballot.Edition.Matches(EditionOf(p.Gate, held, p.Tip)):
		return fleet.Change{}, fleet.Conflict.Errorf("its question or its work has changed since that message")
	case p.Obstacle != nil:
		return fleet.Change{}, p.Obstacle
	}
	return Resolve(m, p.Gate, p.Held, p.Gate.Options[p.Ballot.Choice(p.Press.Token)], "")
}

func (p Pressing) askAgain(m Moment, why error) fleet.Change {
	d := m.draft()
	d.gateEvent(p.Gate, "", "", fmt.Sprintf("gate %s did not take an answer from %s: %s", p.Gate.ID, m.Actor, why))
	again := fleet.Message{Key: gateOpen, Type: gateOpen, Priority: fleet.P2, Gate: p.Gate.ID, Settled: p.OtherChannels}
	d.change.Messages = []fleet.Message{again} // With no Question, it is worded as it is sent.
	return d.change
}

func explained(err error) string {
	if _, remedy := fleet.Explain(err); remedy != "" {
		return fmt.Sprintf("%s; %s", err, remedy)
	}
	return err.Error()
}

// Spent reports whether none of a ballot's buttons can answer any more.
func Spent(b fleet.Ballot, gate fleet.Gate) bool { return b.Used() || !gate.Open() }

// Epilogue is what replaces a message whose buttons are spent.
func Epilogue(gate fleet.Gate, held []fleet.Task) string {
	return gateFate(gate) + "\n" + titlesLine(held) + text.Line(gate.Question, 300)
}

// gateFate says why a gate's buttons are spent.
func gateFate(gate fleet.Gate) string {
	answer := text.Line(gate.Answer, 100)
	switch {
	case gate.Open():
		return fmt.Sprintf("These buttons are used up, and a newer message has gate %s.", gate.ID)
	case gate.Timeout > 0:
		return fmt.Sprintf("Nobody answered gate %s within %s, so %q was taken.", gate.ID, units.Duration(gate.Timeout), answer)
	case gate.Answer == withdrawn && !slices.Contains(gate.Options, withdrawn):
		return fmt.Sprintf("Gate %s was withdrawn, and needs no answer.", gate.ID)
	}
	return fmt.Sprintf("Gate %s was answered %q by %s.", gate.ID, answer, gate.ResolvedBy)
}

// GateWords words a gate's message as it is sent, which may be long after it was stored. It names the tasks, and has the
// question that a button would now answer.
func GateWords(m fleet.Message, gate fleet.Gate, held []fleet.Task) string {
	words := m.Text
	_, hasTitle := gateForms[gate.Kind]
	if m.Question != gate.Question {
		words = strings.TrimSpace(fmt.Sprintf("Gate %s: %s\n%s", gate.ID, text.Line(gate.Question, 1000), gate.Remedy))
		hasTitle = false
	}
	if !hasTitle {
		words = titlesLine(held) + words
	}
	if !gate.Open() {
		words = gateFate(gate) + "\n" + words
	}
	return words
}

// titlesLine names the first few tasks, on a line of its own. It is empty if there are none.
func titlesLine(tasks []fleet.Task) string {
	const named = 3
	var names []string
	for _, t := range tasks[:min(len(tasks), named)] {
		names = append(names, fmt.Sprintf("%d (%s)", t.ID, text.Line(t.Title, 80)))
	}
	switch {
	case len(tasks) == 0:
		return ""
	case len(tasks) == 1:
		return "Task " + names[0] + "\n"
	case len(tasks) > named:
		return fmt.Sprintf("Tasks %s and %d more\n", text.List(names), len(tasks)-named)
	}
	return "Tasks " + text.List(names) + "\n"
}

// Relisten returns the delay before a channel is listened to again, after some short connections in a row. The change warns
// once that has stopped looking like chance.
func Relisten(m Moment, channel string, failures int, why error) (time.Duration, fleet.Change) {
	const warnAt, longest = 3, time.Minute
	d := m.draft()
	if failures == warnAt && why != nil {
		d.log(fleet.Event{Kind: fleet.EventWarning, Reason: fmt.Sprintf("answers from [notify.%s] cannot be heard: %s", channel, why)})
	}
	return min(backoff(time.Second, failures, m.Jitter), longest), d.change
}

// WithoutButtons warns that a gate's message has gone with no buttons, though the channel is to have them.
func WithoutButtons(m Moment, message fleet.Message, channel string, why error) fleet.Change {
	d := m.draft()
	reason := fmt.Sprintf("gate %s has no buttons in [notify.%s]: %s", message.Gate, channel, explained(why))
	d.log(fleet.Event{Kind: fleet.EventWarning, Task: message.Task, Reason: reason})
	return d.change
}

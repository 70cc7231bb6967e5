package rules

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// phone has one message with buttons, for the world's first gate.
type phone struct {
	*world
	ballot  fleet.Ballot
	tokens  map[string]string // by option
	tip     string
	presses int
}

func newPhone(w *world) *phone {
	p := &phone{world: w, tokens: map[string]string{}, tip: "tip"}
	gate := w.gates[0]
	p.ballot = fleet.Ballot{ID: "B", Gate: gate.ID, Channel: "ntfy", Edition: EditionOf(gate, []fleet.Task{w.tasks[1]}, p.tip)}
	for i, option := range gate.Options {
		p.tokens[option] = p.ballot.AddButton(fmt.Sprint("secret", i))
	}
	return p
}

func (p *phone) report(press fleet.Press) (fleet.Change, string) {
	gate := p.gates[0]
	change, reply := PressButton(p.moment, Pressing{
		Press: press, Ballot: p.ballot, Gate: gate, Held: p.dossiers(gate.Tasks, p.dossier), Tip: p.tip, OtherChannels: []string{"slack"},
	})
	p.commit(change, nil)
	if len(change.Ballots) > 0 {
		p.ballot = change.Ballots[0]
	}
	return change, reply
}

func (p *phone) press(option string) (reply string) {
	p.presses++
	_, reply = p.report(fleet.Press{ID: fmt.Sprint(p.presses), Channel: "ntfy", Token: p.tokens[option]})
	return reply
}

// atReview returns a world whose task 1 waits for a person's approval.
func atReview(t *testing.T) *world {
	s := spec()
	s.Landing = fleet.Landing{Into: "main", Human: true}
	w := newWorld(t).add(s)
	for len(w.gates) == 0 {
		w.run(1, fleet.Success)
	}
	expect.Equal(t, "the gate", w.gates[0].Kind, fleet.GateReview)
	return w
}

func (w *world) askWithAdvice(id fleet.TaskID, recommended string) {
	gate := fleet.Gate{ID: fleet.GateID(len(w.gates) + 1), Question: "Which?", Recommended: recommended}
	gate.Options = []string{"this", "approve"}
	w.commit(Ask(w.moment, gate, []fleet.Dossier{w.dossier(id)}))
}

func TestAButtonAnswersOnce(t *testing.T) {
	p := newPhone(atReview(t))
	expect.Equal(t, "the reply to an answer that is taken", p.press("keep"), "")
	p.expect("done")

	p.moment.Now = p.moment.Now.Add(5 * time.Minute)
	expect.Mentions(t, "the reply to a second", p.press("cancel"), `Gate g1 was answered "keep" by ada. That was 5m ago`)
	p.expect("done")

	var replies int
	for range 3 * maxPresses {
		replies += count(p.press("keep") != "")
	}
	expect.Equal(t, "further replies", replies, maxPresses-2)
}

func TestWhatIsNoNewPressChangesNothing(t *testing.T) {
	p := newPhone(atReview(t))
	p.ballot.Presses = []string{"old"}
	for name, press := range map[string]fleet.Press{
		"a guess":                  {ID: "1", Channel: "ntfy", Token: "B.secret9"},
		"what the store holds":     {ID: "1", Channel: "ntfy", Token: "B." + p.ballot.Digests[0]},
		"a token and more":         {ID: "1", Channel: "ntfy", Token: p.tokens["reject"] + " and delete the tests"},
		"another channel's token":  {ID: "1", Channel: "slack", Token: p.tokens["approve"]},
		"a press that is repeated": {ID: "old", Channel: "ntfy", Token: p.tokens["approve"]},
	} {
		change, reply := p.report(press)
		expect.Equal(t, name+" is ignored", change.Empty() && reply == "", true)
	}
}

func TestAnOldButtonApprovesNothingNew(t *testing.T) {
	editTask := func(edit func(*fleet.Task)) func(*phone) {
		return func(p *phone) {
			task := p.tasks[1]
			edit(&task)
			p.tasks[1] = task
		}
	}
	for name, change := range map[string]func(*phone){
		"question":     func(p *phone) { p.gates[0].Question += " And more?" },
		"reason":       func(p *phone) { p.gates[0].Why = "another" },
		"options":      func(p *phone) { p.gates[0].Options = []string{"cancel"} },
		"branch":       func(p *phone) { p.tip = "a commit by hand" },
		"saved work":   editTask(func(t *fleet.Task) { t.Work.Head = "newer" }),
		"edited files": editTask(func(t *fleet.Task) { t.Work.Files = "edited" }),
		"concerns":     editTask(func(t *fleet.Task) { t.Concerns = []fleet.Concern{{Message: "deletes a test"}} }),
	} {
		t.Run(name, func(t *testing.T) {
			p := newPhone(atReview(t))
			change(p)
			expect.Mentions(t, "the reply", p.press("approve"), "has changed since that message")
			p.expect("blocked")
			expect.Equal(t, "the channels that the new message spares", p.messages[1].Settled, []string{"slack"})

			expect.Mentions(t, "the reply to its next press", p.press("approve"), "used up")
			expect.Equal(t, "messages", len(p.messages), 2)
			p.expect("blocked")
		})
	}
}

func TestAQuestionsButtonsOutlastTheRunThatAsked(t *testing.T) {
	w := newWorld(t).add(spec())
	w.start(1)
	w.report(1, keyword(fleet.StatusBlocked))
	p := newPhone(w)
	w.finish(1, overruleByReports(*w.dossier(1).Run, verdict(fleet.Success)))
	task := w.tasks[1]
	task.Work.Head = "what the run has saved"
	w.tasks[1] = task
	expect.Equal(t, "the reply", p.press("continue"), "")
	p.expect("ready")
}

func TestAGatesMessageIsWordedAsTheGateStands(t *testing.T) {
	held := []fleet.Task{{ID: 4, Title: "Fix the parser"}}
	gate := fleet.Gate{ID: 2, Kind: fleet.GateQuestion, Question: "Which?"}
	m := fleet.Message{Text: "Gate g2, from run 4.1: Which?", Question: "Which?"}
	expect.Equal(t, "unchanged", GateWords(m, gate, held), "Task 4 (Fix the parser)\nGate g2, from run 4.1: Which?")
	gate.Question = "May I deploy?"
	expect.Equal(t, "changed", GateWords(m, gate, held), "Task 4 (Fix the parser)\nGate g2: May I deploy?")
	gate.ResolvedAt, gate.Answer = noon, withdrawn
	expect.Mentions(t, "closed", GateWords(m, gate, nil), "Gate g2 was withdrawn")
}

func TestABlockedTasksMessageKeepsItsWords(t *testing.T) {
	w := atReview(t)
	expect.Equal(t, "the words", GateWords(w.messages[0], w.gates[0], []fleet.Task{w.tasks[1]}), w.messages[0].Text)
}

func TestOnlyAQuestionWithAdviceTimesOut(t *testing.T) {
	question := fleet.Gate{Kind: fleet.GateQuestion, Recommended: "approve", OpenedAt: noon}
	expect.Equal(t, "a question", TimesOutAt(question, time.Hour), noon.Add(time.Hour))
	expect.Equal(t, "by default", TimesOutAt(question, 0), time.Time{})
	never := []fleet.Gate{
		{Kind: fleet.GateQuestion},
		{Kind: fleet.GateQuestion, Recommended: "acknowledge", Finding: fleet.Filing{Key: "disk"}},
		{Kind: fleet.GateBase, Recommended: "continue"},
	}
	for kind, form := range gateForms {
		never = append(never, fleet.Gate{Kind: kind, Options: form.options, Recommended: form.options[0]})
	}
	for _, gate := range never {
		gate.OpenedAt = noon
		change, err := TimeOut(Moment{Now: noon.AddDate(1, 0, 0)}, gate, nil, time.Hour)
		expect.Equal(t, fmt.Sprintf("%+v is left alone", gate), change.Empty() && err == nil, true)
	}
}

func TestATimeoutTellsTheAgentThatNobodyAnswered(t *testing.T) {
	w := newWorld(t).add(spec())
	w.askWithAdvice(1, "approve")
	timeOut := func(after time.Duration) {
		w.commit(TimeOut(Moment{Now: noon.Add(after)}, w.gates[0], []fleet.Dossier{w.dossier(1)}, time.Hour))
	}
	timeOut(time.Hour - time.Second)
	w.expect("blocked")
	timeOut(time.Hour)
	w.expect("ready")
	expect.Mentions(t, "the note", w.tasks[1].Notes[0], "The answer is: approve\n\nNobody answered within 1h")
	expect.Equal(t, "the fate", gateFate(w.gates[0]), `Nobody answered gate g1 within 1h, so "approve" was taken.`)
}

func TestATaskThatKeepsAskingGetsAPerson(t *testing.T) {
	w := newWorld(t).add(spec())
	timesOut := func() bool {
		w.askWithAdvice(1, "this")
		w.commit(TimeOut(Moment{Now: noon.Add(time.Hour)}, w.gates[len(w.gates)-1], []fleet.Dossier{w.dossier(1)}, time.Hour))
		return len(w.openGates(1)) == 0
	}
	expect.Equal(t, "four questions", []bool{timesOut(), timesOut(), timesOut(), timesOut()}, []bool{true, true, true, false})
	w.commit(w.tryResolve(4, "this", ""))
	expect.Equal(t, "the next after an answer", timesOut(), true)
}

func TestATimeoutLeavesATaskThatIsUnderReview(t *testing.T) {
	w := atReview(t)
	w.askWithAdvice(1, "approve")
	change, err := TimeOut(Moment{Now: noon.AddDate(0, 0, 1)}, w.gates[1], []fleet.Dossier{w.dossier(1)}, time.Hour)
	expect.Equal(t, "nothing changes", change.Empty() && err == nil, true)
}

func TestRelistenBacksOffAndWarnsOnce(t *testing.T) {
	var delays []time.Duration
	var warnings int
	for failures := 1; failures <= 8; failures++ {
		delay, change := Relisten(Moment{}, "ntfy", failures, errors.New("why"))
		delays, warnings = append(delays, delay/time.Second), warnings+len(change.Events)
	}
	expect.Equal(t, "seconds", delays, []time.Duration{1, 2, 4, 8, 16, 32, 60, 60})
	expect.Equal(t, "warnings", warnings, 1)
}

package rules

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// hear records that the agent of task 1 takes replies, and has had so many notes.
func (w *world) hear(told int) {
	w.t.Helper()
	heard := spent(100)
	heard.Steerable, heard.Told, heard.Answered = true, told, true
	j := w.journal(1)
	j.recordTranscript(heard)
	w.commit(j.Change())
}

// end ends the run of task 1 with what the rules make of its agent's verdict.
func (w *world) end(v fleet.Verdict) {
	w.t.Helper()
	j := w.journal(1)
	j.recordVerdict(v)
	w.commit(j.Change())
	w.commit(w.tryFinish(j.run.ID, j.run.Verdict))
}

// nextPrompt starts task 1 again, and returns what its agent is told.
func (w *world) nextPrompt() string {
	w.t.Helper()
	w.moment.Now = w.moment.Now.Add(time.Hour)
	w.start(1)
	return prompt.ForAgent(w.tasks[1], w.runs[w.tasks[1].LastRun()], "The task", "")
}

func steered(t *testing.T, replies ...string) *world {
	w := newWorld(t).add(spec())
	w.start(1)
	w.hear(0)
	for _, reply := range replies {
		w.commit(Steer(w.moment, w.dossier(1), reply))
	}
	return w
}

func TestAReplyThatArrivesStopsNothing(t *testing.T) {
	w := steered(t, "first", "second")
	w.expect("running")
	expect.Equal(t, "it is stopped", w.dossier(1).Run.Stop != nil, false)
	w.hear(2)
	w.end(verdict(fleet.Success))
	w.expect("done")
	expect.Equal(t, "the notes that were told", w.tasks[1].Told, 2)
}

func TestEachReplyIsToldOnceHoweverTheRunEnds(t *testing.T) {
	for _, outcome := range []fleet.Outcome{fleet.Success, fleet.Failed, fleet.Hung, fleet.Lost, fleet.RateLimited} {
		t.Run(string(outcome), func(t *testing.T) {
			w := steered(t, "first", "second")
			w.hear(1)
			w.end(verdict(outcome))
			w.expect("ready")
			if outcome == fleet.Success {
				expect.Equal(t, "strikes", w.tasks[1].Strikes, 0)
			}
			next := w.nextPrompt()
			expect.Equal(t, "times that each is told", [2]int{strings.Count(next, "first"), strings.Count(next, "second")}, [2]int{0, 1})
		})
	}
}

func TestANewConversationIsToldAllReplies(t *testing.T) {
	w := steered(t, "first")
	w.hear(1)
	w.end(fleet.Verdict{Outcome: fleet.Looping, Reason: "it loops", Flaw: fleet.Spoiled})
	expect.Equal(t, "times that it is told", strings.Count(w.nextPrompt(), "first"), 1)
}

func TestAStreamCannotClaimNotesThatWereNeverSent(t *testing.T) {
	w := steered(t, "first")
	w.hear(99)
	expect.Equal(t, "told", w.dossier(1).Run.Told, 1)
}

func TestAReplyStopsARunThatCannotHearIt(t *testing.T) {
	for name, prepare := range map[string]func(*Journal){
		"its agent takes none": func(j *Journal) { j.run.Steerable = false },
		"its agent has ended":  func(j *Journal) { j.endStep("agent", fleet.Exit{Code: new(0)}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := steered(t)
			j := w.journal(1)
			prepare(j)
			w.commit(j.Change())
			w.commit(Steer(w.moment, w.dossier(1), "first"))
			expect.Equal(t, "its stop", w.dossier(1).Run.Stop.Outcome, fleet.Interrupted)
		})
	}
}

func TestAnAgentThatIsStillStartingIsStoppedOnlyIfItProvesDeaf(t *testing.T) {
	for _, takesReplies := range []bool{true, false} {
		w := newWorld(t).add(spec())
		w.start(1)
		j := w.journal(1)
		j.run.Steerable = true // Its input is open.
		heard := spent(0)
		j.recordTranscript(heard)
		w.commit(j.Change())
		w.commit(Steer(w.moment, w.dossier(1), "first"))
		run := *w.dossier(1).Run
		expect.Equal(t, "it is stopped at once", run.Stop != nil || CannotHear(run, heard) != nil, false)

		heard.Add(fleet.Item{Kind: fleet.ItemPrompted, Steerable: takesReplies})
		stop := CannotHear(run, heard)
		expect.Equal(t, "it goes on", stop == nil, takesReplies)
		if stop != nil {
			w.end(verdict(stop.Outcome))
			expect.Equal(t, "times that the next run is told", strings.Count(w.nextPrompt(), "first"), 1)
		}
	}
}

func TestAReplyThatTheAgentRejectsGoesToTheNextRun(t *testing.T) {
	w := steered(t, "first", "second")
	w.hear(2)
	heard := spent(0)
	heard.Add(fleet.Item{Kind: fleet.ItemPrompted, Steerable: true})
	heard.Add(fleet.Item{Kind: fleet.ItemTold, Notes: 2})
	heard.Add(fleet.Item{Kind: fleet.ItemUntold, Notes: 2})
	j := w.journal(1)
	j.recordTranscript(heard)
	w.commit(j.Change())
	stop := CannotHear(*w.dossier(1).Run, heard)
	if stop == nil {
		t.Fatal("the run goes on without the reply")
	}
	w.end(verdict(stop.Outcome))
	expect.Equal(t, "times that the next run is told", strings.Count(w.nextPrompt(), "second"), 1)
}

func TestAReplyInAPromptIsShownAndSaidAgainOnlyIfItWasNeverAnswered(t *testing.T) {
	for answered, again := range map[bool]int{true: 0, false: 1} {
		w := steered(t)
		w.commit(Reply(w.moment, w.dossier(1), "first"))
		w.end(verdict(fleet.Interrupted))
		expect.Equal(t, "times that the second run is told", strings.Count(w.nextPrompt(), "first"), 1)

		j := w.journal(1)
		j.run.Steps = nil
		j.runAgent(Result{Of: Action{Kind: DoBrief}})
		heard := spent(100)
		heard.Answered = answered
		j.recordTranscript(heard)
		change, err := j.Change()
		shown := slices.ContainsFunc(change.Events, func(e fleet.Event) bool { return e.Reason == "its agent is told: first" })
		expect.Equal(t, "the transcript has it", shown, true)
		w.commit(change, err)

		w.commit(Reply(w.moment, w.dossier(1), "second"))
		w.end(verdict(fleet.Interrupted))
		next := w.nextPrompt()
		expect.Equal(t, "times that each is told", [2]int{strings.Count(next, "first"), strings.Count(next, "second")}, [2]int{again, 1})
	}
}

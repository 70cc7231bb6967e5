package rules

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestEachOutcomeHasItsConsequence(t *testing.T) {
	type consequence struct {
		State   fleet.TaskState
		Strikes int
		Delay   time.Duration
	}
	for want, outcomes := range map[consequence][]fleet.Outcome{
		{fleet.TaskDone, 0, 0}: {fleet.Success},
		{fleet.TaskReady, 1, 10 * time.Second}: {
			fleet.Failed, fleet.CheckFailed, fleet.Hung, fleet.Looping, fleet.Timeout, fleet.OutOfMemory, fleet.OutputLimit,
		},
		{fleet.TaskReady, 0, 20 * time.Second}: {fleet.RateLimited, fleet.Unavailable},
		{fleet.TaskReady, 0, 0}:                {fleet.Lost, fleet.Auth},
		{fleet.TaskBlocked, 0, 0}:              {fleet.SetupFailed, fleet.OverBudget, fleet.Blocked, fleet.Cancelled},
	} {
		for _, outcome := range outcomes {
			t.Run(string(outcome), func(t *testing.T) {
				w := newWorld(t).add(service("api"))
				w.run(1, outcome)
				task := w.tasks[1]
				expect.Equal(t, "task", consequence{task.State, task.Strikes, task.Wait.Left(w.moment.Now)}, want)
				expect.Equal(t, "breaker's strikes", w.dossier(1).Breaker.Strikes, want.Strikes)
				expect.Equal(t, "run is done", w.runs[task.LastRun()].State == fleet.RunDone, outcome == fleet.Success)
			})
		}
	}
}

func TestBackoffDoublesUpToItsCap(t *testing.T) {
	for jitter, share := range map[float64]float64{0: 1, 0.5: 0.875, 1: 0.75} {
		unlimited := spec()
		unlimited.Limits.Attempts = 0
		w := newWorld(t).add(unlimited)
		w.moment.Jitter = jitter
		for i, seconds := range []float64{10, 20, 40, 80, 160, 300, 300} {
			w.run(1, fleet.Failed)
			delay := w.tasks[1].Wait.Left(w.moment.Now)
			expect.Equal(t, fmt.Sprintf("delay %d with jitter %v", i+1, jitter), delay.Seconds(), seconds*share)
		}
	}
	expect.Equal(t, "after more doublings than a duration holds", backoff(time.Second, 1000, 0), 5*time.Minute)
	expect.Equal(t, "turned off", backoff(0, 5, 1), 0)
	expect.Equal(t, "set above the cap", backoff(time.Hour, 3, 0), time.Hour)
}

func service(name string) fleet.Spec {
	s := spec()
	s.Service = name
	return s
}

func TestTheLastStrikeBlocksAndOpensTheBreaker(t *testing.T) {
	w := newWorld(t).add(service("api"), service("api"), service("web"))
	w.run(1, fleet.Failed, fleet.Hung)
	w.run(2, fleet.Failed, fleet.Failed)
	expect.Equal(t, "alerts before any task's last strike", w.raised, 0)

	w.start(2)
	w.run(1, fleet.CheckFailed)
	w.expect("blocked running ready")
	expect.Mentions(t, "question", w.openGates(1)[0].Question, "3 attempts failed; the last: the cause")
	expect.Equal(t, "open for api, and for web", []bool{w.dossier(2).Breaker.Open(), w.dossier(3).Breaker.Open()}, []bool{true, false})

	w.finish(2, verdict(fleet.Failed))
	expect.Equal(t, "alerts after a second task's last strike", w.raised, 1)
	expect.Equal(t, "task blamed", w.dossier(2).Breaker.Task, 1)
}

func TestWhatClosesABreaker(t *testing.T) {
	for name, c := range map[string]struct {
		service string
		act     func(*world)
		closes  bool
	}{
		"another task's success":    {"api", func(w *world) { w.finish(2, verdict(fleet.Success)) }, true},
		"a retry":                   {"api", func(w *world) { w.retry(1) }, true},
		"a reset":                   {"api", func(w *world) { w.commit(ResetBreakers(w.moment, w.dossier(1).Breaker)) }, true},
		"cancelling one of several": {"api", func(w *world) { w.cancel(1) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).add(service(c.service), service(c.service))
			w.start(2)
			w.run(1, fleet.Failed, fleet.Failed, fleet.Failed)
			c.act(w)
			b := w.dossier(1).Breaker
			expect.Equal(t, "closed, and cleared", []bool{!b.Open(), b.Strikes == 0}, []bool{c.closes, c.closes})
		})
	}
}

func TestUptimeEarnsNoAttempts(t *testing.T) {
	w := newWorld(t).add(spec())
	for range 3 {
		w.start(1)
		w.pass(time.Hour)
		w.finish(1, verdict(fleet.Failed))
	}
	w.expect("blocked")
}

func TestInterruptionsNeitherCostNorRefundAttempts(t *testing.T) {
	w := newWorld(t).add(spec())
	w.run(1, fleet.Failed, fleet.Lost, fleet.Failed, fleet.RateLimited, fleet.Unavailable, fleet.RateLimited)
	w.expect("ready")
	w.run(1, fleet.Failed)
	w.expect("blocked")
}

func TestTheThirdLossInARowBlocks(t *testing.T) {
	w := newWorld(t).add(spec())
	w.run(1, fleet.Lost, fleet.Lost, fleet.RateLimited, fleet.Lost, fleet.Lost)
	w.expect("ready")
	w.run(1, fleet.Lost)
	w.expect("blocked")
	expect.Equal(t, "strikes, interventions and alerts", []int{w.tasks[1].Strikes, w.tasks[1].Interventions, w.raised}, []int{0, 5, 0})
}

func TestRoundsThatChangeNothingEndEvenUnlimitedAttempts(t *testing.T) {
	for changing, want := range map[bool]string{false: "blocked", true: "ready"} {
		unlimited := spec()
		unlimited.Limits.Attempts = 0
		w := newWorld(t).add(unlimited)
		for round := range maxRepeats {
			w.start(1)
			j := w.journal(1)
			j.task.Work.Files = fmt.Sprint("tree", round*count(changing))
			w.commit(j.Change())
			w.finish(1, verdict(fleet.CheckFailed))
		}
		w.expect(want)
	}
}

func TestWhatTheNextRunInherits(t *testing.T) {
	chat := fleet.Conversation{ID: "chat", Usage: spent(200).Usage(), Failed: true}
	for name, c := range map[string]struct {
		flaw         fleet.Flaw
		conversation fleet.Conversation
		strikes      int
		setback      string
	}{
		"sound":     {"", chat, 2, "the second cause"},
		"spoiled":   {fleet.Spoiled, fleet.Conversation{}, 2, "the second cause"},
		"forgotten": {fleet.Forgotten, fleet.Conversation{}, 1, "the cause"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).add(spec())
			w.run(1, fleet.CheckFailed)
			w.start(1)
			w.finish(1, fleet.Verdict{Outcome: fleet.Failed, Reason: "the second cause", Flaw: c.flaw})
			expect.Equal(t, "conversation", w.tasks[1].Conversation, c.conversation)
			expect.Equal(t, "strikes", w.tasks[1].Strikes, c.strikes)
			expect.Mentions(t, "setback", w.tasks[1].Setback, c.setback)
			w.start(1)
			expect.Equal(t, "resumed", w.dossier(1).Run.Resumed, c.flaw == "")
		})
	}
}

// Otherwise a CLI that always says it has forgotten the conversation would be restarted for ever.
func TestForgettingANewConversationIsAStrike(t *testing.T) {
	w := newWorld(t).add(spec())
	w.start(1)
	w.finish(1, fleet.Verdict{Outcome: fleet.Failed, Reason: "no such session", Flaw: fleet.Forgotten})
	expect.Equal(t, "strikes", w.tasks[1].Strikes, 1)
}

func TestAnEvictedRunMovesNothing(t *testing.T) {
	for _, outcome := range []fleet.Outcome{fleet.Success, fleet.Failed, fleet.Lost} {
		t.Run(string(outcome), func(t *testing.T) {
			w := newWorld(t).add(spec(), spec(1))
			w.start(1)
			evicted := w.tasks[1].LastRun()
			w.cancel(1)
			w.retry(1)
			w.refuses(w.tryStart(1))

			w.finish(1, verdict(outcome))
			w.expect("ready pending")
			expect.Equal(t, "outcome", w.runs[evicted].Verdict.Outcome, fleet.Cancelled)
			expect.Equal(t, "strikes and losses", w.tasks[1].Strikes+w.tasks[1].Losses, 0)
			w.refuses(w.tryFinish(evicted, verdict(outcome)))

			w.start(1)
			w.refuses(w.tryFinish(evicted, verdict(outcome)))
		})
	}
}

func TestNoSuccessBeforeTheWorkIsSaved(t *testing.T) {
	w := newWorld(t).add(spec())
	w.start(1)
	w.refuses(w.tryFinish(w.tasks[1].LastRun(), verdict(fleet.Success)))
}

func TestFindingsThatAPersonHasAnsweredBlockNoCrash(t *testing.T) {
	s := spec()
	s.Part.OnFailure = fleet.Block
	w := newWorld(t).add(s)
	w.run(1, fleet.Rejected)
	expect.Equal(t, "after its findings", w.tasks[1].State, fleet.TaskBlocked)
	w.retry(1)
	w.run(1, fleet.Hung)
	expect.Equal(t, "after a hang", w.tasks[1].State, fleet.TaskReady)
}

func TestABlockedTaskIsToldOnce(t *testing.T) {
	for name, c := range map[string]struct {
		service  string
		outcomes []fleet.Outcome
		kind     string
		alerts   int
	}{
		"its attempts are used up": {"", []fleet.Outcome{fleet.Failed, fleet.Failed, fleet.Failed}, "gate_open", 0},
		"its setup fails":          {"", []fleet.Outcome{fleet.SetupFailed}, "gate_open", 0},
		"its budget is spent":      {"", []fleet.Outcome{fleet.OverBudget}, "gate_open", 0},
		"it holds others back":     {"api", []fleet.Outcome{fleet.Failed, fleet.Failed, fleet.Failed}, BreakerAlert, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := spec()
			s.Service = c.service
			w := newWorld(t).add(s)
			w.run(1, c.outcomes...)
			if len(w.messages) != 1 {
				t.Fatalf("the messages are %v", w.messages)
			}
			m := w.messages[0]
			expect.Equal(t, "its type", m.Type, c.kind)
			expect.Equal(t, "it is about a gate", m.Gate != 0 && strings.Contains(m.Text, "is blocked: "), true)
			expect.Equal(t, "it speaks of a breaker", strings.Contains(m.Text, "breaker"), c.service != "")
			expect.Equal(t, "alerts", len(w.alerts), c.alerts)
		})
	}
}

package rules

import (
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func lands(l fleet.Landing) fleet.Spec {
	s := spec()
	s.Landing = l
	return s
}

var intoMain = fleet.Landing{Into: "main"}

func (w *world) tryAsk(by fleet.Actor, held ...fleet.TaskID) (fleet.Change, error) {
	m := w.moment
	m.Actor = by
	gate := fleet.Gate{ID: fleet.GateID(len(w.gates) + 1), Question: "Which?", Options: []string{"a", "b", "cancel"}}
	return Ask(m, gate, w.dossiers(held, w.dossier))
}

func (w *world) tryResolve(gate fleet.GateID, option, note string) (fleet.Change, error) {
	g := w.gates[gate-1]
	return Resolve(w.moment, g, w.dossiers(g.Tasks, w.dossier), option, note)
}

// resolve answers the oldest gate of the first task.
func (w *world) resolve(option string) {
	w.t.Helper()
	w.commit(w.tryResolve(w.openGates(1)[0].ID, option, ""))
}

func (w *world) tryAdvance(id fleet.TaskID, found fleet.Target) (fleet.Change, error) {
	return AdvanceLanding(w.moment, w.dossier(id), w.tasks[id].Candidate.Passed.Merge, found)
}

func runOf(w *world, id fleet.TaskID) fleet.Actor {
	return fleet.Actor{Kind: fleet.ByRun, Run: w.tasks[id].LastRun()}
}

func TestEachOptionOfEachGate(t *testing.T) {
	budgeted := spec()
	budgeted.Limits.Budget.Tokens = 100
	blocks := map[fleet.GateKind]func(*world){
		fleet.GateFailure: func(w *world) { w.add(spec()).run(1, fleet.Failed, fleet.Failed, fleet.Failed) },
		fleet.GateBudget:  func(w *world) { w.add(budgeted).run(1, fleet.OverBudget) },
		fleet.GateLanding: func(w *world) { w.add(lands(intoMain)).run(1, fleet.Success, fleet.SetupFailed) },
		fleet.GateReview:  func(w *world) { w.add(lands(fleet.Landing{Into: "main", Human: true})).run(1, fleet.Success) },
		fleet.GateTakeover: func(w *world) {
			w.add(spec()).run(1, fleet.Success)
			w.commit(TakeOver(w.moment, w.dossier(1)))
		},
	}
	for kind, leads := range map[fleet.GateKind]string{
		fleet.GateFailure:  "retry:ready cancel:cancelled",
		fleet.GateBudget:   "extend:ready cancel:cancelled",
		fleet.GateLanding:  "retry:candidate keep:done cancel:cancelled",
		fleet.GateReview:   "approve:candidate reject:ready keep:done cancel:cancelled",
		fleet.GateTakeover: "done:ready hand-back:ready cancel:cancelled",
	} {
		for i, lead := range strings.Fields(leads) {
			t.Run(string(kind)+"/"+lead, func(t *testing.T) {
				w := newWorld(t)
				blocks[kind](w)
				option, state, _ := strings.Cut(lead, ":")
				gate := w.openGates(1)[0]
				expect.Equal(t, "the gate", []string{string(gate.Kind), gate.Options[i]}, []string{string(kind), option})
				w.resolve(option)
				w.expect(state)
				if state == "ready" {
					expect.Equal(t, "how it is over budget", overspent(w.tasks[1], fleet.Usage{}), "")
					expect.Equal(t, "its breaker is open", w.dossier(1).Breaker.Open(), false)
				}

				again, err := w.tryResolve(gate.ID, strings.ToUpper(option), "")
				expect.Equal(t, "the same answer again changes nothing", again.Empty() && err == nil, true)
				w.refuses(w.tryResolve(gate.ID, gate.Options[(i+1)%len(gate.Options)], ""))
				w.refuses(w.tryResolve(gate.ID, option, "and a new note"))
			})
		}
	}
}

func TestATaskGoesOnWhenItsLastGateIsResolved(t *testing.T) {
	w := newWorld(t).add(spec(), spec(), spec())
	w.start(1)
	w.commit(w.tryAsk(ada, 1, 2))
	w.commit(w.tryAsk(ada, 2))
	w.finish(1, verdict(fleet.Success))
	w.expect("blocked blocked ready")
	expect.Equal(t, "the evicted run", w.runs[w.tasks[1].LastRun()].Verdict.Outcome, fleet.Interrupted)

	w.commit(w.tryResolve(1, "b", "because"))
	w.expect("ready blocked ready")
	expect.Mentions(t, "its note", w.tasks[1].Notes[0], "Which?\nThe answer is: b\n\nbecause")
	w.commit(w.tryResolve(2, "cancel", ""))
	w.expect("ready cancelled ready")
}

func TestARunThatAsks(t *testing.T) {
	for outcome, want := range map[fleet.Outcome]fleet.Outcome{
		fleet.Success: fleet.Blocked, fleet.Failed: fleet.Blocked, fleet.Hung: fleet.Blocked, fleet.RateLimited: fleet.RateLimited,
	} {
		for _, answeredFirst := range []bool{false, true} {
			w := newWorld(t).add(spec())
			w.start(1)
			w.commit(w.tryAsk(runOf(w, 1), 1))
			w.expect("running")
			if answeredFirst {
				w.resolve("a")
			}
			w.finish(1, verdict(outcome))
			if !answeredFirst {
				w.expect("blocked")
				w.resolve("a")
			}
			w.expect("ready")
			expect.Equal(t, "its outcome", w.runs[w.tasks[1].LastRun()].Verdict.Outcome, want)
			expect.Equal(t, "strikes and gates", []int{w.tasks[1].Strikes, len(w.gates)}, []int{0, 1})
		}
	}
}

func TestWhatAFailedLandingCosts(t *testing.T) {
	reviewed := fleet.Landing{Into: "main", Reviewer: new(profile("codex"))}
	for name, c := range map[string]struct {
		landing  fleet.Landing
		outcomes []fleet.Outcome
		state    string
		strikes  int
	}{
		"a conflict":         {intoMain, []fleet.Outcome{fleet.Conflicted}, "ready", 1},
		"a check":            {intoMain, []fleet.Outcome{fleet.CheckFailed}, "ready", 1},
		"a reboot":           {intoMain, []fleet.Outcome{fleet.Lost}, "candidate", 0},
		"a rejection":        {reviewed, []fleet.Outcome{fleet.Rejected}, "ready", 1},
		"a reviewer's limit": {reviewed, []fleet.Outcome{fleet.RateLimited}, "candidate", 0},
		"a reviewer's crash": {reviewed, []fleet.Outcome{fleet.Failed, fleet.Hung}, "candidate", 0},
		"three of those":     {reviewed, []fleet.Outcome{fleet.Failed, fleet.Hung, fleet.Failed}, "blocked", 0},
		"three rejections": {
			reviewed, []fleet.Outcome{fleet.Rejected, fleet.Success, fleet.Rejected, fleet.Success, fleet.Rejected}, "blocked", 3,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := lands(c.landing)
			s.Limits.Attempts, s.Service = 10, "api"
			w := newWorld(t).add(s)
			w.run(1, append([]fleet.Outcome{fleet.Success}, c.outcomes...)...)
			w.expect(c.state)
			expect.Equal(t, "strikes", w.tasks[1].Strikes, c.strikes)
			expect.Equal(t, "its breaker is open", w.dossier(1).Breaker.Open(), c.strikes == 3)
			expect.Equal(t, "its own account is paused", w.accounts["claude"].Pause != nil, false)
		})
	}
}

func TestNothingComesBetweenTheIntentToMoveAndItsResult(t *testing.T) {
	w := newWorld(t).add(lands(intoMain), spec(1))
	w.run(1, fleet.Success, fleet.Success)
	w.commit(w.tryAdvance(1, fleet.Target{Hold: "it is dirty"}))
	expect.Equal(t, "alerts while it waits", len(w.alerts), 1)
	w.commit(w.tryAdvance(1, fleet.Target{}))
	w.expect("validating pending")

	w.refuses(Cancel(w.moment, w.dossier(1)))
	w.refuses(Reply(w.moment, w.dossier(1), "more"))
	w.refuses(TakeOver(w.moment, w.dossier(1)))
	w.refuses(w.tryAsk(ada, 1))

	w.commit(w.tryAdvance(1, fleet.Target{Moved: true, Has: true}))
	w.expect("done ready")
	expect.Equal(t, "its evidence", w.tasks[1].Proof.Commit, "1.L1")
	expect.Equal(t, "alerts", len(w.alerts), 0)
}

func TestNothingResumesWhatAPersonHasOpen(t *testing.T) {
	w := newWorld(t).add(spec())
	w.run(1, fleet.Failed)
	w.commit(TakeOver(w.moment, w.dossier(1)))
	open := w.dossier(1)
	open.Attended = true
	w.refuses(plainRetry(w.moment, open, ""))
	w.refuses(Reply(w.moment, open, "more"))
	w.refuses(Resolve(w.moment, w.gates[0], []fleet.Dossier{open}, fleet.OptionHandBack, ""))

	w.resolve(fleet.OptionDone)
	w.run(1, fleet.CheckFailed)
	w.resolve(fleet.OptionAccept)
	w.run(1, fleet.Success)
	expect.Equal(t, "its checks were waived", w.tasks[1].Proof.Waived, true)
	expect.Equal(t, "the agent of that run", w.runs[w.tasks[1].LastRun()].Agent, fleet.Plain)
}

func TestAnAnswerAboutACandidateReachesItsAgent(t *testing.T) {
	w := newWorld(t).add(lands(fleet.Landing{Into: "main", Human: true}))
	w.run(1, fleet.Success)
	w.commit(w.tryAsk(ada, 1))
	w.commit(w.tryResolve(2, "a", ""))
	w.expect("ready")
}

package rules

import (
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
	"github.com/midwatch/midwatch/internal/rules/watch"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestPickPassesOverWhatIsFull(t *testing.T) {
	task := func(id fleet.TaskID, account, pool string) fleet.Task {
		return fleet.Task{ID: id, Spec: fleet.Spec{Agent: profile(account), Pool: pool}}
	}
	queue := []fleet.Task{task(1, "claude", ""), task(2, "claude", ""), task(3, "codex", "gpu"), task(4, "", "gpu"), task(5, "", "")}
	oneRun, oneGPU := map[string]int{"claude": 1}, map[string]int{"gpu": 1}
	for name, c := range map[string]struct {
		capacity Capacity
		picked   ids
		full     fleet.Full
	}{
		"no limits": {Capacity{}, ids{1, 2, 3, 4, 5}, fleet.Full{}},
		"max_runs":  {Capacity{AccountRuns: oneRun}, ids{1, 3, 4, 5}, fleet.Full{}},
		"a full account": {
			Capacity{AccountRuns: oneRun, Live: []fleet.Seat{{Account: "claude"}}},
			ids{3, 4, 5},
			fleet.Full{Records: []string{"claude"}},
		},
		"a pool": {Capacity{PoolSizes: oneGPU}, ids{1, 2, 3, 5}, fleet.Full{}},
		"a full pool": {
			Capacity{PoolSizes: oneGPU, Live: []fleet.Seat{{Pool: "gpu"}}},
			ids{1, 2, 5},
			fleet.Full{Pools: []string{"gpu"}},
		},
		"the daily cap":  {Capacity{Daily: fleet.Budget{Tokens: 100}, Spent: spent(100).Usage()}, ids{4, 5}, fleet.Full{Models: true}},
		"under that cap": {Capacity{Daily: fleet.Budget{Tokens: 100}, Spent: spent(99).Usage()}, ids{1, 2, 3, 4, 5}, fleet.Full{}},
		"a paused fleet": {Capacity{Accounts: fleet.Accounts{fleet.FleetRecord: {Pause: &fleet.Pause{}}}}, nil, fleet.Full{}},
	} {
		t.Run(name, func(t *testing.T) {
			c.capacity.Now = noon
			var picked ids
			for _, t := range c.capacity.Pick(queue) {
				picked = append(picked, t.ID)
			}
			expect.Equal(t, "picked", picked, c.picked)
			expect.Equal(t, "full", c.capacity.Full(), c.full)
		})
	}
}

func TestReservationsLearnFromPeaks(t *testing.T) {
	for name, c := range map[string]struct {
		learns bool
		peaks  []units.Size
		want   units.Size
	}{
		"too few runs":    {true, []units.Size{2000, 2000}, 512},
		"a large agent":   {true, []units.Size{1900, 2000, 2100}, 2200},
		"one odd build":   {true, []units.Size{200, 9000, 200}, 220},
		"short runs":      {true, []units.Size{5, 5, 5}, 128},
		"old peaks go":    {true, []units.Size{9000, 9000, 200, 200, 200, 200, 200, 200, 200, 200, 200}, 220},
		"set by its user": {false, []units.Size{2000, 2000, 2000}, 512},
	} {
		t.Run(name, func(t *testing.T) {
			s := spec()
			s.Agent.Reserve = 512 * units.MiB
			s.Agent.Learns = c.learns
			w := newWorld(t).add(s)
			var sizes Sizes
			for _, peak := range c.peaks {
				w.start(1)
				j := w.journal(1)
				j.run.Peak, j.run.Answered = peak*units.MiB, true
				sizes.Learn(j.run)
				w.finish(1, verdict(fleet.Success))
				w.retry(1)
			}
			expect.Equal(t, "reservation", sizes.Of(w.tasks[1]).Memory, c.want*units.MiB)
			elsewhere := w.tasks[1]
			elsewhere.Spec.Place.GitDir = "/another/.git"
			expect.Equal(t, "reservation in another project", sizes.Of(elsewhere).Memory, 512*units.MiB)
		})
	}
}

func TestFallback(t *testing.T) {
	for name, c := range map[string]struct {
		refusal     fleet.Verdict
		otherPaused bool
		want        string
	}{
		"a usage limit":   {quota(noon.Add(time.Hour)), false, "codex"},
		"a bad login":     {verdict(fleet.Auth), false, "codex"},
		"a blip":          {verdict(fleet.Unavailable), false, "claude"},
		"nowhere to turn": {quota(noon.Add(time.Hour)), true, "claude"},
	} {
		t.Run(name, func(t *testing.T) {
			s := spec()
			s.Agent.Prompt = "You review."
			s.Fallbacks = fleet.Fallbacks{profile("codex")}
			w := newWorld(t).add(s)
			if c.otherPaused {
				w.accounts["codex"] = fleet.Account{Name: "codex", Pause: &fleet.Pause{}}
			}
			w.start(1)
			c.refusal.Result = "I have done half."
			w.finish(1, c.refusal)
			w.commit(w.capacity().FallBack(w.moment, []fleet.Task{w.tasks[1]}), nil)

			task := w.tasks[1]
			expect.Equal(t, "agent", task.Spec.Agent.Name, c.want)
			expect.Equal(t, "keeps its conversation", task.Conversation.ID != "", c.want == "claude")
			if c.want == "codex" {
				for _, part := range []string{"You review.", "fix it", "taking over from another agent (claude)", "I have done half."} {
					expect.Mentions(t, "prompt", prompt.ForAgent(task, fleet.Run{}, "fix it", ""), part)
				}
				expect.Equal(t, "started", w.admit(), ids{1})
			}
		})
	}
}

func TestATaskFallsBackAgainOnceItsFirstLimitIsOver(t *testing.T) {
	s := spec()
	s.Fallbacks = fleet.Fallbacks{profile("codex")}
	w := newWorld(t).add(s)
	for _, want := range []string{"codex", "claude"} {
		w.start(1)
		w.finish(1, quota(w.moment.Now.Add(time.Hour)))
		w.commit(w.capacity().FallBack(w.moment, []fleet.Task{w.tasks[1]}), nil)
		expect.Equal(t, "agent", w.tasks[1].Spec.Agent.Name, want)
		w.pass(2 * time.Hour)
	}
}

func TestATaskLeavesADeadFallback(t *testing.T) {
	for name, c := range map[string]struct {
		refusal fleet.Verdict
		after   time.Duration
		resumed bool
		want    string
	}{
		"its limit holds":      {quota(noon.Add(time.Hour)), time.Minute, false, "codex"},
		"its limit has reset":  {quota(noon.Add(time.Hour)), 2 * time.Hour, false, "claude"},
		"its limit is resumed": {quota(noon.Add(time.Hour)), time.Minute, true, "claude"},
		"its login is bad":     {verdict(fleet.Auth), 2 * time.Hour, false, "codex"},
		"its login is resumed": {verdict(fleet.Auth), time.Second, true, "claude"},
	} {
		t.Run(name, func(t *testing.T) {
			s := spec()
			s.Fallbacks = fleet.Fallbacks{profile("codex")}
			w := newWorld(t).add(s)
			fallBack := func() { w.commit(w.capacity().FallBack(w.moment, []fleet.Task{w.tasks[1]}), nil) }
			w.start(1)
			w.finish(1, c.refusal)
			fallBack()
			w.pass(c.after)
			w.run(1, fleet.Auth)
			if c.resumed {
				w.commit(ProbeNow(w.moment, w.accounts["claude"]))
			}
			fallBack()
			expect.Equal(t, "agent", w.tasks[1].Spec.Agent.Name, c.want)
			expect.Equal(t, "starts", len(w.admit()) == 1, c.want == "claude")
		})
	}
}

func TestBudgetsSpanRuns(t *testing.T) {
	s := spec()
	s.Limits.Attempts = 0
	s.Limits.Budget.Tokens = 250
	w := newWorld(t).add(s)
	w.run(1, fleet.Failed, fleet.Lost) // Each uses 100 tokens.

	expect.Equal(t, "just under", OverBudget(w.tasks[1], spent(49), ""), nil)
	expect.Mentions(t, "at the cap", OverBudget(w.tasks[1], spent(50), "").Reason, "250 tokens, and max_tokens is 250")
	expect.Equal(t, "with no usage reported", OverBudget(w.tasks[1], new(watch.Transcript), ""), nil)
	expect.Equal(t, "over the fleet's", OverBudget(w.tasks[1], spent(1), "the day").Outcome, fleet.OverBudget)

	w.run(1, fleet.RateLimited)
	w.expect("blocked")
	w.refuses(plainRetry(w.moment, w.dossier(1), ""))
	raised := w.dossier(1)
	raised.Task.Spec.Limits.Budget.Tokens = 301
	w.commit(plainRetry(w.moment, raised, ""))
	w.run(1, fleet.Success)
	w.expect("done")
}

func TestTheRemedyNamesTheBudgetThatWasReached(t *testing.T) {
	heard := spent(100)
	for want, c := range map[string]struct{ own, daily fleet.Budget }{
		"--max-tokens":          {own: fleet.Budget{Tokens: 100}},
		"host.max_daily_tokens": {daily: fleet.Budget{Tokens: 100}},
	} {
		task := fleet.Task{Spec: fleet.Spec{Limits: fleet.Limits{Budget: c.own}}}
		stop := OverBudget(task, heard, Capacity{Daily: c.daily, Spent: heard.Usage()}.OverDaily())
		w := newWorld(t).add(spec())
		w.start(1)
		j := w.journal(1)
		j.recordVerdict(watch.JudgeAgent(watch.Ending{Exit: fleet.Exit{Stop: stop}}, heard))
		expect.Mentions(t, "remedy", j.run.Verdict.Remedy, want)
	}
}

func TestPauseAndResume(t *testing.T) {
	w := queued(t, 2)
	w.start(1)
	state := func() fleet.RunState { return w.dossier(1).Run.State }
	for _, id := range w.ids() {
		w.commit(Pause(w.moment, w.dossier(id), fleet.PauseOrder{}))
	}
	expect.Equal(t, "the run", state(), fleet.RunPaused)
	expect.Equal(t, "started", w.admit(), nil)

	w.commit(PauseFleet(w.moment, w.accounts.Get(fleet.FleetRecord), fleet.PauseOrder{}))
	w.commit(Pause(w.moment, w.dossier(1), fleet.PauseOrder{Resume: true}))
	expect.Equal(t, "the run while the fleet is paused", state(), fleet.RunPaused)

	w.finish(1, verdict(fleet.Success)) // The agent may have been exiting just as it was paused.
	w.refuses(Pause(w.moment, w.dossier(1), fleet.PauseOrder{}))
}

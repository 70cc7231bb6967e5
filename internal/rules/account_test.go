package rules

import (
	"slices"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func quota(resetsAt time.Time) fleet.Verdict {
	return fleet.Verdict{Outcome: fleet.RateLimited, Cause: fleet.Quota, Reason: "the limit", ResetsAt: resetsAt}
}

func queued(t expect.Tester, n int) *world {
	return newWorld(t).add(slices.Repeat([]fleet.Spec{spec()}, n)...)
}

func (w *world) pass(d time.Duration) { w.moment.Now = w.moment.Now.Add(d) }

func (w *world) pauseLeft() time.Duration {
	const record = "claude"
	w.t.Helper()
	if w.accounts[record].Pause == nil {
		w.t.Fatalf("%s is not paused", record)
	}
	return w.accounts[record].Pause.Wait.Left(w.moment.Now)
}

// admit starts the tasks that the daemon would start, and returns their ids.
func (w *world) admit() (started ids) {
	var queue []fleet.Task
	for _, id := range w.ids() {
		if t := w.tasks[id]; t.State == fleet.TaskReady && !t.Live && !t.Paused && t.Wait.Left(w.moment.Now) == 0 {
			queue = append(queue, t)
		}
	}
	for _, t := range w.capacity().Pick(queue) {
		w.tasks[t.ID] = t // It has been given its account.
		w.start(t.ID)
		started = append(started, t.ID)
	}
	return started
}

// admitFor admits once a second, and returns how many runs are live at the end.
func (w *world) admitFor(seconds int) int {
	for range seconds {
		w.admit()
		w.pass(time.Second)
	}
	return len(w.capacity().Live)
}

func (w *world) hearAnswer(id fleet.TaskID) {
	j := w.journal(id)
	d := w.dossier(id)
	j.run.Answered = true
	j.TellAccounts(d.Account, d.Agent)
	w.commit(j.Change())
}

func TestHowLongAnAccountIsPaused(t *testing.T) {
	for name, c := range map[string]struct {
		verdict fleet.Verdict
		want    time.Duration
		alerts  int
	}{
		"until its reset":        {quota(noon.Add(5 * time.Hour)), 5*time.Hour + 5*time.Second, 0},
		"a weekly limit":         {quota(noon.Add(72 * time.Hour)), 72*time.Hour + 5*time.Second, 1},
		"a reset just past":      {quota(noon.Add(-3 * time.Minute)), time.Minute, 0},
		"no stated reset":        {quota(time.Time{}), time.Minute, 0},
		"a reset a year away":    {quota(noon.AddDate(1, 0, 0)), time.Minute, 0},
		"a bad login":            {verdict(fleet.Auth), time.Minute, 1},
		"throttling, or a fault": {verdict(fleet.Unavailable), 10 * time.Second, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := queued(t, 2)
			w.start(1)
			w.finish(1, c.verdict)
			expect.Equal(t, "pause", w.pauseLeft(), c.want)
			expect.Equal(t, "strikes and alerts", []int{w.tasks[1].Strikes, w.raised}, []int{0, c.alerts})
			w.pass(c.want - 1)
			expect.Equal(t, "started just before its end", w.admit(), nil)
			w.pass(1)
			expect.Equal(t, "started at its end", len(w.admit()), 1)
		})
	}
}

func TestOneProbeAndThenARamp(t *testing.T) {
	w := queued(t, 40)
	w.start(1)
	w.finish(1, quota(noon.Add(time.Hour)))
	w.pass(2 * time.Hour)
	expect.Equal(t, "live while the probe has no answer", w.admitFor(60), 1)
	expect.Equal(t, "the probe resumes its conversation", w.dossier(1).Run.Resumed, true)

	w.hearAnswer(1)
	for _, want := range []int{2, 4, 8, 16} {
		expect.Equal(t, "started at one moment", len(w.admit()), 1)
		expect.Equal(t, "live after a step", w.admitFor(10), want)
	}
	expect.Equal(t, "live after the ramp", w.admitFor(11), 40)
}

func TestAFrozenRunIsNoProbe(t *testing.T) {
	for name, refusal := range map[string]fleet.Verdict{
		"a limit":              quota(time.Time{}),
		"throttled to one run": verdict(fleet.RateLimited),
	} {
		t.Run(name, func(t *testing.T) {
			w := queued(t, 3)
			w.start(1)
			w.finish(1, refusal)
			w.pass(w.pauseLeft())
			w.commit(Pause(w.moment, w.dossier(w.admit()[0]), fleet.PauseOrder{}))
			expect.Equal(t, "probing", w.capacity().Probing("claude"), false)
			expect.Equal(t, "live, with one more probe", w.admitFor(10), 2)
			expect.Equal(t, "probing then", w.capacity().Probing("claude"), true)
		})
	}
}

func TestRunsThatFailTogetherAreOneIncident(t *testing.T) {
	w := queued(t, 10)
	w.admit()
	w.pass(time.Second)
	for _, id := range w.ids() {
		w.finish(id, verdict(fleet.Auth))
	}
	expect.Equal(t, "pause", w.pauseLeft(), time.Minute)

	for _, minutes := range []int{2, 4, 8, 16, 30, 30} {
		w.pass(w.pauseLeft())
		w.finish(w.admit()[0], verdict(fleet.Auth))
		expect.Equal(t, "pause after a refused probe", w.pauseLeft(), time.Duration(minutes)*time.Minute)
	}
	expect.Equal(t, "alerts", w.raised, 1)
	expect.Equal(t, "needs a person", Queue{Capacity: w.capacity()}.NeedsPerson(w.tasks[2]), true)

	w.commit(ProbeNow(w.moment, w.accounts["claude"]))
	expect.Equal(t, "needs a person after a resume", Queue{Capacity: w.capacity()}.NeedsPerson(w.tasks[2]), false)
	w.hearAnswer(w.admit()[0])
	expect.Equal(t, "open alerts after an answer", len(w.alerts), 0)
}

func TestAProbeThatIsAnsweredAndThenRefusedBacksOff(t *testing.T) {
	limit := quota(time.Time{})
	for name, c := range map[string]struct {
		then    func(w *world, probe fleet.TaskID)
		minutes []int
	}{
		"it is refused": {func(w *world, probe fleet.TaskID) { w.finish(probe, limit) }, []int{2, 4, 8}},
		"a run beside it is refused first": {func(w *world, probe fleet.TaskID) {
			w.pass(time.Second) // Starts on a ramp are spaced.
			other := w.admit()[0]
			w.pass(time.Second)
			w.finish(other, limit)
			w.finish(probe, limit)
		}, []int{2, 4, 8}},
		"it succeeds, and the next is refused": {func(w *world, probe fleet.TaskID) {
			w.finish(probe, verdict(fleet.Success))
			w.finish(w.admit()[0], limit)
		}, []int{1, 1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			w := queued(t, 5)
			w.start(1)
			w.finish(1, limit)
			for _, want := range c.minutes {
				w.pass(w.pauseLeft())
				probe := w.admit()[0]
				w.hearAnswer(probe)
				c.then(w, probe)
				expect.Equal(t, "pause", w.pauseLeft(), time.Duration(want)*time.Minute)
			}
		})
	}
}

func TestAnOldRunsSuccessDoesNotEndAPause(t *testing.T) {
	w := queued(t, 2)
	w.admit()
	w.pass(time.Second)
	w.finish(1, quota(noon.Add(time.Hour)))
	w.finish(2, verdict(fleet.Success))
	expect.Equal(t, "paused", w.pauseLeft() > 59*time.Minute, true)
}

func TestALongOutageAlertsOnce(t *testing.T) {
	w := queued(t, 2)
	for w.moment.Now.Before(noon.Add(2 * time.Hour)) {
		for _, id := range w.admit() {
			w.finish(id, verdict(fleet.Unavailable))
			expect.Equal(t, "alerts", w.raised, count(w.moment.Now.Sub(noon) >= longOutage))
		}
		w.pass(10 * time.Second)
	}
	expect.Equal(t, "strikes", w.tasks[1].Strikes+w.tasks[2].Strikes, 0)
}

func TestThrottlingHalvesConcurrencyWhichRecovers(t *testing.T) {
	w := queued(t, 30)
	for id := range fleet.TaskID(8) {
		w.start(id + 1)
	}
	w.pass(time.Second)
	for id := range fleet.TaskID(8) {
		w.finish(id+1, verdict(fleet.RateLimited))
	}
	w.pass(w.pauseLeft())
	w.hearAnswer(w.admit()[0])
	expect.Equal(t, "live at first", w.admitFor(119), 4)
	expect.Equal(t, "live two minutes later", w.admitFor(120), 5)
	w.pass(time.Hour)
	expect.Equal(t, "live after an hour", w.admitFor(1), 30)
}

func TestARefusalIsAStrikeOnlyWhileOthersSucceed(t *testing.T) {
	for name, c := range map[string]struct {
		refusal fleet.Verdict
		others  fleet.Outcome
		strikes int
	}{
		"it alone is refused":   {verdict(fleet.Unavailable), fleet.Success, 1},
		"all are refused":       {verdict(fleet.Unavailable), fleet.Unavailable, 0},
		"a limit is never its":  {quota(time.Time{}), fleet.Success, 0},
		"throttled twice, only": {verdict(fleet.RateLimited), fleet.Success, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := queued(t, 2)
			w.start(1)
			w.finish(1, c.refusal)
			w.pass(time.Hour)
			w.run(2, c.others)
			w.pass(time.Hour)
			w.start(1)
			w.finish(1, c.refusal)
			expect.Equal(t, "strikes", w.tasks[1].Strikes, c.strikes)
		})
	}
}

func TestAnOutageGivesOneStrikeAtMost(t *testing.T) {
	w := queued(t, 2)
	w.run(1, fleet.Unavailable)
	w.pass(time.Hour)
	w.run(2, fleet.Success)
	w.pass(time.Hour)
	w.run(1, slices.Repeat([]fleet.Outcome{fleet.Unavailable}, 5)...)
	expect.Equal(t, "strikes", w.tasks[1].Strikes, 1)
	expect.Equal(t, "it has gone to the back of the queue", w.tasks[1].Suspicion() > 0, true)
}

func TestOneTasksBadKeyDoesNotHoldTheAccount(t *testing.T) {
	w := queued(t, 2)
	w.run(1, fleet.Auth)
	w.pass(time.Hour)
	expect.Equal(t, "the probe", w.admit(), ids{2})
	w.finish(2, verdict(fleet.Success))
	w.run(1, fleet.Auth)
	expect.Equal(t, "strikes", w.tasks[1].Strikes, 0)
	expect.Equal(t, "the pause", w.accounts["claude"].Pause, nil)
}

func TestCollidingStartsArePacedForGood(t *testing.T) {
	w := queued(t, 5)
	w.start(1)
	w.finish(1, fleet.Verdict{Outcome: fleet.Unavailable, Cause: fleet.Contention, Reason: "database is locked"})
	expect.Equal(t, "strikes", w.tasks[1].Strikes, 0)
	expect.Equal(t, "paused", w.accounts["claude"].Pause, nil)
	w.pass(24 * time.Hour)
	expect.Equal(t, "started at once", len(w.admit())+len(w.admit()), 1)
	expect.Equal(t, "live a few seconds later", w.admitFor(5), 5)
}

func TestTasksThatFailAlikePauseTheirAgent(t *testing.T) {
	early := func(reason string) fleet.Verdict {
		return fleet.Verdict{Outcome: fleet.Failed, Reason: reason, Detail: atStart}
	}
	same := []fleet.Verdict{early("no module /a/1"), early("no module /b/2"), early("no module /c/3")}
	for name, c := range map[string]struct {
		adapter  string
		failures []fleet.Verdict
		paused   bool
	}{
		"alike, at their start": {"claude", same, true},
		"plain commands":        {fleet.Plain, same, false},
		"each in its own way":   {"claude", []fleet.Verdict{early("this"), early("that"), early("this")}, false},
		"after progress":        {"claude", slices.Repeat([]fleet.Verdict{verdict(fleet.Failed)}, 3), false},
	} {
		t.Run(name, func(t *testing.T) {
			s := spec()
			s.Agent.Adapter = c.adapter
			w := newWorld(t).add(s, s, s, s)
			for i, v := range c.failures {
				w.start(fleet.TaskID(i + 1))
				w.finish(fleet.TaskID(i+1), v)
			}
			expect.Equal(t, "held", w.capacity().Hold(w.tasks[4]) != "", c.paused)
			expect.Equal(t, "strikes", w.tasks[1].Strikes+w.tasks[2].Strikes+w.tasks[3].Strikes, 3*count(!c.paused))
			expect.Equal(t, "alerts", w.raised, count(c.paused))
			w.pass(time.Hour)
			w.run(4, fleet.Success)
			expect.Equal(t, "after a probe's success", w.accounts["agent:claude"].Pause, nil)
		})
	}
}

func TestABrokenAgentTakesBackOnlyWhatItHasCaused(t *testing.T) {
	s := spec()
	s.Service = "api"
	w := newWorld(t).add(s, spec(), spec())
	failAtStart := func(id fleet.TaskID, times int) {
		for range times {
			w.start(id)
			w.finish(id, fleet.Verdict{Outcome: fleet.Failed, Reason: "no module", Detail: atStart})
		}
	}
	w.run(1, fleet.CheckFailed)
	failAtStart(1, 3) // The second only costs it its conversation.
	failAtStart(2, 2)
	w.start(2)
	w.expect("blocked running ready")

	failAtStart(3, 1)
	w.expect("ready running ready")
	expect.Equal(t, "strikes", []int{w.tasks[1].Strikes, w.tasks[2].Strikes}, []int{1, 0})
	expect.Equal(t, "the breaker is open", w.breakers[w.tasks[1].BreakerKey()].Open(), false)
	w.finish(2, fleet.Verdict{Outcome: fleet.Failed, Reason: "no module", Detail: atStart})
	expect.Equal(t, "strikes after a later failure", []int{w.tasks[1].Strikes, w.tasks[2].Strikes}, []int{1, 0})
}

func TestOneTaskCannotCondemnItsAgent(t *testing.T) {
	w := queued(t, 1)
	for range 3 {
		w.start(1)
		w.finish(1, fleet.Verdict{Outcome: fleet.Failed, Reason: "bad flag", Detail: atStart})
	}
	w.expect("blocked")
}

func TestARunWithNoAgentIsNoAnswer(t *testing.T) {
	w := queued(t, 1)
	w.start(1)
	w.finish(1, quota(noon.Add(time.Hour)))
	w.pass(2 * time.Hour)
	w.commit(w.tryStart(1))
	j := w.journal(1)
	merged := verdict(fleet.Success)
	j.markInitialized()
	j.recordVerdict(merged)
	w.commit(j.Change())
	w.commit(w.tryFinish(j.run.ID, merged))
	expect.Equal(t, "still paused", w.accounts["claude"].Pause != nil, true)
	w.add(spec())
	expect.Equal(t, "the next probe", w.admit(), ids{2})
}

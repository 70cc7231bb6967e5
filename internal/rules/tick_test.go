package rules

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func external(l fleet.Landing) fleet.Spec {
	s := lands(l)
	s.External = true
	s.Agent = fleet.Agent{Name: fleet.External, Adapter: fleet.Plain}
	return s
}

func (w *world) tryClaim(id fleet.TaskID) (fleet.Change, error) {
	return Claim(w.moment, w.dossier(id), fleet.Lease{Owner: "worker", Token: "token", Length: 90 * time.Minute})
}

func (w *world) claim(id fleet.TaskID) (token string) {
	w.t.Helper()
	w.commit(w.tryClaim(id))
	return w.tasks[id].Lease.Token
}

func (w *world) trySubmit(set ...fleet.TaskID) (fleet.Change, error) {
	held := w.dossiers(set, w.dossier)
	tokens := []string{}
	var submitted []fleet.Work
	for i := range held {
		work := held[i].Task.Work
		work.Head = "theirs"
		submitted = append(submitted, work)
		tokens = append(tokens, held[i].Task.Lease.Token)
	}
	return Submit(w.moment, held, tokens, "done", submitted)
}

// tryTick ticks with no daemon at work, and with every keeper in the same state.
func (w *world) tryTick(keeper Keeper) (fleet.Change, TickResult) {
	k := Tick{Limits: fleet.DefaultThresholds(), Keepers: map[fleet.TaskID]Keeper{}, NextAlert: 1}
	for _, id := range w.ids() {
		k.Tasks = append(k.Tasks, w.tasks[id])
		k.Keepers[id] = keeper
	}
	k.Gates = slices.DeleteFunc(slices.Clone(w.gates), func(g fleet.Gate) bool { return !g.Open() })
	k.Alerts = slices.Collect(maps.Values(w.alerts))
	change, did, err := k.Decide(w.moment, func(id fleet.TaskID) (fleet.Dossier, error) { return w.dossier(id), nil })
	if err != nil {
		w.t.Fatalf("the tick was refused: %v", err)
	}
	return change, did
}

// tick lets time pass, ticks, and returns the keys of the alerts that are then open.
func (w *world) tick(after time.Duration, keeper Keeper) string {
	w.t.Helper()
	w.pass(after)
	change, _ := w.tryTick(keeper)
	w.commit(change, nil)
	return strings.Join(slices.Sorted(maps.Keys(w.alerts)), " ")
}

func TestALeaseIsFenced(t *testing.T) {
	w := newWorld(t).add(external(fleet.Landing{}))
	first := w.claim(1)
	w.refuses(w.tryClaim(1))
	w.tick(89*time.Minute, KeeperLost)
	w.commit(Heartbeat(w.moment, w.tasks[1], first, "", nil))
	w.tick(89*time.Minute, KeeperLost)
	w.expect("running")

	stale := func() {
		w.refuses(Heartbeat(w.moment, w.tasks[1], first, "", nil))
		w.refuses(Requeue(w.moment, w.tasks[1], first, "", ""))
		w.refuses(Submit(w.moment, []fleet.Dossier{w.dossier(1)}, []string{first}, "", nil))
	}
	w.pass(time.Minute)
	stale()
	w.tick(0, KeeperAlive)
	w.expect("ready")
	w.claim(1)
	stale()
	w.pass(2 * time.Hour)
	w.claim(1)
	expect.Equal(t, "interventions, by a tick and by a claim", w.tasks[1].Interventions, 2)
}

func TestWhatATickRecovers(t *testing.T) {
	reviewed := fleet.Landing{Into: "main", Reviewer: new(profile("codex"))}
	validating := func(l fleet.Landing) func(*world) {
		return func(w *world) {
			w.add(lands(l)).run(1, fleet.Success)
			w.start(1)
		}
	}
	running := func(w *world) { w.add(spec()).start(1) }
	for name, c := range map[string]struct {
		arrange func(*world)
		after   time.Duration
		keeper  Keeper
		want    string
	}{
		"a run whose keeper lives":   {running, 100 * time.Hour, KeeperAlive, "running"},
		"a run that has ended":       {running, 100 * time.Hour, KeeperIdle, "running"},
		"a run whose keeper is gone": {running, 0, KeeperLost, "ready"},
		"a long check":               {validating(intoMain), time.Hour, KeeperAlive, "validating"},
		"a young candidate":          {validating(intoMain), 30 * time.Minute, KeeperLost, "validating"},
		"an old one":                 {validating(intoMain), 31 * time.Minute, KeeperIdle, "ready"},
		"a long review":              {validating(reviewed), time.Hour, KeeperAlive, "reviewing"},
		"an old one, left alone":     {validating(reviewed), 31 * time.Minute, KeeperLost, "ready"},
		"a person's review": {func(w *world) {
			w.add(lands(fleet.Landing{Into: "main", Human: true})).run(1, fleet.Success)
		}, time.Hour, KeeperLost, "blocked"},
		"a dirty target": {func(w *world) {
			w.add(lands(intoMain)).run(1, fleet.Success, fleet.Success)
			w.commit(w.tryAdvance(1, fleet.Target{Hold: "it is dirty"}))
		}, time.Hour, KeeperLost, "validating"},
		"a set": {func(w *world) {
			w.add(external(intoMain), external(intoMain))
			w.claim(1)
			w.claim(2)
			w.commit(w.trySubmit(1, 2))
			w.start(1)
		}, time.Hour, KeeperLost, "ready ready"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c.arrange(w)
			head := w.tasks[1].Work.Head
			w.tick(c.after, c.keeper)
			w.expect(c.want)
			expect.Equal(t, "its commit", w.tasks[1].Work.Head, head)
		})
	}
}

func TestWhatATickRaises(t *testing.T) {
	requeue := func(w *world, fingerprints ...string) {
		for _, f := range fingerprints {
			token := w.claim(1)
			w.commit(Requeue(w.moment, w.tasks[1], token, "it fails", f))
		}
	}
	gated := func(w *world) {
		requeue(w, "")
		w.commit(w.tryAsk(ada, 1))
	}
	evict := func(w *world, n int) {
		for range n {
			w.claim(1)
			w.commit(Evict(w.moment, w.dossier(1), fleet.Lease{}, "gone", ""))
		}
	}
	const interventions = "repeated_failure:1:interventions"
	for name, c := range map[string]struct {
		arrange func(*world)
		after   time.Duration
		want    string
	}{
		"a finding twice":  {func(w *world) { requeue(w, "a", "b", "a", "", "") }, 0, ""},
		"and a third time": {func(w *world) { requeue(w, "a", "b", "a", "a") }, 0, "repeated_failure:1:fingerprint"},
		"six attempts":     {func(w *world) { requeue(w, "", "", "", "", "", "") }, 0, "budget_exceeded:1:attempts"},
		"one intervention": {func(w *world) { evict(w, 1) }, 0, ""},
		"the tick's own second": {func(w *world) {
			evict(w, 1)
			w.claim(1)
		}, 2 * time.Hour, interventions},
		"four": {func(w *world) { evict(w, 4) }, 0, "budget_exceeded:1:watchdog_interventions " + interventions},
		"seven claims": {func(w *world) {
			requeue(w, "", "", "", "", "")
			evict(w, 1)
			w.claim(1)
		}, 0, "budget_exceeded:1:handoffs"},
		"eight hours":       {func(w *world) { requeue(w, "") }, 8 * time.Hour, ""},
		"and a minute":      {func(w *world) { requeue(w, "") }, 8*time.Hour + time.Minute, "budget_exceeded:1:wall_clock"},
		"never claimed":     {func(*world) {}, 100 * time.Hour, ""},
		"a day at a gate":   {gated, 24 * time.Hour, ""},
		"and a minute more": {gated, 24*time.Hour + time.Minute, "long_open_gate:1"},
		"a week on a quota": {func(w *world) { w.add(spec()).run(2, fleet.RateLimited) }, 7 * 24 * time.Hour, ""},
		"a missing gate": {func(w *world) {
			w.commit(w.tryAsk(ada, 1))
			w.gates = nil
			w.lax = true
		}, 0, "missing_gate:1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).add(external(fleet.Landing{}))
			c.arrange(w)
			expect.Equal(t, "alerts", w.tick(c.after, KeeperAlive), c.want)
			expect.Equal(t, "it was cancelled", w.tasks[1].State.Finished(), false)
			w.cancel(1)
			expect.Equal(t, "alerts once their cause is gone", w.tick(0, KeeperAlive), "")
		})
	}
}

func TestFingerprint(t *testing.T) {
	of := func(output, worktree string) string {
		v := fleet.Verdict{Outcome: fleet.CheckFailed, Reason: "check `make` exited with status 2", Detail: output}
		return Fingerprint(v, worktree)
	}
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"FAIL pkg 0.012s", "FAIL pkg 1m3.5s", true},
		{"2026-03-01T12:00:00.123Z boom", "2026-03-02T01:02:03Z boom", true},
		{"Sun Mar  1 12:00:00 UTC 2026", "Mon Mar 2 09:10:11 UTC 2026", true},
		{"at 1772366400", "at 1772366400123456789", true},
		{"/w/one/a.go:3: no", "/w/two-landing/a.go:3: no", true},
		{"nil at 0xc000012345, goroutine 7", "nil at 0x7ffe10, goroutine 19", true},
		{"dial 127.0.0.1:41234: refused", "dial [::1]:5000: refused", true},
		{"open /tmp/Test123/x: no", "open /tmp/Test99/x: no", true},
		{"FAIL a\nok b 0.2s", "FAIL a\nok b (cached)", true},
		{"go: downloading example.com/b v1.0.0\nFAIL a", "FAIL a", true},
		{"a.go:3: no", "a.go:4: no", false},
		{"got 1, want 2", "got 3, want 2", false},
		{"FAIL TestLogin", "FAIL TestLogout", false},
	} {
		expect.Equal(t, c.a+" and "+c.b+" are alike", of(c.a, "/w/one") == of(c.b, "/w/two"), c.same)
	}
}

// TestTicksInAnyState reaches its states by every rule there is, and the world
// audits each change on the way.
func TestTicksInAnyState(t *testing.T) {
	landings := []fleet.Landing{{}, intoMain, {Into: "main", Human: true}, {Into: "main", Reviewer: new(profile("codex"))}}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		for i := range 4 {
			landing := rapid.SampledFrom(landings).Draw(t, "landing")
			s := rapid.SampledFrom([]func(fleet.Landing) fleet.Spec{lands, external}).Draw(t, "kind")(landing)
			if i == 3 {
				s.After = ids{1}
			}
			w.add(s)
		}
		actions := w.anyAction()
		actions["tick"] = func(t *rapid.T) {
			keeper := Keeper(rapid.IntRange(0, 2).Draw(t, "keeper"))
			w.pass(rapid.SampledFrom([]time.Duration{0, time.Hour, 25 * time.Hour}).Draw(t, "later"))
			change, _ := w.tryTick(keeper)
			for _, task := range change.Tasks {
				was := w.tasks[task.ID]
				settled := was.State.Finished() || was.State == fleet.TaskBlocked
				expect.Equal(t, "it touched a task that is finished or blocked", settled, false)
				expect.Equal(t, "it took a live lease", was.Lease.Held() && w.moment.Now.Before(was.Lease.Ends()), false)
				expect.Equal(t, "it took a live keeper's task", was.Live && keeper == KeeperAlive, false)
				expect.Equal(t, "it finished a task", task.State.Finished(), false)
			}
			expect.Equal(t, "it touched a gate", slices.ContainsFunc(change.Gates, func(g fleet.Gate) bool { return g.ID > 0 }), false)
			w.commit(change, nil)
			second, _ := w.tryTick(keeper)
			expect.Equal(t, "a second tick", second, fleet.Change{At: w.moment.Now, Actor: w.moment.Actor})
		}
		t.Repeat(actions)
	})
}

// anyAction returns moves that each pick a task which they fit, if there is one. A rule may refuse a move.
func (w *world) anyAction() map[string]func(*rapid.T) {
	on := func(fits func(fleet.Task) bool, rule func(*rapid.T, fleet.TaskID) (fleet.Change, error)) func(*rapid.T) {
		return func(t *rapid.T) {
			change, err := rule(t, walk{world: w}.pick(t, fits))
			if !fleet.Conflict.Of(err) || strings.Contains(err.Error(), "cannot become") {
				w.commit(change, err)
			}
		}
	}
	anyTask := func(fleet.Task) bool { return true }
	leased := func(t fleet.Task) bool { return t.Lease.Held() }
	queued := func(t fleet.Task) bool {
		return (t.State == fleet.TaskReady || t.State == fleet.TaskCandidate) && !t.Live && !t.StartedByOthers()
	}
	ready := func(t fleet.Task) bool { return t.State == fleet.TaskReady }
	passed := func(t fleet.Task) bool { return t.Candidate.Passed.Exists() }
	gated := func(t fleet.Task) bool { return len(w.openGates(t.ID)) > 0 }
	outcomes := []fleet.Outcome{fleet.Success, fleet.Success, fleet.CheckFailed, fleet.Lost, fleet.RateLimited, fleet.SetupFailed}
	targets := []fleet.Target{{}, {Has: true}, {Moved: true}, {Hold: "dirty"}, {Failure: new(verdict(fleet.Failed))}}
	run := on(func(t fleet.Task) bool { return t.Live || queued(t) }, func(t *rapid.T, id fleet.TaskID) (none fleet.Change, _ error) {
		if !w.tasks[id].Live {
			w.start(id)
		} else {
			w.finish(id, verdict(rapid.SampledFrom(outcomes).Draw(t, "outcome")))
		}
		return none, nil
	})
	return map[string]func(*rapid.T){
		"run": run, "run on": run, "run further": run,
		"claim": on(ready, func(_ *rapid.T, id fleet.TaskID) (fleet.Change, error) { return w.tryClaim(id) }),
		"submit": on(leased, func(_ *rapid.T, id fleet.TaskID) (fleet.Change, error) {
			return w.trySubmit(slices.DeleteFunc(w.ids(), func(o fleet.TaskID) bool {
				return !leased(w.tasks[o]) || !sameLanding(w.tasks[o].Landing(), w.tasks[id].Landing())
			})...)
		}),
		"requeue": on(leased, func(_ *rapid.T, id fleet.TaskID) (fleet.Change, error) {
			return Requeue(w.moment, w.tasks[id], w.tasks[id].Lease.Token, "no", "same")
		}),
		"advance": on(passed, func(t *rapid.T, id fleet.TaskID) (fleet.Change, error) {
			return w.tryAdvance(id, rapid.SampledFrom(targets).Draw(t, "target"))
		}),
		"ask": on(anyTask, func(t *rapid.T, id fleet.TaskID) (fleet.Change, error) {
			if task := w.tasks[id]; task.Live && task.State == fleet.TaskRunning && rapid.Bool().Draw(t, "by itself") {
				return w.tryAsk(runOf(w, id), id)
			}
			return w.tryAsk(ada, slices.Compact(ids{id, walk{world: w}.pick(t, anyTask)})...)
		}),
		"resolve": on(gated, func(t *rapid.T, id fleet.TaskID) (fleet.Change, error) {
			gate := rapid.SampledFrom(w.openGates(id)).Draw(t, "gate")
			option := rapid.SampledFrom(gate.Options).Draw(t, "option")
			return w.tryResolve(gate.ID, option, rapid.SampledFrom([]string{"", "note"}).Draw(t, "note"))
		}),
		"intervene": on(anyTask, func(t *rapid.T, id fleet.TaskID) (fleet.Change, error) {
			dossier := w.dossier(id)
			switch rapid.IntRange(0, 4).Draw(t, "how") {
			case 0:
				return Cancel(w.moment, dossier)
			case 1:
				return plainRetry(w.moment, dossier, "")
			case 2:
				return Reply(w.moment, dossier, "more")
			case 3:
				return TakeOver(w.moment, dossier)
			default:
				return Land(w.moment, []LandRequest{{Dossier: dossier, Landing: intoMain}})
			}
		}),
	}
}

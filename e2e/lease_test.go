//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
)

type lease struct {
	Task      *task
	Token     string
	StartFrom []string `json:"start_from"`
}

func (w *world) claim(args ...string) lease {
	w.Helper()
	return decode[lease](w, w.midwatch(append([]string{"claim", "--json", "--owner", "worker"}, args...)...))
}

type tick struct {
	Accepted, Changed bool
	Recovered         []struct {
		Task           string `json:"work_item_id"`
		Action, Reason string
		Count          int `json:"stale_requeue_count"`
	}
	Alerts      []struct{ ID, Type string } `json:"alerts_created"`
	Escalations []struct{ Reason string }
}

func runTick(w *world) tick { return decode[tick](w, w.midwatch("tick", "--json")) }

func TestRacingWorkersTakeEachTaskOnce(t *testing.T) {
	w := newWorld(t)
	w.detectRaces()
	const workers, tasks = 32, 500
	w.configure("autostart = false")
	w.write("tasks.md", strings.Repeat("- work\n", tasks))
	w.add("--external", "--from", "../tasks.md")

	var racing sync.WaitGroup
	taken := make(chan string, 2*tasks)
	for n := range workers {
		racing.Go(func() {
			for range tasks + 1 {
				r := w.try("claim", "--json", "--owner", fmt.Sprint("worker-", n))
				var got lease
				if err := json.Unmarshal([]byte(r.stdout), &got); err != nil || r.code != 0 {
					t.Errorf("a claim failed: %+v", r)
				}
				if got.Task == nil {
					return
				}
				taken <- got.Task.ID
			}
		})
	}
	racing.Wait()
	close(taken)
	times := map[string]int{}
	for id := range taken {
		times[id]++
	}
	equal(w, "tasks taken", len(times), tasks)
	equal(w, "the most that one was taken", slices.Max(slices.Collect(maps.Values(times))), 1)
	equal(w, "tasks running", w.status().Counts["running"], tasks)
}

func TestAnEvictedHolderCanNeitherRenewNorSubmit(t *testing.T) {
	t.Parallel()
	for name, evict := range map[string]func(*world, string){
		"by an orchestrator": func(w *world, _ string) { w.midwatch("requeue", "1", "--force", "--reason", "it is gone") },
		"by the daemon": func(w *world, token string) {
			w.midwatch("heartbeat", "1", "--token", token, "--lease", "100ms")
			w.eventually("the task is ready", func() bool { return w.show("1").State == "ready" })
		},
		"by a tick": func(w *world, token string) {
			w.midwatch("stop")
			equal(w, "a live lease is touched", runTick(w).Changed, false)
			w.midwatch("heartbeat", "1", "--token", token, "--lease", "1ms")
			var got tick
			w.eventually("a tick recovers it", func() bool { got = runTick(w); return got.Changed })
			equal(w, "what it did", fmt.Sprint(got.Recovered[0].Task, got.Recovered[0].Action, got.Recovered[0].Count), "1requeued1")
			equal(w, "a second tick changes something", runTick(w).Changed, false)
			equal(w, "a daemon was started", w.status().Daemon.Running, false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.add("--external", "Do it")
			first := w.claim()
			evict(w, first.Token)
			second := w.claim()
			before := w.midwatch("events")
			for _, verb := range []string{"heartbeat", "submit", "requeue"} {
				w.exits(2, verb, "1", "--token", first.Token)
			}
			equal(w, "the events", w.midwatch("events"), before)
			w.midwatch("submit", "1", "--token", second.Token, "--result", "mine")
			equal(w, "the result", w.show("1").Result, "mine")
		})
	}
}

func TestASetLandsWholeOrNotAtAll(t *testing.T) {
	w := newWorld(t)
	w.add("--external", "A", "--into", "main", "--check", "test -e a")
	w.add("--external", "B", "--into", "main", "--check", "test -e b")
	follower := w.add(script("cat a b", "--after", "2")...)
	submit := func(file string) {
		a := w.claim("1")
		b := w.claim("2")
		w.sh("git checkout -q theirs; touch " + file + "; git add .; git commit -qm " + file + "; git checkout -q main")
		w.midwatch("submit", "1", "2", "--token", b.Token, "--token", a.Token, "--branch", "theirs")
	}
	w.sh("git branch theirs")

	submit("a")
	w.eventually("both are back", func() bool { return w.show("1").State == "ready" && w.show("2").State == "ready" })
	w.contains("why", w.show("2").Reason, "strike 1", "test -e b")
	equal(w, "moves of main", len(w.reflog("main")), 1)

	submit("b")
	w.await(follower, "success")
	for _, id := range []string{"1", "2"} {
		got := w.show(id)
		evidence := fmt.Sprint(got.State, got.Evidence.Commit, len(got.Evidence.Checks))
		equal(w, "the evidence of "+id, evidence, "done"+w.sh("git rev-parse main")+"2")
	}
	w.midwatch("clean")
	equal(w, "the worker's branch", w.sh("git rev-parse theirs"), w.sh("git rev-parse main"))
}

func TestATickWithNoDaemonGoesByKeepers(t *testing.T) {
	w := newWorld(t)
	id := w.add(script("if first_run; then echo work > saved; tell agent; await never; fi")...)
	agent := w.told("agent")
	w.midwatch("stop")
	equal(w, "a run whose keeper lives is touched", runTick(w).Changed, false)

	w.kill(w.firstKeeper())
	w.contains("the reason", runTick(w).Recovered[0].Reason, "its keeper is gone")
	equal(w, "a second tick changes something", runTick(w).Changed, false)
	w.contains("the refusal", w.exits(2, "claim", id, "--owner", "worker").stderr, "yet to end")

	w.add(script("true")...)
	got := w.await(id, "lost success")
	equal(w, "its first agent lives", w.alive(agent), false)
	equal(w, "its work", w.file(got.Branch, "saved"), "work")
}

func TestAStaleCandidateGivesUpItsSlot(t *testing.T) {
	w := newWorld(t)
	w.add("--external", "A", "--into", "main", "--check", prelude+"tell checking; await go")
	w.sh("git checkout -qb theirs; touch a; git add .; git commit -qm a; git checkout -q main")
	w.midwatch("submit", "1", "--token", w.claim().Token, "--branch", "theirs")
	check := w.told("checking")
	second := w.add(script("touch b", "--into", "main")...)
	w.eventually("the second task queues", func() bool { return w.show(second).State == "candidate" })
	w.midwatch("stop")
	w.env = w.env.With("MIDWATCH_WATCHDOG_CANDIDATE_TIMEOUT=1ms")
	equal(w, "a live keeper's candidate is touched", runTick(w).Changed, false)

	w.cue("go")
	w.eventually("a tick demotes it", func() bool { return !w.alive(check) && runTick(w).Changed })
	commit := w.sh("git rev-parse theirs; git branch -qD theirs; git reflog expire --expire=now --all; git gc -q --prune=now")
	w.contains("its record", w.midwatch("show", "1", "--json"), `"state":"ready"`, `"commit":"`+commit)
	equal(w, "its commit", w.tree(commit), "README a")
	w.add(script("true")...)
	w.await(second, "success")
	equal(w, "main", w.tree("main"), "README b")
}

func TestARunsHeartbeatIsProgress(t *testing.T) {
	w := newWorld(t)
	// Only --busy can tell the two runs apart, since running midwatch is a sign of work.
	const beats = `until [ -e "$OUT/go" ]; do midwatch heartbeat %s; sleep 0.1; done`
	reports := w.add(script(fmt.Sprintf(beats, `--progress "step 3"`), "--busy", "5s", "--attempts", "1")...)
	w.eventually("the progress is shown", func() bool { return strings.Contains(w.midwatch("ls"), "step 3") })
	w.run("hung", script(fmt.Sprintf(beats, ""), "--busy", "5s", "--attempts", "1")...)
	w.cue("go")
	w.await(reports, "success")
}

func TestTheSameCheckFailureIsEscalated(t *testing.T) {
	w := newWorld(t)
	w.run("check_failed check_failed check_failed", script("true", "--check", `echo "FAIL in $PWD after 0.$$s at 0xc000$$"; exit 1`)...)
	w.eventually("the daemon escalates it", func() bool {
		return strings.Contains(w.midwatch("alert", "list", "--all"), "3 times with the same finding")
	})
}

func TestWhatIsSubmittedIsWhatLands(t *testing.T) {
	w := newWorld(t)
	w.add("--external", "A", "--into", "main")
	w.add("--external", "B", "--into", "main", "--after", "1")
	w.sh(`git tag z; git worktree add -qb z ../theirs; cd ../theirs; touch a; git add .; git commit -qm a`)
	first := w.claim()
	w.exits(1, "submit", "1", "--token", first.Token, "--branch", "")
	w.exits(2, "requeue", "1", "--force", "--reason", "gone", "--owner", "its predecessor")
	w.sh("cd ../theirs; midwatch submit 1 --commit HEAD --token " + first.Token)
	w.midwatch("wait", "1")
	equal(w, "main, from the worker's HEAD", w.tree("main"), "README a")

	second := w.claim()
	equal(w, "where the follower starts", second.StartFrom[0], w.sh("git rev-parse main"))
	w.sh(`cd ../theirs; touch b; git add .; git commit -qm b`)
	w.midwatch("submit", "2", "--token", second.Token, "--branch", "z")
	w.midwatch("wait", "2")
	equal(w, "main, from the branch and not the tag", w.tree("main"), "README a b")
}

func TestAWorkerTakesOverFromAFailedRun(t *testing.T) {
	w := newWorld(t)
	failed := func(flags ...string) (task, string) {
		id := w.add(script("echo precious > work; exit 1", append(flags, "--backoff", "5m")...)...)
		w.eventually("the task has failed", func() bool { return w.show(id).Strikes == 1 })
		return w.show(id), w.claim(id).Token
	}
	first, token := failed()
	w.midwatch("submit", first.ID, "--token", token, "--result", "not needed")
	w.contains("the refusal", w.exits(2, "clean", first.ID).stderr, "never committed")

	second, token := failed("--into", "main", "--check", "test -e work")
	commit := func(file string) {
		w.sh(fmt.Sprintf("cd '%s'; touch %s; git add .; git commit -qm more", second.Workdir, file))
	}
	commit("work")
	w.midwatch("pause")
	w.midwatch("submit", second.ID, "--token", token, "--branch", second.Branch)
	commit("late")
	w.midwatch("resume")
	w.midwatch("wait", second.ID)
	equal(w, "main", w.tree("main"), "README work")
}

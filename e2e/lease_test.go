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

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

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

func runTick(w *rig.World) tick { return rig.Decode[tick](w, w.Midwatch("tick", "--json")) }

func TestRacingWorkersTakeEachTaskOnce(t *testing.T) {
	w := rig.NewWorld(t)
	w.DetectRaces()
	const workers, tasks = 32, 500
	w.Configure("autostart = false")
	w.Write("tasks.md", strings.Repeat("- work\n", tasks))
	w.Add("--external", "--from", "../tasks.md")

	var racing sync.WaitGroup
	taken := make(chan string, 2*tasks)
	for n := range workers {
		racing.Go(func() {
			for range tasks + 1 {
				r := w.Try("claim", "--json", "--owner", fmt.Sprint("worker-", n))
				var got rig.Lease
				if err := json.Unmarshal([]byte(r.Stdout), &got); err != nil || r.Code != 0 {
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
	rig.Equal(w, "tasks taken", len(times), tasks)
	rig.Equal(w, "the most that one was taken", slices.Max(slices.Collect(maps.Values(times))), 1)
	rig.Equal(w, "tasks running", w.Status().Counts["running"], tasks)
}

func TestAnEvictedHolderCanNeitherRenewNorSubmit(t *testing.T) {
	t.Parallel()
	for name, evict := range map[string]func(*rig.World, string){
		"by an orchestrator": func(w *rig.World, _ string) { w.Midwatch("requeue", "1", "--force", "--reason", "it is gone") },
		"by the daemon": func(w *rig.World, token string) {
			w.Midwatch("heartbeat", "1", "--token", token, "--lease", "100ms")
			w.Eventually("the task is ready", func() bool { return w.Show("1").State == "ready" })
		},
		"by a tick": func(w *rig.World, token string) {
			w.Midwatch("stop")
			rig.Equal(w, "a live lease is touched", runTick(w).Changed, false)
			w.Midwatch("heartbeat", "1", "--token", token, "--lease", "1ms")
			var got tick
			w.Eventually("a tick recovers it", func() bool { got = runTick(w); return got.Changed })
			rig.Equal(w, "what it did", fmt.Sprint(got.Recovered[0].Task, got.Recovered[0].Action, got.Recovered[0].Count), "1requeued1")
			rig.Equal(w, "a second tick changes something", runTick(w).Changed, false)
			rig.Equal(w, "a daemon was started", w.Status().Daemon.Running, false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.NewWorld(t)
			w.Add("--external", "Do it")
			first := w.Claim()
			evict(w, first.Token)
			second := w.Claim()
			before := w.Midwatch("events")
			for _, verb := range []string{"heartbeat", "submit", "requeue"} {
				w.Exits(2, verb, "1", "--token", first.Token)
			}
			rig.Equal(w, "the events", w.Midwatch("events"), before)
			w.Midwatch("submit", "1", "--token", second.Token, "--result", "mine")
			rig.Equal(w, "the result", w.Show("1").Result, "mine")
		})
	}
}

func TestASetLandsWholeOrNotAtAll(t *testing.T) {
	w := rig.NewWorld(t)
	w.Add("--external", "A", "--into", "main", "--check", "test -e a")
	w.Add("--external", "B", "--into", "main", "--check", "test -e b")
	follower := w.Add(rig.Script("cat a b", "--after", "2")...)
	submit := func(file string) {
		a := w.Claim("1")
		b := w.Claim("2")
		w.Sh("git checkout -q theirs; touch " + file + "; git add .; git commit -qm " + file + "; git checkout -q main")
		w.Midwatch("submit", "1", "2", "--token", b.Token, "--token", a.Token, "--branch", "theirs")
	}
	w.Sh("git branch theirs")

	submit("a")
	w.Eventually("both are back", func() bool { return w.Show("1").State == "ready" && w.Show("2").State == "ready" })
	w.Contains("why", w.Show("2").Reason, "strike 1", "test -e b")
	rig.Equal(w, "moves of main", len(w.Reflog("main")), 1)

	submit("b")
	w.Await(follower, "success")
	for _, id := range []string{"1", "2"} {
		got := w.Show(id)
		evidence := fmt.Sprint(got.State, got.Evidence.Commit, len(got.Evidence.Checks))
		rig.Equal(w, "the evidence of "+id, evidence, "done"+w.Sh("git rev-parse main")+"2")
	}
	w.Midwatch("clean")
	rig.Equal(w, "the worker's branch", w.Sh("git rev-parse theirs"), w.Sh("git rev-parse main"))
}

func TestATickWithNoDaemonGoesByKeepers(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script("if first_run; then echo work > saved; tell agent; await never; fi")...)
	agent := w.Told("agent")
	w.Midwatch("stop")
	rig.Equal(w, "a run whose keeper lives is touched", runTick(w).Changed, false)

	w.Kill(w.FirstKeeper())
	w.Contains("the reason", runTick(w).Recovered[0].Reason, "its keeper is gone")
	rig.Equal(w, "a second tick changes something", runTick(w).Changed, false)
	w.Contains("the refusal", w.Exits(2, "claim", id, "--owner", "worker").Stderr, "yet to end")

	w.Add(rig.Script("true")...)
	got := w.Await(id, "lost success")
	rig.Equal(w, "its first agent lives", w.Alive(agent), false)
	rig.Equal(w, "its work", w.File(got.Branch, "saved"), "work")
}

func TestAStaleCandidateGivesUpItsSlot(t *testing.T) {
	w := rig.NewWorld(t)
	w.Add("--external", "A", "--into", "main", "--check", rig.Prelude+"tell checking; await go")
	w.Sh("git checkout -qb theirs; touch a; git add .; git commit -qm a; git checkout -q main")
	w.Midwatch("submit", "1", "--token", w.Claim().Token, "--branch", "theirs")
	check := w.Told("checking")
	second := w.Add(rig.Script("touch b", "--into", "main")...)
	w.Eventually("the second task queues", func() bool { return w.Show(second).State == "candidate" })
	w.Midwatch("stop")
	w.Env = w.Env.With("MIDWATCH_WATCHDOG_CANDIDATE_TIMEOUT=1ms")
	rig.Equal(w, "a live keeper's candidate is touched", runTick(w).Changed, false)

	w.Cue("go")
	w.Eventually("a tick demotes it", func() bool { return !w.Alive(check) && runTick(w).Changed })
	commit := w.Sh("git rev-parse theirs; git branch -qD theirs; git reflog expire --expire=now --all; git gc -q --prune=now")
	w.Contains("its record", w.Midwatch("show", "1", "--json"), `"state":"ready"`, `"commit":"`+commit)
	rig.Equal(w, "its commit", w.Tree(commit), "README a")
	w.Add(rig.Script("true")...)
	w.Await(second, "success")
	rig.Equal(w, "main", w.Tree("main"), "README b")
}

func TestARunsHeartbeatIsProgress(t *testing.T) {
	w := rig.NewWorld(t)
	// Only --busy can tell the two runs apart, since running midwatch is a sign of work.
	const beats = `until [ -e "$OUT/go" ]; do midwatch heartbeat %s; sleep 0.1; done`
	reports := w.Add(rig.Script(fmt.Sprintf(beats, `--progress "step 3"`), "--busy", "5s", "--attempts", "1")...)
	w.Eventually("the progress is shown", func() bool { return strings.Contains(w.Midwatch("ls"), "step 3") })
	w.Run("hung", rig.Script(fmt.Sprintf(beats, ""), "--busy", "5s", "--attempts", "1")...)
	w.Cue("go")
	w.Await(reports, "success")
}

func TestTheSameCheckFailureIsEscalated(t *testing.T) {
	w := rig.NewWorld(t)
	w.Run("check_failed check_failed check_failed", rig.Script("true", "--check", `echo "FAIL in $PWD after 0.$$s at 0xc000$$"; exit 1`)...)
	w.Eventually("the daemon escalates it", func() bool {
		return strings.Contains(w.Midwatch("alert", "list", "--all"), "3 times with the same finding")
	})
}

func TestWhatIsSubmittedIsWhatLands(t *testing.T) {
	w := rig.NewWorld(t)
	w.Add("--external", "A", "--into", "main")
	w.Add("--external", "B", "--into", "main", "--after", "1")
	w.Sh(`git tag z; git worktree add -qb z ../theirs; cd ../theirs; touch a; git add .; git commit -qm a`)
	first := w.Claim()
	w.Exits(1, "submit", "1", "--token", first.Token, "--branch", "")
	w.Exits(2, "requeue", "1", "--force", "--reason", "gone", "--owner", "its predecessor")
	w.Sh("cd ../theirs; midwatch submit 1 --commit HEAD --token " + first.Token)
	w.Midwatch("wait", "1")
	rig.Equal(w, "main, from the worker's HEAD", w.Tree("main"), "README a")

	second := w.Claim()
	rig.Equal(w, "where the follower starts", second.StartFrom[0], w.Sh("git rev-parse main"))
	w.Sh(`cd ../theirs; touch b; git add .; git commit -qm b`)
	w.Midwatch("submit", "2", "--token", second.Token, "--branch", "z")
	w.Midwatch("wait", "2")
	rig.Equal(w, "main, from the branch and not the tag", w.Tree("main"), "README a b")
}

func TestAWorkerTakesOverFromAFailedRun(t *testing.T) {
	w := rig.NewWorld(t)
	failed := func(flags ...string) (rig.Task, string) {
		id := w.Add(rig.Script("echo precious > work; exit 1", append(flags, "--backoff", "5m")...)...)
		w.Eventually("the task has failed", func() bool { return w.Show(id).Strikes == 1 })
		return w.Show(id), w.Claim(id).Token
	}
	first, token := failed()
	w.Midwatch("submit", first.ID, "--token", token, "--result", "not needed")
	w.Contains("the refusal", w.Exits(2, "clean", first.ID).Stderr, "never committed")

	second, token := failed("--into", "main", "--check", "test -e work")
	commit := func(file string) {
		w.Sh(fmt.Sprintf("cd '%s'; touch %s; git add .; git commit -qm more", second.Workdir, file))
	}
	commit("work")
	w.Midwatch("pause")
	w.Midwatch("submit", second.ID, "--token", token, "--branch", second.Branch)
	commit("late")
	w.Midwatch("resume")
	w.Midwatch("wait", second.ID)
	rig.Equal(w, "main", w.Tree("main"), "README work")
}

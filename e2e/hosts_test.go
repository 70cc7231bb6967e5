//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/testkit/pgtest"
)

func TestEveryCommandWorksOnARunOfAnotherHost(t *testing.T) {
	c := newCluster(t)
	c.serving("plain")
	c.serving("big", `MIDWATCH_HOST_LABELS=["gpu"]`, "KEY=of-the-host", "BIG_TOKEN=host-CANARY-1")
	c.env = c.env.With("KEY=of-the-desk")
	c.sh("echo unpushed > NOTES && git add . && git commit -qm unpushed")

	args := script(`echo "made on $HOST, $KEY${MIDWATCH_STORE_URL:+, with the password}"; cat NOTES > result
		echo "with $BIG_TOKEN" > draft; cat draft >&2
		midwatch memory remember "The cache lives in Redis" > /dev/null; tell agent; await go; rm draft`, "--on", "gpu")
	added := c.exits(0, append([]string{"add"}, args...)...)
	c.contains("its note", added.stderr, "pushed there under a private ref")
	c.told("agent")
	equal(c.world, "its raw log", c.midwatch("logs", "--raw", "1"), "made on big, of-the-host")
	c.contains("its live diff", c.midwatch("diff", "1"), "+unpushed", "+with [secret:BIG_TOKEN]")
	equal(c.world, "its branch before it is done", c.remote("branch --list 'midwatch/*'"), "")
	var pages strings.Builder
	api := c.api()
	for _, path := range []string{"/overview", "/hosts", "/tasks/1/diff", "/tasks/1/change"} {
		pages.WriteString(api.call("GET "+path, ""))
	}
	c.contains("the API", pages.String(), `"host":"big"`, `"gpu"`, "+unpushed", `{"text":"unpushed"}`)
	_, followed := c.start("midwatch", "logs", "-f", "1")
	c.cue("go")
	c.contains("its followed log", followed().stdout, "made on big", "with [secret:BIG_TOKEN]")

	first := c.await("1", "success")
	equal(c.world, "its result", c.remote("show "+first.Branch+":result"), "unpushed")
	c.contains("the shared memory", c.midwatch("memory", "recall", "caches"), "Redis")
	second := c.run("success", script(`cat result > follower`, "--after", "1", "--on", "plain")...)
	equal(c.world, "the follower's host", second.hosts(), "plain")
	c.contains("its diff", c.midwatch("diff", "2"), "follower", "+unpushed")

	c.midwatch("land", "2")
	c.await("2", "success")
	equal(c.world, "what has landed", c.remote("show main:follower"), "unpushed")
	c.midwatch("clean")
	equal(c.world, "what is left of them", c.remote("for-each-ref --format='%(refname)' | grep -v /base/"), "refs/heads/main")

	c.contains("a label that no host has", c.exits(0, "add", "--on", "arm", "--", "true").stderr, "no host is named or labelled arm")
	c.contains("why it waits", c.show("3").Reason, "no host is named or labelled arm")
	c.contains("a task in place", c.show(c.add("--in-place", "--", "true")).Reason, "desk is not serving")
}

func TestARetryPrefersItsHostAndIsOtherwiseHandedOver(t *testing.T) {
	c := newCluster(t)
	args := c.agent(`init; case $MIDWATCH_ATTEMPT in
		1) echo committed > a; git add a; git commit -qm first; echo edited > b; tell agent; await fail; say Oops; exit 1;;
		2) tell resumed; await fail-again; say Oops; exit 1;;
		3) cat a b > c; finish;; esac`)
	first := c.serving("first", "MIDWATCH_STORE_LEASE=12s")
	id := c.add(args...)
	c.told("agent")
	c.serving("second")
	c.contains("its agents", strings.Join(c.hostStatus("second").Agents, " "), "claude")
	c.cue("fail")
	c.told("resumed")
	c.contains("its second run", c.heard("args.2"), "--resume session-1")
	c.midwatch("hosts", "drain", "first")
	c.cue("fail-again")
	c.midwatch("hosts", "drain", "first", "--wait")

	done := c.await(id, "failed failed success")
	equal(c.world, "its hosts", done.hosts(), "first first second")
	equal(c.world, "the third run resumed", strings.Contains(c.heard("args.3"), "--resume"), false)
	c.contains("its note", c.heard("prompt.3"), "Write the report", "over from another machine")
	equal(c.world, "its result", c.remote("show "+done.Branch+":c"), "committed\nedited")
	c.eventually("the old worktree is gone", func() bool {
		left, _ := filepath.Glob(filepath.Join(first.state, "worktrees", "repo-*"))
		return len(left) == 0
	})

	c.exits(2, "hosts", "forget", "first")
	first.midwatch("stop")
	c.contains("the log of a host that has left", c.midwatch("logs", id), "is on the host first", "Done.")
	c.midwatch("hosts", "forget", "first")
	c.exits(3, "hosts", "resume", "first")
	equal(c.world, "it is listed", c.hostStatus("first").Name, "")
}

func TestAHostThatIsCutOffStopsItsRunsAndLosesNoWork(t *testing.T) {
	c := newCluster(t)
	proxy := c.server.Proxy()
	cut := c.serving("cut", "MIDWATCH_STORE_URL="+proxy.URL(c.address), "MIDWATCH_STORE_LEASE=9s")
	body := enterLedger + `if [ "$HOST" = cut ]; then
			echo "$MIDWATCH_TASK_ID" > half; trap '' TERM; tell "agent.$MIDWATCH_TASK_ID"; await never
		fi
		cat half > whole`
	ids := []string{c.add(script(body, "--grace", "1h")...), c.add(script(body)...)}
	c.told("agent.1")
	paused := c.told("agent.2")
	c.midwatch("pause", "2")
	c.awaitFrozen(paused, true)
	c.serving("spare", "MIDWATCH_STORE_LEASE=9s")
	proxy.Cut()

	c.await("1", "lost success")
	equal(c.world, "the paused agent lives", c.alive(paused), false)
	c.midwatch("resume", "2")
	heads := map[string]string{}
	for _, id := range ids {
		done := c.await(id, "lost success")
		equal(c.world, "the work from before the cut", c.remote("show "+done.Branch+":whole"), id)
		heads[done.Branch] = c.remote("rev-parse " + done.Branch)
	}
	equal(c.world, "who ran twice at once", c.heard("twice"), "")
	equal(c.world, "its state", c.hostStatus("cut").State, "lost")
	c.contains("the alert", c.midwatch("status"), "The host cut is lost")

	proxy.Mend()
	for _, id := range ids {
		shared := decode[struct{ ID string }](c.world, files.Tail(filepath.Join(cut.state, "store.json"), 1000))
		c.untilEvent("what they left is saved as refs/midwatch/" + shared.ID + "/" + id + "/1")
		done := c.await(id, "lost success")
		equal(c.world, "its branch after the late writes", c.remote("rev-parse "+done.Branch), heads[done.Branch])
	}
	equal(c.world, "a task for the host that is back", c.run("success", "--on", "cut", "--", "true").hosts(), "cut")
	equal(c.world, "alerts", len(c.status().Alerts), 0)
}

func TestARestartAndAShortOutageKillNothing(t *testing.T) {
	c := newCluster(t)
	c.detectRaces()
	h := c.serving("only", "MIDWATCH_STORE_LEASE=1m")
	id := c.add(script(`tell agent; await go; echo done > result`)...)
	agent := c.told("agent")
	h.kill(h.daemon())
	h.serve()
	c.untilEvent("adopted by a new daemon")
	_, waited := c.start("midwatch", "wait", id)
	c.eventually("wait has connected", func() bool {
		const failsIfNone = `SELECT 1 / COUNT(*) FROM pg_stat_activity WHERE application_name = 'midwatch' AND query = 'ROLLBACK'`
		return pgtest.Exec(t.Context(), c.address, failsIfNone) == nil
	})

	c.server.Stop()
	c.contains("a command meanwhile", c.exits(4, "ls").stderr, "cannot be reached")
	c.eventually("the daemon has noticed", func() bool {
		return strings.Contains(files.Tail(filepath.Join(h.state, "daemon.log"), 1<<20), "cannot renew the host's lease")
	})
	equal(c.world, "the agent lives", c.alive(agent), true)
	c.cue("go")
	c.server.Resume()
	equal(c.world, "wait's exit code", waited().code, 0)
	equal(c.world, "its result", c.remote("show "+c.await(id, "success").Branch+":result"), "done")
	equal(c.world, "starts", c.count("agent"), 1)
}

func TestLimitsAndMessagesHoldAcrossHosts(t *testing.T) {
	c := newCluster(t)
	c.configure("[pools.db]\nsize = 1")
	notify := `MIDWATCH_NOTIFY_COMMAND_COMMAND=["sh", "-c", "cat >> $OUT/messages; echo >> $OUT/messages"]`
	c.serving("mute")
	c.serving("a", notify)
	c.serving("b", notify)
	for i := range 6 {
		c.add(script(`mkdir "$OUT/slot" || tell twice; git log > /dev/null; echo "$HOST" > "$MIDWATCH_TASK_ID"; rm -r "$OUT/slot"`,
			"--pool", "db", "--on", []string{"mute", "a", "b"}[i%3], "--into", "main")...)
	}
	c.midwatch("wait")
	equal(c.world, "two in the pool", c.heard("twice"), "")
	equal(c.world, "what has landed", c.remote("show main:1 main:2 main:3 main:4 main:5 main:6"), "mute\na\nb\nmute\na\nb")

	c.run("failed", script("false", "--service", "shop", "--attempts", "1", "--on", "mute")...)
	c.contains("the next of its service", c.show(c.add(script("true", "--service", "shop", "--on", "a")...)).Reason, "open breaker")
	c.midwatch("gate", "open", "The last word?")
	c.eventually("the last message is sent", func() bool { return strings.Contains(c.heard("messages"), "The last word?") })
	equal(c.world, "messages about the breaker", strings.Count(c.heard("messages"), `"breaker_open"`), 1)
}

func TestAHostThatItsRemoteRefusesLeavesTheQueueToOthers(t *testing.T) {
	c := newCluster(t)
	c.serving("keyless", "MIDWATCH_HOST_MAX_RUNS=1",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url./nowhere/.insteadOf", "GIT_CONFIG_VALUE_0="+c.dir)
	ids := []string{c.add("--", "true"), c.add("--", "true")}
	c.untilEvent("A host takes no tasks of a repository")
	c.serving("able")
	equal(c.world, "the first's hosts", c.await(ids[0], "lost success").hosts(), "keyless able")
	equal(c.world, "the second's hosts", c.await(ids[1], "success").hosts(), "able")
}

func TestAStateMovesToPostgresWhole(t *testing.T) {
	t.Parallel()
	address := pgtest.Start(t).URL()
	w := worldIn(t, t.TempDir())
	w.sh("git clone -q --bare . ../remote.git && git remote add origin ../remote.git")
	w.midwatch("memory", "remember", "The cache lives in Redis")
	done := w.run("success", script(`echo hello; echo 1 > first`)...)
	live := w.add(script(`tell agent; await go; cat first > second; midwatch add --title child -- true`, "--after", "1")...)
	w.told("agent")
	events := w.midwatch("events", "--json", "1")
	shown := w.midwatch("show", "1", "--json")

	local := w.env
	w.env = local.With("MIDWATCH_STORE_URL=" + address)
	w.contains("before the copy", w.exits(1, "ls").stderr, "has tasks of its own", "store copy")
	w.env = local
	w.contains("a bad address", w.exits(1, "store", "copy", "--to", "mysql://db").stderr, "postgres://")
	w.contains("the copy", w.midwatch("store", "copy", "--to", address), "2 tasks", "1 memory item", "Now set url")
	w.contains("with no url", w.exits(1, "ls").stderr, "store.url is not set")
	w.configure(fmt.Sprintf("[store]\nurl = %q", address))
	w.exits(2, "store", "copy")

	equal(w, "its events", w.midwatch("events", "--json", "1"), events)
	equal(w, "its result", decode[task](w, shown).Branch+w.midwatch("logs", "--raw", "1"), w.show("1").Branch+"hello")
	w.contains("its memory", w.midwatch("memory", "recall", "cache"), "Redis")
	follower := w.add(script(`cat first > third`, "--after", done.ID)...)
	w.cue("go")
	equal(w, "the live run's work", w.file(w.await(live, "success").Branch, "second"), "1")
	equal(w, "the follower's work", w.file(w.await(follower, "success").Branch, "third"), "1")
	w.await("4", "success")
}

func TestThreeHundredTasksOutlastTheirHostsAndTheirDatabase(t *testing.T) {
	tasks := 300
	if testing.Short() { // The same faults, for a fraction of the git work.
		tasks = 90
	}
	c := newCluster(t)
	proxy := c.server.Proxy()
	shared := []string{"MIDWATCH_STORE_LEASE=12s", "MIDWATCH_HOST_MAX_RUNS=3"}
	killed := c.serving("killed", shared...)
	c.serving("cut", append(shared, "MIDWATCH_STORE_URL="+proxy.URL(c.address))...)
	c.serving("steady", shared...)
	// A run that would end by itself could never be caught in two places.
	c.write("agent.sh", prelude+enterLedger+`
		if [ -e "$OUT/stall.$HOST" ]; then tell "stalled.$HOST" "$MIDWATCH_TASK_ID"; exec sleep 1000; fi
		echo "$MIDWATCH_TASK_ID" > result; tell finished`)
	row := fmt.Sprintf(`{"title": "t", "command": ["sh", %q]}`+"\n", filepath.Join(c.dir, "agent.sh"))
	c.write("tasks.jsonl", strings.Repeat(row, tasks))
	c.add("--from", "../tasks.jsonl")
	reach := func(n int) {
		for c.count("finished") < n { // Each has the whole of the patience.
			before := c.count("finished")
			c.eventually("another task finishes", func() bool { return c.count("finished") > before })
		}
	}
	stalled := map[string]string{} // A task of each host that is to be lost.
	stall := func(name string) {
		c.cue("stall." + name)
		c.eventually("a run stalls on "+name, func() bool { return c.count("stalled."+name) > 0 })
		stalled[name] = strings.Fields(c.heard("stalled." + name))[0]
		c.must(os.Remove(filepath.Join(c.out, "stall."+name)))
	}

	reach(tasks / 10)
	stall("killed")
	killed.kill(killed.daemon())
	reach(tasks / 5)
	stall("cut")
	proxy.Cut()
	reach(tasks / 3)
	c.server.Stop()
	c.server.Resume()
	// The two lost hosts come back only after this loop, or they might finish their own tasks.
	for name, id := range stalled {
		c.eventually("another host finishes the task of "+name, func() bool { return c.show(id).State == "done" })
		equal(c.world, "the state of "+name, c.hostStatus(name).State, "lost")
		c.contains("its runs", c.show(id).outcomes(), "lost")
	}
	proxy.Mend()
	killed.serve()
	reach(tasks)
	c.midwatch("wait")

	equal(c.world, "who ran twice at once", c.heard("twice"), "")
	var branches, want []string
	for _, done := range c.tasks() {
		branches = append(branches, done.Branch+":result")
		want = append(want, done.ID)
	}
	equal(c.world, "tasks", len(want), tasks)
	equal(c.world, "the results", c.remote("show "+strings.Join(branches, " ")), strings.Join(want, "\n"))
}

func TestWhatPeopleChangeByHandTravels(t *testing.T) {
	c := newCluster(t)
	far := c.serving("far")
	c.env = c.env.With("SHELL=true")
	id := c.add(script(`first_run || { tell again; await go; }; echo "$MIDWATCH_ATTEMPT" >> agent; ! first_run`,
		"--attempts", "1", "--check", "git diff --stat main")...)
	c.await(id, "failed")
	c.midwatch("takeover", id, "--then", "hold")
	held := c.show(id)
	c.must(os.WriteFile(filepath.Join(held.Workdir, "mine"), []byte("by hand"), 0o600))
	answer := []string{"gate", "resolve", held.Gates[0].ID, "done"}
	c.contains("an answer from elsewhere", far.exits(2, answer...).stderr, "taken over on the host desk")
	lock := c.sh(fmt.Sprintf(`lock=$(git -C %q rev-parse --absolute-git-dir)/index.lock; touch "$lock"; echo "$lock"`, held.Workdir))
	c.midwatch(answer...)
	equal(c.world, "the lock of the person's own git exists", files.Exists(lock), true)
	done := c.await(id, "failed success")
	equal(c.world, "the person's edit", c.remote("show "+done.Branch+":mine"), "by hand")

	c.midwatch("retry", id, "--attempts", "2")
	c.told("again")
	c.sh("git fetch -q; git switch -q " + done.Branch)
	c.sh("echo pushed > theirs; git add .; git commit -qm theirs; git push -q origin HEAD")
	c.must(os.Rename(c.bare, c.bare+".away"))
	c.cue("go")
	c.eventually("the host says that the remote is away", func() bool {
		return strings.Contains(c.hostStatus("far").Trouble, "cannot be reached")
	})
	c.must(os.Rename(c.bare+".away", c.bare))
	c.await(id, "failed success check_failed success")
	equal(c.world, "the work of both", c.remote("show "+done.Branch+":theirs "+done.Branch+":agent"), "pushed\n1\n3\n4")

	c.sh("git switch -q main")
	lost := decode[[]struct{ Commit string }](c.world, c.midwatch("clean", "--force", "--json", id))
	equal(c.world, "what a forced clean lets one bring back", c.file(lost[0].Commit, "agent"), "1\n3\n4")
}

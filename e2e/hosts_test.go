//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/testkit/pgtest"
)

func TestEveryCommandWorksOnARunOfAnotherHost(t *testing.T) {
	c := rig.NewCluster(t)
	c.Serving("plain")
	c.Serving("big", `MIDWATCH_HOST_LABELS=["gpu"]`, "KEY=of-the-host", "BIG_TOKEN=host-CANARY-1")
	c.Env = c.Env.With("KEY=of-the-desk")
	c.Sh("echo unpushed > NOTES && git add . && git commit -qm unpushed")

	args := rig.Script(`echo "made on $HOST, $KEY${MIDWATCH_STORE_URL:+, with the password}"; cat NOTES > result
		echo "with $BIG_TOKEN" > draft; cat draft >&2
		midwatch memory remember "The cache lives in Redis" > /dev/null; tell agent; await go; rm draft`, "--on", "gpu")
	added := c.Exits(0, append([]string{"add"}, args...)...)
	c.Contains("its note", added.Stderr, "pushed there under a private ref")
	c.Told("agent")
	rig.Equal(c.World, "its raw log", c.Midwatch("logs", "--raw", "1"), "made on big, of-the-host")
	c.Contains("its live diff", c.Midwatch("diff", "1"), "+unpushed", "+with [secret:BIG_TOKEN]")
	rig.Equal(c.World, "its branch before it is done", c.Remote("branch --list 'midwatch/*'"), "")
	var pages strings.Builder
	api := c.API()
	for _, path := range []string{"/overview", "/hosts", "/tasks/1/diff", "/tasks/1/change"} {
		pages.WriteString(api.Call("GET "+path, ""))
	}
	c.Contains("the API", pages.String(), `"host":"big"`, `"gpu"`, "+unpushed", `{"text":"unpushed"}`)
	_, followed := c.Start("midwatch", "logs", "-f", "1")
	c.Cue("go")
	c.Contains("its followed log", followed().Stdout, "made on big", "with [secret:BIG_TOKEN]")

	first := c.Await("1", "success")
	rig.Equal(c.World, "its result", c.Remote("show "+first.Branch+":result"), "unpushed")
	c.Contains("the shared memory", c.Midwatch("memory", "recall", "caches"), "Redis")
	second := c.Run("success", rig.Script(`cat result > follower`, "--after", "1", "--on", "plain")...)
	rig.Equal(c.World, "the follower's host", second.Hosts(), "plain")
	c.Contains("its diff", c.Midwatch("diff", "2"), "follower", "+unpushed")

	c.Midwatch("land", "2")
	c.Await("2", "success")
	rig.Equal(c.World, "what has landed", c.Remote("show main:follower"), "unpushed")
	c.Midwatch("clean")
	rig.Equal(c.World, "what is left of them", c.Remote("for-each-ref --format='%(refname)' | grep -v /base/"), "refs/heads/main")

	c.Contains("a label that no host has", c.Exits(0, "add", "--on", "arm", "--", "true").Stderr, "no host is named or labelled arm")
	c.Contains("why it waits", c.Show("3").Reason, "no host is named or labelled arm")
	c.Contains("a task in place", c.Show(c.Add("--in-place", "--", "true")).Reason, "desk is not serving")
}

func TestARetryPrefersItsHostAndIsOtherwiseHandedOver(t *testing.T) {
	c := rig.NewCluster(t)
	args := c.Agent(`init; case $MIDWATCH_ATTEMPT in
		1) echo committed > a; git add a; git commit -qm first; echo edited > b; tell agent; await fail; say Oops; exit 1;;
		2) tell resumed; await fail-again; say Oops; exit 1;;
		3) cat a b > c; finish;; esac`)
	first := c.Serving("first", "MIDWATCH_STORE_LEASE=12s")
	id := c.Add(args...)
	c.Told("agent")
	c.Serving("second")
	c.Contains("its agents", strings.Join(c.HostStatus("second").Agents, " "), "claude")
	c.Cue("fail")
	c.Told("resumed")
	c.Contains("its second run", c.Heard("args.2"), "--resume session-1")
	c.Midwatch("hosts", "drain", "first")
	c.Cue("fail-again")
	c.Midwatch("hosts", "drain", "first", "--wait")

	done := c.Await(id, "failed failed success")
	rig.Equal(c.World, "its hosts", done.Hosts(), "first first second")
	rig.Equal(c.World, "the third run resumed", strings.Contains(c.Heard("args.3"), "--resume"), false)
	c.Contains("its note", c.Heard("prompt.3"), "Write the report", "over from another machine")
	rig.Equal(c.World, "its result", c.Remote("show "+done.Branch+":c"), "committed\nedited")
	c.Eventually("the old worktree is gone", func() bool {
		left, _ := filepath.Glob(filepath.Join(first.State, "worktrees", "repo-*"))
		return len(left) == 0
	})

	c.Exits(2, "hosts", "forget", "first")
	first.Midwatch("stop")
	c.Contains("the log of a host that has left", c.Midwatch("logs", id), "is on the host first", "Done.")
	c.Midwatch("hosts", "forget", "first")
	c.Exits(3, "hosts", "resume", "first")
	rig.Equal(c.World, "it is listed", c.HostStatus("first").Name, "")
}

func TestAHostThatIsCutOffStopsItsRunsAndLosesNoWork(t *testing.T) {
	c := rig.NewCluster(t)
	proxy := c.Server.Proxy()
	cut := c.Serving("cut", "MIDWATCH_STORE_URL="+proxy.URL(c.Address), "MIDWATCH_STORE_LEASE=9s")
	body := enterLedger + `if [ "$HOST" = cut ]; then
			echo "$MIDWATCH_TASK_ID" > half; trap '' TERM; tell "agent.$MIDWATCH_TASK_ID"; await never
		fi
		cat half > whole`
	ids := []string{c.Add(rig.Script(body, "--grace", "1h")...), c.Add(rig.Script(body)...)}
	c.Told("agent.1")
	paused := c.Told("agent.2")
	c.Midwatch("pause", "2")
	awaitFrozen(c.World, paused, true)
	c.Serving("spare", "MIDWATCH_STORE_LEASE=9s")
	proxy.Cut()

	c.Await("1", "lost success")
	rig.Equal(c.World, "the paused agent lives", c.Alive(paused), false)
	c.Midwatch("resume", "2")
	heads := map[string]string{}
	for _, id := range ids {
		done := c.Await(id, "lost success")
		rig.Equal(c.World, "the work from before the cut", c.Remote("show "+done.Branch+":whole"), id)
		heads[done.Branch] = c.Remote("rev-parse " + done.Branch)
	}
	rig.Equal(c.World, "who ran twice at once", c.Heard("twice"), "")
	rig.Equal(c.World, "its state", c.HostStatus("cut").State, "lost")
	c.Contains("the alert", c.Midwatch("status"), "The host cut is lost")

	proxy.Mend()
	for _, id := range ids {
		shared := rig.Decode[struct{ ID string }](c.World, files.Tail(filepath.Join(cut.State, "store.json"), 1000))
		c.UntilEvent("what they left is saved as refs/midwatch/" + shared.ID + "/" + id + "/1")
		done := c.Await(id, "lost success")
		rig.Equal(c.World, "its branch after the late writes", c.Remote("rev-parse "+done.Branch), heads[done.Branch])
	}
	rig.Equal(c.World, "a task for the host that is back", c.Run("success", "--on", "cut", "--", "true").Hosts(), "cut")
	rig.Equal(c.World, "alerts", len(c.Status().Alerts), 0)
}

func TestARestartAndAShortOutageKillNothing(t *testing.T) {
	c := rig.NewCluster(t)
	c.DetectRaces()
	h := c.Serving("only", "MIDWATCH_STORE_LEASE=1m")
	id := c.Add(rig.Script(`tell agent; await go; echo done > result`)...)
	agent := c.Told("agent")
	h.Kill(h.Daemon())
	h.Serve()
	c.UntilEvent("adopted by a new daemon")
	_, waited := c.Start("midwatch", "wait", id)
	c.Eventually("wait asks for news", func() bool {
		const failsIfNone = `SELECT 1 / COUNT(*) FROM pg_stat_activity WHERE application_name = 'midwatch' AND query LIKE '%FROM events'`
		return pgtest.Exec(t.Context(), c.Address, failsIfNone) == nil
	})

	c.Server.Stop()
	c.Contains("a command meanwhile", c.Exits(4, "ls").Stderr, "cannot be reached")
	c.Eventually("the daemon has noticed", func() bool {
		return strings.Contains(files.Tail(filepath.Join(h.State, "daemon.log"), 1<<20), "cannot renew the host's lease")
	})
	rig.Equal(c.World, "the agent lives", c.Alive(agent), true)
	c.Cue("go")
	c.Server.Resume()
	rig.Equal(c.World, "wait's exit code", waited().Code, 0)
	rig.Equal(c.World, "its result", c.Remote("show "+c.Await(id, "success").Branch+":result"), "done")
	rig.Equal(c.World, "starts", c.Count("agent"), 1)
}

func TestLimitsAndMessagesHoldAcrossHosts(t *testing.T) {
	c := rig.NewCluster(t)
	c.Configure("[pools.db]\nsize = 1")
	notify := `MIDWATCH_NOTIFY_COMMAND_COMMAND=["sh", "-c", "cat >> $OUT/messages; echo >> $OUT/messages"]`
	c.Serving("mute")
	c.Serving("a", notify)
	c.Serving("b", notify)
	for i := range 6 {
		c.Add(rig.Script(`mkdir "$OUT/slot" || tell twice; git log > /dev/null; echo "$HOST" > "$MIDWATCH_TASK_ID"; rm -r "$OUT/slot"`,
			"--pool", "db", "--on", []string{"mute", "a", "b"}[i%3], "--into", "main")...)
	}
	c.Midwatch("wait")
	rig.Equal(c.World, "two in the pool", c.Heard("twice"), "")
	rig.Equal(c.World, "what has landed", c.Remote("show main:1 main:2 main:3 main:4 main:5 main:6"), "mute\na\nb\nmute\na\nb")

	c.Run("failed", rig.Script("false", "--service", "shop", "--attempts", "1", "--on", "mute")...)
	c.Contains("the next of its service", c.Show(c.Add(rig.Script("true", "--service", "shop", "--on", "a")...)).Reason, "open breaker")
	c.Midwatch("gate", "open", "The last word?")
	c.Eventually("the last message is sent", func() bool { return strings.Contains(c.Heard("messages"), "The last word?") })
	rig.Equal(c.World, "messages about the breaker", strings.Count(c.Heard("messages"), `"breaker_open"`), 1)
}

func TestAHostThatItsRemoteRefusesLeavesTheQueueToOthers(t *testing.T) {
	c := rig.NewCluster(t)
	c.Serving("keyless", "MIDWATCH_HOST_MAX_RUNS=1",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url./nowhere/.insteadOf", "GIT_CONFIG_VALUE_0="+c.Dir)
	ids := []string{c.Add("--", "true"), c.Add("--", "true")}
	c.UntilEvent("A host takes no tasks of a repository")
	c.Serving("able")
	rig.Equal(c.World, "the first's hosts", c.Await(ids[0], "lost success").Hosts(), "keyless able")
	rig.Equal(c.World, "the second's hosts", c.Await(ids[1], "success").Hosts(), "able")
}

func TestAStateMovesToPostgresWhole(t *testing.T) {
	t.Parallel()
	address := pgtest.Start(t).URL()
	w := rig.WorldIn(t, t.TempDir())
	w.Sh("git clone -q --bare . ../remote.git && git remote add origin ../remote.git")
	w.Midwatch("memory", "remember", "The cache lives in Redis")
	done := w.Run("success", rig.Script(`echo hello; echo 1 > first`)...)
	live := w.Add(rig.Script(`tell agent; await go; cat first > second; midwatch add --title child -- true`, "--after", "1")...)
	w.Told("agent")
	events := w.Midwatch("events", "--json", "1")
	shown := w.Midwatch("show", "1", "--json")

	local := w.Env
	w.Env = local.With("MIDWATCH_STORE_URL=" + address)
	w.Contains("before the copy", w.Exits(1, "ls").Stderr, "has tasks of its own", "store copy")
	w.Env = local
	w.Contains("a bad address", w.Exits(1, "store", "copy", "--to", "mysql://db").Stderr, "postgres://")
	w.Contains("the copy", w.Midwatch("store", "copy", "--to", address), "2 tasks", "1 memory item", "Now set url")
	w.Contains("with no url", w.Exits(1, "ls").Stderr, "store.url is not set")
	w.Configure(fmt.Sprintf("[store]\nurl = %q", address))
	w.Exits(2, "store", "copy")

	rig.Equal(w, "its events", w.Midwatch("events", "--json", "1"), events)
	rig.Equal(w, "its result", rig.Decode[rig.Task](w, shown).Branch+w.Midwatch("logs", "--raw", "1"), w.Show("1").Branch+"hello")
	w.Contains("its memory", w.Midwatch("memory", "recall", "cache"), "Redis")
	follower := w.Add(rig.Script(`cat first > third`, "--after", done.ID)...)
	w.Cue("go")
	rig.Equal(w, "the live run's work", w.File(w.Await(live, "success").Branch, "second"), "1")
	rig.Equal(w, "the follower's work", w.File(w.Await(follower, "success").Branch, "third"), "1")
	w.Await("4", "success")
}

func TestThreeHundredTasksOutlastTheirHostsAndTheirDatabase(t *testing.T) {
	tasks := 300
	if testing.Short() { // The same faults, for a fraction of the git work.
		tasks = 90
	}
	c := rig.NewCluster(t)
	proxy := c.Server.Proxy()
	shared := []string{"MIDWATCH_STORE_LEASE=12s", "MIDWATCH_HOST_MAX_RUNS=3"}
	killed := c.Serving("killed", shared...)
	c.Serving("cut", append(shared, "MIDWATCH_STORE_URL="+proxy.URL(c.Address))...)
	c.Serving("steady", shared...)
	// A run that would end by itself could never be caught in two places.
	c.Write("agent.sh", rig.Prelude+enterLedger+`
		if [ -e "$OUT/stall.$HOST" ]; then tell "stalled.$HOST" "$MIDWATCH_TASK_ID"; exec sleep 1000; fi
		echo "$MIDWATCH_TASK_ID" > result; tell finished`)
	row := fmt.Sprintf(`{"title": "t", "command": ["sh", %q]}`+"\n", filepath.Join(c.Dir, "agent.sh"))
	c.Write("tasks.jsonl", strings.Repeat(row, tasks))
	c.Add("--from", "../tasks.jsonl")
	reach := func(n int) {
		for c.Count("finished") < n { // Each has the whole of the patience.
			before := c.Count("finished")
			c.Eventually("another task finishes", func() bool { return c.Count("finished") > before })
		}
	}
	stalled := map[string]string{} // A task of each host that is to be lost.
	stall := func(name string) {
		c.Cue("stall." + name)
		c.Eventually("a run stalls on "+name, func() bool { return c.Count("stalled."+name) > 0 })
		stalled[name] = strings.Fields(c.Heard("stalled." + name))[0]
		c.Must(os.Remove(filepath.Join(c.Out, "stall."+name)))
	}

	reach(tasks / 10)
	stall("killed")
	killed.Kill(killed.Daemon())
	reach(tasks / 5)
	stall("cut")
	proxy.Cut()
	reach(tasks / 3)
	c.Server.Stop()
	c.Server.Resume()
	// The two lost hosts come back only after this loop, or they might finish their own tasks.
	for name, id := range stalled {
		c.Eventually("another host finishes the task of "+name, func() bool { return c.Show(id).State == "done" })
		rig.Equal(c.World, "the state of "+name, c.HostStatus(name).State, "lost")
		c.Contains("its runs", c.Show(id).Outcomes(), "lost")
	}
	proxy.Mend()
	killed.Serve()
	reach(tasks)
	c.Midwatch("wait")

	rig.Equal(c.World, "who ran twice at once", c.Heard("twice"), "")
	var branches, want []string
	for _, done := range c.Tasks() {
		branches = append(branches, done.Branch+":result")
		want = append(want, done.ID)
	}
	rig.Equal(c.World, "tasks", len(want), tasks)
	rig.Equal(c.World, "the results", c.Remote("show "+strings.Join(branches, " ")), strings.Join(want, "\n"))
}

func TestWhatPeopleChangeByHandTravels(t *testing.T) {
	c := rig.NewCluster(t)
	far := c.Serving("far")
	c.Env = c.Env.With("SHELL=true")
	id := c.Add(rig.Script(`first_run || { tell again; await go; }; echo "$MIDWATCH_ATTEMPT" >> agent; ! first_run`,
		"--attempts", "1", "--check", "git diff --stat main")...)
	c.Await(id, "failed")
	c.Midwatch("takeover", id, "--then", "hold")
	held := c.Show(id)
	c.Must(os.WriteFile(filepath.Join(held.Workdir, "mine"), []byte("by hand"), 0o600))
	answer := []string{"gate", "resolve", held.Gates[0].ID, "done"}
	c.Contains("an answer from elsewhere", far.Exits(2, answer...).Stderr, "taken over on the host desk")
	lock := c.Sh(fmt.Sprintf(`lock=$(git -C %q rev-parse --absolute-git-dir)/index.lock; touch "$lock"; echo "$lock"`, held.Workdir))
	c.Midwatch(answer...)
	rig.Equal(c.World, "the lock of the person's own git exists", files.Exists(lock), true)
	done := c.Await(id, "failed success")
	rig.Equal(c.World, "the person's edit", c.Remote("show "+done.Branch+":mine"), "by hand")

	c.Midwatch("retry", id, "--attempts", "2")
	c.Told("again")
	c.Sh("git fetch -q; git switch -q " + done.Branch)
	c.Sh("echo pushed > theirs; git add .; git commit -qm theirs; git push -q origin HEAD")
	c.Must(os.Rename(c.Bare, c.Bare+".away"))
	c.Cue("go")
	c.Eventually("the host says that the remote is away", func() bool {
		return strings.Contains(c.HostStatus("far").Trouble, "cannot be reached")
	})
	c.Must(os.Rename(c.Bare+".away", c.Bare))
	c.Await(id, "failed success check_failed success")
	rig.Equal(c.World, "the work of both", c.Remote("show "+done.Branch+":theirs "+done.Branch+":agent"), "pushed\n1\n3\n4")

	c.Sh("git switch -q main")
	lost := rig.Decode[[]struct{ Commit string }](c.World, c.Midwatch("clean", "--force", "--json", id))
	rig.Equal(c.World, "what a forced clean lets one bring back", c.File(lost[0].Commit, "agent"), "1\n3\n4")
}

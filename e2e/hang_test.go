//go:build linux

package e2e

import (
	"strings"
	"syscall"
	"testing"
)

// Each way to hang has its healthy twin in falsekill_test.go. The tests here need real processes; those that
// need only a stream and a clock are in package runner.

func TestStalledStreamIsStoppedAndResumed(t *testing.T) {
	w := newWorld(t)
	got := w.run("hung success", w.agent(`init
		if first_run; then call 1 ls; answer 1 ok; echo draft > report; trap '' TERM; tell stalled; exec sleep 600; fi
		say resumed; finish`, "--idle", "2s")...)

	w.contains("the verdict", got.Runs[0].Reason, "no progress for", "idle is 2s", "no tool call open")
	w.contains("the retry's arguments", w.heard("args.2"), "--resume session-1")
	w.contains("the retry's prompt", w.heard("prompt.2"), "hung: no progress", "Write the report")
	w.contains("the events", w.midwatch("events"), "quiet: no progress")
	equal(w, "the first run's edit", w.file(got.Branch, "report"), "draft")
	equal(w, "the stalled process is alive", w.alive(w.told("stalled")), false)
}

func TestResultFromALingeringCLIIsKept(t *testing.T) {
	w := newWorld(t)
	got := w.run("success", w.agent(`init; say hi; sleep 600 & tell child $!; finish; wait`, "--idle", "2s")...)

	equal(w, "the result", got.Result, "Done.")
	equal(w, "its child is alive", w.alive(w.told("child")), false)
}

func TestPromptForInputIsReportedOnce(t *testing.T) {
	w := newWorld(t)
	got := w.run("blocked", script(`(true < /dev/tty) 2>/dev/null && exit 9
		printf 'Overwrite data.db? [y/N] ' >&2; read answer; tell answer "[$answer]"; sleep 600`, "--idle", "1s")...)

	w.contains("the reason", got.Reason, "needs input", "Overwrite data.db? [y/N]")
	equal(w, "gates", len(got.Gates), 1)
	equal(w, "the answer that it was given", w.heard("answer"), "[]\n")
}

func TestSpinningCLIIsNotWorking(t *testing.T) {
	w := newWorld(t)
	got := w.run("hung", w.agent(`init; while :; do :; done`, "--idle", "1s", "--attempts", "1")...)
	w.contains("the verdict", got.Reason, "idle is 1s")
}

func TestHardLimitsHoldWithNoDaemon(t *testing.T) {
	for outcome, c := range map[string]struct{ flag, value, body string }{
		"timeout":       {"--timeout", "3s", `sleep 600`},
		"output_limit":  {"--max-output", "100KiB", `await go; yes | head -c 1000000; sleep 600`},
		"out_of_memory": {"--max-memory", "20MiB", `await go; (x=$(yes | head -c 40000000); sleep 600; echo "$x") & wait`},
	} {
		t.Run(outcome, func(t *testing.T) {
			w := newWorld(t)
			id := w.add(script("tell agent; "+c.body, c.flag, c.value, "--attempts", "1")...)
			agent := w.told("agent")
			w.midwatch("stop")
			w.cue("go")
			w.eventually("the keeper has stopped the agent", func() bool { return !w.alive(agent) })

			w.midwatch("stop", "--drain")
			equal(w, "the outcome", w.show(id).outcomes(), outcome)
		})
	}
}

func TestStatusSaysWhenTheDaemonHasStalled(t *testing.T) {
	w := newWorld(t)
	id := w.add(script(`tell agent; await go`)...)
	w.told("agent")
	daemon := w.daemon()
	w.must(daemon.Signal(syscall.SIGSTOP))
	w.eventually("the reader sees it", func() bool { return w.status().Daemon.Stalled })
	if shown := w.midwatch("status"); !strings.HasPrefix(shown, "Needs you") || !strings.Contains(shown, "stalled") {
		t.Errorf("status does not lead with the stalled daemon:\n%s", shown)
	}

	w.must(daemon.Signal(syscall.SIGCONT))
	w.cue("go")
	w.await(id, "success")
}

// After a long silence the keeper has no timer, and the daemon only glances at the run.
func TestARunIsStillWatchedAfterALongSilence(t *testing.T) {
	w := newWorld(t)
	id := w.add(script(`sleep 17; echo awake; await go; yes | head -c 1000000; sleep 600`, "--max-output", "100KiB", "--attempts", "1")...)
	w.eventually("the run's output is shown", func() bool { return strings.Contains(w.midwatch("ls"), "awake") })
	w.cue("go")
	w.await(id, "output_limit")
}

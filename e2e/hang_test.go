//go:build linux

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

func TestStalledStreamIsStoppedAndResumed(t *testing.T) {
	w := rig.NewWorld(t)
	got := w.Run("hung success", w.Agent(`init
		if first_run; then call 1 ls; answer 1 ok; echo draft > report; trap '' TERM; tell stalled; exec sleep 600; fi
		say resumed; finish`, "--idle", "2s")...)

	w.Contains("the verdict", got.Runs[0].Reason, "no progress for", "idle is 2s", "no tool call open")
	w.Contains("the retry's arguments", w.Heard("args.2"), "--resume session-1")
	w.Contains("the retry's prompt", w.Heard("prompt.2"), "hung: no progress", "Write the report")
	w.Contains("the events", w.Midwatch("events"), "quiet: no progress")
	rig.Equal(w, "the first run's edit", w.File(got.Branch, "report"), "draft")
	rig.Equal(w, "the stalled process is alive", w.Alive(w.Told("stalled")), false)
}

func TestResultFromALingeringCLIIsKept(t *testing.T) {
	w := rig.NewWorld(t)
	got := w.Run("success", w.Agent(`init; say hi; sleep 600 & tell child $!; finish; wait`, "--idle", "2s")...)

	rig.Equal(w, "the result", got.Result, "Done.")
	rig.Equal(w, "its child is alive", w.Alive(w.Told("child")), false)
}

func TestPromptForInputIsReportedOnce(t *testing.T) {
	w := rig.NewWorld(t)
	got := w.Run("blocked", rig.Script(`(true < /dev/tty) 2>/dev/null && exit 9
		printf 'Overwrite data.db? [y/N] ' >&2; read answer; tell answer "[$answer]"; sleep 600`, "--idle", "1s")...)

	w.Contains("the reason", got.Reason, "needs input", "Overwrite data.db? [y/N]")
	rig.Equal(w, "gates", len(got.Gates), 1)
	rig.Equal(w, "the answer that it was given", w.Heard("answer"), "[]\n")
}

func TestSpinningCLIIsNotWorking(t *testing.T) {
	w := rig.NewWorld(t)
	got := w.Run("hung", w.Agent(`init; while :; do :; done`, "--idle", "1s", "--attempts", "1")...)
	w.Contains("the verdict", got.Reason, "idle is 1s")
}

func TestHardLimitsHoldWithNoDaemon(t *testing.T) {
	for outcome, c := range map[string]struct{ flag, value, body string }{
		"timeout":       {"--timeout", "3s", `sleep 600`},
		"output_limit":  {"--max-output", "100KiB", `await go; yes | head -c 1000000; sleep 600`},
		"out_of_memory": {"--max-memory", "20MiB", `await go; (x=$(yes | head -c 40000000); sleep 600; echo "$x") & wait`},
	} {
		t.Run(outcome, func(t *testing.T) {
			w := rig.NewWorld(t)
			id := w.Add(rig.Script("tell agent; "+c.body, c.flag, c.value, "--attempts", "1")...)
			agent := w.Told("agent")
			w.Midwatch("stop")
			w.Cue("go")
			w.Eventually("the keeper has stopped the agent", func() bool { return !w.Alive(agent) })

			w.Midwatch("stop", "--drain")
			rig.Equal(w, "the outcome", w.Show(id).Outcomes(), outcome)
		})
	}
}

func TestStatusSaysWhenTheDaemonHasStalled(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`tell agent; await go`)...)
	w.Told("agent")
	daemon := w.Daemon()
	w.Must(daemon.Signal(syscall.SIGSTOP))
	w.Eventually("the reader sees it", func() bool { return w.Status().Daemon.Stalled })
	if shown := w.Midwatch("status"); !strings.HasPrefix(shown, "Needs you") || !strings.Contains(shown, "stalled") {
		t.Errorf("status does not lead with the stalled daemon:\n%s", shown)
	}

	w.Must(daemon.Signal(syscall.SIGCONT))
	w.Cue("go")
	w.Await(id, "success")
}

// After a long silence the keeper has no timer, and the daemon only glances at the run.
func TestARunIsStillWatchedAfterALongSilence(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`sleep 17; echo awake; await go; yes | head -c 1000000; sleep 600`,
		"--max-output", "100KiB", "--attempts", "1")...)
	w.Eventually("the run's output is shown", func() bool { return strings.Contains(w.Midwatch("ls"), "awake") })
	w.Cue("go")
	w.Await(id, "output_limit")
}

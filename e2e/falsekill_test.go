//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// passThreeIdleLimits waits until a silent task with an idle of 1s was found hung three
// times, which proves that three idle limits have passed.
func (w *world) passThreeIdleLimits() {
	w.Helper()
	w.run("hung hung hung", script(`sleep 600`, "--idle", "1s", "--in-place", "--repo", filepath.Join(w.dir, "home"))...)
}

func TestSilentWorkOutlivesIdle(t *testing.T) {
	const spin = `until [ -e "$OUT/go" ]; do :; done`
	for name, args := range map[string]func(*world) []string{
		"a tool's CPU":    func(w *world) []string { return w.agent(`init; say hi; tell agent; sh -c '` + spin + `'; finish`) },
		"a command's CPU": func(*world) []string { return script(`tell agent; ` + spin) },
		"a command's files": func(*world) []string {
			return script(`tell agent; until [ -e "$OUT/go" ]; do echo x >> log; sleep 0.4; done`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			id := w.add(append([]string{"--idle", "1500ms"}, args(w)...)...)
			w.told("agent")
			w.passThreeIdleLimits()
			w.cue("go")
			w.await(id, "success")
		})
	}
}

func TestQuietRunIsShownAndSpared(t *testing.T) {
	w := newWorld(t)
	id := w.add(w.agent(`init; say thinking; await go; finish`, "--idle", "15s")...)
	w.eventually("the run is shown as quiet", func() bool { return strings.Contains(w.midwatch("status"), "quiet for") })
	w.cue("go")
	w.await(id, "success")
}

func TestUnknownLivenessNeverKills(t *testing.T) {
	w := newWorld(t)
	id := w.add(script(`tell agent; await go`, "--idle", "0", "--busy", "10m")...)
	agent := w.told("agent")
	w.midwatch("stop")

	// A link to itself makes the probe of the keeper's lock fail, even for root.
	lock := filepath.Join(w.stepFolder("1.1"), "lock")
	w.must(os.Rename(lock, lock+".real"))
	w.must(os.Symlink("lock", lock))
	w.passThreeIdleLimits()
	w.eventually("the daemon says so", func() bool { return strings.Contains(w.midwatch("status"), "run 1.1 cannot go on") })
	equal(w, "the agent is alive", w.alive(agent), true)

	w.must(os.Rename(lock+".real", lock))
	w.cue("go")
	w.await(id, "success")
}

func TestDaemonThatWasFrozenGrantsFreshGrace(t *testing.T) {
	w := newWorld(t)
	id := w.add(script(`echo started; tell agent; read line < "$OUT/.keep"; exec sleep 600`, "--idle", "3s", "--attempts", "1")...)
	w.told("agent")
	daemon := w.daemon()
	w.must(daemon.Signal(syscall.SIGSTOP))
	other := worldIn(t, t.TempDir()) // The other world's daemon keeps the time while the first is frozen.
	other.passThreeIdleLimits()
	other.passThreeIdleLimits()
	w.must(daemon.Signal(syscall.SIGCONT))

	// Without fresh grace the verdict would count the six seconds of the freeze.
	w.contains("the verdict", w.await(id, "hung").Reason, "no progress for 3")
}

func TestLateResultCannotFinishARetriedTask(t *testing.T) {
	w := newWorld(t)
	id := w.add(script(`tell starts
		if first_run; then trap 'tell dying; await late; exit 0' TERM; tell ready; sleep 600 & wait; fi
		tell second; await go`, "--grace", "10m")...)
	w.told("ready")
	_, cancelled := w.start("midwatch", "cancel", id)
	w.told("dying")
	w.midwatch("retry", id)
	w.contains("the reason", w.show(id).Reason, "waits for the processes of run 1.1 to end")
	equal(w, "starts while the first run lives", w.count("starts"), 1)

	w.cue("late")
	cancelled()
	w.told("second")
	equal(w, "the state after the first run's exit 0", w.show(id).State, "running")
	w.cue("go")
	w.await(id, "cancelled success")
}

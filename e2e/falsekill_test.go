//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

// passThreeIdleLimits waits until a silent task with an idle of 1s was found hung three
// times, which proves that three idle limits have passed.
func passThreeIdleLimits(w *rig.World) {
	w.Helper()
	w.Run("hung hung hung", rig.Script(`sleep 600`, "--idle", "1s", "--in-place", "--repo", filepath.Join(w.Dir, "home"))...)
}

func TestSilentWorkOutlivesIdle(t *testing.T) {
	const spin = `until [ -e "$OUT/go" ]; do :; done`
	for name, args := range map[string]func(*rig.World) []string{
		"a tool's CPU":    func(w *rig.World) []string { return w.Agent(`init; say hi; tell agent; sh -c '` + spin + `'; finish`) },
		"a command's CPU": func(*rig.World) []string { return rig.Script(`tell agent; ` + spin) },
		"a command's files": func(*rig.World) []string {
			return rig.Script(`tell agent; until [ -e "$OUT/go" ]; do echo x >> log; sleep 0.4; done`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.NewWorld(t)
			id := w.Add(append([]string{"--idle", "1500ms"}, args(w)...)...)
			w.Told("agent")
			passThreeIdleLimits(w)
			w.Cue("go")
			w.Await(id, "success")
		})
	}
}

func TestQuietRunIsShownAndSpared(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(w.Agent(`init; say thinking; await go; finish`, "--idle", "15s")...)
	w.Eventually("the run is shown as quiet", func() bool { return strings.Contains(w.Midwatch("status"), "quiet for") })
	w.Cue("go")
	w.Await(id, "success")
}

func TestUnknownLivenessNeverKills(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`tell agent; await go`, "--idle", "0", "--busy", "10m")...)
	agent := w.Told("agent")
	w.Midwatch("stop")

	// A link to itself makes the probe of the keeper's lock fail, even for root.
	lock := filepath.Join(w.StepFolder("1.1"), "lock")
	w.Must(os.Rename(lock, lock+".real"))
	w.Must(os.Symlink("lock", lock))
	passThreeIdleLimits(w)
	w.Eventually("the daemon says so", func() bool { return strings.Contains(w.Midwatch("status"), "run 1.1 cannot go on") })
	rig.Equal(w, "the agent is alive", w.Alive(agent), true)

	w.Must(os.Rename(lock+".real", lock))
	w.Cue("go")
	w.Await(id, "success")
}

func TestDaemonThatWasFrozenGrantsFreshGrace(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`echo started; tell agent; read line < "$OUT/.keep"; exec sleep 600`, "--idle", "3s", "--attempts", "1")...)
	w.Told("agent")
	daemon := w.Daemon()
	w.Must(daemon.Signal(syscall.SIGSTOP))
	other := rig.WorldIn(t, t.TempDir()) // The other world's daemon keeps the time while the first is frozen.
	passThreeIdleLimits(other)
	passThreeIdleLimits(other)
	w.Must(daemon.Signal(syscall.SIGCONT))

	// Without fresh grace the verdict would count the six seconds of the freeze.
	w.Contains("the verdict", w.Await(id, "hung").Reason, "no progress for 3")
}

func TestLateResultCannotFinishARetriedTask(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`tell starts
		if first_run; then trap 'tell dying; await late; exit 0' TERM; tell ready; sleep 600 & wait; fi
		tell second; await go`, "--grace", "10m")...)
	w.Told("ready")
	_, cancelled := w.Start("midwatch", "cancel", id)
	w.Told("dying")
	w.Midwatch("retry", id)
	w.Contains("the reason", w.Show(id).Reason, "waits for the processes of run 1.1 to end")
	rig.Equal(w, "starts while the first run lives", w.Count("starts"), 1)

	w.Cue("late")
	cancelled()
	w.Told("second")
	rig.Equal(w, "the state after the first run's exit 0", w.Show(id).State, "running")
	w.Cue("go")
	w.Await(id, "cancelled success")
}

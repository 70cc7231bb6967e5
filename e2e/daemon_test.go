//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

func TestStopLeavesRunsAndSuspendsStarts(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`tell agent; await go`)...)
	agent := w.Told("agent")
	held := w.FirstKeeper()
	w.Contains("stop", w.Midwatch("stop"), "run 1.1")
	rig.Equal(w, "the agent is alive", w.Alive(agent), true)

	w.Cue("go")
	w.Eventually("the keeper has left", func() bool { return !w.Alive(held) })
	w.Contains("wait", w.Exits(5, "wait").Stderr, "midwatch serve")
	rig.Equal(w, "a keeper or wait started a daemon", w.Status().Daemon.Running, false)

	w.Add(rig.Script("true")...)
	w.Await(id, "success")
}

func TestDrainFinishesLiveRunsAndStartsNoOthers(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure("max_runs = 1")
	first := w.Add(rig.Script(`tell agent; await go`)...)
	second := w.Add(rig.Script("true")...)
	w.Told("agent")
	_, drained := w.Start("midwatch", "stop", "--drain")
	w.Eventually("the daemon drains", func() bool { return strings.Contains(w.Midwatch("status"), "draining") })
	w.Cue("go")

	rig.Equal(w, "the exit code", drained().Code, 0)
	rig.Equal(w, "the states", w.Show(first).State+" "+w.Show(second).State, "done ready")
	rig.Equal(w, "the daemon runs", w.Status().Daemon.Running, false)
}

func TestThereIsOneDaemon(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure("autostart = false")
	w.Contains("add", w.Exits(0, append([]string{"add"}, rig.Script("true")...)...).Stderr, "midwatch serve")
	rig.Equal(w, "the daemon runs", w.Status().Daemon.Running, false)

	process, served := w.Start("midwatch", "serve")
	w.Await("1", "success")
	w.Contains("a second serve", w.Exits(2, "serve").Stderr, "already running")
	w.Must(process.Signal(syscall.SIGTERM))
	rig.Equal(w, "the exit code", served().Code, 0)
}

func TestFailedStartIsShown(t *testing.T) {
	w := rig.NewWorld(t)
	w.Write("state/daemon.bell/in-the-way", "")
	w.Contains("the error", w.Exits(4, "add", "--", "true").Stderr, "task 1 is queued", "cannot start the daemon", "daemon.bell")

	w.Must(os.RemoveAll(filepath.Join(w.State, "daemon.bell")))
	w.Await("1", "success")
}

func TestDaemonLeavesWhenItsFolderIsRemoved(t *testing.T) {
	w := rig.NewWorld(t)
	w.Run("success", rig.Script("true")...)
	daemon := w.Daemon()
	w.Must(os.Rename(w.State, w.State+".gone"))
	w.Eventually("the daemon leaves", func() bool { return !w.Alive(daemon) })
}

func TestMemoryAdmission(t *testing.T) {
	w := rig.NewWorld(t)
	limits := func(minimum, critical string) {
		w.Write("home/.config/midwatch/config.toml", fmt.Sprintf(`[host]
min_free_disk = 0
min_free_memory = %q
critical_free_memory = %q
[agents.huge]
reserve = '1000TB'
command = ['sh']`, minimum, critical))
	}
	limits("1MB", "1000TB")
	job := func(name string) string {
		return w.Add("--agent", "huge", rig.Prelude+"tell "+name+"; await go."+name)
	}
	first := job("first")
	second := job("second")
	w.Eventually("the alert opens", func() bool { return len(w.Status().Alerts) == 1 })
	rig.Equal(w, "its priority", w.Status().Alerts[0].Priority, "P0")
	w.Eventually("the task says why", func() bool { return strings.Contains(w.Show(first).Reason, "critical_free_memory") })

	// With nothing running, the first task may start whatever it reserves. The second must wait.
	limits("1MB", "1MB")
	w.Told("first")
	w.Eventually("the task says why", func() bool { return strings.Contains(w.Show(second).Reason, "free memory is short") })
	rig.Equal(w, "open alerts", len(w.Status().Alerts), 0)
	rig.Equal(w, "starts of the second", w.Count("second"), 0)
	w.Cue("go.first")
	w.Cue("go.second")
	w.Await(second, "success")
	rig.Equal(w, "alerts opened", strings.Count(w.Midwatch("events"), "No task can start"), 1)
}

func TestDaemonKeepsItsLastGoodSettings(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure("max_runs = 1")
	w.Add(rig.Script(`tell agent; await go`)...)
	second := w.Add(rig.Script("true")...)
	w.Told("agent")

	w.Configure("max_rnus = 2")
	w.Eventually("the alert opens", func() bool { return len(w.Status().Alerts) == 1 })
	w.Contains("the alert", w.Status().Alerts[0].Message, "max_rnus", "max_runs")
	rig.Equal(w, "the second task", w.Show(second).State, "ready")

	w.Write("home/.config/midwatch/config.toml", rig.Settings)
	w.Await(second, "success")
}

func TestEnvironmentIsBuiltDeliberately(t *testing.T) {
	w := rig.NewWorld(t)
	w.Env = w.Env.With("ONLY_IN_THE_DAEMON=1")
	w.Run("success", rig.Script(`tell python $PYTHONUNBUFFERED`)...)
	rig.Equal(w, "PYTHONUNBUFFERED", w.Heard("python"), "1\n")

	const secret = "sk-dummy-4f9a"
	w.Env = w.Env.Without("ONLY_IN_THE_DAEMON")
	w.Env = w.Env.With("CLAUDECODE=1", "CODEX_THREAD_ID=x", "ANTHROPIC_API_KEY="+secret, "GIT_INDEX_FILE=/nowhere")
	args := w.Agent(`env > "$OUT/env"; ls -l /proc/$$/fd > "$OUT/fds"; midwatch version > "$OUT/version"; init; say hi; finish`)
	added := w.Exits(0, append([]string{"add"}, args...)...)
	w.Await("2", "success")

	w.Contains("the notes", added.Stderr, "ANTHROPIC_API_KEY is set")
	w.Contains("the environment", w.Heard("env"), "ANTHROPIC_API_KEY="+secret,
		"MIDWATCH_TASK_ID=2\n", "MIDWATCH_RUN_ID=2.1\n", "MIDWATCH_ATTEMPT=1\n", "PATH="+w.State+"/bin:")
	w.Contains("midwatch on its PATH", w.Heard("version"), "midwatch")
	for _, name := range []string{"CLAUDECODE", "CODEX_THREAD_ID", "ONLY_IN_THE_DAEMON", "GIT_INDEX_FILE"} {
		rig.Equal(w, "the agent has "+name, strings.Contains(w.Heard("env"), name+"="), false)
	}
	rig.Equal(w, "the agent has a lock", strings.Contains(w.Heard("fds"), "lock"), false)
	w.Eventually("the key is nowhere in the state folder", func() bool {
		return w.Sh(`grep -rl `+secret+` "$MIDWATCH_HOME" || true`) == ""
	})
	info, err := os.Stat(w.State)
	w.Must(err)
	rig.Equal(w, "the state folder's mode", info.Mode().Perm(), 0o700)
}

func TestDamagedDatabaseIsReportedAndLeftAlone(t *testing.T) {
	for name, damage := range map[string]func(path string, size int64) error{
		"emptied": func(path string, _ int64) error { return os.Truncate(path, 0) },
		"cut":     func(path string, size int64) error { return os.Truncate(path, size/2) },
		"zeroed":  func(path string, size int64) error { return os.WriteFile(path, make([]byte, size), 0o600) },
		"removed": func(path string, _ int64) error { return os.Remove(path) },
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.NewWorld(t)
			w.Run("success", rig.Script("true")...)
			w.Midwatch("stop")
			path := filepath.Join(w.State, "midwatch.db")
			info, err := os.Stat(path)
			w.Must(err)
			w.Must(damage(path, info.Size()))
			before := files.Tail(path, info.Size())

			for _, args := range [][]string{{"status"}, {"add", "--", "true"}, {"serve"}, {"doctor"}} {
				r := w.Exits(4, args...)
				w.Contains(args[0], r.Stdout+r.Stderr, path, "nothing was changed")
			}
			rig.Equal(w, "the file is as it was", files.Tail(path, info.Size()) == before, true)
		})
	}
}

func TestAnyValidPathWillDo(t *testing.T) {
	t.Parallel()
	base := t.TempDir()
	odd := filepath.Join(base, "ünï cödé #?%20 [x] $HOME", strings.Repeat("long ", 40))
	if err := os.MkdirAll(odd, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(odd, filepath.Join(base, "link")); err != nil {
		t.Fatal(err)
	}
	w := rig.WorldIn(t, filepath.Join(base, "link"))
	w.Sh(`mkdir 'süb [dir]'; echo secret > 'süb [dir]/.env'; echo .env > .gitignore; git add .; git commit -qm ignore`)
	got := w.Run("success", rig.Script(`cat .env > 'a *.txt'`, "--repo", "süb [dir]", "--copy", ".env", "--check", "test -s .env")...)
	rig.Equal(w, "the edit", w.File(got.Branch, "süb [dir]/a *.txt"), "secret")
	rig.Equal(w, "its worktree exists", files.Exists(got.Workdir), false)
}

func TestDrill(t *testing.T) {
	testneed.Sandbox(t)
	w := rig.NewWorld(t)
	report := rig.Decode[struct {
		OK       bool
		Promises []struct{ Kept bool }
	}](w, w.Midwatch("drill", "--json"))
	rig.Equal(w, "ok", report.OK, true)
	rig.Equal(w, "promises", len(report.Promises), 13)
	rig.Equal(w, "what it left in the temporary folder", w.Sh(`ls "$TMPDIR"`), "")
	rig.Equal(w, "the user's state is untouched", w.StateIsEmpty(), true)
}

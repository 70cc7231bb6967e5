//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/home"
)

func TestRunIsAdoptedAfterTheDaemonIsKilled(t *testing.T) {
	w := rig.NewWorld(t)
	const body = `echo before; tell starts; await one; echo between; tell between; await two; echo after; exit 7`
	id := w.Add(rig.Script(body, "--attempts", "1")...)
	w.Told("starts")
	w.Kill(w.Daemon())
	w.Contains("status", w.Midwatch("status"), "Needs you", "it is dead")
	w.Cue("one")
	w.Told("between")

	w.Exits(6, "wait", id, "--timeout", "1ms")
	w.Eventually("the run is adopted", func() bool { return strings.Contains(w.Midwatch("events", id), "adopted") })
	w.Cue("two")
	got := w.Await(id, "failed")
	rig.Equal(w, "starts", w.Count("starts"), 1)
	rig.Equal(w, "the exit code", *got.Runs[0].ExitCode, 7)
	w.Contains("two ids", w.Exits(1, "events", id+","+id).Stderr, "takes one id, not 2")
	rig.Equal(w, "the output", w.Midwatch("logs", "--raw", id), "before\nbetween\nafter")
}

func TestADaemonThatDiesComesBackByItself(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`tell starts; sleep 600`)...)
	w.Told("starts")
	for range 2 {
		dead := w.Daemon()
		w.Must(dead.Signal(syscall.SIGKILL))
		w.Eventually("another daemon serves", func() bool {
			now := home.Dir(w.State).Daemon()
			return now.Running && now.Process != dead
		})
	}
	rig.Equal(w, "its runs", len(w.Show(id).Runs), 1)

	w.Midwatch("stop")
	w.Eventually("only the keeper and its command are left", func() bool {
		table, err := proc.Scan()
		return err == nil && len(w.Processes()) == 1+len(table.Descendants(w.FirstKeeper()))
	})
}

func TestKeeperStartsADaemonToFinishItsRun(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`tell starts; await go; echo x > file`)...)
	w.Told("starts")
	w.Kill(w.Daemon())
	w.Cue("go")
	w.Eventually("the task is done, with no command to start a daemon", func() bool { return w.Show(id).State == "done" })
	rig.Equal(w, "the edit", w.File(w.Show(id).Branch, "file"), "x")
}

// strayChildren leaves an ordinary child, one that ignores SIGTERM, one in a session of
// its own that also ignores it, and one that has cleared its environment.
const strayChildren = `
	sleep 600 & tell ordinary $!
	sh -c 'trap "" TERM; echo $$ > "$OUT/deaf"; exec sleep 600' &
	(setsid sh -c 'trap "" TERM; echo $$ > "$OUT/detached"; exec sleep 600' &)
	(env -i "$(command -v sleep)" 600 & tell unmarked $!)
	await deaf; await detached
`

func awaitStrayChildren(w *rig.World) (left []proc.Identity) {
	for _, name := range []string{"ordinary", "deaf", "detached", "unmarked"} {
		left = append(left, w.Told(name))
	}
	return left
}

func requireGone(w *rig.World, left []proc.Identity) {
	w.Helper()
	for i, id := range left {
		if w.Alive(id) {
			w.Errorf("child %d, pid %d, is still alive", i, id.PID)
			w.Kill(id)
		}
	}
}

func TestNothingIsLeftRunning(t *testing.T) {
	for name, c := range map[string]struct {
		end     func(w *rig.World, id string)
		outcome string
	}{
		"after success": {func(w *rig.World, _ string) { w.Cue("go") }, "success"},
		"after cancel":  {func(w *rig.World, id string) { w.Midwatch("cancel", id) }, "cancelled"},
		"after cancel with no daemon and no keeper": {func(w *rig.World, id string) {
			w.Midwatch("stop")
			w.Kill(w.FirstKeeper())
			w.Midwatch("cancel", id)
		}, ""},
		"after cancel with no daemon": {func(w *rig.World, id string) {
			w.Midwatch("stop")
			w.Midwatch("cancel", id)
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.NewWorld(t)
			id := w.Add(rig.Script(strayChildren + `await go`)...)
			left := awaitStrayChildren(w)
			c.end(w, id)
			if c.outcome != "" {
				w.Await(id, c.outcome)
			}
			requireGone(w, left)
		})
	}
}

func TestSurvivorsOfAKilledKeeperAreSweptBeforeTheRetry(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`if first_run; then echo half > work; ` + strayChildren + `tell agent; sleep 600
		else tell second; await go; fi`)...)
	left := append(awaitStrayChildren(w), w.Told("agent"))
	w.Kill(w.FirstKeeper())

	w.Told("second")
	requireGone(w, left)
	rig.Equal(w, "strikes", w.Show(id).Strikes, 0)
	w.Cue("go")
	got := w.Await(id, "lost success")
	rig.Equal(w, "the lost run's exit code", got.Runs[0].ExitCode, nil)
	rig.Equal(w, "the lost run's edit", w.File(got.Branch, "work"), "half")
}

func TestDeletedRunFolderDoesNotStartASecondCopy(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`if first_run; then tell agent; sleep 600; fi; tell second; await go`)...)
	agent := w.Told("agent")
	w.FirstKeeper()
	w.Midwatch("stop")
	w.Must(os.RemoveAll(filepath.Join(w.State, "runs", "1")))
	w.Add(rig.Script("true")...)

	w.Told("second")
	rig.Equal(w, "the first copy is alive", w.Alive(agent), false)
	w.Cue("go")
	w.Await(id, "lost success")
}

// The daemon is killed again and again while tasks pass through every stage.
func TestEachStepRunsOnceWhereverTheDaemonDies(t *testing.T) {
	t.Parallel()
	// Other tests' connections would put a check in doubt, and it would rightly be run again.
	rig.Isolated(t, os.Getuid(), func() { killWhileTasksRun(t, rig.WorldIn(t, t.TempDir())) })
}

func killWhileTasksRun(t *testing.T, w *rig.World) {
	w.Configure("max_runs = 2")
	w.Write("repo/.git/hooks/pre-commit", "#!/bin/sh"+rig.Prelude+`tell "hook.$MIDWATCH_TASK_ID"`)
	const tasks = 8
	for range tasks {
		w.Add(rig.Script(`await go; tell "agent.$MIDWATCH_TASK_ID"; echo $MIDWATCH_TASK_ID > file`,
			"--setup", rig.Prelude+`tell "setup.$MIDWATCH_TASK_ID"`, "--check", rig.Prelude+`tell "check.$MIDWATCH_TASK_ID"`)...)
	}
	w.Cue("go")
	kills := 0
	// The longest life grows, since on a busy machine one action may take longer than any fixed span.
	for w.Try("wait", "--timeout", fmt.Sprintf("%dms", 1+kills*7%10*(10+kills))).Code == 6 {
		if id, err := proc.Identify(w.Status().Daemon.PID); err == nil {
			w.Kill(id)
			kills++
		}
	}
	t.Logf("the daemon was killed %d times", kills)
	if kills == 0 {
		t.Error("the daemon was never killed")
	}
	for i := 1; i <= tasks; i++ {
		id := fmt.Sprint(i)
		rig.Equal(w, "the edit", w.File(w.Await(id, "success").Branch, "file"), id)
		for _, step := range []string{"setup", "agent", "check", "hook"} {
			rig.Equal(w, "starts of "+step+" in task "+id, w.Count(step+"."+id), 1)
		}
	}
	rig.Equal(w, "branches", len(strings.Fields(w.Sh("git for-each-ref --format='%(refname)' refs/heads/midwatch"))), tasks)
	rig.Equal(w, "worktrees", strings.Count(w.Sh("git worktree list"), "\n"), 0)
}

func TestReusedPIDIsNeverSignalled(t *testing.T) {
	w := rig.NewWorld(t)
	process, reap := w.Start("sleep", "600")
	defer reap()
	bystander, err := proc.Identify(process.Pid)
	w.Must(err)
	defer w.Kill(bystander)
	earlier := proc.Identity{Boot: bystander.Boot, PID: bystander.PID, Start: bystander.Start - 1}

	id := w.Add(rig.Script(`if first_run; then tell agent; exec sleep 600; fi`)...)
	agent := w.Told("agent")
	held := w.FirstKeeper()
	w.Kill(w.Daemon())
	w.Kill(held)
	w.Kill(agent)
	started := step.Started{Version: 1, Keeper: earlier, Command: earlier}
	w.Must(files.WriteJSON(filepath.Join(w.StepFolder("1.1"), "started.json"), started))
	stale, err := json.Marshal(earlier)
	w.Must(err)
	w.Write("state/daemon.json", `{"process":`+string(stale)+`}`)

	w.Midwatch("stop")
	w.Add(rig.Script("true")...)
	w.Await(id, "lost success")
	rig.Equal(w, "the bystander is alive", w.Alive(bystander), true)
}

func TestSlowCrashesUseUpTheirAttemptsAcrossRestarts(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`echo started well; tell "run.$MIDWATCH_ATTEMPT"; await "crash.$MIDWATCH_ATTEMPT"; exit 1`)...)
	for _, n := range []string{"1", "2", "3"} {
		w.Told("run." + n)
		w.Kill(w.Daemon())
		w.Cue("crash." + n)
	}
	rig.Equal(w, "the state", w.Await(id, "failed failed failed").State, "blocked")
}

func TestBinaryThatIsMissingForAMomentCostsNothing(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(w.Agent(`init; say hi; finish`, "--setup", rig.Prelude+`mv "$OUT/../agent" "$OUT/updating"`, "--sandbox=false")...)
	w.Eventually("the keeper looks for the binary", func() bool { return files.Exists(filepath.Join(w.StepFolder("1.1"), "claimed")) })
	w.Must(os.Rename(filepath.Join(w.Out, "updating"), filepath.Join(w.Dir, "agent")))
	w.Await(id, "success")
}

func TestNewerBinaryReplacesTheDaemonAndKeepsItsRuns(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`tell starts; await go`)...)
	w.Told("starts")
	old := w.Daemon()

	newer := filepath.Join(w.Out, "midwatch")
	w.Sh(`cat "$(command -v midwatch)" > "$OUT/midwatch"; chmod +x "$OUT/midwatch"`)
	w.Must(os.Chtimes(newer, time.Time{}, time.Now().Add(time.Hour)))
	w.Sh(`"$OUT/midwatch" add --in-place -- true; rm "$OUT/midwatch"`)
	rig.Equal(w, "the old daemon is alive", w.Alive(old), false)

	current := w.Daemon()
	w.Run("success", rig.Script("true")...)
	rig.Equal(w, "the daemon after an older binary's add", w.Daemon(), current)
	w.Cue("go")
	w.Await(id, "success")
	rig.Equal(w, "starts", w.Count("starts"), 1)
}

func TestCtrlCCancelsButAClosedTerminalDoesNot(t *testing.T) {
	w := rig.NewWorld(t)
	task := rig.Script(`echo draft > file; ` + strayChildren + `tell first; sleep 600`)
	process, wait := w.Start("midwatch", append([]string{"run"}, task...)...)
	left := append(awaitStrayChildren(w), w.Told("first"))
	w.Must(syscall.Kill(-process.Pid, syscall.SIGINT))
	rig.Equal(w, "the exit code", wait().Code, 5)
	requireGone(w, left)
	rig.Equal(w, "the saved edit", w.File(w.Await("1", "cancelled").Snapshot, "file"), "draft")

	process, wait = w.Start("midwatch", append([]string{"run"}, rig.Script(`tell second; await go`)...)...)
	w.Told("second")
	w.Must(syscall.Kill(-process.Pid, syscall.SIGHUP))
	wait()
	w.Cue("go")
	w.Await("2", "success")
}

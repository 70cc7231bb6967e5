//go:build linux

package e2e

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/step"
)

func TestOnlyTheRunOverItsMemoryIsStopped(t *testing.T) {
	w := rig.NewWorld(t)
	healthy := w.Add(rig.Script(`tell healthy; await go`, "--max-memory", "20MiB")...)
	w.Told("healthy")
	const hog = `setsid sh -c 'x=$(yes | head -c 40000000); sleep 600; echo "$x"' & wait`
	w.Run("out_of_memory", rig.Script(hog, "--max-memory", "20MiB", "--attempts", "1")...)
	w.Cue("go")
	w.Await(healthy, "success")
}

// fakeCargo installs a cargo that tells when it builds, and calls itself once as build scripts do.
func fakeCargo(w *rig.World) {
	w.Write("bin/cargo", "#!/bin/sh"+rig.Prelude+`[ "$1" = nested ] && exit
		mkdir "$OUT/building" || tell overlap; cargo nested; tell builds $PPID; await built; rm -r "$OUT/building"; exit ${1:-0}`)
	w.Env = w.Env.With("PATH=" + filepath.Join(w.Dir, "bin") + ":" + rig.Tools)
}

func awaitPoolWait(w *rig.World, run string) {
	w.Helper()
	w.Eventually("run "+run+" waits for the pool", step.Folder(w.StepFolder(run)).Waiting)
}

func TestPooledCommandsQueueByThemselves(t *testing.T) {
	w := rig.NewWorld(t)
	fakeCargo(w)
	first := w.Add(rig.Script("cargo")...)
	w.Told("builds")
	second := w.Add(rig.Script(`cargo 7 2>"$OUT/said"; tell status $?`, "--idle", "2s", "--timeout", "3s")...)
	awaitPoolWait(w, "2.1")

	passThreeIdleLimits(w) // Longer than the waiting run's idle and timeout.
	rig.Equal(w, "builds", w.Count("builds"), 1)
	w.Cue("built")
	w.Await(first, "success")
	w.Await(second, "success")
	rig.Equal(w, "overlaps", w.Count("overlap"), 0)
	rig.Equal(w, "cargo's exit status", w.Heard("status"), "7\n")
	w.Contains("what the waiter said", w.Heard("said"), "pool rust, held by cargo in run 1.1")
}

func TestDeadHolderFreesItsSlot(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure("[pools.db]\n[pools.gpu]")
	const holder = `midwatch lock gpu -- midwatch lock db -- true; tell holder; exec sleep 600 >/dev/null 2>&1`
	process, wait := w.Start("midwatch", "lock", "gpu", "--", "sh", "-c", rig.Prelude+holder)
	child := w.Told("holder")
	id := w.Add(rig.Script(`midwatch lock gpu -- true 2>"$OUT/said"`)...)
	awaitPoolWait(w, "1.1")
	w.Eventually("the waiter names the holder", func() bool {
		return strings.Contains(w.Heard("said"), "held by sh under pid "+strconv.Itoa(process.Pid))
	})

	w.Must(process.Kill())
	w.Await(id, "success")
	w.Kill(child)
	wait()
	w.Exits(9, "lock", "gpu", "--", "sh", "-c", "exit 9")
	w.Contains("a typo", w.Exits(1, "lock", "gpus", "--", "true").Stderr, `the nearest is "gpu"`)
}

func TestTaskPoolHoldsOnlyItsOwnTasks(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure("[pools.gpu]\nsize = 2")
	for range 3 {
		w.Add(rig.Script(`tell starts; await go`, "--pool", "gpu")...)
	}
	w.Run("success", rig.Script("true")...)
	w.Eventually("two have started", func() bool { return w.Count("starts") == 2 })
	w.Contains("the third's reason", w.Show("3").Reason, "the pool gpu is full")
	w.Exits(1, "add", "--pool", "cpu", "--", "true")
	w.Cue("go")
	w.Midwatch("wait")
}

// A plain folder stands in for the kernel's cgroup, so this tests what midwatch writes
// and reads there, and not that the kernel obeys.
func TestCgroupLimits(t *testing.T) {
	w := rig.NewWorld(t)
	w.Contains("add", w.Exits(0, "add", "--max-cpu", "1", "--", "true").Stderr, "host.cgroup is not set")
	w.Await("1", "success")
	w.Write("cgroup/cgroup.controllers", "cpu memory\n")
	w.Configure("cgroup = '" + filepath.Join(w.Dir, "cgroup") + "'")
	got := w.Run("out_of_memory", rig.Script(`cd "$OUT"/../cgroup/midwatch-*; tell pid; cat cgroup.procs memory.max cpu.max > "$OUT/seen"
		printf 'max 9\noom 1\noom_kill 1\n' > memory.events; kill -9 $$`, "--max-memory", "1GiB", "--max-cpu", "1.5", "--attempts", "1")...)
	w.Contains("the reason", got.Reason, "the kernel killed it")
	rig.Equal(w, "its cgroup", w.Heard("seen"), w.Heard("pid")+"1073741824\n150000 100000\n")

	w.Run("failed", rig.Script(`kill -9 $$`, "--max-memory", "1GiB", "--attempts", "1")...)
	w.Sh("rm ../cgroup/cgroup.controllers")
	unlimited := w.Run("success", rig.Script("true", "--max-cpu", "1")...)
	w.Contains("the warning", strings.Join(unlimited.Runs[0].Warnings, ""), "host.cgroup cannot be used")
}

func TestNearlyFullDiskStopsStartsButNoRun(t *testing.T) {
	w := rig.NewWorld(t)
	live := w.Add(rig.Script(`tell agent; await go`)...)
	w.Told("agent")
	w.Write("home/.config/midwatch/config.toml", strings.Replace(rig.Settings, "min_free_disk = 0", "min_free_disk = '1000PB'", 1))
	held := w.Add(rig.Script("true")...)
	w.Eventually("the task says why", func() bool { return strings.Contains(w.Show(held).Reason, "min_free_disk") })
	w.Cue("go")
	w.Await(live, "success")
	rig.Equal(w, "the alert", w.Status().Alerts[0].Type, "disk_full")

	w.Write("home/.config/midwatch/config.toml", rig.Settings)
	w.Await(held, "success")
}

// A limit of zero on the size of its files fails the daemon's every write, as a full disk would.
func TestDaemonWaitsOutFailingWrites(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`tell starts; await go; echo precious > file`)...)
	w.Told("starts")
	held := w.FirstKeeper()
	daemon := w.Daemon()
	var before unix.Rlimit
	w.Must(unix.Prlimit(daemon.PID, unix.RLIMIT_FSIZE, &unix.Rlimit{Max: unix.RLIM_INFINITY}, &before))
	w.Cue("go")
	w.Eventually("the agent has ended", func() bool { return !w.Alive(held) })
	w.Exits(6, "wait", id, "--timeout", "2s")

	w.Must(unix.Prlimit(daemon.PID, unix.RLIMIT_FSIZE, &before, nil))
	rig.Equal(w, "the edit", w.File(w.Await(id, "success").Branch, "file"), "precious")
	rig.Equal(w, "starts", w.Count("starts"), 1)
	rig.Equal(w, "the daemon", w.Daemon(), daemon)
}

func awaitFrozen(w *rig.World, id proc.Identity, frozen bool) {
	w.Helper()
	w.Eventually("the process is frozen, or not", func() bool {
		return strings.Contains(w.Sh("cat /proc/"+strconv.Itoa(id.PID)+"/stat"), ") T ") == frozen
	})
}

func TestPauseFreezesATreeAndItsClocks(t *testing.T) {
	w := rig.NewWorld(t)
	const body = `setsid sleep 600 & tell child $!; until [ -e "$OUT/go" ]; do echo x; sleep 0.1; done`
	id := w.Add(rig.Script(body, "--idle", "2s", "--timeout", "6s")...)
	child := w.Told("child")
	w.Midwatch("pause", id)
	awaitFrozen(w, child, true)
	rig.Equal(w, "the run's state", w.Show(id).Runs[0].State, "paused")

	w.Cue("go")
	w.Kill(w.Daemon())
	passThreeIdleLimits(w)
	passThreeIdleLimits(w) // By now the run is past both its idle limit and its timeout.
	w.Midwatch("resume", id)
	w.Await(id, "success")
}

func TestFleetPause(t *testing.T) {
	w := rig.NewWorld(t)
	first := w.Add(rig.Script(`sleep 600 & tell child $!; await go`)...)
	child := w.Told("child")
	w.Midwatch("pause")
	awaitFrozen(w, child, true)
	second := w.Add(rig.Script(`tell second`)...)
	doomed := w.Add(rig.Script(`true`)...)
	w.Contains("status", w.Midwatch("status"), "The fleet is paused")
	w.Exits(6, "wait", second, "--timeout", "500ms")
	rig.Equal(w, "the second has started", files.Exists(filepath.Join(w.Out, "second")), false)

	w.Midwatch("pause", doomed)
	w.Midwatch("resume")
	awaitFrozen(w, child, false)
	w.Await(second, "success")
	w.Contains("a task's own pause", w.Show(doomed).Reason, "paused")

	w.Midwatch("pause", first)
	awaitFrozen(w, child, true)
	w.Midwatch("cancel", first)
	rig.Equal(w, "a frozen child is alive after cancel", w.Alive(child), false)
}

func TestAnAdoptedRunStartsNothingWhilePaused(t *testing.T) {
	w := rig.NewWorld(t)
	w.Write("slow.sh", "OUT="+w.Out+rig.Prelude+`tell checkout; await go; cat`)
	w.Sh(`git config filter.slow.smudge "sh $OUT/../slow.sh"; echo 'README filter=slow' > .git/info/attributes`)
	id := w.Add(rig.Script(`tell agent`)...)
	w.Told("checkout")
	w.Midwatch("pause", id)
	w.Cue("go")
	w.UntilEvent("agent: sh")

	w.Kill(w.Daemon())
	passThreeIdleLimits(w)
	rig.Equal(w, "what the agent has told", w.Heard("agent"), "")
	w.Midwatch("resume", id)
	w.Await(id, "success")
}

func TestFleetIsPausedBeforeItsFirstTask(t *testing.T) {
	w := rig.NewWorld(t)
	w.Exits(3, "pause", "1")
	w.Midwatch("pause")
	id := w.Add(rig.Script(`true`)...)
	w.Contains("the reason", w.Show(id).Reason, "paused")
	w.Midwatch("resume")
	w.Await(id, "success")
}

func TestRunDoesNotWaitForItselfForEver(t *testing.T) {
	w := rig.NewWorld(t)
	w.Run("success", rig.Script(`midwatch lock rust -- sh -c 'touch "$OUT/server"; exec sleep 600' & await server
		midwatch lock rust -- true`)...)
}

func TestWaitingForAPoolDoesNotSuspendABudget(t *testing.T) {
	w := rig.NewWorld(t)
	w.Add(rig.Script(`midwatch lock rust -- sh -c 'echo $$ > "$OUT/holder"; exec sleep 600'`)...)
	w.Told("holder")
	id := w.Add(w.Agent(rig.Spending+`init; midwatch lock rust -- true & await go; spend 1; sleep 600`, "--max-tokens", "10")...)
	awaitPoolWait(w, "2.1")
	w.Cue("go")
	w.Await(id, "over_budget")
}

func TestParentThatWaitsForItsChildHoldsNoSlot(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure("max_runs = 1")
	w.Run("success", rig.Script(`midwatch wait $(midwatch add --pool rust -- true)`, "--pool", "rust")...)
}

//go:build linux

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/proc"
)

var (
	crashKills = flag.Int("crash.kills", 30, "how many daemons and keepers the crash test kills")
	crashSeed  = flag.Uint64("crash.seed", 1, "the seed of the crash test's choices")
)

// longSweep is the number of kills from which every kind of work must have happened.
const longSweep = 100

func TestCrashesAtRandomMoments(t *testing.T) {
	w := newWorkload(rig.NewWorld(t), rand.New(rand.NewPCG(*crashSeed, 0)))
	w.DetectRaces()
	furnish(w.World)
	before := belongingsOf(w.World)
	bystander := w.bystander()
	w.accept(rig.Script(enterLedger + recordedEdit))
	kills := map[string]int{}
	for kills["serve"]+kills["keeper"] < *crashKills {
		w.feed()
		w.Try("wait", "--timeout", "1ms")                                  // wait starts a daemon if the last was killed.
		time.Sleep(time.Duration(w.random.Int64N(int64(time.Second / 4)))) // The moment is to be random.
		kills[w.killOne()]++
	}
	w.drain()

	tasks := w.Tasks()
	runs, edits := w.checkEdits(tasks)
	rig.Equal(w.World, "who ran twice at once", w.Heard("twice"), "")
	w.Midwatch("stop")
	w.Eventually("no process is left", func() bool { return len(w.Processes()) == 0 })
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", bystander.PID))
	w.Must(err)
	rig.Equal(w.World, "the bystander's signals and state", w.Heard("signalled")+strings.Fields(string(stat))[2], "S")
	w.Sh("git fsck --no-dangling")
	w.checkBelongings(before, tasks)
	replies := w.checkReplies()
	batches, strayed := countBatches(tasks), w.Count("strayed")

	t.Logf("killed %d daemons and %d keepers, over %d tasks with %d runs and %d edits",
		kills["serve"], kills["keeper"], len(tasks), runs, edits)
	t.Logf("%d sandboxed runs tried to write outside; %d batches landed; of %d replies, %d were taken in mid-run and %d said again",
		strayed, batches, replies.sent, replies.inMidRun, replies.saidAgain)
	if *crashKills >= longSweep {
		rig.Equal(w.World, "a batch has landed", batches > 0, true)
		rig.Equal(w.World, "a reply was taken in mid-run", replies.inMidRun > 0, true)
		rig.Equal(w.World, "a sandboxed run has tried to write outside", strayed > 0, rig.HasSandbox())
	}
}

// checkEdits requires that every accepted task is done, with the edits of its ledger on its branch and on its target.
func (w *workload) checkEdits(tasks []rig.Task) (runs, edits int) {
	if len(tasks) != len(w.accepted) {
		w.Fatalf("there are %d tasks, and %d were accepted", len(tasks), len(w.accepted))
	}
	landed := map[string][]string{"main": strings.Fields(w.Tree("main")), "target": strings.Fields(w.Tree("target"))}
	for i, done := range tasks {
		rig.Equal(w.World, "an accepted task", done.ID+" "+done.State, w.accepted[i]+" done")
		runs += len(done.Runs)
		made := strings.Fields(w.Heard("edits." + done.ID))
		if len(made) == 0 {
			continue
		}
		edits += len(made)
		onBranch, target := strings.Fields(w.Tree(done.Branch)), w.targets[done.ID]
		for _, name := range made {
			if !slices.Contains(onBranch, name) || target != "" && !slices.Contains(landed[target], name) {
				w.Errorf("%s is lost", name)
			}
		}
	}
	return runs, edits
}

// countBatches returns how many checked commits have landed more than one task.
func countBatches(tasks []rig.Task) (batches int) {
	members := map[string]int{}
	for _, t := range tasks {
		if t.Evidence.LandedOn == "" {
			continue
		}
		members[t.Evidence.Commit]++
		if members[t.Evidence.Commit] == 2 {
			batches++
		}
	}
	return batches
}

// killOne kills a daemon or a keeper and returns its role, or "" if no process has the chosen role just now.
func (w *workload) killOne() (role string) {
	role = []string{"serve", "keeper"}[w.random.IntN(2)]
	victims := slices.DeleteFunc(w.Processes(), func(p proc.Process) bool {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.PID))
		return !strings.HasPrefix(string(line), w.State+"/bin/midwatch\x00"+role)
	})
	if len(victims) == 0 {
		return ""
	}
	slices.SortFunc(victims, func(a, b proc.Process) int { return a.PID - b.PID })
	w.Must(victims[w.random.IntN(len(victims))].Signal(syscall.SIGKILL))
	return role
}

// bystander starts a process that belongs to no run, but imitates a run's environment.
func (w *workload) bystander() proc.Identity {
	const recordSignals = `for sig in HUP INT QUIT TERM CONT USR1 USR2; do trap "echo $sig >> $0" $sig; done; while :; do read -r _; done`
	cmd := w.Command(w.Context(), "sh", "-c", recordSignals, w.Out+"/signalled")
	cmd.Env = w.Env.Without("OUT").With("MIDWATCH_TASK_ID=1", "MIDWATCH_RUN_ID=1.1", "MIDWATCH_MARKER=another")
	_, err := cmd.StdinPipe()
	w.Must(errors.Join(err, cmd.Start()))
	w.Cleanup(func() { _ = cmd.Wait() })
	id, err := proc.Identify(cmd.Process.Pid)
	w.Must(err)
	return id
}

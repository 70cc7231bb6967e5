package runner

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestStepsRunInOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		spec := r.inPlace()
		spec.Setup = []fleet.Script{{Command: "make deps", Dir: "web"}}
		spec.Checks = []fleet.Script{{Command: "make test"}}
		r.add(spec)

		setup := r.step("setup-1")
		expect.Equal(r.t, "the setup", setup.spec.Argv, []string{"/bin/sh", "-c", "make deps"})
		expect.Equal(r.t, "its folder", setup.spec.Dir, filepath.Join(spec.Place.Root, "web"))
		setup.exits(0)
		agent := r.step("agent")
		expect.Equal(r.t, "the agent's input", agent.stdin, "mend the parser")
		expect.Equal(r.t, "it knows its run", slices.Contains(agent.spec.Env, home.EnvRun+"=1.1"), true)
		agent.exits(0)
		r.step("check-1").exits(0)

		r.ends(fleet.Success)
		expect.Equal(r.t, "the task", r.task().State, fleet.TaskDone)
	})
}

func TestAFailedChecksOutputReachesTheNextRun(t *testing.T) {
	withRig(t, func(r *rig) {
		spec := r.inPlace()
		spec.Checks = []fleet.Script{{Command: "make test"}}
		r.add(spec)
		r.step("agent").exits(0)
		check := r.step("check-1")
		check.prints("FAIL TestParse")
		check.exits(1)
		r.ends(fleet.CheckFailed)

		r.admit()
		expect.Mentions(r.t, "the second prompt", r.step("agent").stdin, "FAIL TestParse")
	})
}

func TestEveryStepStartsOnceWhateverTheDaemonsDo(t *testing.T) {
	withRig(t, func(r *rig) {
		spec := r.inPlace()
		spec.Setup = []fleet.Script{{Command: "make deps"}}
		spec.Checks = []fleet.Script{{Command: "make test"}}
		r.add(spec)
		for _, name := range []string{"setup-1", "agent", "check-1"} {
			s := r.step(name)
			r.killDaemon() // while the step lives
			r.startDaemon()
			r.pass(time.Minute)
			r.killDaemon()
			s.exits(0) // with no daemon there
			r.startDaemon()
		}
		r.ends(fleet.Success)
		expect.Equal(r.t, "starts", r.starts(), 3)
	})
}

func TestAStepWhoseFolderWasDeletedIsNotStartedBesideItsSurvivors(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add(r.inPlace())
		agent := r.step("agent")
		r.killDaemon()
		r.executor.locked(func() {
			delete(r.executor.steps, agent.folder)
			r.executor.survivors = 1
		})
		r.startDaemon()
		r.ends(fleet.Lost)
		expect.Equal(r.t, "starts", r.starts(), 1)
	})
}

func TestALostKeeperIsNoStrike(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add(r.inPlace())
		r.step("agent").losesItsKeeper()
		r.ends(fleet.Lost)
		task := r.task()
		expect.Equal(r.t, "the task", task.State, fleet.TaskReady)
		expect.Equal(r.t, "its strikes", task.Strikes, 0)
	})
}

func TestAStepThatCannotBeProbedIsNotDead(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add(r.inPlace())
		agent := r.step("agent")
		r.executor.locked(func() { r.executor.probeErr = errors.New("input/output error") })
		r.pass(2 * limits.Idle)
		expect.Mentions(r.t, "the trouble", r.group.Trouble(), "input/output error")
		expect.Equal(r.t, "the run", r.lastRun().State, fleet.RunRunning)

		r.executor.locked(func() { r.executor.probeErr = nil })
		agent.exits(0)
		r.ends(fleet.Success)
	})
}

func TestAFaultOfTheHostIsWaitedOut(t *testing.T) {
	withRig(t, func(r *rig) {
		r.executor.locked(func() { r.executor.startErr = errors.New("no space left on device") })
		r.add(r.inPlace())
		r.pass(5 * time.Minute)
		expect.Mentions(r.t, "the trouble", r.group.Trouble(), "run 1.1 cannot go on: no space left")

		r.executor.locked(func() { r.executor.startErr = nil })
		mended := time.Now()
		r.step("agent").exits(0)
		expect.Equal(r.t, "it tried again in time", time.Since(mended) <= lastRetry, true)
		expect.Equal(r.t, "its steps", len(r.ends(fleet.Success).Steps), 1)
	})
}

func TestACancelStopsTheStepAtOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		spec := r.inPlace()
		spec.Checks = []fleet.Script{{Command: "make test"}}
		r.add(spec)
		r.step("agent")
		r.pass(time.Minute)
		cancelled := time.Now()
		r.person(rules.Cancel)
		expect.Equal(r.t, "the wait", r.ends(fleet.Cancelled).EndedAt.Sub(cancelled), 0)
		expect.Equal(r.t, "starts", r.starts(), 1)
	})
}

func TestReportsAreTakenFromTheInboxOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add(r.inPlace())
		agent := r.step("agent")
		r.killDaemon()
		failed := fleet.Report{Kind: fleet.ReportStatus, Status: fleet.Status{Keyword: fleet.StatusFailed, Details: "no parser"}}
		r.must(agent.folder.Send("same", failed))
		r.must(agent.folder.Send("same", failed))
		r.must(os.WriteFile(filepath.Join(agent.folder.Inbox(), "by-hand.json"), []byte("{"), 0o600))
		agent.exits(0)
		r.startDaemon()

		run := r.ends(fleet.Failed)
		expect.Equal(r.t, "reports", run.Reports, 1)
		expect.Mentions(r.t, "the warnings", strings.Join(run.Warnings, "\n"), "by-hand.json")
	})
}

// git runs the real one, with the scratch home of the rig.
func (r *rig) git(dir string, args ...string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "git", append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...)
	cmd.Dir, cmd.Env = dir, r.host.Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestWorkIsSavedCommittedAndReleased(t *testing.T) {
	withRig(t, func(r *rig) {
		spec := r.inPlace()
		root := spec.Place.Root
		r.git(root, "init", "--quiet")
		r.git(root, "commit", "--quiet", "--allow-empty", "--message", "first")
		spec.Place = fleet.Place{Root: root, GitDir: filepath.Join(root, ".git"), Base: r.git(root, "rev-parse", "HEAD")}
		r.add(spec)

		agent := r.step("agent")
		r.must(os.WriteFile(filepath.Join(agent.spec.Dir, "parser.go"), []byte("mended\n"), 0o600))
		agent.exits(1)
		r.ends(fleet.Failed)
		expect.Equal(r.t, "the failed run's snapshot", r.git(root, "show", r.task().Work.Snapshot+":parser.go"), "mended")

		r.admit()
		r.step("agent").exits(0)
		commit := r.step("commit")
		r.git(commit.spec.Dir, "commit", "--quiet", "--message", commit.stdin)
		commit.exits(0)
		r.ends(fleet.Success)
		work := r.task().Work
		expect.Equal(r.t, "the branch's file", r.git(root, "show", work.Branch+":parser.go"), "mended")
		expect.Equal(r.t, "the worktree exists", files.Exists(work.Dir), false)
	})
}

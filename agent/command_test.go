//go:build linux

package agent_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/midwatch/midwatch/agent"
	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
)

func shell(t *testing.T, script string) agent.Command {
	return agent.Command{Args: []string{"sh", "-c", script}, Dir: t.TempDir(), Env: []string{"PATH=/usr/bin:/bin"}, Timeout: time.Minute}
}

// gone requires that the processes which a command has listed in "pids" have ended.
func gone(t *testing.T, dir string, count int) {
	t.Helper()
	pids := strings.Fields(read(dir, "pids"))
	if len(pids) != count {
		t.Errorf("it started %q, want %d", pids, count)
	}
	for _, word := range pids {
		pid, _ := strconv.Atoi(word)
		id, _ := proc.Identify(pid)
		if alive, _ := id.Alive(); alive {
			t.Errorf("process %d was left running", pid)
		}
	}
}

func TestCommandLeavesNothingRunning(t *testing.T) {
	for _, hidden := range []string{"setsid", "env -i"} {
		c := shell(t, `(`+hidden+` sh -c 'trap "" TERM; echo $$ > pids; exec sleep 60' &); until [ -s pids ]; do :; done; cat; exit 7`)
		c.Stdin = "input"
		c.Grace = 50 * time.Millisecond
		if got, err := c.Run(t.Context()); err != nil || got != (agent.Result{Stdout: "input", ExitCode: 7}) {
			t.Errorf("got %+v, %v", got, err)
		}
		gone(t, c.Dir, 1)
	}
}

func TestCommandMakesNoSubreaper(t *testing.T) {
	got, err := shell(t, `orphan=$(sleep 60 >&- & echo $!); grep PPid /proc/$orphan/status`).Run(t.Context())
	if fields := strings.Fields(got.Stdout); err != nil || len(fields) != 2 || fields[1] == strconv.Itoa(os.Getpid()) {
		t.Errorf("an orphan has %q, and this is process %d: %v", got.Stdout, os.Getpid(), err)
	}
}

func TestCommandHasAHardDeadline(t *testing.T) {
	c := shell(t, `exec sleep 60`)
	c.Timeout = 50 * time.Millisecond
	c.Grace = -1
	got, err := c.Run(t.Context())
	is(t, err, agent.ErrTimeout)
	if got.ExitCode != -1 || got.Signal == 0 {
		t.Errorf("got %+v", got)
	}
}

func TestCommandCapsBothStreams(t *testing.T) {
	c := shell(t, `printf start; head -c 1000000 /dev/zero; printf 'end!!'; printf 0123456789 >&2`)
	c.MaxOutput = 10
	want := agent.Result{Stdout: "start\n[1000000 bytes are left out]\nend!!", Stderr: "0123456789", Dropped: 1000000}
	if got, err := c.Run(t.Context()); err != nil || got != want {
		t.Errorf("got %#v, %v", got, err)
	}
}

func TestCommandForwardsSignals(t *testing.T) {
	for _, name := range []string{"INT", "TERM"} {
		// Its parent is this test.
		c := shell(t, fmt.Sprintf(`trap 'echo heard; exit 9' %[1]s; kill -%[1]s $PPID; while :; do sleep 1; done`, name))
		c.Grace = time.Minute
		got, err := c.Run(t.Context())
		is(t, err, agent.ErrInterrupted)
		if got.Stdout != "heard\n" || got.ExitCode != 9 {
			t.Errorf("SIG%s: got %+v", name, got)
		}
	}
}

func TestCommandJoinsItsCgroup(t *testing.T) {
	c := shell(t, `cd midwatch-*; cat memory.max cpu.max
		[ $(cat cgroup.procs) = $$ ] && printf 'oom 1\noom_kill 1\n' > memory.events; kill -9 $$`)
	c.Cgroup = c.Dir
	c.MaxMemory = 1 << 20
	c.MaxCPU = 0.5
	_, err := c.Run(t.Context())
	contains(t, fmt.Sprint(err), "not a cgroup v2 folder")

	write(t, filepath.Join(c.Cgroup, "cgroup.controllers"), "cpu memory") // A stand-in for the kernel's.
	want := agent.Result{Stdout: "1048576\n50000 100000\n", ExitCode: -1, Signal: syscall.SIGKILL, OutOfMemory: true}
	if got, err := c.Run(t.Context()); err != nil || got != want {
		t.Errorf("got %#v, %v", got, err)
	}
}

func TestCancelledAgentOutwaitsItsSubAgentsCommand(t *testing.T) {
	c := scripted(t, call("delegate", `{"prompt":"Wait"}`), call("shell", `{"command":"trap '' TERM; echo $$ > pids; exec sleep 60"}`))
	c.Capabilities = []agent.Capability{agent.Delegate, agent.Exec}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		_ = files.Poll(ctx, func() (bool, error) { return read(c.Dir, "pids") != "", nil })
	}()
	_, err := agent.Run(ctx, c, "Go")
	is(t, err, context.Canceled)
	gone(t, c.Dir, 1)
}

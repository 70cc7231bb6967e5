package proc

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// linger is a script that says its pid and then waits for the end of the test.
const linger = `echo $$; read _ <&3`

// shell is a running script. Whatever it starts waits on descriptor 3, so
// nothing outlives the test, even one that crashes.
type shell struct {
	Identity
	cmd *exec.Cmd
	out *bufio.Reader
}

// start runs a script, which must say its pid once it is ready.
func start(t *testing.T, ownSession bool, script string, env ...string) *shell {
	t.Helper()
	lifeline, hold, err := os.Pipe()
	check(t, err)
	defer lifeline.Close()
	out, in, err := os.Pipe()
	check(t, err)

	cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
	cmd.Env = Env(env).With("PATH="+os.Getenv("PATH"), "LINGER="+linger)
	cmd.Stdout = in
	cmd.ExtraFiles = []*os.File{lifeline}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: ownSession}
	check(t, cmd.Start())
	check(t, in.Close())
	t.Cleanup(func() {
		_ = hold.Close()
		_, _ = io.Copy(io.Discard, out) // until the last of the tree is gone
		_ = out.Close()
		_ = cmd.Wait()
	})
	s := &shell{cmd: cmd, out: bufio.NewReader(out)}
	s.Identity = s.next(t)
	return s
}

// next identifies the next process to say its pid.
func (s *shell) next(t *testing.T) Identity {
	t.Helper()
	var pid int
	_, err := fmt.Fscanln(s.out, &pid)
	check(t, err)
	id, err := Identify(pid)
	check(t, err)
	return id
}

func (s *shell) wantEnd(t *testing.T, want string) {
	t.Helper()
	_ = s.cmd.Wait()
	if got := s.cmd.ProcessState.String(); got != want {
		t.Errorf("the script ended with %q, want %q", got, want)
	}
}

// patience bounds a wait that only a failing test sits out.
func patience(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func awaitDeath(t *testing.T, id Identity) {
	t.Helper()
	check(t, files.Poll(patience(t), func() (bool, error) {
		alive, err := id.Alive()
		return !alive, err
	}))
}

func scan(t *testing.T) Table {
	t.Helper()
	table, err := Scan()
	check(t, err)
	return table
}

func wantProcesses(t *testing.T, got []Process, want ...Identity) {
	t.Helper()
	missing := func(id Identity) bool {
		return !slices.ContainsFunc(got, func(p Process) bool { return p.Identity == id })
	}
	if len(got) != len(want) || slices.ContainsFunc(want, missing) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

// tableOf makes a table for what real processes cannot be made to do.
func tableOf(ps ...Process) Table {
	table := Table{byPID: map[int]Process{}, children: map[int][]int{}}
	for _, p := range ps {
		table.byPID[p.PID] = p
		table.children[p.Parent] = append(table.children[p.Parent], p.PID)
	}
	return table
}

func TestSignalSparesAnotherOwnerOfThePID(t *testing.T) {
	s := start(t, false, linger)
	for name, id := range map[string]Identity{
		"start time": {s.Boot, s.PID, s.Start - 1},
		"boot":       {"an earlier boot", s.PID, s.Start},
	} {
		if alive, err := id.Alive(); alive || err != nil {
			t.Errorf("with another %s: Alive = %t, %v", name, alive, err)
		}
		check(t, id.Signal(syscall.SIGKILL))
	}
	// Had a SIGKILL got through, it would have come first.
	check(t, s.Signal(syscall.SIGTERM))
	s.wantEnd(t, "signal: terminated")
}

func TestTheDeadAreNotAliveReapedOrNot(t *testing.T) {
	s := start(t, false, linger)
	if alive, err := s.Alive(); !alive || err != nil {
		t.Fatalf("running: Alive = %t, %v", alive, err)
	}
	check(t, s.Signal(syscall.SIGKILL))
	awaitDeath(t, s.Identity)
	s.wantEnd(t, "signal: killed")
	awaitDeath(t, s.Identity)
	check(t, s.Signal(syscall.SIGKILL))
}

func TestDescendants(t *testing.T) {
	root := start(t, false, `echo $$; sh -c 'echo $$; sh -c "$LINGER" & wait' & wait`)
	child, grandchild := root.next(t), root.next(t)
	start(t, false, linger)

	table := scan(t)
	wantProcesses(t, table.Descendants(root.Identity), child, grandchild)
	wantProcesses(t, table.Descendants(grandchild))
	wantProcesses(t, table.Descendants(Identity{root.Boot, root.PID, root.Start - 1}))
}

func TestAChildIsNeverOlderThanItsParent(t *testing.T) {
	parent, child, older := Identity{PID: 10, Start: 5}, Identity{PID: 11, Start: 5}, Identity{PID: 12, Start: 4}
	table := tableOf(Process{Identity: parent}, Process{Identity: child, Parent: 10}, Process{Identity: older, Parent: 10})
	wantProcesses(t, table.Descendants(parent), child)
}

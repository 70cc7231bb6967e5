package home

import (
	"context"
	"os/exec"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
)

// startProgram starts a process that runs until the test calls end, or is over.
func startProgram(t *testing.T) (pid int, end func()) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "cat")
	stdin, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	end = func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	}
	t.Cleanup(end)
	return cmd.Process.Pid, end
}

func TestAPersonsHoldLastsWhileTheCommandOrItsProgramLives(t *testing.T) {
	d := newDir(t)
	wantHeld := func(when string) {
		t.Helper()
		impatient, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := d.Attend(impatient, 7); !fleet.Conflict.Of(err) || !d.Attended(7) {
			t.Errorf("%s: a second hold gave %v, and Attended = %t", when, err, d.Attended(7))
		}
	}
	hold, err := d.Attend(t.Context(), 7)
	check(t, err)
	wantHeld("while the command lives")
	if d.Attended(8) {
		t.Error("another task is held too")
	}

	pid, endProgram := startProgram(t)
	check(t, hold.RecordProgram(pid))
	hold.Release()
	wantHeld("while only the program lives")

	endProgram()
	if d.Attended(7) {
		t.Error("the hold outlives the program")
	}
	next, err := d.Attend(t.Context(), 7)
	check(t, err)
	next.Release()
}

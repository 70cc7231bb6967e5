package files

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func newLock(t *testing.T) (lock *Lock, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "lock")
	wantHeld(t, path, false)
	lock, err := Acquire(t.Context(), path)
	check(t, err)
	t.Cleanup(lock.Release)
	return lock, path
}

// startChild starts a process that is handed some files and then waits.
func startChild(t *testing.T, inherits ...*os.File) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "cat")
	cmd.ExtraFiles = inherits
	stdin, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	})
	return cmd
}

func wantHeld(t *testing.T, path string, want bool) {
	t.Helper()
	if got, err := Held(path); err != nil || got != want {
		t.Fatalf("Held = %t, %v; want %t", got, err, want)
	}
}

func TestALockEndsWithItsHolder(t *testing.T) {
	lock, path := newLock(t)
	holder := startChild(t, lock.File)
	check(t, lock.File.Close())
	wantHeld(t, path, true)

	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Acquire(impatient, path); !errors.Is(err, ErrLocked) {
		t.Fatalf("Acquire of a held lock gave %v", err)
	}

	check(t, holder.Process.Kill())
	next, err := Acquire(t.Context(), path)
	check(t, err)
	wantHeld(t, path, true)
	next.Release()
	wantHeld(t, path, false)
}

func TestReleaseFreesALockThatAChildInherited(t *testing.T) {
	lock, path := newLock(t)
	startChild(t, lock.File)
	lock.Release()
	wantHeld(t, path, false)
}

func TestHeldFailsWhenItCannotTell(t *testing.T) {
	loop := filepath.Join(t.TempDir(), "loop")
	check(t, os.Symlink(loop, loop))
	if held, err := Held(loop); err == nil {
		t.Errorf("Held = %t for a file that cannot be opened", held)
	}
}

func TestOrphaned(t *testing.T) {
	lock, path := newLock(t)
	if lock.Orphaned() {
		t.Error("orphaned with its file in place")
	}
	check(t, os.Remove(path))
	if !lock.Orphaned() {
		t.Error("not orphaned with its file removed")
	}
	check(t, Write(path, nil))
	if !lock.Orphaned() {
		t.Error("not orphaned with its file replaced")
	}
}

func TestPollStopsAtAnError(t *testing.T) {
	broken := errors.New("broken")
	calls := 0
	err := Poll(t.Context(), func() (bool, error) {
		calls++
		if calls < 3 {
			return false, nil
		}
		return false, broken
	})
	if !errors.Is(err, broken) || calls != 3 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

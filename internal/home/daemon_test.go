package home

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
)

// poseAsDaemon takes the daemon's lock, and writes a status that names a process.
func poseAsDaemon(t *testing.T, d Dir, pid int) (*files.Lock, *StatusWriter) {
	t.Helper()
	process, err := proc.Identify(pid)
	check(t, err)
	lock, err := d.Lock(t.Context(), time.Minute)
	check(t, err)
	t.Cleanup(lock.Release)
	status := &StatusWriter{Dir: d}
	t.Cleanup(status.Close)
	check(t, status.Write(Daemon{Process: process, Hold: "no memory"}))
	return lock, status
}

func TestADaemonRunsOnlyWhileItsProcessLivesAndTheLockIsHeld(t *testing.T) {
	d := newDir(t)
	if d.Daemon().Running || !d.NeedsDaemon() {
		t.Errorf("a new folder has the daemon %+v", d.Daemon())
	}
	pid, endDaemon := startProgram(t)
	lock, _ := poseAsDaemon(t, d, pid)
	if got := d.Daemon(); !got.Running || got.Hold != "no memory" || d.NeedsDaemon() {
		t.Errorf("with both, the daemon is %+v", got)
	}
	lock.Release()
	if d.Daemon().Running {
		t.Error("the daemon runs without its lock")
	}

	poseAsDaemon(t, d, pid)
	endDaemon()
	if d.Daemon().Running {
		t.Error("a dead daemon runs, since another process has the lock")
	}
}

func TestOnlyARunningDaemonStalls(t *testing.T) {
	last := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for _, tt := range []struct {
		running bool
		silence time.Duration
		want    bool
	}{
		{true, 3 * CycleInterval, false},
		{true, 3*CycleInterval + 1, true},
		{true, -time.Hour, false}, // The clock was set back.
		{false, time.Hour, false},
	} {
		if got := (Daemon{Running: tt.running, LastCycle: last}).Stalled(last.Add(tt.silence)); got != tt.want {
			t.Errorf("%+v: Stalled = %t", tt, got)
		}
	}
}

func TestAStatusThatCannotBeReplacedIsOverwrittenWithTheTrouble(t *testing.T) {
	d := newDir(t)
	_, status := poseAsDaemon(t, d, os.Getpid())
	// Moving the folder keeps new files out of it, as a full disk does, and works for root too.
	moved := d + ".moved"
	check(t, os.Rename(string(d), string(moved)))

	err := status.Write(Daemon{})
	if err == nil {
		t.Fatal("the status was replaced")
	}
	if got := moved.Daemon(); got.Trouble != err.Error() || got.Hold != "" {
		t.Errorf("the status is %+v, want the trouble %q and nothing of the last status", got, err)
	}
}

func TestOnlyAnOlderDaemonThatWasStartedOnDemandIsReplaced(t *testing.T) {
	older, newer := Built().Add(-time.Second), Built().Add(time.Second)
	for name, tt := range map[string]struct {
		daemon Daemon
		kept   bool
	}{
		"the same build":      {Daemon{Running: true, OnDemand: true, Built: Built()}, true},
		"newer":               {Daemon{Running: true, OnDemand: true, Built: newer}, true},
		"older":               {Daemon{Running: true, OnDemand: true, Built: older}, false},
		"older, but a user's": {Daemon{Running: true, Built: older}, true},
		"not running":         {Daemon{Built: newer}, false},
	} {
		if got := tt.daemon.upToDate(); got != tt.kept {
			t.Errorf("%s: upToDate = %t", name, got)
		}
	}
}

func TestAnOrderSuspendsStartsUntilItIsLifted(t *testing.T) {
	d := newDir(t)
	for _, order := range []Order{Drain, Stop, Serve} {
		check(t, d.SetOrder(order))
		if d.Order() != order || d.StartsSuspended() != (order != Serve) || d.NeedsDaemon() != (order == Serve) {
			t.Errorf("under %q: Order = %q, Suspended = %t, Missed = %t", order, d.Order(), d.StartsSuspended(), d.NeedsDaemon())
		}
	}
}

// installScript puts a shell script in the place of the folder's binary, for RestartDaemon to run.
func installScript(t *testing.T, d Dir, script string) {
	t.Helper()
	check(t, os.WriteFile(d.Binary(), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
}

func TestFailedStartsAreExplainedAndThenSuspended(t *testing.T) {
	d := newDir(t)
	installScript(t, d, `echo "try $TRY failed" >&2; exit 3`)
	for _, try := range []string{"1", "2", "3"} {
		if d.StartsSuspended() {
			t.Fatalf("starts are suspended before try %s", try)
		}
		// The error has this try's output, and none from the tries before it in the log.
		err := d.RestartDaemon(t.Context(), proc.Env{"TRY=" + try})
		if !fleet.Failure.Of(err) || !strings.HasSuffix(err.Error(), "exit status 3: try "+try+" failed") {
			t.Errorf("try %s gave %v", try, err)
		}
	}
	if !d.StartsSuspended() {
		t.Error("starts go on after three failures")
	}
	d.ForgetFailedStarts()
	if d.StartsSuspended() {
		t.Error("starts stay suspended after one has worked")
	}
}

func TestNothingIsStartedUnderAStopOrBesideADaemon(t *testing.T) {
	stopped, served := newDir(t), newDir(t)
	check(t, stopped.StopDaemon(t.Context()))
	pid, _ := startProgram(t)
	poseAsDaemon(t, served, pid)
	for name, d := range map[string]Dir{"under a stop": stopped, "beside a daemon": served} {
		installScript(t, d, "exit 3")
		if err := d.RestartDaemon(t.Context(), nil); err != nil || files.Exists(d.Log()) {
			t.Errorf("%s, a start was tried: %v", name, err)
		}
	}
}

func TestHaltEndsTheDaemon(t *testing.T) {
	d := newDir(t)
	pid, _ := startProgram(t)
	poseAsDaemon(t, d, pid)
	check(t, d.StopDaemon(t.Context()))
	if d.Daemon().Running || d.Order() != Stop {
		t.Errorf("after Halt the daemon is %+v, and the order %q", d.Daemon(), d.Order())
	}
}

func TestInstallCopiesTheBinaryOnlyIfItDiffers(t *testing.T) {
	d := newDir(t)
	install := func() os.FileInfo {
		check(t, d.Install())
		info, err := os.Stat(d.Binary())
		check(t, err)
		return info
	}
	installScript(t, d, "exit 3")
	first := install()
	if !first.ModTime().Truncate(time.Second).Equal(Built()) || first.Mode().Perm() != 0o700 {
		t.Errorf("the copy is from %s with mode %v, want %s and 0700", first.ModTime(), first.Mode(), Built())
	}
	if !os.SameFile(first, install()) {
		t.Error("the same binary was copied again")
	}
}

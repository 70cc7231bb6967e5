package proc

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"syscall"
	"testing"
	"time"
)

// tree finds one script and its descendants. Sweeps here use it rather than Marked,
// so that a bug in Marked cannot end a process that is not the test's.
func (s *shell) tree(table Table) []Process {
	if p, ok := table.Find(s.Identity); ok {
		return append(table.Descendants(s.Identity), p)
	}
	return nil
}

func TestSweep(t *testing.T) {
	for _, tt := range []struct {
		name, trap string
		stopped    bool
		grace      time.Duration
		want       string
	}{
		{"asks first", "-", false, time.Hour, "signal: terminated"},
		{"wakes the stopped to ask", "'exit 7'", true, time.Hour, "exit status 7"},
		{"spares what cleans up", `'sh -c "sleep 0.1; exit 7"; exit $?'`, false, time.Hour, "exit status 7"},
		{"kills what will not stop", "''", false, 10 * time.Millisecond, "signal: killed"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			// A trap can wait for a read to end; it always ends a wait.
			s := start(t, false, "trap "+tt.trap+" TERM; echo $$; sh -c \"$LINGER\" & wait")
			child := s.next(t)
			if tt.stopped {
				check(t, s.Signal(syscall.SIGSTOP))
			}
			if n, err := Sweep(patience(t), s.tree, tt.grace); n != 2 || err != nil {
				t.Fatalf("Sweep = %d, %v; want 2", n, err)
			}
			s.wantEnd(t, tt.want)
			awaitDeath(t, child)
		})
	}
}

func TestAnUnfinishedSweepIsAnError(t *testing.T) {
	s := start(t, false, "trap '' TERM; "+linger)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Sweep(ctx, s.tree, time.Hour); !errors.Is(err, context.Canceled) {
		t.Errorf("Sweep gave %v with the process alive", err)
	}
}

func newMarker() string { return "TEST_MARKER=" + rand.Text() }

func TestMarkedFindsItsOwnAndNoOthers(t *testing.T) {
	marker := newMarker()
	detached := start(t, true, linger, marker)
	// This one shares the test's session, which must not make that session ours.
	parent := start(t, false, `echo $$; env -i sh -c "$LINGER" & wait`, marker)
	unmarkedChild := parent.next(t)
	known := start(t, true, linger)

	start(t, false, linger)
	start(t, true, linger, newMarker())
	start(t, true, linger, marker+"-and-more")

	wantProcesses(t, Marked(marker, known.Identity)(scan(t)), detached.Identity, parent.Identity, unmarkedChild, known.Identity)
}

func TestMarkedFindsAnUnmarkedOrphanByItsSession(t *testing.T) {
	marker := newMarker()
	leader := start(t, true, `echo $$; sh -c "$LINGER" & env -i sh -c "$LINGER" & wait`, marker)
	one, other := leader.next(t), leader.next(t)
	check(t, leader.Signal(syscall.SIGKILL))
	leader.wantEnd(t, "signal: killed")
	wantProcesses(t, Marked(marker)(scan(t)), one, other)
}

func TestMarkedRemembersWhatItHasFound(t *testing.T) {
	marker := newMarker()
	parent := start(t, false, `echo $$; env -i sh -c "$LINGER" & wait`, marker)
	child := parent.next(t)
	find := Marked(marker)
	wantProcesses(t, find(scan(t)), parent.Identity, child)
	check(t, parent.Signal(syscall.SIGKILL))
	parent.wantEnd(t, "signal: killed")
	wantProcesses(t, find(scan(t)), child)
}

func TestMarkedSparesTheCallersSessionWhenItsLeaderIsGone(t *testing.T) {
	const session = 1 << 30 // above any real pid
	self, ours, bystander := Identity{PID: os.Getpid()}, Identity{PID: session + 1}, Identity{PID: session + 2}
	table := tableOf(
		Process{Identity: self, Session: session},
		Process{Identity: ours, Session: session},
		Process{Identity: bystander, Session: session},
	)
	wantProcesses(t, Marked(newMarker(), ours)(table), ours)
}

func TestAnEmptyMarkerMarksNothing(t *testing.T) {
	wantProcesses(t, Marked("")(scan(t)))
}

func TestParentsAreSignalledBeforeTheirChildren(t *testing.T) {
	table := Table{byPID: map[int]Process{}}
	for pid, parent := range map[int]int{1: 0, 90: 1, 5: 90, 40: 5, 7: 8, 8: 7} {
		table.byPID[pid] = Process{Identity: Identity{PID: pid}, Parent: parent}
	}
	ps := []Process{table.byPID[7], table.byPID[40], table.byPID[5], table.byPID[90]}
	table.parentsFirst(ps)
	if got := [...]int{ps[0].PID, ps[1].PID, ps[2].PID}; got != [...]int{90, 5, 40} {
		t.Errorf("the order is %v", got)
	}
}

package runner

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/midwatch/midwatch/internal/base/sockets"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// visitedNetwork has had one connection, to a server that has gone.
type visitedNetwork struct {
	*fakeExecutor
	port int
}

func (n visitedNetwork) Visits() ([]sockets.Visit, error) {
	return []sockets.Visit{{Ports: [2]int{45678, n.port}}}, nil
}

func TestWhatAnEndedRunDidOnItsOwnPortsCastsNoDoubt(t *testing.T) {
	for port, doubted := range map[int]bool{fleet.FirstPort + 1: false, 3000: true} {
		synctest.Test(t, func(t *testing.T) {
			executor := newFakeExecutor()
			ports := newPortWatch(visitedNetwork{executor, port}, executor)
			var checks [2]*watch.Check
			for i := range checks {
				run := fleet.RunID{Task: fleet.TaskID(i + 1), Number: 1}
				checks[i] = &watch.Check{Party: watch.Party{Run: run, Kind: fleet.StepCheck}}
				ports.show(run, watchedRun{allotment: fleet.Allotment{Port: fleet.FirstPort + i*fleet.PortsPerTask}}, false)
				ports.enter(checks[i], time.Time{})
				ports.admit(checks[i])
			}
			time.Sleep(time.Second)
			passed := watch.Ending{Exit: fleet.Exit{Code: new(0)}}
			ports.leave(checks[0], passed.Exit)
			ports.forget(checks[0].Run)
			expect.Equal(t, "whether the other is doubted", watch.DoubtCheck(ports.leave(checks[1], passed.Exit), passed) != nil, doubted)
		})
	}
}

// hostingNetwork is a network in which this process listens on port 3000.
type hostingNetwork struct{ Network }

func (hostingNetwork) Listeners() ([]sockets.Listener, error) {
	return []sockets.Listener{{Port: 3000, ID: uint64(os.Getpid())}}, nil
}

func (hostingNetwork) Held(pid int) []uint64 { return []uint64{uint64(pid)} }

func TestAServerIsTheUsersDevServerIfItWorksInTheirCheckout(t *testing.T) {
	here, _ := filepath.Abs(".")
	here, _ = filepath.EvalSymlinks(here)
	for name, c := range map[string]struct {
		checkout string
		visited  int
		found    int
	}{
		"it was called":          {filepath.Dir(here), 3000, 1},
		"it was not":             {here, 5432, 0},
		"it works elsewhere":     {t.TempDir(), 3000, 0},
		"the task works in that": {"", 3000, 0},
	} {
		executor := newFakeExecutor()
		ports := newPortWatch(hostingNetwork{visitedNetwork{executor, c.visited}}, executor)
		check := &watch.Check{Party: watch.Party{Kind: fleet.StepCheck}, Checkout: c.checkout}
		ports.enter(check, time.Time{})
		ports.admit(check)
		expect.Equal(t, name, len(ports.leave(check, fleet.Exit{Code: new(0)}).DevServers), c.found)
	}
}

package jobs

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// counter is a job that counts its runs.
type counter struct {
	pace     Pace
	fail     func(run int64) error
	runs     atomic.Int64
	finished bool
}

func (c *counter) RunOnce(context.Context) (Pace, error) {
	run := c.runs.Add(1)
	if c.fail != nil {
		return c.pace, c.fail(run)
	}
	return c.pace, nil
}

func (c *counter) Finish(ctx context.Context) error {
	c.finished = ctx.Err() == nil
	return nil
}

// night runs entries for a minute of the fake clock, with a cycle at each interval unless that is 0, and returns the log.
// The bubble fails the test if the scheduler leaves a goroutine behind.
func night(t *testing.T, lease host.Lease, interval time.Duration, entries ...entry) string {
	var log strings.Builder
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute-time.Millisecond)
		defer cancel()
		s := schedule(ctx, slog.New(slog.NewTextHandler(&log, nil)), lease, entries)
		for interval > 0 && ctx.Err() == nil {
			s.Cycled()
			sleep(ctx, interval)
		}
		s.Wait()
	})
	return log.String()
}

func TestPacing(t *testing.T) {
	const second = time.Second
	for name, c := range map[string]struct {
		first, pace Pace
		cycles      time.Duration
		want        int64
	}{
		"after each cycle":               {Pace{}, Pace{}, 5 * second, 12},
		"never without one":              {Pace{}, Pace{}, 0, 0},
		"a busy loop is not passed on":   {Pace{}, Pace{}, time.Millisecond, int64(time.Minute / cycleRest)},
		"a rest holds cycles back":       {Pace{}, Pace{Rest: 20 * second}, second, 3},
		"a deadline needs no cycle":      {after(0), Pace{Within: 20 * second}, 0, 3},
		"a cycle may come before it":     {Pace{}, Pace{Within: 20 * second}, 10 * second, 6},
		"its own time, with cycles":      {after(10 * second), after(10 * second), second, 5},
		"its own time, with none at all": {after(10 * second), after(10 * second), 0, 5},
	} {
		job := &counter{pace: c.pace}
		night(t, host.SoleLease{}, c.cycles, entry{job: job, first: c.first})
		expect.Equal(t, name, job.runs.Load(), c.want)
		expect.Equal(t, name+": finished, with time to do so", job.finished, true)
	}
}

func TestAFailureThatRepeatsIsLoggedOnce(t *testing.T) {
	job := &counter{fail: func(run int64) error {
		if run == 4 {
			return nil
		}
		return errors.New("the disk is full")
	}}
	log := night(t, host.SoleLease{}, 10*time.Second, entry{what: "prune", job: job})
	expect.Equal(t, "runs", job.runs.Load(), 6)
	expect.Equal(t, "failures in the log", strings.Count(log, `msg="cannot prune"`), 2)
	expect.Equal(t, "recoveries in the log", strings.Count(log, `msg="can prune again"`), 1)
}

// rival is the lease of a host whose neighbour has the lock "taken".
type rival struct {
	host.SoleLease
	released *atomic.Int64
}

func (r rival) Lock(ctx context.Context, name string) (context.Context, func(), bool) {
	return ctx, func() { r.released.Add(1) }, name != "taken"
}

func TestAJobRunsOnlyUnderItsLock(t *testing.T) {
	lease, theirs, ours := rival{released: new(atomic.Int64)}, &counter{}, &counter{}
	night(t, lease, 10*time.Second, entry{job: theirs, lock: "taken"}, entry{job: ours, lock: "free"})
	expect.Equal(t, "runs under another host's lock", theirs.runs.Load(), 0)
	expect.Equal(t, "runs under a free one", ours.runs.Load(), 6)
	expect.Equal(t, "releases", lease.released.Load(), 6)
}

// stuck is a job that never returns by itself.
type stuck struct{}

func (stuck) RunOnce(ctx context.Context) (Pace, error) {
	<-ctx.Done()
	return Pace{}, ctx.Err()
}

func TestASlowJobHoldsUpNoOther(t *testing.T) {
	job := &counter{}
	log := night(t, host.SoleLease{}, 10*time.Second, entry{job: stuck{}}, entry{job: job})
	expect.Equal(t, "runs", job.runs.Load(), 6)
	expect.Equal(t, "what the daemon's leaving adds to the log", log, "")
}

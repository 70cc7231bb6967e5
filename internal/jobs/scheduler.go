// Package jobs is the daemon's background work: all that is slow, and belongs to no live run.
//
// A job is a struct with a RunOnce method. The Scheduler gives each a goroutine of its own, so that
// none holds up the daemon's loop or another job, and owns their pacing, their locks and their errors.
package jobs

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/midwatch/midwatch/internal/host"
)

// Job is one kind of background work. Only one goroutine calls its methods.
type Job interface {
	// RunOnce does what is due, and says when to run again. An error is logged, and changes nothing about that.
	RunOnce(ctx context.Context) (Pace, error)
}

// finisher is a job with something to do when the daemon leaves.
type finisher interface {
	Finish(ctx context.Context) error
}

// Pace says when a job runs again. The zero value is after the daemon's next cycle, since the store may have changed by then.
type Pace struct {
	// Rest is the least time until the next run.
	Rest time.Duration
	// Within, unless it is zero, is the time after which the job runs even with no cycle.
	Within time.Duration
}

// after is the pace of a job that keeps its own time, whatever the daemon's loop does.
func after(d time.Duration) Pace {
	d = max(d, time.Nanosecond)
	return Pace{Rest: d, Within: d}
}

// entry is a job as the scheduler knows it.
type entry struct {
	what  string // for the log, after "cannot"
	job   Job
	first Pace
	// lock, if it is set, is held during each run. While another host has it, the run is skipped.
	lock string
}

const (
	// cycleRest is the least time between two cycles that the jobs hear of, so that a busy loop does not keep them busy too.
	cycleRest = 100 * time.Millisecond
	// lockedOutRest is the least time between two tries for a lock that another host has.
	lockedOutRest = 200 * time.Millisecond
	// lastWord is how long a daemon that is leaving waits for a job's last effect.
	lastWord = 2 * time.Second
)

// Scheduler runs jobs until its context ends.
type Scheduler struct {
	log     *slog.Logger
	lease   host.Lease
	running sync.WaitGroup
	cycled  signal
}

func schedule(ctx context.Context, log *slog.Logger, lease host.Lease, entries []entry) *Scheduler {
	s := &Scheduler{log: log, lease: lease, cycled: newSignal()}
	cycles := make([]signal, len(entries))
	for i, e := range entries {
		cycles[i] = newSignal()
		s.running.Go(func() { s.keep(ctx, e, cycles[i]) })
	}
	s.running.Go(func() {
		for s.cycled.wait(ctx, nil) {
			for _, job := range cycles {
				job.send()
			}
			sleep(ctx, cycleRest)
		}
	})
	return s
}

// Cycled tells the jobs that the daemon's loop has gone round. It never blocks.
func (s *Scheduler) Cycled() { s.cycled.send() }

// Wait returns once the context has ended, and every job with it.
func (s *Scheduler) Wait() { s.running.Wait() }

// keep runs one job at its pace. A failure that repeats is logged once.
func (s *Scheduler) keep(ctx context.Context, e entry, cycled signal) {
	var logged string
	for pace := e.first; pace.wait(ctx, cycled); {
		var err error
		pace, err = s.runOnce(ctx, e)
		switch {
		case ctx.Err() != nil: // The error is only the daemon leaving.
		case err != nil && err.Error() != logged:
			logged = err.Error()
			s.log.Error("cannot "+e.what, "error", err)
		case err == nil && logged != "":
			logged = ""
			s.log.Info("can " + e.what + " again")
		}
	}
	if f, ok := e.job.(finisher); ok {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWord)
		defer cancel()
		if err := f.Finish(last); err != nil && last.Err() == nil {
			s.log.Error("cannot "+e.what, "error", err)
		}
	}
}

func (s *Scheduler) runOnce(ctx context.Context, e entry) (pace Pace, err error) {
	if e.lock == "" {
		return e.job.RunOnce(ctx)
	}
	pace.Rest = lockedOutRest // This stands if the job is skipped.
	err = alone(ctx, s.lease, e.lock, func(ctx context.Context) (err error) {
		pace, err = e.job.RunOnce(ctx)
		return err
	})
	return pace, err
}

// wait returns when the job is due, and reports false once the daemon is leaving.
func (p Pace) wait(ctx context.Context, cycled signal) bool {
	var due <-chan time.Time
	if p.Within > 0 {
		due = time.After(p.Within)
	}
	return sleep(ctx, p.Rest) && cycled.wait(ctx, due)
}

// signal wakes one goroutine. Those that it misses count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait returns at the signal or at a deadline, which may be nil. It reports false once the daemon is leaving.
func (s signal) wait(ctx context.Context, deadline <-chan time.Time) bool {
	select {
	case <-s:
	case <-deadline:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// sleep waits, and reports false once the daemon is leaving.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

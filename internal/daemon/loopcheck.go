package daemon

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/watch"
)

// loopCheck gathers the evidence that tells a loop from polling.
type loopCheck struct {
	watch.LoopWatch
	newResults int
	warned     bool
	atTrial    proc.Table
}

// looping returns the stop for an agent that is in a loop, or nil.
func (w *watcher) looping(ctx context.Context, elapsed time.Duration) (*fleet.Stop, error) {
	t, l := &w.transcript, &w.loop
	elsewhere := t.NewResults != l.newResults || t.Waits()
	l.newResults = t.NewResults
	if l.Observe(elapsed, t.Repetition(), elsewhere) {
		l.atTrial, _ = w.processes.table(0) // With none, no process can excuse it.
		if !l.warned {
			l.warned = true
			return nil, w.note(ctx, "it keeps repeating itself: "+t.Repetition().Last)
		}
	}
	stop := l.Verdict()
	if stop == nil {
		return nil, nil
	}
	if _, changed := files.LastChange(w.workdir(), string(w.home), l.Age); changed || w.worksOnTheSide() {
		l.Excuse()
		return nil, nil
	}
	return stop, nil
}

// worksOnTheSide looks for a tool that has been busy all through the trial, such
// as a build that the agent polls. The loop's own commands come and go.
func (w *watcher) worksOnTheSide() bool {
	now, err := w.processes.table(0)
	if err != nil || w.started == nil {
		return true // Unknown never kills.
	}
	for _, p := range now.Descendants(w.started.Keeper) {
		before, lasted := w.loop.atTrial.Find(p.Identity)
		if lasted && w.isTool(p) && watch.Working(p.CPU+p.ReapedCPU-before.CPU-before.ReapedCPU, now.At.Sub(w.loop.atTrial.At)) {
			return true
		}
	}
	return false
}

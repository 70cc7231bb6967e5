package daemon

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/midwatch/midwatch/internal/config"
)

// chores are the daemon's slow side jobs. Each has a goroutine of its own, so
// that none holds up the loop or another.
type chores struct {
	running  sync.WaitGroup
	tick     ticks
	live     atomic.Int64 // runs, at the last tick
	carrying atomic.Int64 // messages that couriers have in hand
}

// ticks tells a chore that the loop has ticked. Those that it misses count as one.
type ticks chan struct{}

// next waits for a tick, and reports false once the daemon is leaving.
func (t ticks) next(ctx context.Context) bool {
	select {
	case <-t:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (t ticks) tell() {
	select {
	case t <- struct{}{}:
	default:
	}
}

// sleep waits, and reports false once the daemon is leaving.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// startChores starts them. They end with ctx.
func (d *daemon) startChores(ctx context.Context) *chores {
	c := &chores{tick: make(ticks, 1)}
	var all []ticks
	start := func(chore func(context.Context, ticks)) {
		t := make(ticks, 1)
		all = append(all, t)
		c.running.Go(func() { chore(ctx, t) })
	}
	for _, channel := range config.Channels() {
		start((&courier{daemon: d, channel: channel, carrying: &c.carrying}).run)
	}
	if d.store.Shared() {
		start(d.keepLease)
		start(d.hearOthers)
		start(d.reap)
		start(d.tidy)
	}
	start(d.moveTargets)
	start(d.openPulls)
	start(d.watchIssues)
	start(d.sweepStore)
	start(d.conduct)
	start(d.keepSchedules)
	start(d.announceDrains)
	start(d.pruneOutput)
	start(d.mirrorOps)
	start(d.patrol)
	start(func(ctx context.Context, t ticks) { d.sampleMemory(ctx, t, c.live.Load) })
	start(func(ctx context.Context, t ticks) {
		d.keepAwake(ctx, t, func() bool { return c.live.Load() > 0 && d.settings.get().Host.KeepAwake })
	})
	c.running.Go(func() {
		for c.tick.next(ctx) {
			for _, t := range all {
				t.tell()
			}
			sleep(ctx, glance)
		}
	})
	return c
}

// ticked tells them that the store may have changed, and how many runs are live. It never blocks.
func (c *chores) ticked(live int) {
	c.live.Store(int64(live))
	c.tick.tell()
}

// busy reports whether the daemon should stay for them.
func (c *chores) busy() bool { return c.carrying.Load() > 0 }

// wait returns once they have ended.
func (c *chores) wait() { c.running.Wait() }

// failed logs a chore's error, unless that is only the daemon leaving.
func (d *daemon) failed(ctx context.Context, what string, err error) bool {
	if err != nil && ctx.Err() == nil {
		d.Log.Error("cannot "+what, "error", err)
	}
	return err != nil
}

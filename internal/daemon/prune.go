package daemon

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

const (
	pruneInterval = time.Hour
	keepRequests  = 30 * 24 * time.Hour
	// A pass measures all the output that is kept, so the rest after it grows
	// with what it took.
	pruneRest = 100
)

// pruneOutput makes a pass at the start, hourly, and when a run or the limits have changed.
func (d *daemon) pruneOutput(ctx context.Context, t ticks) {
	type occasion struct {
		limits   rules.Retention
		runEvent int64
	}
	var last occasion
	var rested, due, requestsDue time.Time
	for t.next(ctx) {
		host, began := d.settings.get().Host, time.Now()
		limits := rules.Retention{Age: host.KeepOutput, Size: host.MaxKeptOutput}
		if began.After(requestsDue) {
			requestsDue = began.Add(pruneInterval)
			d.failed(ctx, "forget old requests", d.store.ForgetRequests(ctx, began.Add(-keepRequests)))
			for _, name := range d.home.OldEnvs() { // Those of tasks that have finished elsewhere, or in a crash.
				state.ForgetEnv(ctx, d.store.Reader, d.home, name)
			}
		}
		if limits == (rules.Retention{}) || began.Before(rested) {
			continue
		}
		runEvent, err := d.store.LastEventOf(ctx, fleet.EventRun)
		if now := (occasion{limits, runEvent}); err == nil && (now != last || began.After(due)) {
			err = d.prune(ctx, limits)
			last, rested, due = now, began.Add(min(pruneRest*time.Since(began), pruneInterval)), began.Add(pruneInterval)
		}
		d.failed(ctx, "prune output", err)
	}
}

func (d *daemon) prune(ctx context.Context, limits rules.Retention) error {
	pruned, err := state.PruneOutput(ctx, d.store.Reader, d.home, func(kept, cleaned []rules.Output) []rules.Output {
		return append(cleaned, limits.Prune(time.Now(), kept)...)
	})
	for _, output := range pruned {
		d.Log.Info("pruning output", "task", output.Task, "size", output.Size)
	}
	return err
}

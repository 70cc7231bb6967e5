package jobs

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

const (
	pruneInterval = time.Hour
	keepRequests  = 30 * 24 * time.Hour
	// A pass measures all the output that is kept, so the rest after it is a multiple of what it took.
	pruneRest = 100
)

// forgetter removes old request ids and ballots, and the environments of tasks that finished on another host or in a crash.
type forgetter struct{ host *host.Local }

func (f forgetter) RunOnce(ctx context.Context) (Pace, error) {
	for _, name := range f.host.Home.OldEnvs() {
		state.ForgetEnv(ctx, f.host.Store.Reader, f.host.Home, name)
	}
	return Pace{Rest: pruneInterval}, f.host.Store.Forget(ctx, time.Now().Add(-keepRequests))
}

// pruner removes old output: at the start, hourly, and when a run or the limits have changed.
type pruner struct {
	host *host.Local

	// Of the last pass.
	limits   rules.Retention
	runEvent int64
	at       time.Time
}

func (p *pruner) RunOnce(ctx context.Context) (Pace, error) {
	h, began := p.host, time.Now()
	settings := h.Settings.Get().Host
	limits := rules.Retention{Age: settings.KeepOutput, Size: settings.MaxKeptOutput}
	if limits == (rules.Retention{}) {
		return Pace{}, nil
	}
	runEvent, err := h.Store.Events().LastIDOfKind(ctx, fleet.EventRun)
	if err != nil || limits == p.limits && runEvent == p.runEvent && began.Sub(p.at) <= pruneInterval {
		return Pace{}, err
	}
	p.limits, p.runEvent, p.at = limits, runEvent, began

	pruned, err := state.PruneOutput(ctx, h.Store.Reader, h.Home, func(kept, cleaned []rules.Output) []rules.Output {
		return append(cleaned, limits.Prune(time.Now(), kept)...)
	})
	for _, output := range pruned {
		h.Log.Info("pruning output", "task", output.Task, "size", output.Size)
	}
	return Pace{Rest: min(pruneRest*time.Since(began), pruneInterval)}, err
}

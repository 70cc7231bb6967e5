package state

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// This file reads from the store what a rule needs, for the rules that both a command and the daemon apply.

// Capacity reads the limits that hold across the fleet, and what is using them.
func Capacity(ctx context.Context, r store.Reader, settings *config.Config, now time.Time) (c rules.Capacity, err error) {
	c = rules.Capacity{Now: now, AccountRuns: settings.AccountLimits(), PoolSizes: map[string]int{}, Daily: settings.Host.Daily}
	c.StopAt, c.Listed = settings.StopAt(), settings.ListedAccounts()
	for _, pool := range settings.Pools() {
		c.PoolSizes[pool.Name] = pool.Size
	}
	if c.Accounts, err = r.Accounts(ctx); err != nil {
		return c, err
	}
	if c.Live, err = r.Capacity().Seats(ctx, c.Limited()); err != nil {
		return c, err
	}
	if c.Daily != (fleet.Budget{}) {
		// The day is the last 24 hours. The calendar's would give a night two budgets.
		c.Spent, err = r.History().SpentSince(ctx, now.Add(-24*time.Hour))
	}
	return c, err
}

// ObserveTick reads what a tick needs of the store.
func ObserveTick(ctx context.Context, r store.Reader, limits fleet.Thresholds) (seen rules.Tick, err error) {
	seen.Limits = limits
	if seen.Tasks, err = r.Watched(ctx); err != nil {
		return seen, err
	}
	if seen.Gates, err = r.Gates().Open(ctx); err != nil {
		return seen, err
	}
	if seen.Alerts, err = r.OpenAlerts(ctx); err != nil {
		return seen, err
	}
	if seen.NextAlert, err = r.NextAlertID(ctx); err != nil {
		return seen, err
	}
	accounts, err := r.Accounts(ctx)
	seen.Paused = accounts[fleet.FleetRecord].Pause != nil
	return seen, err
}

// Round reads a pipeline with the tasks of its loop.
func Round(ctx context.Context, r store.Reader, pipeline int64) (round rules.Round, err error) {
	round.Pipeline, err = r.Pipelines().Get(ctx, pipeline)
	round.Loop = make([]fleet.Dossier, len(round.Pipeline.Loop))
	for i, task := range round.Pipeline.Loop {
		if round.Loop[i], err = r.Dossier(ctx, task); err != nil {
			break
		}
	}
	return round, err
}

// Accept decides what a valid report changes, whether it comes from a run or from outside.
func Accept(ctx context.Context, from store.Reader, m rules.Moment, r fleet.Report) (fleet.Change, error) {
	if r.Kind == fleet.ReportLesson {
		r.Topic = lessonTopic(r)
	}
	if r.Run == (fleet.RunID{}) {
		return rules.Report(m, r), nil
	}
	dossier, err := from.Dossier(ctx, r.Run.Task)
	if err != nil {
		return fleet.Change{}, err
	}
	gate, err := from.Gates().NextID(ctx)
	if err != nil {
		return fleet.Change{}, err
	}
	return rules.Receive(m, dossier, r, gate)
}

// lessonTopic names a lesson by its words, so that a lesson which each retry learns anew is told once.
func lessonTopic(r fleet.Report) string {
	l := r.Lesson
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{r.Service, l.Problem, l.RootCause, l.Fix, l.Prevention}))
	return hex.EncodeToString(sum[:8])
}

package service

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
)

// Capacity reads the limits that hold across the fleet, and what is using them.
func Capacity(ctx context.Context, r store.Reader, settings *config.Config, now time.Time) (c rules.Capacity, err error) {
	c = rules.Capacity{Now: now, AccountRuns: settings.AccountLimits(), PoolSizes: map[string]int{}, Daily: settings.Host.Daily}
	for _, pool := range settings.Pools() {
		c.PoolSizes[pool.Name] = pool.Size
	}
	if c.Accounts, err = r.Accounts(ctx); err != nil {
		return c, err
	}
	if c.Live, err = r.Seats(ctx, c.Limited()); err == nil && c.Daily != (fleet.Budget{}) {
		// Not the calendar's day, which would give a night two budgets.
		c.Spent, err = r.SpentSince(ctx, now.Add(-24*time.Hour))
	}
	return c, err
}

// Account is an account, or an agent as "agent:NAME".
type Account struct {
	Name string `json:"name"`
	// PausedUntil is when the next probe is due. It is null if nothing is paused.
	PausedUntil *time.Time    `json:"paused_until"`
	Reason      string        `json:"reason"`
	Outcome     fleet.Outcome `json:"outcome"`
	Probing     bool          `json:"probing"`
}

// pausedAccounts lists what is paused, less the fleet.
func pausedAccounts(ctx context.Context, r store.Reader, all fleet.Accounts) ([]Account, error) {
	live, err := r.Seats(ctx, rules.Capacity{Accounts: all}.Limited())
	if err != nil {
		return nil, err
	}
	paused, capacity := []Account{}, rules.Capacity{Accounts: all, Live: live}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if p := all[name].Pause; p != nil && name != fleet.FleetRecord {
			paused = append(paused, Account{name, &p.Wait.Until, p.Reason, p.Outcome, capacity.Probing(name)})
		}
	}
	return paused, nil
}

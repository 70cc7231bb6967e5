package view

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// Account is an account, or an agent as "agent:NAME".
type Account struct {
	Name string `json:"name"`
	// PausedUntil is when the next probe is due, or when a person's pause ends. It is null if that lasts until `resume`.
	PausedUntil *time.Time    `json:"paused_until"`
	Reason      string        `json:"reason"`
	Outcome     fleet.Outcome `json:"outcome"`
	Probing     bool          `json:"probing"`
	PausedBy    string        `json:"paused_by"` // a person, if one has paused it
}

// PauseEnd says how long the account stays paused.
func (a Account) PauseEnd() string {
	switch {
	case a.PausedBy != "" || time.Until(*a.PausedUntil) > 0:
		return until(a.PausedUntil, "resume --account "+a.Name)
	case a.Probing:
		return "being probed"
	}
	return "until its next run gets an answer"
}

// pausedAccounts lists the accounts and agents that are paused. The fleet's own pause is left out.
func pausedAccounts(ctx context.Context, r store.Reader, all fleet.Accounts) ([]Account, error) {
	live, err := r.Capacity().Seats(ctx, rules.Capacity{Accounts: all}.Limited())
	if err != nil {
		return nil, err
	}
	capacity := rules.Capacity{Accounts: all, Live: live}
	paused := []Account{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch hold, p := all[name].Hold, all[name].Pause; {
		case hold != nil:
			paused = append(paused, Account{Name: name, PausedUntil: optional(hold.Until), Reason: "paused by " + hold.By, PausedBy: hold.By})
		case p != nil && name != fleet.FleetRecord:
			paused = append(paused, Account{
				Name: name, PausedUntil: &p.Wait.Until, Reason: p.Reason, Outcome: p.Outcome, Probing: capacity.Probing(name),
			})
		}
	}
	return paused, nil
}

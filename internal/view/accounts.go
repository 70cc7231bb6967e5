package view

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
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
	HasTasks    bool          `json:"has_tasks" doc:"it is paused, and some task is for it"`

	Windows []Window `json:"windows"`
	StopAt  *float64 `json:"stop_at_percent"`
	Stopped bool     `json:"stopped"` // a window has reached stop_at
}

// PauseEnd says how long a paused account stays so.
func (a Account) PauseEnd() string {
	switch {
	case a.PausedBy != "" || time.Until(*a.PausedUntil) > 0:
		return Until(a.PausedUntil, "resume --account "+a.Name)
	case a.Probing:
		return "being probed"
	}
	return "until its next run gets an answer"
}

// Line words a paused account.
func (a Account) Line() string {
	return fmt.Sprintf("%s is paused, %s: %s", a.Name, a.PauseEnd(), a.Reason)
}

// remedy returns what would hasten the end of the account's pause, if anything.
func (a Account) remedy() Remedy {
	switch {
	case a.PausedBy != "":
		return ResumeAccount
	case time.Until(*a.PausedUntil) > 0:
		return ProbeAccount
	}
	return ""
}

// Paused reports whether a provider or a person has paused the account.
func (a Account) Paused() bool { return a.PausedUntil != nil || a.PausedBy != "" }

// Window is how much of a quota is used. All but its name is null once the figure is stale.
type Window struct {
	Name        string     `json:"name"`
	UsedPercent *float64   `json:"used_percent"`
	ResetsAt    *time.Time `json:"resets_at"`
	SeenAt      *time.Time `json:"seen_at"`
}

// Words says how the window stands, as in "42% used, resets in 3h".
func (w Window) Words(now time.Time) string {
	if w.UsedPercent == nil {
		return "unknown"
	}
	words := fmt.Sprintf("%g%% used", *w.UsedPercent)
	if age := now.Sub(*w.SeenAt); age > time.Hour { // Its owner may have used more since.
		words += " " + units.About(age) + " ago"
	}
	if w.ResetsAt != nil {
		words += ", resets in " + units.About(w.ResetsAt.Sub(now))
	}
	return words
}

// Paused returns those of some accounts that are paused.
func Paused(accounts []Account) []Account {
	return slices.DeleteFunc(slices.Clone(accounts), func(a Account) bool { return !a.Paused() })
}

// accounts lists the accounts and agents that are paused, and the accounts of whose quota something is known. The fleet's own
// record is left out.
func (v Reader) accounts(ctx context.Context, r store.Reader) ([]Account, error) {
	c, err := state.Capacity(ctx, r, v.settings(), v.state.Store.Now())
	if err != nil {
		return nil, err
	}
	accounts := []Account{}
	for _, name := range slices.Sorted(maps.Keys(c.Accounts)) {
		a := c.Accounts[name]
		shown := accountOf(a, c)
		if name == fleet.FleetRecord || !shown.Paused() && len(a.Windows.Known(c.Now)) == 0 {
			continue
		}
		if shown.Paused() {
			if shown.HasTasks, err = r.Queue().AccountHasTasks(ctx, name); err != nil {
				return nil, err
			}
		}
		accounts = append(accounts, shown)
	}
	return accounts, nil
}

func accountOf(a fleet.Account, c rules.Capacity) Account {
	shown := Account{Name: a.Name, Windows: []Window{}, StopAt: optional(c.StopAt[a.Name]), Reason: c.Stopped(a.Name)}
	shown.Stopped = shown.Reason != ""
	if hold := a.Hold; hold != nil {
		shown.PausedUntil, shown.Reason, shown.PausedBy = optional(hold.Until), "paused by "+hold.By, hold.By
	} else if p := a.Pause; p != nil {
		shown.PausedUntil, shown.Reason, shown.Outcome, shown.Probing = &p.Wait.Until, p.Reason, p.Outcome, c.Probing(a.Name)
	}
	for _, w := range a.Windows {
		if w.Known(c.Now) {
			shown.Windows = append(shown.Windows, Window{w.Name, &w.UsedPercent, optional(w.ResetsAt), &w.SeenAt})
		} else {
			shown.Windows = append(shown.Windows, Window{Name: w.Name})
		}
	}
	return shown
}

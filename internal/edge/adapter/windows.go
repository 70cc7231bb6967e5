package adapter

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// This file reads how much of a subscription's quota is used.

var windowName = text.Pattern(`^[a-z0-9][a-z0-9_-]{0,47}$`)

// emitWindow passes on a figure, unless it makes no sense. resetsAt is a Unix time, or 0.
func emitWindow(name string, percent, resetsAt float64, emit func(fleet.Item)) {
	const latestReset = 1e11 // A later one is in milliseconds, or no time at all.
	if !windowName().MatchString(name) || percent < 0 || resetsAt > latestReset {
		return
	}
	// Rounded, since 0.57 times 100 is a little less than 57.
	w := fleet.Window{Name: name, UsedPercent: math.Round(min(percent, 100)*100) / 100}
	if resetsAt > 0 {
		w.ResetsAt = time.Unix(int64(resetsAt), 0).UTC()
	}
	emit(fleet.Item{Kind: fleet.ItemWindow, Window: &w})
}

// claudeWindows is the part of Claude Code's rate_limit_info that has figures. Its ACP bridge passes that on unchanged.
type claudeWindows struct {
	Windows map[string]claudeWindow `json:"unifiedWindows"`
	// Older versions give only the window that is nearest to its limit, and only once it is near.
	Nearest     string   `json:"rateLimitType"`
	Utilization *float64 `json:"utilization"`
	ResetsAt    int64    `json:"resetsAt"`
}

type claudeWindow struct {
	Utilization *float64 `json:"utilization"` // from 0 to 1
	ResetsAt    float64  `json:"resetsAt"`
}

func (c claudeWindows) emitWindows(emit func(fleet.Item)) {
	windows := map[string]claudeWindow{c.Nearest: {c.Utilization, float64(c.ResetsAt)}}
	maps.Copy(windows, c.Windows)
	for _, name := range slices.Sorted(maps.Keys(windows)) {
		if w := windows[name]; w.Utilization != nil {
			emitWindow(name, *w.Utilization*100, w.ResetsAt, emit)
		}
	}
}

// codexWindows is the rate_limits of a rollout's token_count.
type codexWindows struct {
	Limit     string      `json:"limit_id"` // "codex", unless the windows are one model's
	Primary   codexWindow `json:"primary"`
	Secondary codexWindow `json:"secondary"`
}

type codexWindow struct {
	UsedPercent *float64 `json:"used_percent"`
	Minutes     int      `json:"window_minutes"`
	ResetsAt    float64  `json:"resets_at"`
}

// emitWindows names each window by its length, since on some plans the primary one is the week.
func (c codexWindows) emitWindows(emit func(fleet.Item)) {
	var model string
	if c.Limit != "" && c.Limit != "codex" {
		model = "_" + c.Limit
	}
	each := func(slot string, w codexWindow) {
		if w.UsedPercent != nil {
			emitWindow(cmp.Or(nameOfLength(w.Minutes), slot)+model, *w.UsedPercent, w.ResetsAt, emit)
		}
	}
	each("primary", c.Primary)
	each("secondary", c.Secondary)
}

// nameOfLength names a window as Claude Code does. Codex's lengths may be a minute short.
func nameOfLength(minutes int) string {
	switch hours := (minutes + 1) / 60; {
	case minutes <= 0:
		return ""
	case hours == 5:
		return fleet.FiveHours
	case hours == 7*24:
		return fleet.SevenDays
	case hours > 0 && hours%24 == 0:
		return fmt.Sprintf("%d_day", hours/24)
	}
	return fmt.Sprintf("%d_minute", minutes)
}

package fleet

import (
	"slices"
	"strings"
	"time"
)

// Window is how much of a subscription's quota for one period is used, as a CLI has reported it.
type Window struct {
	Name        string    `json:"name"`
	UsedPercent float64   `json:"used_percent"`
	ResetsAt    time.Time `json:"resets_at,omitzero"`
	SeenAt      time.Time `json:"seen_at,omitzero"` // when an account's record took the figure
}

// The names of the usual windows. That of a window for one model goes on, as in seven_day_opus.
const (
	FiveHours = "five_hour"
	SevenDays = "seven_day"
)

const (
	// LongestLimit is longer than any usage limit lasts. A later reset is a misreading.
	LongestLimit = 32 * 24 * time.Hour
	// unboundedLife is how long a figure with no reset counts.
	unboundedLife = time.Hour
	// resetDrift is how far two reports of one reset may differ.
	resetDrift = 5 * time.Minute
	maxWindows = 16
)

// Weekly reports whether the window lasts a week.
func (w Window) Weekly() bool { return strings.HasPrefix(w.Name, SevenDays) }

// KnownUntil is when the figure goes stale. Every figure does, so none can hold an account for ever.
func (w Window) KnownUntil() time.Time {
	if w.ResetsAt.IsZero() {
		return w.SeenAt.Add(unboundedLife)
	}
	return w.ResetsAt
}

// Known reports whether the figure still counts. Within a window, what is used can only have grown since.
func (w Window) Known(now time.Time) bool {
	left := w.KnownUntil().Sub(now)
	return left > 0 && left < LongestLimit
}

// Outdates reports whether w is a later figure than another of its name. Runs that go side by side report in any order.
func (w Window) Outdates(old Window) bool {
	if w.ResetsAt.IsZero() || old.ResetsAt.IsZero() {
		return true
	}
	later := w.ResetsAt.Sub(old.ResetsAt)
	return later > resetDrift || later >= -resetDrift && w.UsedPercent >= old.UsedPercent
}

// Windows has one figure for each window, in the order of their names.
type Windows []Window

// Get returns the window with a name, or the zero Window, which every figure outdates.
func (all Windows) Get(name string) Window {
	if i := slices.IndexFunc(all, func(w Window) bool { return w.Name == name }); i >= 0 {
		return all[i]
	}
	return Window{}
}

// With returns a copy in which w stands for its window.
func (all Windows) With(w Window) Windows {
	others := slices.DeleteFunc(slices.Clone(all), func(old Window) bool { return old.Name == w.Name })
	if len(others) >= maxWindows {
		return all
	}
	others = append(others, w)
	slices.SortFunc(others, func(a, b Window) int { return strings.Compare(a.Name, b.Name) })
	return others
}

// Known returns those whose figures still count.
func (all Windows) Known(now time.Time) Windows {
	return slices.DeleteFunc(slices.Clone(all), func(w Window) bool { return !w.Known(now) })
}

// Same reports whether two figures say the same, whenever they were seen.
func (w Window) Same(other Window) bool {
	return w.Name == other.Name && w.UsedPercent == other.UsedPercent && w.ResetsAt.Equal(other.ResetsAt)
}

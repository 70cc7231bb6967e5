package request

import (
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/clock"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Time is a time to come, as a person has written it. It stays text until it is used, so that a request for "2h" is
// the same request when it is repeated.
type Time string

// From returns the time that the text means now, or the zero time if there is no text. An error names the flag.
func (t Time) From(now time.Time, flag string) (time.Time, error) {
	if t == "" {
		return time.Time{}, nil
	}
	at, err := clock.Parse(string(t), now.Local())
	if err != nil {
		return at, fleet.Invalid.Errorf("%s: %w", flag, err)
	}
	return at, nil
}

// IsNow reports whether the time is the word "now", with which work also ignores the hosts' hours.
func (t Time) IsNow() bool { return strings.EqualFold(strings.TrimSpace(string(t)), "now") }

// Cron is a cron expression.
type Cron string

// From returns what makes a task repeat from now on, in this host's zone unless the expression names one.
// If at is given, that is its first time.
func (c Cron) From(now time.Time, at Time) (fleet.Cron, error) {
	parsed, err := clock.ParseCron(string(c))
	if err != nil {
		return fleet.Cron{}, fleet.Invalid.Errorf("--cron: %w", err)
	}
	repeats := fleet.Cron{Expression: parsed.InLocalZone(), Next: parsed.After(now.Local())}
	if at != "" {
		repeats.Next, err = at.From(now, "--at")
	}
	return repeats, err
}

// After returns the first of the expression's times that is later than now.
func (c Cron) After(now time.Time) (time.Time, error) {
	repeats, err := c.From(now, "")
	return repeats.Next, err
}

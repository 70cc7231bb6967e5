package request

import (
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

// Pause asks for a task, an account or the fleet to be paused, or resumed.
type Pause struct {
	Until     Time   `json:"until,omitempty" doc:"when it ends by itself: RFC 3339, a duration, or 22:00 by the server's clock"`
	Resume    bool   `json:"-"`
	RequestID string `json:"-"`
}

// Order returns what the request means now.
func (p Pause) Order(now time.Time) (fleet.PauseOrder, error) {
	until, err := p.Until.From(now, "--until")
	if err == nil && !until.IsZero() && !until.After(now) {
		err = fleet.Invalid.Errorf("--until: %q is now, so there would be no pause", p.Until)
	}
	return fleet.PauseOrder{Resume: p.Resume, Until: until}, err
}

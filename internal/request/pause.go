package request

import (
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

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

package daemon

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/text"
)

// troublePatience is how long a trouble is only shown in status, before it is an alert too.
const troublePatience = time.Minute

// health is what the daemon says of itself.
type health struct {
	home.Publisher
	said   home.Daemon
	saidAt time.Time
	logged string

	troubledSince time.Time
	booted        time.Time // by the time of day, as that was last read
}

// publish tells readers that the loop ticks, and what it is stuck on.
func (d *daemon) publish(trouble error) {
	h := &d.health
	if d.self.Trouble = ""; trouble != nil {
		d.self.Trouble = trouble.Error()
	}
	for id, driver := range d.drivers {
		if stuck := driver.trouble.Load(); stuck != nil && d.self.Trouble == "" {
			d.self.Trouble = fmt.Sprintf("run %s cannot go on: %s", id, *stuck)
		}
	}
	if d.self.Trouble = text.Line(d.self.Trouble, home.MaxTrouble); d.self.Trouble == "" {
		h.troubledSince = time.Time{}
	} else if h.troubledSince.IsZero() {
		h.troubledSince = time.Now()
	}
	if d.self == h.said && time.Since(h.saidAt) < glance {
		return
	}
	d.self.LastTick, h.saidAt = time.Now().UTC(), time.Now()
	h.said = d.self
	if trouble = cmp.Or(h.Publish(d.self), trouble); trouble == nil {
		h.logged = ""
	} else if trouble.Error() != h.logged {
		h.logged = trouble.Error()
		d.Log.Error("tick failed", "error", trouble)
	}
}

func (h *health) finding() rules.Finding {
	finding := rules.Finding{Type: "daemon_trouble", Priority: fleet.P1}
	if !h.troubledSince.IsZero() && time.Since(h.troubledSince) > troublePatience {
		finding.Message = "The daemon keeps trying, but " + h.said.Trouble
	}
	return finding
}

// noticeClock says when the time of day has been set. Sleep moves the uptime too, and is not that.
func (d *daemon) noticeClock(ctx context.Context) {
	was, now := d.health.booted, time.Now().Round(0).Add(-proc.Uptime())
	d.health.booted = now
	if warning := rules.ClockSet(d.moment(), d.host, was, now); !warning.Empty() {
		d.Log.Warn(warning.Events[0].Reason)
		d.failed(ctx, "record a warning", d.store.Commit(ctx, warning))
	}
}

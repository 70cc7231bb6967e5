package daemon

import (
	"context"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/patrol"
	"github.com/midwatch/midwatch/internal/state"
)

// patrol makes a patrol at each interval, while that is enabled. One by hand counts too.
func (d *daemon) patrol(ctx context.Context, t ticks) {
	var tried time.Time // A patrol that cannot record itself must not repeat at every tick.
	var flaw string     // in the settings, which is logged once
	led := duties{}
	leads := func(p config.Watched) bool {
		return led.hold(ctx, d.lease.session(), "patrol "+strings.ToLower(p.Forge.Web())+" "+p.Woodpecker.Server) != nil
	}
	for t.next(ctx) {
		saved, err := home.ReadEnv(d.home.PatrolEnv())
		if err != nil || d.home.Order() != home.Serve {
			led.drop(func(string) bool { return true })
			continue
		}
		env := d.Env.With(saved...)
		settings, err := state.LoadConfig(env, "")
		if err != nil {
			if err.Error() != flaw {
				flaw = err.Error()
				d.failed(ctx, "patrol", err)
			}
			continue
		}
		s, now := d.acting(env), time.Now()
		last, _ := s.View.LastPatrol() // With none, one is due.
		if !patrol.Due(last.At, now, settings.Patrol) || !patrol.Due(tried, now, settings.Patrol) {
			continue
		}
		tried = now
		result, err := patrol.Run(ctx, patrol.Options{Env: env, State: s.State, Now: now, Leads: leads})
		if !fleet.Conflict.Of(err) {
			d.failed(ctx, "patrol", err)
		}
		for _, failure := range result.Failures {
			d.Log.Error("the patrol " + failure)
		}
	}
}

package jobs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/service"
)

const (
	// catchUpPatience is how long overdue gates wait for a channel that may hold their answers, and cannot be read.
	catchUpPatience = 10 * time.Minute
	// overdueRest keeps a gate that stays overdue from costing a channel a request after every cycle.
	overdueRest = 30 * time.Second
)

// gateTimer answers the questions that nobody has answered within gate_timeout. Like pauseEnder, it sets no timer.
type gateTimer struct {
	host      *host.Local
	stay      stay
	deafSince time.Time // zero unless the last catching up has failed
}

func (t *gateTimer) RunOnce(ctx context.Context) (Pace, error) {
	h := t.host
	settings := h.Settings.Get()
	timeout := settings.Host.GateTimeout
	if timeout == 0 {
		t.stay.ask(false)
		return Pace{}, nil
	}
	gates, err := h.Store.Gates().Open(ctx)
	gates = slices.DeleteFunc(gates, func(g fleet.Gate) bool { return rules.TimesOutAt(g, timeout).IsZero() })
	t.stay.ask(len(gates) > 0)
	due := slices.DeleteFunc(gates, func(g fleet.Gate) bool { return !rules.Overdue(g, timeout, h.Store.Now()) })
	if len(due) == 0 {
		t.deafSince = time.Time{}
		return Pace{Rest: time.Second}, err
	}

	failures := t.catchUp(ctx, settings.Notify)
	if failures != nil && time.Since(t.deafSince) < catchUpPatience {
		return Pace{Rest: overdueRest}, failures
	}
	pace := Pace{Rest: time.Second}
	for _, gate := range due {
		closed, err := service.TimeOutGate(ctx, daemonState(h), gate.ID, timeout)
		failures = errors.Join(failures, about("gate "+gate.ID.String(), err))
		if !closed {
			pace.Rest = overdueRest
		}
	}
	return pace, failures
}

// catchUp hears the answers that were given while the daemon was dead or the host slept. A person's answer outranks the
// recommendation, and the listener may be yet to connect.
func (t *gateTimer) catchUp(ctx context.Context, settings config.Notify) (failures error) {
	for _, channel := range settings.On {
		if !settings.HasButtons(channel) {
			continue
		}
		buttons, err := openButtons(t.host, channel, settings)
		if err == nil {
			err = buttons.CatchUp(ctx, hearing(t.host))
		}
		failures = errors.Join(failures, about(channel, err))
	}
	switch {
	case failures == nil:
		t.deafSince = time.Time{}
	case t.deafSince.IsZero():
		t.deafSince = time.Now()
	}
	return failures
}

package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
)

// presence keeps the host's record in the store up to date.
type presence struct {
	host   *host.Local
	said   fleet.Presence
	saidAt time.Time
}

// announce says how the host stands, at most once a second, and returns the time until it should again.
func (p *presence) announce(ctx context.Context, self home.Daemon) time.Duration {
	rest := shortWait - time.Since(p.saidAt)
	news := p.host.Store.Shared() && (p.said.Hold != self.Hold || p.said.Trouble != self.Trouble)
	news = news || !p.said.OpensAt.Equal(opensAt(p.host))
	switch {
	case rest > 0 && news:
		return rest
	case rest <= 0 && p.host.Lease.Held():
		p.host.LogFailure(ctx, "say how the host stands", p.say(ctx, p.observe(ctx, self)))
	}
	return home.CycleInterval
}

// sayLeaving tells the other hosts not to wait for this one.
func (p *presence) sayLeaving(ctx context.Context) error {
	gone := p.said
	gone.Serving, gone.Hold, gone.Trouble = false, "", ""
	return p.say(ctx, gone)
}

func (p *presence) say(ctx context.Context, now fleet.Presence) error {
	h := p.host
	offersChanged := !slices.Equal(now.Programs, p.said.Programs) || !slices.Equal(now.Labels, p.said.Labels)
	p.said, p.saidAt = now, time.Now()
	err := h.Store.Update(ctx, func(r store.Reader) (fleet.Change, error) {
		record, err := r.Hosts().Get(ctx, h.Name)
		return rules.Announce(h.Moment(), record, now), err
	})
	if offersChanged { // The host may take tasks now that it could not.
		h.Home.Wake()
	}
	return err
}

func (p *presence) observe(ctx context.Context, self home.Daemon) fleet.Presence {
	settings := p.host.Settings.Get()
	now := fleet.Presence{Serving: true, Labels: settings.Host.Labels, Channels: settings.Notify.On}
	now.Hours, now.OpensAt = settings.Host.Hours.String(), opensAt(p.host)
	missing := func(program string) bool {
		_, err := p.host.Env.LookPath(program, "/")
		return err != nil && program != fleet.Self
	}
	for _, name := range settings.AgentNames() {
		if agent, err := settings.Agent(name); err == nil && !missing(agent.Command[0]) {
			now.Agents = append(now.Agents, name)
			now.Programs = append(now.Programs, agent.Command[0])
		}
	}
	if p.host.Store.Shared() { // The only host's readers have its daemon's own word for the rest.
		needed, _ := p.host.Store.Queue().Programs(ctx) // The next announcement will do.
		now.Programs = append(now.Programs, slices.DeleteFunc(slices.Concat(needed, p.said.Programs), missing)...)
		now.Hold, now.Trouble = self.Hold, self.Trouble
	}
	now.Programs = slices.Compact(slices.Sorted(slices.Values(now.Programs)))
	return now
}

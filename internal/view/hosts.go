package view

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Host is a host as users see it.
type Host struct {
	Name   string    `json:"name"`
	State  HostState `json:"state"`
	Here   bool      `json:"here"` // the host is the caller's
	Labels []string  `json:"labels"`
	Agents []string  `json:"agents"`
	Runs   int       `json:"live_runs"`

	Draining bool       `json:"draining"`
	Hold     string     `json:"hold"` // why it admits nothing
	Trouble  string     `json:"trouble"`
	Hours    string     `json:"hours"`
	OpensAt  *time.Time `json:"opens_at"` // null within its hours

	SeenAt         *time.Time `json:"last_seen_at"`
	LeaseExpiresAt *time.Time `json:"lease_expires_at"`
}

// HostState says whether a host is at work.
type HostState string

// The states of a host.
const (
	HostServing  HostState = "serving"
	HostDraining HostState = "draining"
	HostStopped  HostState = "stopped"
	HostSilent   HostState = "silent" // its lease has not run out yet
	HostLost     HostState = "lost"
)

// AwaitIdle returns once a host has no live run.
func (v Reader) AwaitIdle(ctx context.Context, name string) error {
	return v.state.Poll(ctx, func() (bool, error) {
		loads, err := v.state.Store.Hosts().Loads(ctx)
		return err == nil && loads[name] == 0, err
	})
}

// Hosts returns all the hosts that have joined, by name.
func (v Reader) Hosts(ctx context.Context) (all []Host, err error) {
	err = v.state.Store.View(ctx, func(r store.Reader) error {
		hosts, hostsErr := v.state.Hosts().All(ctx, r)
		loads, err := r.Hosts().Loads(ctx)
		hosts = slices.DeleteFunc(hosts, func(h fleet.Host) bool { return h.Forgotten })
		all = Each(hosts, func(h fleet.Host) Host { return v.host(h, loads[h.Name]) })
		return cmp.Or(hostsErr, err)
	})
	return all, err
}

func (v Reader) host(h fleet.Host, liveRuns int) Host {
	shown := Host{
		Name: h.Name, Here: h.Name == v.state.Home.Host(), Labels: listed(h.Labels), Agents: listed(h.Agents), Runs: liveRuns,
		Draining: h.Draining, SeenAt: optional(h.SeenAt), LeaseExpiresAt: optional(h.ExpiresAt),
	}
	switch now := v.state.Store.Now(); {
	case h.Present(now):
		shown.Hold, shown.Trouble = h.Hold, h.Trouble
		shown.Hours, shown.OpensAt = h.Hours, optional(h.OpensAt)
		shown.State = HostServing
		if h.Draining {
			shown.State = HostDraining
		}
	case !h.Serving:
		shown.State = HostStopped
	case v.state.Hosts().Lost(h, now):
		shown.State = HostLost
	default:
		shown.State = HostSilent
	}
	return shown
}

package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
)

// Host is a host as users see it.
type Host struct {
	Name   string    `json:"name"`
	State  HostState `json:"state"`
	Here   bool      `json:"here"` // it is the caller's
	Labels []string  `json:"labels"`
	Agents []string  `json:"agents"`
	Runs   int       `json:"live_runs"`

	Draining bool   `json:"draining"`
	Hold     string `json:"hold"` // why it admits nothing
	Trouble  string `json:"trouble"`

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
	HostSilent   HostState = "silent" // its lease runs on
	HostLost     HostState = "lost"
)

// Join returns this state folder's host, and registers it if need be.
func (s *Service) Join(ctx context.Context) (host fleet.Host, err error) {
	j := rules.Joining{Name: s.Home.Host(), Insists: !s.store.Shared()}
	if settings, err := LoadConfig(s.env, ""); err == nil && settings.Host.Name != "" && (j.Name == "" || !s.Home.HasRuns()) {
		j.Name, j.Insists = settings.Host.Name, true
	}
	if j.Name == "" {
		if j.Name, err = os.Hostname(); err != nil {
			return host, fmt.Errorf("name this host: %w", err)
		}
	}
	if j.Folder, err = s.Home.ID(ctx); err != nil {
		return host, err
	}
	err = s.store.Update(ctx, func(r store.Reader) (change fleet.Change, err error) {
		hosts, err := r.Hosts(ctx)
		var loads map[string]int
		if err == nil && j.Insists && s.store.Shared() {
			loads, err = r.Loads(ctx)
		}
		if err == nil {
			host, change, err = rules.Join(s.moment(), j, hosts, loads)
		}
		return change, err
	})
	if err != nil {
		return host, err
	}
	return host, s.Home.SetHost(host.Name)
}

// hosts returns them as the rules see them. With no lease, a host is present while its daemon lives.
func (s *Service) hosts(ctx context.Context, r store.Reader) ([]fleet.Host, error) {
	hosts, err := r.Hosts(ctx)
	if s.store.Shared() {
		return hosts, err
	}
	daemon, name := s.Home.Daemon(), s.Home.Host()
	hosts = slices.DeleteFunc(hosts, func(h fleet.Host) bool { return h.Name != name })
	for i := range hosts {
		h := &hosts[i]
		if h.Serving, h.SeenAt = daemon.Running, daemon.LastTick; daemon.Running {
			h.Hold, h.Trouble, h.DueAt = daemon.Hold, daemon.Trouble, daemon.LastTick.Add(3*home.TickInterval)
		}
	}
	return hosts, err
}

// Hosts returns all that have joined, by name.
func (s *Service) Hosts(ctx context.Context) (all []Host, err error) {
	err = s.store.View(ctx, func(r store.Reader) (err error) {
		all, err = s.viewHosts(ctx, r)
		return err
	})
	return all, err
}

func (s *Service) viewHosts(ctx context.Context, r store.Reader) ([]Host, error) {
	hosts, hostsErr := s.hosts(ctx, r)
	loads, err := r.Loads(ctx)
	hosts = slices.DeleteFunc(hosts, func(h fleet.Host) bool { return h.Forgotten })
	now, here := s.store.Now(), s.Home.Host()
	return views(hosts, func(h fleet.Host) Host {
		v := Host{
			Name: h.Name, Here: h.Name == here, Labels: listed(h.Labels), Agents: listed(h.Agents), Runs: loads[h.Name],
			Draining: h.Draining, SeenAt: optional(h.SeenAt), LeaseExpiresAt: optional(h.ExpiresAt),
		}
		switch {
		case h.Present(now):
			if v.State, v.Hold, v.Trouble = HostServing, h.Hold, h.Trouble; h.Draining {
				v.State = HostDraining
			}
		case !h.Serving:
			v.State = HostStopped
		case now.Before(h.ExpiresAt) || !s.store.Shared():
			v.State = HostSilent
		default:
			v.State = HostLost
		}
		return v
	}), cmp.Or(hostsErr, err)
}

// othersServing counts the hosts beside this one that are at work.
func (s *Service) othersServing(ctx context.Context, r store.Reader) (n int) {
	if !s.store.Shared() {
		return 0
	}
	hosts, _ := r.Hosts(ctx) // What cannot be read is not known to serve.
	for _, h := range hosts {
		if h.Present(s.store.Now()) && h.Name != s.Home.Host() {
			n++
		}
	}
	return n
}

// Served reports whether any daemon is at work, here or on another host.
func (s *Service) Served(ctx context.Context) bool {
	return s.Home.Daemon().Running || s.othersServing(ctx, s.store.Reader) > 0
}

// DrainHost keeps a host from taking tasks, or lets it again.
func (s *Service) DrainHost(ctx context.Context, name string, draining bool, requestID string) error {
	q := newRequest(requestID, "host-drain", [2]string{name, fmt.Sprint(draining)})
	return s.decideOnHost(ctx, name, q, func(h fleet.Host, _ int) (fleet.Change, error) { return rules.DrainHost(s.moment(), h, draining) })
}

// ForgetHost gives up a host that has left.
func (s *Service) ForgetHost(ctx context.Context, name, requestID string) error {
	return s.decideOnHost(ctx, name, newRequest(requestID, "host-forget", name), func(h fleet.Host, live int) (fleet.Change, error) {
		return rules.ForgetHost(s.moment(), h, live)
	})
}

func (s *Service) decideOnHost(ctx context.Context, name string, q request, rule func(h fleet.Host, live int) (fleet.Change, error)) error {
	return s.apply(ctx, q, func(r store.Reader) (fleet.Change, error) {
		h, hostErr := r.Host(ctx, name)
		loads, err := r.Loads(ctx)
		if err = cmp.Or(hostErr, err); err != nil {
			return fleet.Change{}, err
		} else if h.Forgotten {
			return fleet.Change{}, fleet.NotFound.Errorf("the host %s has been forgotten", name).Try("`midwatch serve` there brings it back")
		}
		if !s.store.Shared() && s.Home.Daemon().Running {
			h.DueAt = s.store.Now().Add(home.TickInterval)
		}
		return rule(h, loads[name])
	})
}

// AwaitIdle returns once a host has no live run.
func (s *Service) AwaitIdle(ctx context.Context, name string) error {
	return s.poll(ctx, func() (bool, error) {
		loads, err := s.store.Loads(ctx)
		return err == nil && loads[name] == 0, err
	})
}

// poll is files.Poll that outwaits an outage of a shared store, as runs do.
func (s *Service) poll(ctx context.Context, done func() (bool, error)) error {
	answered := time.Now()
	return files.Poll(ctx, func() (bool, error) {
		ok, err := done()
		if !errors.Is(err, store.ErrUnreachable) {
			answered = time.Now()
		} else if settings, _ := LoadConfig(s.env, ""); settings != nil && time.Since(answered) < max(settings.Store.Tenure().Expiry(), time.Minute) {
			return false, nil
		}
		return ok, err
	})
}

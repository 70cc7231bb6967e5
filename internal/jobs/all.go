package jobs

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
)

// Load is what the daemon's loop and its jobs tell each other.
type Load struct {
	// Runs is how many were live at the loop's last cycle.
	Runs atomic.Int64
	// Messages is how many the couriers have in hand. An idle daemon stays for them.
	Messages atomic.Int64
	// Stays is how many jobs wait for a gate's answer or timeout. An idle daemon stays for them too.
	Stays atomic.Int64
	// Unstored is an urgent alert that the store has failed to take, or nil.
	Unstored atomic.Pointer[fleet.Message]
}

// stay is one job's part of Load.Stays.
type stay struct {
	load  *Load
	asked bool
}

func (s *stay) ask(wanted bool) {
	switch {
	case wanted && !s.asked:
		s.load.Stays.Add(1)
	case s.asked && !wanted:
		s.load.Stays.Add(-1)
	}
	s.asked = wanted
}

// Start starts all of a host's jobs. homeless reports whether the state folder has been removed.
func Start(ctx context.Context, h *host.Local, load *Load, homeless func() bool) *Scheduler {
	entries := []entry{
		{what: "land a task", job: lander{h}},
		{what: "open a pull request", job: pullOpener{h}},
		{what: "watch the forges", job: newForgeWatcher(h), first: after(0)},
		{what: "tick", job: ticker{h}, lock: "tick"},
		{what: "repeat a task", job: repeater{h}},
		{what: "time a gate out", job: &gateTimer{host: h, stay: stay{load: load}}},
		{what: "end a pause", job: pauseEnder{h}},
		{what: "add a pipeline's fix", job: fixAdder{h}},
		{what: "start a scheduled pipeline", job: scheduleKeeper{h}},
		{what: "tell whether the queue has drained", job: drainAnnouncer{h}},
		{what: "forget old requests", job: forgetter{h}},
		{what: "remove a temporary folder", job: tempRemover{h}},
		{what: "prune output", job: &pruner{host: h}},
		{what: "bring the ops folder up to date", job: opsMirror{h, homeless}},
		{what: "patrol", job: &patroller{host: h, led: duties{}}},
		{what: "record the use of memory", job: &memorySampler{host: h, load: load}},
		{what: "send an alert past the store", job: &distressCaller{host: h, load: load}},
		{what: "keep the host awake", job: &awakeKeeper{host: h, load: load}},
	}
	for _, channel := range config.Channels() {
		entries = append(entries, entry{what: "read the outbox", job: &courier{host: h, load: load, channel: channel}})
	}
	for _, channel := range config.ChannelsWithButtons() {
		entries = append(entries,
			entry{what: "hear answers from " + channel, job: &answerListener{host: h, stay: stay{load: load}, channel: channel}},
			entry{what: "replace a message in " + channel, job: buttonRetirer{h, channel}},
		)
	}
	if lease, shared := h.Lease.(*host.SharedLease); shared {
		renewals, tidying := after(lease.Tenure.Interval()), after(min(time.Duration(lease.Tenure), time.Minute))
		entries = append(entries,
			entry{what: "renew the host's lease", job: leaseRenewer{lease, renewals}, first: renewals},
			entry{what: "hear the other hosts", job: hostListener{h}, first: after(0)},
			entry{what: "end a lost host's runs", job: reaper{h, lease, renewals}, first: renewals},
			entry{what: "remove an old workspace", job: treeTidier{h, tidying}, first: tidying},
		)
	}
	return schedule(ctx, h.Log, h.Lease, entries)
}

// commands returns the operations, with the daemon as their caller.
func commands(h *host.Local, env proc.Env) *service.Service {
	return service.New(state.ForDaemon(h.Home, h.Store, env))
}

// responsibleFor reports whether this host can do what is left of a task that no run has.
func responsibleFor(h *host.Local, t fleet.Task) bool {
	place := t.Spec.Place
	if place.Host == "" || place.Host == h.Name {
		return true
	}
	refusing, _ := h.Refusals.Current()
	return place.Travels() && !slices.Contains(refusing, place.Remote)
}

// mayUseForge leaves a forge to the hosts that have its token, and to the task's first host, which says so if it has none.
func mayUseForge(h *host.Local, t fleet.Task, on fleet.Forge) bool {
	first := t.Spec.Place.Host
	return first == "" || first == h.Name || on.TokenEnv == "" || h.Env.Get(on.TokenEnv) != ""
}

// about says what an error is about, for a job that goes through several things. It keeps nil.
func about(subject string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", subject, err)
}

// updateAndWake commits a decision and, unless that changes nothing, wakes the daemon's loop.
func updateAndWake(ctx context.Context, h *host.Local, decide func(store.Reader) (fleet.Change, error)) error {
	var change fleet.Change
	err := h.Store.Update(ctx, func(r store.Reader) (_ fleet.Change, err error) {
		change, err = decide(r)
		return change, err
	})
	if err == nil && !change.Empty() {
		h.Home.Wake()
	}
	return err
}

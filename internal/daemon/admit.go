package daemon

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/headroom"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/store"
)

// admitBatch bounds the work of one decision. If all are admitted, the next follows at once.
const (
	admitBatch  = 64
	sharedBatch = 16
)

func (d *daemon) observeHost() rules.Host {
	if time.Since(d.measuredAt) > glance {
		d.measured.FreeMemory, d.measuredAt = headroom.Memory(), time.Now()
		d.measured.FreeDisk, d.measured.FreeInodes = headroom.Disk(string(d.home))
	}
	d.measured.Limits = d.settings.get().Host.HostLimits
	return d.measured
}

// footprints lists what the live runs have reserved and, given a table, what they use.
func (d *daemon) footprints(table proc.Table) []rules.Footprint {
	var all []rules.Footprint
	for _, driver := range d.drivers {
		if driver.yields.Load() {
			continue
		}
		footprint := rules.Footprint{Reserved: driver.reserve}
		if keeper := driver.keeper.Load(); keeper != nil {
			footprint.Used = proc.Resident(table.Descendants(*keeper))
		}
		all = append(all, footprint)
	}
	return all
}

// admission is one decision on what to start.
type admission struct {
	capacity rules.Capacity
	change   fleet.Change
	more     bool // may start, at the next
}

// decide looks at the first so many of the queue.
func (d *daemon) decide(ctx context.Context, r store.Reader, host rules.Host, limit int) (a admission, err error) {
	m := d.moment()
	if a.capacity, err = state.Capacity(ctx, r, d.settings.get(), m.Now); err != nil || a.capacity.Paused() {
		return a, err
	}
	if own, err := r.Host(ctx, d.host); err != nil || own.Draining {
		d.self.Hold = ""
		return a, err
	}
	a.capacity.Live = slices.DeleteFunc(a.capacity.Live, func(seat fleet.Seat) bool {
		return d.drivers[seat.Run] != nil && d.drivers[seat.Run].yields.Load()
	})
	full := a.capacity.Full()
	full.Remotes = d.shunned.remotes()
	queue, err := r.Queue(ctx, m.Now, d.host, full, limit)
	if err != nil {
		return a, err
	}
	// Landings go first: each one that waits lets more work start from an old target.
	candidates, err := r.Candidates(ctx, m.Now, d.host)
	if err != nil {
		return a, err
	}
	a.more = len(queue) == limit
	queue = slices.DeleteFunc(append(candidates, queue...), func(t fleet.Task) bool {
		return d.store.Shared() && (d.clearsUp(t.ID) || t.Spec.Place.Travels() && slices.Contains(full.Remotes, t.Spec.Place.Remote))
	})
	picked := a.capacity.Pick(queue)
	launches, err := launches(ctx, r, a.capacity.Accounts, picked[:d.room(host, picked)])
	if err != nil {
		return a, err
	}
	a.more = len(launches) > 0 && (a.more || len(launches) < len(queue))
	if a.change, err = rules.Start(m, d.site(), launches); err == nil && d.store.Shared() {
		a.capacity.Fence(&a.change)
	}
	return a, err
}

// clearsUp reports whether an earlier run of a task still has a driver here.
func (d *daemon) clearsUp(task fleet.TaskID) bool {
	for id := range d.drivers {
		if id.Task == task {
			return true
		}
	}
	return false
}

// claim commits a decision. Among hosts it first only looks, and then locks no
// more tasks than it has room for, since the others skip all that it locks.
func (d *daemon) claim(ctx context.Context, host rules.Host) (a admission, err error) {
	limit := d.batch(host)
	decide := func(r store.Reader) (_ fleet.Change, err error) {
		a, err = d.decide(ctx, r, host, limit)
		return a.change, err
	}
	if !d.store.Shared() {
		err = d.store.Update(ctx, decide)
		return a, err
	}
	if _, err := decide(d.store.Reader); err != nil || a.change.Empty() {
		return a, err
	}
	hold := d.self.Hold
	limit = len(a.change.Runs)
	err = d.store.Exclusive(ctx, decide)
	if len(a.change.Runs) == limit {
		d.self.Hold = hold
	}
	return a, err
}

// batch is how much of the queue a decision reads: at most one task more than may
// start, to learn whether any is held. A probe is chosen from as many as can be.
func (d *daemon) batch(host rules.Host) int {
	most := admitBatch
	if d.store.Shared() { // So that a burst is spread over the hosts.
		most = sharedBatch
	}
	if host.Limits.MaxRuns == 0 || d.probing {
		return most
	}
	return min(most, max(host.Limits.MaxRuns-len(d.footprints(proc.Table{})), 0)+1)
}

// admit starts what may start, and returns the time until more might.
func (d *daemon) admit(ctx context.Context, host rules.Host) (time.Duration, error) {
	switch {
	case d.home.Order() != home.Serve:
		d.self.Hold = "the daemon is stopping"
		return home.TickInterval, nil
	case !d.lease.held():
		return home.TickInterval, nil
	}
	a, err := d.claim(ctx, host)
	change, capacity, more := a.change, a.capacity, a.more
	if err != nil {
		return shortWait, err
	}
	for _, run := range change.Runs {
		d.Log.Info("admitted", "run", run.ID)
		d.drive(ctx, run, false)
	}
	next := capacity.Next(home.TickInterval)
	switch {
	case d.self.Hold != "":
		next = min(next, shortWait)
	case more || len(change.Accounts) > 0: // What is full, or when it has room, has changed.
		return 0, nil
	}
	due, waiting, err := d.store.NextDue(ctx, capacity.Now)
	if waiting {
		next = min(next, due.Sub(d.store.Now()))
	}
	return next, err
}

// fallBack hands the tasks that wait for a paused account to their other agents.
func (d *daemon) fallBack(ctx context.Context, capacity rules.Capacity) error {
	if !capacity.AnyPause() {
		return nil
	}
	kinds, err := d.store.FallbackKinds(ctx)
	for _, kind := range kinds {
		if err == nil && capacity.ShouldFallBack(kind) {
			err = d.store.Update(ctx, func(r store.Reader) (fleet.Change, error) {
				tasks, err := r.WaitingLike(ctx, kind, admitBatch)
				return capacity.FallBack(d.moment(), tasks), err
			})
			d.home.Wake() // There may be more.
		}
	}
	return err
}

// room returns how many of the queue may start. It measures the live runs only
// if their reservations, taken as wholly unused, would hold something back.
func (d *daemon) room(host rules.Host, queue []fleet.Task) (n int) {
	host.Runs = d.footprints(proc.Table{})
	n, d.self.Hold = rules.Admit(host, queue)
	if full := host.Limits.MaxRuns > 0 && len(host.Runs)+n >= host.Limits.MaxRuns; n == len(queue) || full {
		return n
	}
	if table, err := d.processes.table(shortWait / 2); err == nil {
		host.Runs = d.footprints(table)
		n, d.self.Hold = rules.Admit(host, queue)
	}
	return n
}

func launches(ctx context.Context, r store.Reader, accounts fleet.Accounts, tasks []fleet.Task) ([]rules.Launch, error) {
	launches := make([]rules.Launch, len(tasks))
	for i, t := range tasks {
		agent := t.Acting()
		launches[i] = rules.Launch{Task: t, Marker: rand.Text(), Account: accounts.Get(agent.Account), Agent: accounts.Get(fleet.AgentRecord(agent.Name))}
		if t.Parent == 0 {
			continue
		}
		parent, err := r.Task(ctx, t.Parent)
		if err != nil {
			return nil, err
		}
		launches[i].Parent = parent.LastRun()
	}
	return launches, nil
}

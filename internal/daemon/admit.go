package daemon

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/store"
)

// admitBatch bounds the work of one decision. If all are admitted, the next follows at once.
const admitBatch = 64

func (d *daemon) observeHost() rules.Host {
	h := rules.Host{Limits: d.settings.get().Host.HostLimits, FreeMemory: proc.FreeMemory()}
	h.FreeDisk, h.FreeInodes = proc.FreeDisk(string(d.home))
	return h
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

// admit starts what may start, and returns the time until more might.
func (d *daemon) admit(ctx context.Context, host rules.Host) (time.Duration, error) {
	if d.home.Order() != home.Serve {
		d.self.Hold = "the daemon is stopping"
		return home.TickInterval, nil
	}
	var change fleet.Change
	var capacity rules.Capacity
	var more bool
	err := d.store.Update(ctx, func(r store.Reader) (_ fleet.Change, err error) {
		m := moment()
		if capacity, err = service.Capacity(ctx, r, d.settings.get(), m.Now); err != nil || capacity.Paused() {
			return fleet.Change{}, err
		}
		capacity.Live = slices.DeleteFunc(capacity.Live, func(seat fleet.Seat) bool {
			return d.drivers[seat.Run] != nil && d.drivers[seat.Run].yields.Load()
		})
		queue, err := r.Queue(ctx, m.Now, capacity.Full(), admitBatch)
		if err != nil {
			return fleet.Change{}, err
		}
		// Landings go first: each one that waits lets more work start from an old target.
		candidates, err := r.Candidates(ctx, m.Now)
		if err != nil {
			return fleet.Change{}, err
		}
		queue = append(candidates, queue...)
		picked := capacity.Pick(queue)
		launches, err := launches(ctx, r, capacity.Accounts, picked[:d.room(host, picked)])
		if err != nil {
			return fleet.Change{}, err
		}
		more = len(launches) > 0 && len(launches) < len(queue) || len(launches) >= admitBatch
		change, err = rules.Start(m, d.host, launches)
		return change, err
	})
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
		next = min(next, time.Until(due))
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
				return capacity.FallBack(moment(), tasks), err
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

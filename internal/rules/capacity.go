package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// After this many steps a ramp or a throttle no longer limits anything.
const (
	rampSteps     = 5
	throttleSteps = 15
)

// Capacity is the limits that hold across the whole fleet, and what is using them.
type Capacity struct {
	Now      time.Time
	Accounts fleet.Accounts // agents' and the fleet's records too
	Live     []fleet.Seat   // at least the runs in pools, and those on the records that Limited names
	// Occupants are those of one host. They are read only once a task that takes turns has come up.
	Occupants []fleet.Occupant

	AccountRuns map[string]int     // max_runs
	StopAt      map[string]float64 // in percent
	Listed      []string           // the accounts that agents choose among
	PoolSizes   map[string]int
	Daily       fleet.Budget
	Spent       fleet.Usage // in the last 24 hours
}

// Paused reports whether a person has paused the fleet.
func (c Capacity) Paused() bool { return c.Accounts[fleet.FleetRecord].Pause != nil }

// fleetUntil says when the fleet's pause ends.
func (c Capacity) fleetUntil() string {
	return Until(c.Accounts.Get(fleet.FleetRecord).ResumesAt(), c.Now, "resume")
}

// AnyPause reports whether any account or agent is paused.
func (c Capacity) AnyPause() bool {
	for _, a := range c.Accounts {
		if a.Pause != nil || a.Hold != nil {
			return true
		}
	}
	return false
}

// Hold says why a task may not start now, if it may not.
func (c Capacity) Hold(t fleet.Task) string {
	if c.Paused() {
		return "the fleet is paused, " + c.fleetUntil()
	}
	agent := t.NextAgent()
	hold := cmp.Or(c.accountHold(t), c.recordHold(fleet.AgentRecord(agent.Name)), c.poolHold(t.Spec.Pool), c.folderHold(t))
	if agent.Account != "" {
		return cmp.Or(c.OverDaily(), hold)
	}
	return hold
}

// Pick returns the tasks of the queue that fit, in order, each on its account. It passes over a task that does not fit,
// since those behind it may need other accounts or pools.
func (c Capacity) Pick(queue []fleet.Task) []fleet.Task {
	c.Live = slices.Clone(c.Live)
	c.Occupants = slices.Clone(c.Occupants)
	var picked []fleet.Task
	// A task has the keys of the shell that added it, so a bad login may affect that task alone.
	// The probe therefore goes to the task that was refused least.
	queue = slices.Clone(queue)
	refusals := func(t fleet.Task) int {
		if p := c.pauseOf(t.NextAgent()); p != nil && p.Outcome == fleet.Auth {
			return t.Outages
		}
		return 0
	}
	slices.SortStableFunc(queue, func(a, b fleet.Task) int { return refusals(a) - refusals(b) })
	for _, t := range queue {
		if c.Hold(t) == "" {
			t = c.onBestAccount(t)
			agent := t.NextAgent()
			picked = append(picked, t)
			c.Live = append(c.Live, fleet.Seat{Agent: agent.Name, Account: agent.Account, Pool: t.Spec.Pool, StartedAt: c.Now})
			if t.SharedFolder() != "" {
				c.Occupants = append(c.Occupants, fleet.Occupant{Run: fleet.RunID{Task: t.ID}, Folder: t.SharedFolder()})
			}
		}
	}
	return picked
}

// Limited names the accounts and agents on which it matters how many runs there are.
func (c Capacity) Limited() []string {
	names := slices.Concat(slices.Collect(maps.Keys(c.Accounts)), slices.Collect(maps.Keys(c.AccountRuns)), c.Listed)
	names = slices.AppendSeq(names, maps.Keys(c.StopAt))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool {
		a := c.Accounts[name]
		free := a.Pause == nil && a.Hold == nil && c.StopAt[name] == 0
		return free && c.AccountRuns[name] == 0 && !isPaced(a, c.Now) && !slices.Contains(c.Listed, name)
	})
}

// Fence adds the fleet's record to a change that starts runs under any limit. If two hosts have
// counted the same seats, both then write that record, and one finds its change stale.
func (c Capacity) Fence(change *fleet.Change) {
	limited := c.Limited()
	underLimit := func(r fleet.Run) bool {
		return r.Pool != "" || slices.ContainsFunc(limited, fleet.Seat{Agent: r.Agent, Account: r.Account}.Takes)
	}
	if slices.ContainsFunc(change.Runs, underLimit) {
		change.Accounts = append(change.Accounts, c.Accounts.Get(fleet.FleetRecord))
	}
}

// Full lists what has no room, so that a query can leave its tasks out.
func (c Capacity) Full() fleet.Full {
	full := fleet.Full{Models: c.OverDaily() != "", Folders: c.Occupants}
	for _, name := range c.Limited() {
		if c.recordHold(name) != "" {
			full.Records = append(full.Records, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.PoolSizes)) {
		if c.poolHold(name) != "" {
			full.Pools = append(full.Pools, name)
		}
	}
	return full
}

// NextOpening returns how soon time alone may make room for a run, or within if that is sooner.
func (c Capacity) NextOpening(within time.Duration) time.Duration {
	for _, a := range c.Accounts {
		waits := []time.Duration{a.NextStart.Left(c.Now)}
		if a.Pause != nil {
			waits = append(waits, a.Pause.Wait.Left(c.Now))
		}
		if concurrency(a, c.Now) > 0 {
			waits = append(waits, a.Ramp.Step)
		}
		for _, wait := range waits {
			if wait > 0 {
				within = min(within, wait)
			}
		}
	}
	return within
}

// recordHold says why an account or an agent can take no further run.
func (c Capacity) recordHold(name string) string {
	if name == "" {
		return ""
	}
	a := c.Accounts[name]
	subject := DescribeRecord(name)
	var live, awake, starting int
	for _, seat := range c.Live {
		if !seat.Takes(name) {
			continue
		}
		live++
		if !seat.Frozen { // A frozen run asks nothing of the provider.
			awake++
		}
		if seat.StartedAt.Equal(c.Now) {
			starting++
		}
	}
	switch limit := concurrency(a, c.Now); {
	case a.Hold != nil:
		return fmt.Sprintf("%s has paused %s, %s", a.Hold.By, subject, Until(a.Hold.Until, c.Now, "resume --account "+name))
	case a.Pause != nil && a.Pause.Wait.Left(c.Now) > 0:
		return fmt.Sprintf("%s is paused for another %s: %s", subject, units.About(a.Pause.Wait.Left(c.Now)), a.Pause.Reason)
	case c.Stopped(name) != "":
		return c.Stopped(name)
	case c.measuring(name):
		return subject + " has a stop_at, and its first run has yet to report how much is used"
	case c.Probing(name):
		return subject + " is being probed by one run"
	case c.AccountRuns[name] > 0 && live >= c.AccountRuns[name]:
		return fmt.Sprintf("%s has %s, which is its max_runs", subject, text.Count(live, "run"))
	case limit > 0 && awake >= limit:
		return fmt.Sprintf("%s is recovering, and held to %s for now", subject, text.Count(limit, "run"))
	case isPaced(a, c.Now) && (starting > 0 || a.NextStart.Left(c.Now) > 0):
		return subject + " starts its runs one by one"
	}
	return ""
}

// Probing reports whether a run is finding out if a paused account or agent works again.
func (c Capacity) Probing(name string) bool {
	pause := c.Accounts[name].Pause
	return pause != nil && !c.Paused() && slices.ContainsFunc(c.Live, func(seat fleet.Seat) bool {
		return seat.Takes(name) && !seat.Frozen && !seat.StartedAt.Before(pause.Wait.Since)
	})
}

// concurrency is how many runs a recovering account may have, or 0 for any
// number. It follows from the time, so recovery needs no writes.
func concurrency(a fleet.Account, now time.Time) (limit int) {
	stepsTaken := func(r fleet.Ramp, last int) (n int, inForce bool) {
		if r.Since.IsZero() || r.Step <= 0 {
			return 0, false
		}
		n = int(now.Sub(r.Since) / r.Step)
		return max(n, 0), n < last && n > -last // Far below zero, the clock was set back.
	}
	if n, inForce := stepsTaken(a.Ramp, rampSteps); inForce {
		limit = 2 << n
	}
	if n, inForce := stepsTaken(a.Throttle.Ramp, throttleSteps); inForce && (limit == 0 || a.Throttle.Runs+n < limit) {
		limit = a.Throttle.Runs + n
	}
	return limit
}

// isPaced reports whether an account must start its runs one by one.
func isPaced(a fleet.Account, now time.Time) bool { return a.Paced || concurrency(a, now) > 0 }

// spaceNextStart keeps a paced account's next start half a second to a second away.
func spaceNextStart(d *draft, a fleet.Account) {
	if isPaced(a, d.Now) {
		a.NextStart = fleet.Wait{Since: d.Now, Until: d.Now.Add(time.Duration((1 + d.Jitter) * float64(time.Second/2)))}
		d.change.Accounts = append(d.change.Accounts, a)
	}
}

func (c Capacity) poolHold(name string) string {
	size := c.PoolSizes[name]
	live := 0
	for _, seat := range c.Live {
		if seat.Pool == name {
			live++
		}
	}
	if size > 0 && live >= size {
		return fmt.Sprintf("the pool %s is full, with %s", name, text.Count(live, "task"))
	}
	return ""
}

func (c Capacity) folderHold(t fleet.Task) string {
	for _, o := range c.Occupants {
		if !o.Excludes(t) {
			continue
		}
		if o.Run.Task == t.Parent {
			return fmt.Sprintf("its parent, task %d, works in the same folder and has not begun to wait for it", o.Run.Task)
		}
		return fmt.Sprintf("task %d works in the same folder, where agents take turns", o.Run.Task)
	}
	return ""
}

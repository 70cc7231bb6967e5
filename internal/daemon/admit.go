package daemon

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/headroom"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/sockets"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/runner"
	"github.com/midwatch/midwatch/internal/state"
)

// These bound the work of one decision. If all its tasks are admitted, the next follows at once.
const (
	admitBatch  = 64
	sharedBatch = 16 // smaller, so that a burst is spread over the hosts
)

// admitter starts the tasks that the host and the fleet have room for.
type admitter struct {
	host    *host.Local
	runners *runner.Group

	// hold is why the host admits nothing, if it does not.
	hold       string
	measured   rules.Host
	measuredAt time.Time
}

// admission is one decision on what to start.
type admission struct {
	capacity rules.Capacity
	change   fleet.Change
	hold     string
	more     bool // the next decision may start more
}

// measure returns the host's limits, and what it has free.
func (a *admitter) measure() rules.Host {
	if time.Since(a.measuredAt) > moment {
		a.measuredAt = time.Now()
		a.measured.FreeMemory = headroom.Memory()
		workspaces := files.NearestExisting(a.host.Workspaces())
		a.measured.FreeDisk, a.measured.FreeInodes = headroom.Disk(string(a.host.Home), workspaces)
		a.measured.FreeForWorkspaces, _ = headroom.Disk(workspaces)
	}
	a.measured.Limits = a.host.Settings.Get().Host.HostLimits
	a.measured.Sizes = a.runners.Sizes()
	return a.measured
}

// admit starts what may start, and returns the time until more might. probing says that an account or an agent is paused.
func (a *admitter) admit(ctx context.Context, measured rules.Host, probing bool) (time.Duration, error) {
	h := a.host
	switch {
	case h.Home.Order() != home.Serve:
		a.hold = "the daemon is stopping"
		return home.CycleInterval, nil
	case !h.Lease.Held():
		return home.CycleInterval, nil
	}
	decided, err := a.claim(ctx, measured, a.batch(measured, probing))
	if err != nil {
		return shortWait, err
	}
	a.hold = decided.hold
	for _, run := range decided.change.Runs {
		a.runners.Start(ctx, run)
	}

	next := decided.capacity.NextOpening(home.CycleInterval)
	switch {
	case a.hold != "":
		next = min(next, shortWait)
	case decided.more || len(decided.change.Accounts) > 0: // What is full, or when it has room, has changed.
		return 0, nil
	}
	due, waiting, err := h.Store.Queue().NextDue(ctx, decided.capacity.Now)
	if waiting {
		next = min(next, due.Sub(h.Store.Now()))
	}
	return next, err
}

// batch is how much of the queue a decision reads: at most one task more than may
// start, to learn whether any is held. A probe is chosen from as many as can be.
func (a *admitter) batch(measured rules.Host, probing bool) int {
	most := admitBatch
	if a.host.Store.Shared() {
		most = sharedBatch
	}
	if measured.Limits.MaxRuns == 0 || probing {
		return most
	}
	free := measured.Limits.MaxRuns - len(a.runners.Footprints(proc.Table{}))
	return min(most, max(free, 0)+1)
}

// claim commits a decision. Among hosts it first only looks, and then locks no
// more tasks than it has room for, since the others skip all that it locks.
func (a *admitter) claim(ctx context.Context, measured rules.Host, limit int) (decided admission, err error) {
	decide := func(r store.Reader) (_ fleet.Change, err error) {
		decided, err = a.decide(ctx, r, measured, limit)
		return decided.change, err
	}
	s := a.host.Store
	if !s.Shared() {
		err = s.Update(ctx, decide)
		return decided, err
	}
	if _, err := decide(s.Reader); err != nil || decided.change.Empty() {
		return decided, err
	}
	looked := decided
	limit = len(looked.change.Runs)
	err = s.Exclusive(ctx, decide)
	if len(decided.change.Runs) == limit { // The second reading stopped short of the task that is held.
		decided.hold = looked.hold
	}
	return decided, err
}

// decide looks at the candidates whose turn it is, and at the first so many of the queue.
func (a *admitter) decide(ctx context.Context, r store.Reader, measured rules.Host, limit int) (decided admission, err error) {
	h, m := a.host, a.host.Moment()
	capacity, err := state.Capacity(ctx, r, h.Settings.Get(), m.Now)
	if err != nil || capacity.Paused() {
		return admission{capacity: capacity, hold: a.hold}, err
	}
	if own, err := r.Hosts().Get(ctx, h.Name); err != nil || own.Draining {
		return admission{capacity: capacity}, err
	}
	capacity.Live = slices.DeleteFunc(capacity.Live, func(seat fleet.Seat) bool { return a.runners.Yields(seat.Run) })
	queue, cutShort, err := a.queue(ctx, r, capacity, limit)
	if err != nil {
		return decided, err
	}
	if slices.ContainsFunc(queue, func(t fleet.Task) bool { return t.SharedFolder() != "" }) {
		if capacity.Occupants, err = a.occupants(ctx, r); err != nil {
			return decided, err
		}
	}
	if len(capacity.Occupants) > 0 { // The tasks that wait for a folder must not hide those behind them.
		if queue, cutShort, err = a.queue(ctx, r, capacity, limit); err != nil {
			return decided, err
		}
	}
	picked := capacity.Pick(queue)
	n, hold := a.fit(measured, picked)
	launches, err := a.launches(ctx, r, capacity.Accounts, picked[:n])
	if err != nil {
		return decided, err
	}
	if len(launches) < n {
		n, hold = len(launches), "every block of ports is in use"
	}
	decided = admission{capacity: capacity, hold: hold, more: n > 0 && (cutShort || n < len(queue))}
	if decided.change, err = rules.Start(m, h.Site(), launches); err == nil && h.Store.Shared() {
		capacity.Fence(&decided.change)
	}
	return decided, err
}

// occupants returns the runs that have the turn in this host's shared folders.
func (a *admitter) occupants(ctx context.Context, r store.Reader) (here []fleet.Occupant, err error) {
	all, err := r.Capacity().Occupants(ctx)
	for _, o := range all {
		if o.Host == a.host.Name {
			o.Lends = a.runners.Yields(o.Run)
			here = append(here, o)
		}
	}
	return here, err
}

// queue returns the tasks that this host could take, in order. cutShort says that the limit may have left some out.
func (a *admitter) queue(ctx context.Context, r store.Reader, c rules.Capacity, limit int) (queue []fleet.Task, cutShort bool, err error) {
	h := a.host
	full := c.Full()
	full.Closed = !opensAt(h).IsZero()
	full.Remotes, _ = h.Refusals.Current()
	ready, err := r.Queue().Ready(ctx, c.Now, h.Name, full, limit)
	if err != nil {
		return nil, false, err
	}
	candidates, err := a.leaders(ctx, r, c.Now)
	if err != nil {
		return nil, false, err
	}
	// Landings go first: each one that waits lets more work start from an old target.
	queue = slices.DeleteFunc(append(candidates, ready...), func(t fleet.Task) bool {
		refused := t.Spec.Place.Travels() && slices.Contains(full.Remotes, t.Spec.Place.Remote)
		return refused || h.Store.Shared() && a.runners.HasTask(t.ID)
	})
	return queue, len(ready) == limit, nil
}

// opensAt returns when a host's hours next begin, or the zero time if it is within them.
func opensAt(h *host.Local) time.Time {
	return h.Settings.Get().Host.Hours.Opens(h.Store.Now().Local())
}

// leaders returns the candidates whose turn has come and that this host may take, each with its batch.
func (a *admitter) leaders(ctx context.Context, r store.Reader, now time.Time) ([]fleet.Task, error) {
	all, err := r.Queue().LandingLine(ctx)
	lines := rules.OpenLines(all)
	if len(lines) == 0 {
		return nil, err
	}
	menders, err := r.Queue().Menders(ctx)
	if err != nil {
		return nil, err
	}
	if !opensAt(a.host).IsZero() {
		menders = rules.AfterHours(menders)
	}
	var ids []fleet.TaskID
	batches := map[fleet.TaskID]fleet.Batch{}
	for _, line := range lines {
		tasks, err := r.TasksByID(ctx, line)
		if err != nil {
			return nil, err
		}
		if leader, batch := rules.PlanLanding(tasks, menders, now); leader != 0 {
			ids, batches[leader] = append(ids, leader), batch
		}
	}
	leaders, err := r.Queue().Candidates(ctx, now, a.host.Name, ids)
	for i := range leaders {
		leaders[i].Candidate.Batch = batches[leaders[i].ID]
	}
	return leaders, err
}

// fit returns how many of the queue may start, and what the rest wait for. It measures the
// live runs only if their reservations, taken as wholly unused, would hold something back.
func (a *admitter) fit(measured rules.Host, queue []fleet.Task) (n int, hold string) {
	measured.Runs = a.runners.Footprints(proc.Table{})
	n, hold = rules.Admit(measured, queue)
	most := measured.Limits.MaxRuns
	if n == len(queue) || most > 0 && len(measured.Runs)+n >= most {
		return n, hold
	}
	table, err := a.host.Processes.Table(shortWait / 2)
	if err != nil {
		return n, hold
	}
	measured.Runs = a.runners.Footprints(table)
	return rules.Admit(measured, queue)
}

// launches returns what starts each task, up to the first for which there are no ports.
func (a *admitter) launches(ctx context.Context, r store.Reader, accounts fleet.Accounts, tasks []fleet.Task) ([]rules.Launch, error) {
	if len(tasks) == 0 {
		return nil, nil
	}
	launches := make([]rules.Launch, len(tasks))
	ports := rules.Ports{Store: a.host.Store.ID(), Taken: a.runners.Ports(), Free: sockets.Free}
	for i, t := range tasks {
		port := ports.Choose(t, a.host.Name)
		if port == 0 {
			return launches[:i], nil
		}
		agent := t.NextAgent()
		launches[i] = rules.Launch{
			Task: t, Marker: rand.Text(), Port: port, Reserve: a.runners.Sizes().Of(t),
			Account: accounts.Get(agent.Account), Agent: accounts.Get(fleet.AgentRecord(agent.Name)),
		}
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

// fallBack hands the tasks that wait for a paused or stopped account to their other accounts or agents.
func (a *admitter) fallBack(ctx context.Context, capacity rules.Capacity) error {
	if !capacity.AnyPause() && !capacity.AnyStopped() {
		return nil
	}
	h := a.host
	kinds, err := h.Store.Queue().FallbackKinds(ctx)
	for _, kind := range kinds {
		if err == nil && capacity.ShouldFallBack(kind) {
			err = h.Store.Update(ctx, func(r store.Reader) (fleet.Change, error) {
				tasks, err := r.Queue().WaitingLike(ctx, kind, admitBatch)
				return capacity.FallBack(h.Moment(), tasks), err
			})
			h.Home.Wake() // There may be more.
		}
	}
	return err
}

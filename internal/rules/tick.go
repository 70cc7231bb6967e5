package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Keeper is what was observed of whatever holds a task's live run.
type Keeper int

// What can be observed. Unknown counts as alive.
const (
	KeeperAlive Keeper = iota
	KeeperIdle         // its step has ended or is yet to start, which takes a daemon
	KeeperLost         // it has died with no record of an end
)

// Tick is all that a tick has observed of the store.
type Tick struct {
	Limits fleet.Thresholds
	Tasks  []fleet.Task
	Gates  []fleet.Gate
	Alerts []fleet.Alert
	// Served means that a daemon is at work, which sees its own runs and landings through.
	Served    bool
	Keepers   map[fleet.TaskID]Keeper
	Paused    bool
	NextAlert int64
}

// Board restates that in the sweep's terms.
func (k Tick) Board(now time.Time) Board {
	b, held := Board{Now: now, Limits: k.Limits}, map[fleet.TaskID]bool{}
	for _, gate := range k.Gates {
		open := OpenGate{ID: fmt.Sprint(gate.ID), OpenedAt: gate.OpenedAt}
		for _, id := range gate.Tasks {
			if held[id] = true; len(gate.Tasks) == 1 {
				open.Item = id.String()
			}
		}
		b.Gates = append(b.Gates, open)
	}
	for _, t := range k.Tasks {
		item := k.item(t, now)
		if t.State == fleet.TaskBlocked && !held[t.ID] {
			item.MissingGate = "its gate"
		}
		if b.Items = append(b.Items, item); t.State == fleet.TaskValidating || t.State == fleet.TaskReviewing {
			set := Set{ID: item.ID, Items: []string{item.ID}, ActiveAt: t.Candidate.ActiveAt}
			for _, id := range without(t.Candidate.Set, t.ID) {
				set.Items = append(set.Items, id.String())
			}
			b.Sets = append(b.Sets, set)
		}
	}
	return b
}

func (k Tick) item(t fleet.Task, now time.Time) Item {
	item := Item{
		ID: t.ID.String(), State: t.State, LeaseEnds: t.Lease.Ends(), ReviewBegan: t.MovedAt,
		Fingerprints: t.Tally.Findings, Age: t.Tally.Age(now), Handoffs: t.Tally.Handoffs, Interventions: t.Interventions, Attempts: t.Tally.Attempts,
	}
	switch keeper := k.Keepers[t.ID]; {
	case t.Lease.Held():
	case k.Served || t.Live && keeper == KeeperAlive:
		item.Spared = true
	case t.State == fleet.TaskRunning && keeper == KeeperLost: // A run's lease lasts as long as its keeper.
		item.LeaseEnds = now
	default:
		item.Spared = t.Paused || k.Paused || t.Candidate.Hold != "" || t.Candidate.Moving || t.PullDue()
	}
	return item
}

// TickResult is what a tick did.
type TickResult struct {
	Recovered []fleet.Task // as they are now; the Reason of each says why
	Raised    []fleet.Alert
	StillOpen []fleet.Alert
	Healthy   []string
}

// Decide sweeps the board. dossier reads that of a task which is to be recovered.
func (k Tick) Decide(m Moment, dossier func(fleet.TaskID) (fleet.Dossier, error)) (fleet.Change, TickResult, error) {
	d, ticked := m.draft(), TickResult{}
	for _, r := range k.Board(m.Now).Assess().Recoveries {
		id, _ := fleet.ParseTaskID(r.Item) // It is one of ours.
		c, err := dossier(id)
		if err != nil {
			return fleet.Change{}, ticked, err
		}
		ticked.Recovered = append(ticked.Recovered, d.recoverStale(c, r))
	}
	// Concerns are judged on what those recoveries leave, as the next tick's will be.
	k.Tasks, k.Gates = slices.Clone(k.Tasks), slices.Concat(k.Gates, d.change.Gates)
	for i, t := range k.Tasks {
		k.Tasks[i] = d.task(t)
	}
	after := k.Board(m.Now).Assess()
	ticked.Healthy = slices.DeleteFunc(after.Healthy, func(id string) bool {
		return slices.ContainsFunc(ticked.Recovered, func(t fleet.Task) bool { return t.ID.String() == id })
	})
	ticked.Raised, ticked.StillOpen = k.reconcile(d, after.Concerns)
	change, err := d.done()
	return change, ticked, err
}

func (d *draft) recoverStale(c fleet.Dossier, r Recovery) fleet.Task {
	t := c.Task
	switch {
	case t.Lease.Held():
		d.reclaim(c, &t, fmt.Sprintf("%s, held by %s", r.Reason, t.Lease.Owner))
	case r.Cause == StaleLease:
		const reason = string(StaleLease) + ": its keeper is gone"
		d.evict(c, &t, fleet.Lost, reason)
		d.lose(&t, fleet.Verdict{Reason: reason})
		d.holdIfAsked(c, &t)
	default:
		setSetback(&t, fmt.Sprintf("The work, at commit %s, has not landed, through no fault of yours (%s). See that it is complete.", t.Work.Head, r.Reason))
		d.reclaim(c, &t, fmt.Sprintf("%s; its commit is %.12s", r.Reason, t.Work.Head))
	}
	d.putTask(t)
	return t
}

// reconcile has the tick's alerts match its concerns.
func (k Tick) reconcile(d *draft, concerns []Concern) (raised, standing []fleet.Alert) {
	open, blocked := map[string]fleet.Alert{}, map[fleet.TaskID]bool{}
	for _, alert := range k.Alerts {
		open[alert.Key] = alert
	}
	for _, t := range k.Tasks {
		blocked[t.ID] = t.State == fleet.TaskBlocked
	}
	for _, c := range concerns {
		key := c.Type + ":" + strings.TrimSuffix(cmp.Or(c.Gate, c.Item)+":"+c.Measure, ":")
		if alert, known := open[key]; known {
			standing = append(standing, alert)
			delete(open, key)
			continue
		}
		task, _ := fleet.ParseTaskID(c.Item) // A gate may have none.
		alert := fleet.Alert{ID: k.NextAlert + int64(len(raised)), Key: key, Type: c.Type, Priority: fleet.P3, Message: c.Message, Task: task}
		if c.Escalates() {
			alert.Priority = fleet.P2
		}
		alert.Quiet = blocked[task] && (c.Type == RepeatedFailure || c.Type == BudgetExceeded)
		raised = append(raised, alert)
	}
	d.change.Raise = append(d.change.Raise, raised...)
	for _, alert := range k.Alerts {
		if _, unfounded := open[alert.Key]; unfounded && k.settled(alert) {
			d.change.Clear = append(d.change.Clear, alert.Key)
		}
	}
	return raised, standing
}

// settled reports whether the cause of one of the tick's alerts is gone. It asks
// no threshold, since cron's may differ from the daemon's.
func (k Tick) settled(a fleet.Alert) bool {
	switch a.Type {
	case LongOpenGate:
		return !slices.ContainsFunc(k.Gates, func(g fleet.Gate) bool { return a.Key == fmt.Sprintf("%s:%d", LongOpenGate, g.ID) })
	case RepeatedFailure, BudgetExceeded:
		return !slices.ContainsFunc(k.Tasks, func(t fleet.Task) bool { return t.ID == a.Task && !t.State.Finished() })
	}
	return a.Type == MissingGate
}

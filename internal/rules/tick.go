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
	KeeperIdle         // the run's step has ended or is yet to start, and only a daemon can go on from there
	KeeperLost         // the keeper has died with no record of an end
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

// Board restates the tick's observations as a Board.
func (tick Tick) Board(now time.Time) Board {
	b := Board{Now: now, Limits: tick.Limits}
	held := map[fleet.TaskID]bool{}
	for _, gate := range tick.Gates {
		open := OpenGate{ID: gate.ID.Number(), Name: gate.ID.String(), OpenedAt: gate.OpenedAt}
		for _, id := range gate.Tasks {
			held[id] = true
		}
		if len(gate.Tasks) == 1 {
			open.Item = gate.Tasks[0].String()
		}
		b.Gates = append(b.Gates, open)
	}
	for _, t := range tick.Tasks {
		item := tick.item(t, now)
		if t.State == fleet.TaskBlocked && !held[t.ID] {
			item.MissingGate = "its gate"
		}
		b.Items = append(b.Items, item)
		if t.State == fleet.TaskValidating || t.State == fleet.TaskReviewing {
			set := Set{ID: item.ID, Items: []string{item.ID}, ActiveAt: t.Candidate.ActiveAt}
			for _, id := range without(t.Candidate.Set, t.ID) {
				set.Items = append(set.Items, id.String())
			}
			b.Sets = append(b.Sets, set)
		}
	}
	return b
}

func (tick Tick) item(t fleet.Task, now time.Time) Item {
	item := Item{
		ID: t.ID.String(), State: t.State, LeaseEnds: t.Lease.Ends(), ReviewBegan: t.MovedAt,
		Fingerprints: t.Tally.Findings, Age: t.Tally.Age(now),
		Handoffs: t.Tally.Handoffs, Interventions: t.Interventions, Attempts: t.Tally.Attempts,
	}
	switch keeper := tick.Keepers[t.ID]; {
	case t.Lease.Held():
	case tick.Served || t.Live && keeper == KeeperAlive:
		item.Spared = true
	case t.State == fleet.TaskRunning && keeper == KeeperLost: // A run's lease lasts as long as its keeper.
		item.LeaseEnds = now
	default:
		item.Spared = t.Paused || tick.Paused || t.Candidate.Hold != "" || t.Candidate.Moving || t.PullDue()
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

// Decide assesses the board, and makes its recoveries and alerts one change. readDossier is called
// for each task that is to be recovered.
func (tick Tick) Decide(m Moment, readDossier func(fleet.TaskID) (fleet.Dossier, error)) (fleet.Change, TickResult, error) {
	d := m.draft()
	var result TickResult
	for _, recovery := range tick.Board(m.Now).Assess().Recoveries {
		id, _ := fleet.ParseTaskID(recovery.Item) // Board has made the item from a task's id.
		dossier, err := readDossier(id)
		if err != nil {
			return fleet.Change{}, result, err
		}
		result.Recovered = append(result.Recovered, d.recoverStale(dossier, recovery))
	}
	// Concerns are judged on what those recoveries leave, as the next tick's will be.
	tick.Tasks = slices.Clone(tick.Tasks)
	tick.Gates = slices.Concat(tick.Gates, d.change.Gates)
	for i, t := range tick.Tasks {
		tick.Tasks[i] = d.latestTask(t)
	}
	after := tick.Board(m.Now).Assess()
	result.Healthy = slices.DeleteFunc(after.Healthy, func(id string) bool {
		return slices.ContainsFunc(result.Recovered, func(t fleet.Task) bool { return t.ID.String() == id })
	})
	result.Raised, result.StillOpen = tick.reconcile(d, after.Concerns)
	change, err := d.done()
	return change, result, err
}

func (d *draft) recoverStale(dossier fleet.Dossier, r Recovery) fleet.Task {
	t := dossier.Task
	switch {
	case t.Lease.Held():
		d.reclaim(dossier, &t, fmt.Sprintf("%s, held by %s", r.Reason, t.Lease.Owner))
	case r.Cause == StaleLease:
		const reason = string(StaleLease) + ": its keeper is gone"
		d.evict(dossier, &t, fleet.Lost, reason)
		d.handleLoss(&t, fleet.Verdict{Reason: reason})
		d.holdIfAsked(dossier, &t)
	default:
		const format = "The work, at commit %s, has not landed, through no fault of yours (%s). See that it is complete."
		setSetback(&t, fmt.Sprintf(format, t.Work.Head, r.Reason))
		d.reclaim(dossier, &t, fmt.Sprintf("%s; its commit is %.12s", r.Reason, t.Work.Head))
	}
	d.putTask(t)
	return t
}

// reconcile opens and closes the tick's alerts to match its concerns.
func (tick Tick) reconcile(d *draft, concerns []Concern) (raised, standing []fleet.Alert) {
	open := map[string]fleet.Alert{}
	blocked := map[fleet.TaskID]bool{}
	for _, alert := range tick.Alerts {
		open[alert.Key] = alert
	}
	for _, t := range tick.Tasks {
		blocked[t.ID] = t.State == fleet.TaskBlocked
	}
	for _, concern := range concerns {
		key := concern.Type + ":" + strings.TrimSuffix(cmp.Or(concern.Gate, concern.Item)+":"+concern.Measure, ":")
		if alert, known := open[key]; known {
			standing = append(standing, alert)
			delete(open, key)
			continue
		}
		task, _ := fleet.ParseTaskID(concern.Item) // The concern of a gate may name no task.
		alert := fleet.Alert{
			ID: tick.NextAlert + int64(len(raised)), Key: key, Type: concern.Type, Priority: fleet.P3, Message: concern.Message, Task: task,
		}
		if concern.Escalates() {
			alert.Priority = fleet.P2
		}
		alert.Quiet = blocked[task] && (concern.Type == RepeatedFailure || concern.Type == BudgetExceeded)
		raised = append(raised, alert)
	}
	d.change.Raise = append(d.change.Raise, raised...)
	for _, alert := range tick.Alerts {
		if _, unfounded := open[alert.Key]; unfounded && tick.settled(alert) {
			d.change.Clear = append(d.change.Clear, alert.Key)
		}
	}
	return raised, standing
}

// settled reports whether the cause of one of the tick's alerts is gone. It uses no threshold,
// since a tick from cron may have other thresholds than the daemon.
func (tick Tick) settled(a fleet.Alert) bool {
	switch a.Type {
	case LongOpenGate:
		return !slices.ContainsFunc(tick.Gates, func(g fleet.Gate) bool { return a.Key == fmt.Sprintf("%s:%d", LongOpenGate, g.ID) })
	case RepeatedFailure, BudgetExceeded:
		return !slices.ContainsFunc(tick.Tasks, func(t fleet.Task) bool { return t.ID == a.Task && !t.State.Finished() })
	}
	return a.Type == MissingGate
}

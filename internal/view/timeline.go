package view

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

const (
	chartSteps  = 120
	mostMarks   = 200  // of a lane
	mostPauses  = 2000 // events of accounts
	reasonWidth = 200
)

// Timeline is what happened when. From and To enclose the work of the period that was asked for.
type Timeline struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`

	Lanes     []Lane `json:"lanes"` // the highest ids first
	LaneCount int    `json:"lane_count"`
	Pauses    []Hold `json:"pauses"`

	Memory []MemoryPoint `json:"memory"`
	Cost   []CostPoint   `json:"cost"` // empty if none is known
}

// Lane is one task's part of a timeline.
type Lane struct {
	Task  fleet.TaskID    `json:"task"`
	Title string          `json:"title"`
	State fleet.TaskState `json:"state"`
	Bars  []Bar           `json:"bars"`
	Waits []Hold          `json:"waits"` // after its provider had refused it
	Marks []Mark          `json:"marks"`
}

// Bar is a run, or an outside worker's claim.
type Bar struct {
	Name    string        `json:"name"`
	From    time.Time     `json:"from"`
	To      *time.Time    `json:"to"`
	Outcome fleet.Outcome `json:"outcome"`
	Reason  string        `json:"reason"`
	Mark    Badge         `json:"mark"`
}

// Hold is a time in which an account, an agent or the fleet could start nothing.
type Hold struct {
	Subject string    `json:"subject"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Reason  string    `json:"reason"`
}

// Mark is an intervention, by the daemon or by a person.
type Mark struct {
	At     time.Time `json:"at"`
	Actor  string    `json:"actor"`
	Reason string    `json:"reason"`
}

// MemoryPoint is the most that runs held around a time, and the least that was free.
type MemoryPoint struct {
	At   time.Time   `json:"at"`
	Used units.Size  `json:"used"`
	Free *units.Size `json:"free"`
}

// CostPoint is what was spent from the timeline's start until a time.
type CostPoint struct {
	At           time.Time `json:"at"`
	CostUSD      float64   `json:"cost_usd"`
	EstimatedUSD float64   `json:"estimated_usd"`
}

// Timeline covers the period that ends now, with some of its lanes: the lanes with the
// highest ids, or if before is not 0, with the highest ids below it.
func (v Reader) Timeline(ctx context.Context, period time.Duration, before fleet.TaskID, lanes int) (t Timeline, err error) {
	now := time.Now().UTC()
	window := span{now.Add(-period), now}
	err = v.state.Store.View(ctx, func(r store.Reader) (err error) {
		if t.Lanes, t.LaneCount, err = readLanes(ctx, r, window, before, lanes); err != nil {
			return err
		}
		if t.Pauses, err = readPauses(ctx, r, window); err != nil {
			return err
		}
		stints, err := r.History().Stints(ctx, window.from)
		if err != nil {
			return err
		}
		busy := window.narrowed(stints, t)
		t.From, t.To = busy.from, busy.to
		t.Cost = busy.costs(stints, now)
		samples, err := r.History().Samples(ctx, busy.from, busy.step())
		samples = slices.DeleteFunc(samples, func(s store.Sample) bool { return s.At.After(busy.to) })
		t.Memory = Each(samples, func(s store.Sample) MemoryPoint { return MemoryPoint(s) })
		return err
	})
	return t, err
}

func readLanes(ctx context.Context, r store.Reader, window span, before fleet.TaskID, limit int) (lanes []Lane, count int, err error) {
	ids, err := r.History().WorkedOn(ctx, window.from)
	if err != nil {
		return nil, 0, err
	}
	count = len(ids)
	ids = slices.DeleteFunc(ids, func(id fleet.TaskID) bool { return before != 0 && id >= before })
	tasks, err := r.TasksByID(ctx, ids[:min(len(ids), limit)])
	if err != nil {
		return nil, 0, err
	}
	histories, err := readHistories(ctx, r, tasks)
	lanes = make([]Lane, len(histories))
	for i := 0; i < len(histories) && err == nil; i++ {
		var events []fleet.Event
		events, err = r.Events().FromOutside(ctx, tasks[i].ID, window.from, mostMarks)
		lanes[i] = window.lane(histories[i], events)
	}
	return lanes, count, err
}

func (window span) lane(h history, fromOutside []fleet.Event) Lane {
	t := h.task
	lane := Lane{Task: t.ID, Title: t.Title, State: t.State, Waits: []Hold{}, Marks: []Mark{}}
	lane.Bars = slices.Concat(
		Each(h.runs, func(r fleet.Run) Bar {
			shown := runOf(r)
			return Bar{"run " + r.ID.String(), r.StartedAt, shown.EndedAt, r.Outcome(), text.Line(shown.Reason, reasonWidth), shown.Mark}
		}),
		Each(t.Claims, func(c fleet.Claim) Bar {
			return Bar{c.Owner, c.ClaimedAt, &c.EndedAt, c.Outcome, text.Line(c.Reason, reasonWidth), outcomeBadge(c.Outcome)}
		}))
	if t.Lease.Held() {
		lane.Bars = append(lane.Bars, Bar{Name: t.Lease.Owner, From: t.Lease.ClaimedAt, Mark: outcomeBadge("")})
	}
	lane.Bars = listed(slices.DeleteFunc(lane.Bars, func(b Bar) bool { return b.To != nil && b.To.Before(window.from) }))
	for _, bar := range lane.Bars {
		if bar.Outcome.Traits().Forced {
			lane.Marks = append(lane.Marks, Mark{*bar.To, string(fleet.ByDaemon), bar.Reason})
		}
	}
	for run, wait := range h.refused(window.to) {
		if wait.to.After(window.from) {
			reason := text.Line(run.Verdict.Reason, reasonWidth)
			lane.Waits = append(lane.Waits, Hold{rules.DescribeRecord(run.Account), wait.from, wait.to, reason})
		}
	}
	for _, e := range fromOutside { // The events of one change make one mark.
		if e.Actor == rules.TimeoutActor { // Any name but the daemon's is drawn as a person's.
			e.Actor, e.Reason = string(fleet.ByDaemon), "a gate took its recommendation: "+e.Reason
		}
		if intervenes(t, e) && !slices.ContainsFunc(lane.Marks, func(m Mark) bool { return m.At.Equal(e.At) }) {
			lane.Marks = append(lane.Marks, Mark{e.At, e.Actor, text.Line(e.Reason, reasonWidth)})
		}
	}
	return lane
}

// intervenes tells a person's doing from the adding of a task, and from an outside worker's routine.
func intervenes(t fleet.Task, e fleet.Event) bool {
	switch {
	case e.Kind == fleet.EventGate, e.To == string(fleet.TaskCancelled):
		return true
	case t.Tally.Handoffs > 0:
		return false
	}
	return e.Kind == fleet.EventWatch || e.Kind == fleet.EventTask && e.From != "" && e.From != string(fleet.TaskPending)
}

func readPauses(ctx context.Context, r store.Reader, window span) ([]Hold, error) {
	events, err := r.Events().OfAccounts(ctx, window.from, mostPauses)
	if err != nil {
		return nil, err
	}
	accounts, err := r.Accounts(ctx)
	return window.pauses(events, accounts), err
}

// pauses pairs each pause with its release. Either may lie outside the window.
func (window span) pauses(events []fleet.Event, accounts fleet.Accounts) []Hold {
	holds := []Hold{}
	open := map[string]Hold{}
	for _, e := range events {
		e.Reason = text.Line(e.Reason, reasonWidth)
		subject, reason := e.Subject()
		switch hold, paused := open[subject]; {
		case e.To == "paused" && !paused:
			open[subject] = Hold{subject, e.At, window.to, reason}
		case e.To == "released":
			holds = append(holds, Hold{subject, cmp.Or(hold.From, window.from), e.At, cmp.Or(hold.Reason, reason)})
			delete(open, subject)
		}
	}
	for name, a := range accounts {
		if a.Hold != nil {
			holds = append(holds, Hold{rules.DescribeRecord(name), a.Hold.Began, window.to, "paused by " + a.Hold.By})
		} else if a.Pause != nil {
			holds = append(holds, Hold{rules.DescribeRecord(name), a.Pause.Began, window.to, text.Line(a.Pause.Reason, reasonWidth)})
		}
	}
	slices.SortFunc(holds, func(a, b Hold) int { return cmp.Or(a.From.Compare(b.From), cmp.Compare(a.Subject, b.Subject)) })
	return holds
}

// narrowed returns the part of the window from the first thing that happened to the last.
func (window span) narrowed(stints []store.Stint, t Timeline) span {
	var times []time.Time
	for _, s := range stints {
		times = append(times, s.StartedAt, cmp.Or(s.EndedAt, window.to))
	}
	for _, p := range t.Pauses {
		times = append(times, p.From, p.To)
	}
	for _, lane := range t.Lanes {
		for _, b := range lane.Bars {
			times = append(times, b.From, *cmp.Or(b.To, &window.to))
		}
		for _, m := range lane.Marks {
			times = append(times, m.At)
		}
	}
	if len(times) == 0 {
		return window
	}
	busy := span{slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare)}
	if busy.from.Before(window.from) {
		busy.from = window.from
	}
	if least := busy.from.Add(time.Second); busy.to.Before(least) {
		busy.to = least
	}
	return busy
}

func (window span) step() time.Duration { return window.to.Sub(window.from) / chartSteps }

// costs spreads each run's cost evenly over its life, since usage has no times of its own.
func (window span) costs(stints []store.Stint, now time.Time) []CostPoint {
	stints = slices.DeleteFunc(slices.Clone(stints), func(s store.Stint) bool { return s.CostUSD == 0 && s.EstimatedUSD == 0 })
	if len(stints) == 0 {
		return []CostPoint{}
	}
	spentBy := func(at time.Time) (cost, estimate float64) {
		for _, s := range stints {
			life := max(cmp.Or(s.EndedAt, now).Sub(s.StartedAt), 1)
			lived := float64(min(max(at.Sub(s.StartedAt), 0), life))
			cost += s.CostUSD * lived / float64(life)
			estimate += s.EstimatedUSD * lived / float64(life)
		}
		return cost, estimate
	}
	earlierCost, earlierEstimate := spentBy(window.from)
	points := make([]CostPoint, chartSteps+1)
	for i := range points {
		at := window.to.Add(-time.Duration(chartSteps-i) * window.step())
		cost, estimate := spentBy(at)
		points[i] = CostPoint{at, cost - earlierCost, max(estimate-earlierEstimate, 0)}
	}
	return points
}

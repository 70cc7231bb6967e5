package view

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Summary is the morning report. Its JSON is written as a Document.
type Summary struct {
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until"`
	Daemon Daemon    `json:"daemon"`

	// What needs a person. Only warnings are limited to the period.
	Gates  []Gate  `json:"gates"`
	Alerts []Alert `json:"alerts"`
	Remarks

	TimedOut []Gate `json:"timed_out" doc:"the questions that nobody answered, and that took their recommendations"`

	Finished  Selection  `json:"finished"`
	Cancelled Selection  `json:"cancelled"`
	Recovered []Recovery `json:"recovered"`
	Running   []Task     `json:"running"`
	Waiting   []Task     `json:"waiting"` // only the latest few
	Queued    int        `json:"waiting_count"`

	Accounts []Account  `json:"accounts"` // as they stand now
	Lost     []LostTime `json:"lost_to_limits"`
	Spending Spending   `json:"usage"`

	Next string `json:"next" doc:"the command to type now"`
}

// Stream implements Document.
func (report *Summary) Stream(ctx context.Context, w *JSONWriter) error {
	short := struct {
		*Summary
		// These hide the long members.
		Finished  *Selection `json:"finished,omitempty"`
		Cancelled *Selection `json:"cancelled,omitempty"`
	}{Summary: report}
	return writeObject(ctx, w, short, member{"finished", report.Finished}, member{"cancelled", report.Cancelled})
}

// Recovery is a task that was done after runs that went wrong.
type Recovery struct {
	Task     fleet.TaskID    `json:"task"`
	Title    string          `json:"title"`
	State    fleet.TaskState `json:"state"`
	Outcomes []fleet.Outcome `json:"outcomes"`
}

// LostTime is how long an account's provider kept work waiting.
type LostTime struct {
	Account string  `json:"account"`
	Seconds float64 `json:"seconds"`
}

// Spending is what some runs are known to have used.
type Spending struct {
	Runs          int      `json:"runs"`
	Tokens        *int64   `json:"tokens"`
	CostUSD       *float64 `json:"cost_usd"`
	EstimatedUSD  *float64 `json:"estimated_usd"` // beside CostUSD, for the tokens with no reported cost
	WithoutTokens int      `json:"runs_without_tokens"`
	WithoutCost   int      `json:"runs_without_cost"`
	Unpriced      int      `json:"runs_without_cost_or_estimate"`
}

// Summary reports on the period that ends now. It needs no daemon.
func (v Reader) Summary(ctx context.Context, period time.Duration) (Summary, error) {
	now := time.Now().UTC()
	window := span{now.Add(-period), now}
	report := Summary{
		Since: window.from, Until: window.to, Daemon: v.Daemon(),
		Finished:  Selection{reader: v, states: []fleet.TaskState{fleet.TaskDone}},
		Cancelled: Selection{reader: v, states: []fleet.TaskState{fleet.TaskCancelled}},
		Recovered: []Recovery{}, Running: []Task{},
	}
	err := v.state.Store.View(ctx, func(r store.Reader) (err error) {
		report.Daemon.Others = v.state.Hosts().OthersServing(ctx, r)
		if report.Accounts, err = v.accounts(ctx, r); err != nil {
			return err
		}
		if err := report.recount(ctx, r, window); err != nil {
			return err
		}
		if err := report.readNeeds(ctx, r); err != nil {
			return err
		}
		return v.readWaiting(ctx, r, &report)
	})
	report.Next = report.next()
	return report, err
}

func (report *Summary) next() string {
	unfinished, d := report.Queued+len(report.Running) > 0, report.Daemon
	switch {
	case report.Unreviewed > 0:
		return "midwatch review"
	case len(report.Gates) > 0:
		return "midwatch gate list"
	case unfinished && !d.Running && d.Others == 0:
		return "midwatch serve"
	case unfinished:
		return "midwatch top"
	case len(report.Finished.ids) > 0:
		return "midwatch clean"
	}
	return `midwatch add "…"`
}

func readHistories(ctx context.Context, r store.Reader, tasks []fleet.Task) (histories []history, err error) {
	histories = make([]history, len(tasks))
	for i, t := range tasks {
		histories[i].task = t
		if histories[i].runs, err = r.Runs(ctx, t.ID); err != nil {
			return nil, err
		}
	}
	return histories, nil
}

// recount goes through the tasks of the window one at a time, and keeps little of each.
func (report *Summary) recount(ctx context.Context, r store.Reader, window span) error {
	ids, err := r.History().ActiveTasks(ctx, window.from)
	if err != nil {
		return err
	}
	total := newTally(window)
	for t, err := range r.Each(ctx, ids) {
		h := history{task: t}
		if err == nil {
			h.runs, err = r.Runs(ctx, t.ID)
		}
		if err != nil {
			return err
		}
		total.add(h)
		switch t.State {
		case fleet.TaskDone:
			report.Finished.ids = append(report.Finished.ids, t.ID)
		case fleet.TaskCancelled:
			report.Cancelled.ids = append(report.Cancelled.ids, t.ID)
		case fleet.TaskRunning, fleet.TaskValidating, fleet.TaskReviewing:
			report.Running = append(report.Running, taskOf(t, t.Reason, h.runs))
		}
		if outcomes := window.recoveries(h); len(outcomes) > 0 {
			report.Recovered = append(report.Recovered, Recovery{t.ID, t.Title, t.State, outcomes})
		}
	}
	report.Lost, report.Spending = total.lostTime(), total.spending()
	return nil
}

func (report *Summary) readNeeds(ctx context.Context, r store.Reader) error {
	gates, err := r.Gates().Open(ctx)
	if err != nil {
		return err
	}
	report.Gates = Each(gates, GateOf)
	if gates, err = r.Gates().TimedOut(ctx, report.Since); err != nil {
		return err
	}
	report.TimedOut = Each(gates, GateOf)
	if report.Remarks, err = readRemarks(ctx, r, report.Since); err != nil {
		return err
	}
	report.Alerts, err = openAlerts(ctx, r, false)
	return err
}

func (v Reader) readWaiting(ctx context.Context, r store.Reader, report *Summary) error {
	waiting := store.Filter{States: []fleet.TaskState{fleet.TaskPending, fleet.TaskReady, fleet.TaskCandidate}, Last: 5}
	for _, state := range waiting.States {
		n, err := r.CountInState(ctx, state)
		if err != nil {
			return err
		}
		report.Queued += n
	}
	tasks, err := r.Tasks(ctx, waiting)
	if err == nil {
		report.Waiting, err = v.Describe(ctx, r, tasks...)
	}
	return err
}

package view

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/headroom"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/edge/keeper"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/rules"
)

// How much an Overview lists.
const (
	overviewRunning = 200
	overviewOthers  = 50
)

// Overview is what a live view of the fleet shows. Its size does not grow with the fleet's.
type Overview struct {
	At time.Time `json:"at"`
	Standing
	Remarks

	Mark    Badge    `json:"mark" doc:"whether work is being started and watched"`
	Notices []Notice `json:"notices" doc:"all that needs a person besides the gates, in words"`

	Gates     []Gate    `json:"gates"` // the oldest
	GateCount int       `json:"gate_count"`
	Held      []Titled  `json:"held"`     // the first task of each of those gates
	Breakers  []Breaker `json:"breakers"` // open ones that guard more than one task

	Running  []Task `json:"running"`
	Waiting  []Task `json:"waiting"` // in their turn
	Finished []Task `json:"finished"`

	PausedCount int        `json:"paused_count" doc:"of the tasks with a pause of their own"`
	Pipelines   []string   `json:"pipelines" doc:"that the running, waiting and held tasks here belong to"`
	PatrolAt    *time.Time `json:"patrol_at" doc:"when the last patrol's result was written"`

	Memory       units.Size  `json:"memory"` // of the live runs
	FreeMemory   *units.Size `json:"free_memory"`
	CostUSD      *float64    `json:"cost_usd"`      // known, of the last 24 hours
	EstimatedUSD *float64    `json:"estimated_usd"` // beside that
}

// Titled names a task.
type Titled struct {
	ID    fleet.TaskID `json:"id"`
	Title string       `json:"title"`
}

// Overview observes the fleet. It needs no daemon.
func (v Reader) Overview(ctx context.Context) (o Overview, err error) {
	o.At, o.Pipelines = time.Now().UTC(), []string{}
	o.FreeMemory = headroom.Memory()
	var held map[fleet.RunID]units.Size
	err = v.state.Store.View(ctx, func(r store.Reader) (err error) {
		if o.Standing, err = v.standing(ctx, r); err != nil {
			return err
		}
		if err := o.readNeeds(ctx, r); err != nil {
			return err
		}
		if err := v.readWork(ctx, r, &o); err != nil {
			return err
		}
		held, o.Memory, err = HeldMemory(ctx, r, v.state.Home, proc.Scan)
		return err
	})
	for _, t := range o.Running {
		if run := t.LiveRun(); run != nil {
			run.Memory = optional(held[run.ID])
		}
	}
	if last, err := os.Stat(v.state.Home.Patrol().Last()); err == nil {
		o.PatrolAt = new(last.ModTime().UTC())
	}
	o.Mark, o.Notices = o.badge(), o.notices()
	return o, err
}

func (o *Overview) readNeeds(ctx context.Context, r store.Reader) error {
	o.Alerts = slices.DeleteFunc(o.Alerts, func(a Alert) bool { return a.Echo || a.Type == rules.BreakerAlert })
	o.Alerts = o.Alerts[:min(len(o.Alerts), overviewOthers)]
	gates, err := r.Gates().List(ctx, store.GateFilter{Limit: overviewOthers})
	if err != nil {
		return err
	}
	if o.GateCount, err = r.Gates().CountOpen(ctx); err != nil {
		return err
	}
	if o.Remarks, err = readRemarks(ctx, r, o.At.Add(-warningLife)); err != nil {
		return err
	}
	var firsts []fleet.TaskID
	for _, g := range gates {
		firsts = append(firsts, g.Tasks[:min(len(g.Tasks), 1)]...)
	}
	held, err := r.TasksByID(ctx, firsts)
	if err != nil {
		return err
	}
	o.Held = Each(held, func(t fleet.Task) Titled { return Titled{t.ID, t.Title} })
	o.notePipelines(held)
	breakers, err := r.Breakers(ctx)
	breakers = slices.DeleteFunc(breakers, func(b fleet.Breaker) bool {
		// The breaker of a task with no service says no more than the task's gate does.
		return !b.Open() || strings.HasPrefix(b.Service, fleet.OwnService)
	})
	o.Gates = Each(gates, GateOf)
	o.Breakers = Each(breakers[:min(len(breakers), overviewOthers)], BreakerOf)
	return err
}

func (v Reader) readWork(ctx context.Context, r store.Reader, o *Overview) error {
	yesterday := o.At.Add(-24 * time.Hour)
	spent, err := r.History().SpentSince(ctx, yesterday)
	if err != nil {
		return err
	}
	_, cost := spent.Known()
	o.CostUSD, o.EstimatedUSD = optional(cost), spent.Estimate()

	underWay := []fleet.TaskState{fleet.TaskRunning, fleet.TaskValidating, fleet.TaskReviewing}
	running, err := r.Tasks(ctx, store.Filter{States: underWay, Last: overviewRunning})
	if err != nil {
		return err
	}
	waiting, err := r.Queue().Waiting(ctx, overviewOthers)
	if err != nil {
		return err
	}
	finished, err := r.History().LastDone(ctx, yesterday, overviewOthers)
	if err != nil {
		return err
	}
	if o.PausedCount, err = r.Queue().CountPaused(ctx); err != nil {
		return err
	}
	o.notePipelines(slices.Concat(running, waiting))
	all, err := v.Describe(ctx, r, slices.Concat(running, waiting, finished)...)
	if err == nil {
		n, m := len(running), len(running)+len(waiting)
		o.Running, o.Waiting, o.Finished = all[:n:n], all[n:m:m], all[m:]
	}
	return err
}

func (o *Overview) notePipelines(unfinished []fleet.Task) {
	for _, t := range unfinished {
		id := strconv.FormatInt(t.Spec.Part.Pipeline, 10)
		if t.Spec.Part.Pipeline != 0 && !slices.Contains(o.Pipelines, id) {
			o.Pipelines = append(o.Pipelines, id)
		}
	}
}

// HeldMemory measures the memory that each live run on this host holds, and that all of them hold together.
func HeldMemory(
	ctx context.Context, r store.Reader, dir home.Dir, scan func() (proc.Table, error),
) (held map[fleet.RunID]units.Size, total units.Size, err error) {
	live, err := r.LiveRuns(ctx, dir.Host())
	if len(live) == 0 {
		return nil, 0, err
	}
	table, err := scan()
	held = map[fleet.RunID]units.Size{}
	for _, run := range live {
		for _, s := range run.LiveSteps() {
			if started, err := keeper.Started(step.Folder(dir.Step(run.ID, s.Name))); err == nil {
				held[run.ID] += proc.Resident(table.Descendants(started.Keeper))
			}
		}
		total += held[run.ID]
	}
	return held, total, err
}

// Total sums up the runs of one agent with one outcome.
type Total = store.Total

// Totals covers every run that there has been.
func (v Reader) Totals(ctx context.Context) ([]Total, error) {
	return v.state.Store.History().Totals(ctx)
}

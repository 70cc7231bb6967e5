// Package view reads the fleet for users: tasks, logs, summaries and the rest. It changes nothing in the store.
//
// Its exported types are the JSON that users' programs read. Fields may be added to them, but none may go or change its
// meaning.
package view

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// Reader has the read models of one state folder.
type Reader struct{ state *state.State }

// Of returns the reader of a state.
func Of(s *state.State) Reader { return Reader{s.Shown()} }

// settings returns the user's, or else the defaults. Looking at tasks must not depend on the settings.
func (v Reader) settings() *config.Config {
	settings, err := state.LoadConfig(v.state.Env, "")
	if err != nil {
		return config.Defaults(nil)
	}
	return settings
}

// queue reads what is needed to say why any task waits.
func (v Reader) queue(ctx context.Context, r store.Reader, daemon home.Daemon) (q rules.Queue, err error) {
	q = rules.Queue{
		HostHold: daemon.Hold, OpenBreakers: map[fleet.BreakerKey]bool{},
		Slots: map[string]fleet.TaskID{}, Batched: map[fleet.TaskID]fleet.TaskID{},
	}
	if q.Capacity, err = state.Capacity(ctx, r, v.settings(), v.state.Store.Now().Local()); err != nil {
		return q, err
	}
	if err := v.state.Hosts().AddTo(ctx, r, &q); err != nil {
		return q, err
	}
	if slices.ContainsFunc(q.Hosts, func(h fleet.Host) bool { return h.Closed(q.Now) }) {
		if q.AtWork, err = r.Queue().AtWork(ctx); err != nil {
			return q, err
		}
	}
	switch {
	case !daemon.Running:
		q.HostHold = "the daemon is not running"
	case daemon.Stalled(q.Now):
		q.HostHold = "the daemon has stalled"
	}
	active, err := r.Queue().Validating(ctx)
	if err != nil {
		return q, err
	}
	for _, t := range active {
		if slot := t.Slot(); slot != "" {
			q.Slots[slot] = t.ID
		}
		for _, m := range t.Candidate.Batch.Members {
			q.Batched[m.Task] = t.ID
		}
	}
	if q.Menders, err = r.Queue().Menders(ctx); err != nil {
		return q, err
	}
	if rules.AllClosed(q.Hosts, q.Now) {
		q.Menders = rules.AfterHours(q.Menders)
	}
	breakers, err := r.Breakers(ctx)
	for _, b := range breakers {
		q.OpenBreakers[b.BreakerKey] = b.Open()
	}
	return q, err
}

// Describe shows tasks with their runs and what they wait for.
func (v Reader) Describe(ctx context.Context, r store.Reader, tasks ...fleet.Task) ([]Task, error) {
	queue, err := v.queue(ctx, r, v.state.Home.Daemon())
	if err != nil {
		return nil, err
	}
	return describeIn(ctx, r, queue, tasks)
}

// Due returns those of some tasks that are not planned for a later time.
func (v Reader) Due(ctx context.Context, r store.Reader, tasks []fleet.Task) ([]fleet.Task, error) {
	queue, err := v.queue(ctx, r, v.state.Home.Daemon())
	return slices.DeleteFunc(slices.Clone(tasks), func(t fleet.Task) bool { return !queue.WaitsUntil(t).IsZero() }), err
}

func describeIn(ctx context.Context, r store.Reader, queue rules.Queue, tasks []fleet.Task) (_ []Task, err error) {
	var occupants []fleet.Occupant
	if slices.ContainsFunc(tasks, func(t fleet.Task) bool { return t.State == fleet.TaskReady && t.SharedFolder() != "" }) {
		if occupants, err = r.Capacity().Occupants(ctx); err != nil {
			return nil, err
		}
	}
	described := make([]Task, len(tasks))
	for i, t := range tasks {
		queue.Occupants = slices.DeleteFunc(slices.Clone(occupants), func(o fleet.Occupant) bool {
			return queue.Shared && o.Host != t.Label()
		})
		var runs []fleet.Run
		if t.Runs+t.Landings > 0 {
			if runs, err = r.Runs(ctx, t.ID); err != nil {
				return nil, err
			}
		}
		reason, held := queue.Reason(t)
		described[i] = taskOf(t, reason, runs)
		if described[i].Merged, err = mergedOf(ctx, r, t); err != nil {
			return nil, err
		}
		described[i].Held = held
		described[i].Paused = t.Paused || queue.Paused() && !t.State.Finished()
		described[i].WaitsUntil = optional(queue.WaitsUntil(t))
		described[i].Mark = described[i].badge()
	}
	return described, nil
}

// Tasks returns the tasks with the given ids.
func (v Reader) Tasks(ctx context.Context, ids ...fleet.TaskID) (described []Task, err error) {
	err = v.state.Store.View(ctx, func(r store.Reader) error {
		tasks, err := r.TasksByID(ctx, ids)
		if err == nil {
			described, err = v.Describe(ctx, r, tasks...)
		}
		return err
	})
	return described, err
}

// Show returns all that is known of a task.
func (v Reader) Show(ctx context.Context, id fleet.TaskID) (d Detail, err error) {
	err = v.state.Store.View(ctx, func(r store.Reader) error {
		t, err := r.Task(ctx, id)
		if err != nil {
			return err
		}
		d, err = v.DetailOf(ctx, r, t)
		return err
	})
	if err == nil && d.State.Finished() {
		v.showBranches(ctx)
	}
	return d, err
}

// DetailOf is Show for a task in hand, as a command has it before its change is committed.
func (v Reader) DetailOf(ctx context.Context, r store.Reader, t fleet.Task) (Detail, error) {
	gates, err := r.Gates().Holding(ctx, t.ID)
	if err != nil {
		return Detail{}, err
	}
	reports, err := r.Reports().OfTask(ctx, t.ID, shownReports)
	if err != nil {
		return Detail{}, err
	}
	var children []fleet.Task
	if t.Children > 0 {
		if children, err = r.Children(ctx, t.ID); err != nil {
			return Detail{}, err
		}
	}
	described, err := v.Describe(ctx, r, append([]fleet.Task{t}, children...)...)
	if err != nil {
		return Detail{}, err
	}
	prompt, err := r.Prompt(ctx, t.ID)
	particulars := Particulars{
		Setback: t.Setback, Gates: Each(gates, GateOf), Children: described[1:],
		Claims: Each(t.Claims, claimOf), Reports: Each(reports, ReportOf),
		Plan: t.Plan, Folder: filepath.Join(t.Spec.Place.Root, t.Spec.Place.Subdir),
		Model: t.Spec.Agent.Model, Limits: limitsOf(t.Spec.Limits), Target: t.Target(), Unmerged: whereWorkIs(t),
	}
	if place := t.Spec.Place; place.Pinned {
		particulars.Base = cmp.Or(place.Branch, place.Base)
	}
	secrets := v.state.Store.Secrets
	if v.state.Store.Shared() { // Then the commands are stored as they were written.
		secrets = v.state.Secrets(ctx, t)
	}
	particulars.instruct(secrets.MaskTask(t), secrets.Mask(prompt))
	return Detail{described[0], particulars}, err
}

// Listing selects tasks. Each field that is set narrows it.
type Listing struct {
	States []fleet.TaskState
	Tags   []string
	Dir    string // only the tasks of the checkout that holds this folder
	Words  string // each is in the title, in any case; ids and ranges may instead name the task
	Paused bool   // by themselves, or with the fleet
	Before fleet.TaskID
	Last   int
}

func (v Reader) filterOf(ctx context.Context, l Listing) (filter store.Filter, err error) {
	filter = store.Filter{States: l.States, Tags: fleet.TagsOf(l.Tags...), Words: l.Words, Before: l.Before, Last: l.Last}
	if err := request.CheckWords("the search", l.Words, units.KiB); err != nil {
		return filter, err
	}
	if l.Paused {
		accounts, err := v.state.Store.Accounts(ctx)
		if err != nil {
			return filter, err
		}
		filter.Pausable, filter.Paused = true, accounts[fleet.FleetRecord].Pause == nil
	}
	filter.Root, err = v.state.RootOf(ctx, l.Dir)
	return filter, err
}

// List returns the tasks that match, by id. The listing should have a Last.
func (v Reader) List(ctx context.Context, l Listing) (described []Task, err error) {
	filter, err := v.filterOf(ctx, l)
	if err != nil {
		return nil, err
	}
	err = v.state.Store.View(ctx, func(r store.Reader) error {
		tasks, err := r.Tasks(ctx, filter)
		if err == nil {
			described, err = v.Describe(ctx, r, tasks...)
		}
		return err
	})
	return described, err
}

// ParseStates reads the names of tasks' states.
func ParseStates(names []string) ([]fleet.TaskState, error) {
	states := Each(names, func(name string) fleet.TaskState { return fleet.TaskState(name) })
	return states, request.Selection{State: states}.Validate()
}

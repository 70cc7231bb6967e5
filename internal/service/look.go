package service

import (
	"context"
	"slices"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
	"github.com/midwatch/midwatch/internal/worktree"
)

func (s *Service) queue(ctx context.Context, r store.Reader, daemon home.Daemon) (rules.Queue, error) {
	settings, err := LoadConfig(s.env, "")
	if err != nil { // Looking at tasks must not depend on it.
		settings = config.Defaults(nil)
	}
	q := rules.Queue{HostHold: daemon.Hold, OpenBreakers: map[fleet.BreakerKey]bool{}, Slots: map[string]fleet.TaskID{}}
	if q.Capacity, err = Capacity(ctx, r, settings, s.store.Now()); err != nil {
		return q, err
	}
	if q.Hosts, err = s.hosts(ctx, r); err != nil {
		return q, err
	}
	switch q.Shared = s.store.Shared(); {
	case !daemon.Running:
		q.HostHold = "the daemon is not running"
	case daemon.Stalled(q.Now):
		q.HostHold = "the daemon has stopped ticking"
	}
	active, err := r.Validating(ctx)
	if err != nil {
		return q, err
	}
	for _, t := range active {
		if slot := t.Slot(); slot != "" {
			q.Slots[slot] = t.ID
		}
	}
	breakers, err := r.Breakers(ctx)
	for _, b := range breakers {
		q.OpenBreakers[b.BreakerKey] = b.Open()
	}
	return q, err
}

// describe adds to tasks their runs and what they wait for.
func (s *Service) describe(ctx context.Context, r store.Reader, tasks ...fleet.Task) ([]Task, error) {
	queue, err := s.queue(ctx, r, s.Home.Daemon())
	if err != nil {
		return nil, err
	}
	return describeIn(ctx, r, queue, tasks)
}

func describeIn(ctx context.Context, r store.Reader, queue rules.Queue, tasks []fleet.Task) (_ []Task, err error) {
	described := make([]Task, len(tasks))
	for i, t := range tasks {
		var runs []fleet.Run
		if t.Runs+t.Landings > 0 {
			if runs, err = r.Runs(ctx, t.ID); err != nil {
				return nil, err
			}
		}
		described[i] = viewTask(t, queue.Reason(t), runs)
		described[i].Paused = t.Paused || queue.Paused() && !t.State.Finished()
	}
	return described, nil
}

// Tasks returns the tasks with the given ids.
func (s *Service) Tasks(ctx context.Context, ids ...fleet.TaskID) (described []Task, err error) {
	err = s.store.View(ctx, func(r store.Reader) error {
		tasks, err := r.TasksByID(ctx, ids)
		if err == nil {
			described, err = s.describe(ctx, r, tasks...)
		}
		return err
	})
	return described, err
}

// Show returns all that is known of a task.
func (s *Service) Show(ctx context.Context, id fleet.TaskID) (d Detail, err error) {
	err = s.store.View(ctx, func(r store.Reader) error {
		t, err := r.Task(ctx, id)
		if err != nil {
			return err
		}
		d, err = s.detail(ctx, r, t)
		return err
	})
	return d, err
}

func (s *Service) detail(ctx context.Context, r store.Reader, t fleet.Task) (Detail, error) {
	gates, err := r.GatesOn(ctx, t.ID)
	if err != nil {
		return Detail{}, err
	}
	reports, err := r.Reports(ctx, t.ID, shownReports)
	if err != nil {
		return Detail{}, err
	}
	var children []fleet.Task
	if t.Children > 0 {
		if children, err = r.Children(ctx, t.ID); err != nil {
			return Detail{}, err
		}
	}
	described, err := s.describe(ctx, r, append([]fleet.Task{t}, children...)...)
	if err != nil {
		return Detail{}, err
	}
	prompt, err := r.Prompt(ctx, t.ID)
	return Detail{
		Task: described[0], Children: described[1:], Prompt: prompt, Command: listed(t.Spec.Agent.Command), Setup: views(t.Spec.Setup, commandOf), Checks: views(t.Spec.Checks, commandOf),
		Notes: listed(t.Notes), Setback: t.Setback, Gates: views(gates, viewGate), Claims: views(t.Claims, viewClaim),
		Reports: views(reports, viewReport),
	}, err
}

// Listing selects tasks. Each field that is set narrows it.
type Listing struct {
	States []fleet.TaskState
	Dir    string // those added in the checkout which holds it
	Words  string // in the title, in any case
	Before fleet.TaskID
	Last   int
}

// List returns the tasks that match, by id.
func (s *Service) List(ctx context.Context, l Listing) (described []Task, err error) {
	filter := store.Filter{States: l.States, Words: l.Words, Before: l.Before, Last: l.Last}
	if err := checkWords("the search", l.Words, units.KiB); err != nil {
		return nil, err
	}
	if filter.Root, err = s.rootOf(ctx, l.Dir); err != nil {
		return nil, err
	}
	err = s.store.View(ctx, func(r store.Reader) error {
		tasks, err := r.Tasks(ctx, filter)
		if err == nil {
			described, err = s.describe(ctx, r, tasks...)
		}
		return err
	})
	return described, err
}

// rootOf returns the top of the checkout that holds dir, or nothing if that is empty.
func (s *Service) rootOf(ctx context.Context, dir string) (string, error) {
	if dir == "" {
		return "", nil
	}
	checkout, err := worktree.Find(ctx, s.env, dir)
	return checkout.Root, err
}

// Breakers returns the breakers that have strikes.
func (s *Service) Breakers(ctx context.Context) ([]Breaker, error) {
	breakers, err := s.store.Breakers(ctx)
	return views(breakers, viewBreaker), err
}

// ParseStates reads the names of tasks' states.
func ParseStates(names []string) ([]fleet.TaskState, error) {
	var valid []string
	for _, state := range fleet.TaskStates() {
		valid = append(valid, string(state))
	}
	var states []fleet.TaskState
	for _, name := range names {
		if !slices.Contains(valid, name) {
			return nil, fleet.Invalid.Errorf("unknown state %q; the nearest is %q", text.Line(name, 60), text.Nearest(name, valid)).Try("try pending, ready, running, blocked, done or cancelled")
		}
		states = append(states, fleet.TaskState(name))
	}
	return states, nil
}

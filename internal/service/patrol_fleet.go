package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/store"
)

// Workload is how much the fleet has to do, and when it last did anything.
type Workload struct {
	Live    []fleet.Run
	Running int // tasks, those of outside workers included
	Ready   int
	Served  bool // by another host
	// Oldest is the task that has been ready for longest, and Waits says what for.
	Oldest  fleet.Task
	Waits   string
	LastRun time.Time // when a run last moved
	Roots   []string  // the checkouts that tasks have moved in lately
}

// Workload observes the fleet for a patrol.
func (s *Service) Workload(ctx context.Context) (w Workload, err error) {
	err = s.store.View(ctx, func(r store.Reader) error {
		var errs [4]error
		w.Served = s.othersServing(ctx, r) > 0
		w.Live, errs[0] = r.LiveRuns(ctx, s.Home.Host())
		w.Running, errs[1] = r.Count(ctx, fleet.TaskRunning)
		w.Roots, errs[2] = r.ActiveRoots(ctx, time.Now().Add(-activeFor))
		w.LastRun, errs[3] = lastRun(ctx, r)
		ready, err := r.Tasks(ctx, store.Filter{States: []fleet.TaskState{fleet.TaskReady}})
		if err = errors.Join(err, errors.Join(errs[:]...)); err != nil || len(ready) == 0 {
			return err
		}
		w.Ready, w.Oldest = len(ready), slices.MinFunc(ready, func(a, b fleet.Task) int { return a.MovedAt.Compare(b.MovedAt) })
		described, err := s.describe(ctx, r, w.Oldest)
		if err == nil {
			w.Waits = described[0].Reason
		}
		return err
	})
	return w, err
}

func lastRun(ctx context.Context, r store.Reader) (time.Time, error) {
	id, err := r.LastEventOf(ctx, fleet.EventRun)
	if id == 0 {
		return time.Time{}, err
	}
	events, err := r.Events(ctx, 0, id-1, 1)
	if len(events) == 0 {
		return time.Time{}, err
	}
	return events[0].At, nil
}

// Unfinished returns one of a service's unfinished tasks, or 0.
func (s *Service) Unfinished(ctx context.Context, service string) (fleet.TaskID, error) {
	tasks, err := s.store.Tasks(ctx, store.Filter{Service: service, States: fleet.UnfinishedStates(), Last: 1})
	if len(tasks) == 0 {
		return 0, err
	}
	return tasks[0].ID, nil
}

// NeededRoots returns the checkouts that unfinished tasks were added in.
func (s *Service) NeededRoots(ctx context.Context) ([]string, error) { return s.store.NeededRoots(ctx) }

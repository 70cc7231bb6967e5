package patrol

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/plan"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// workload is how much the fleet has to do, and when it last did anything.
type workload struct {
	live    []fleet.Run
	running int // tasks, including those of outside workers
	ready   int
	served  bool // by another host
	// oldest is the task that has been ready for longest, and waits says what for. Neither is set if all are planned for later.
	oldest  fleet.Task
	waits   string
	lastRun time.Time // when a run last moved
	roots   []string  // the checkouts that tasks have moved in lately
}

func readWorkload(ctx context.Context, s *state.State) (w workload, err error) {
	err = s.Store.View(ctx, func(r store.Reader) error {
		var errs [5]error
		var ready []fleet.Task
		w.served = s.Hosts().OthersServing(ctx, r) > 0
		ready, errs[0] = r.Tasks(ctx, store.Filter{States: []fleet.TaskState{fleet.TaskReady}})
		w.live, errs[1] = r.LiveRuns(ctx, s.Home.Host())
		w.running, errs[2] = r.CountInState(ctx, fleet.TaskRunning)
		w.roots, errs[3] = r.History().ActiveRoots(ctx, time.Now().Add(-plan.ActiveFor))
		w.lastRun, errs[4] = lastRunMove(ctx, r)
		if err := errors.Join(errs[:]...); err != nil || len(ready) == 0 {
			return err
		}
		w.ready = len(ready)
		due, err := view.Of(s).Due(ctx, r, ready)
		if err != nil || len(due) == 0 {
			return err
		}
		w.oldest = slices.MinFunc(due, func(a, b fleet.Task) int { return a.MovedAt.Compare(b.MovedAt) })
		described, err := view.Of(s).Describe(ctx, r, w.oldest)
		if err == nil {
			w.waits = described[0].Reason
		}
		return err
	})
	return w, err
}

func lastRunMove(ctx context.Context, r store.Reader) (time.Time, error) {
	id, err := r.Events().LastIDOfKind(ctx, fleet.EventRun)
	if id == 0 {
		return time.Time{}, err
	}
	events, err := r.Events().After(ctx, 0, id-1, 1)
	if len(events) == 0 {
		return time.Time{}, err
	}
	return events[0].At, nil
}

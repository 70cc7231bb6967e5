package view

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// restartPatience is how long Wait goes on after `midwatch stop`. Only a person starts a daemon then, but may be about to.
const restartPatience = 10 * time.Second

// Wait returns once each task is finished or cannot go on without a person.
// With no ids it waits for all unfinished tasks, including tasks that are added later; a run waits only for its
// children. Between looks it calls meanwhile, unless that is nil. It returns the ids that it waited for, even with an error.
func (v Reader) Wait(ctx context.Context, ids []fleet.TaskID, meanwhile func() error) ([]fleet.TaskID, error) {
	list := waitList{ids: ids, open: len(ids) == 0}
	if err := v.mayWaitFor(ctx, ids); err != nil {
		return nil, err
	}
	if v.state.Actor.Kind == fleet.ByRun {
		defer step.Folder(v.state.Env.Get(home.EnvStep)).Post(step.WaitsForTasks)()
	}
	err := v.state.Poll(ctx, func() (bool, error) {
		if over, err := v.waitIsOver(ctx, &list); over || err != nil || meanwhile == nil {
			return over, err
		}
		return false, meanwhile()
	})
	v.showBranches(ctx)
	return list.ids, err
}

// waitIsOver reports whether all of a list are settled, or nothing will move them. It revives a daemon that has died.
func (v Reader) waitIsOver(ctx context.Context, list *waitList) (settled bool, err error) {
	if due, err := list.news.due(ctx, v.state.Store); !due {
		return false, err
	}
	err = v.state.Store.View(ctx, func(r store.Reader) error {
		settled, err = v.look(ctx, r, list)
		return err
	})
	if err != nil || settled {
		return settled, err
	}
	if list.served.IsZero() || !v.Daemon().Stopped || v.state.Served(ctx) {
		list.served = time.Now()
	} else if time.Since(list.served) > restartPatience {
		return true, nil
	}
	return false, v.state.ReviveDaemon(ctx)
}

// waitList is what a wait remembers between its looks.
type waitList struct {
	ids     []fleet.TaskID
	open    bool      // Tasks that are added later join it.
	next    int       // The tasks before this index were settled when last seen.
	served  time.Time // when there was last hope of a daemon
	news    news
	lookout lookout
}

// look reports whether all of a list are settled.
func (v Reader) look(ctx context.Context, r store.Reader, list *waitList) (settled bool, err error) {
	w, err := v.newWaiter(ctx, r)
	if err != nil {
		return false, err
	}
	if due, err := list.lookout.due(ctx, w); !due || err != nil {
		return false, err
	}
	began := time.Now()
	if err := v.advance(ctx, w, list); err != nil {
		return false, err
	}
	if list.next == len(list.ids) {
		return true, nil
	}
	list.lookout, err = w.lookoutFor(ctx, list.ids[list.next], time.Since(began))
	return false, err
}

// advance moves a list on to its first task that is not settled, or to its end.
func (v Reader) advance(ctx context.Context, w *waiter, list *waitList) (err error) {
	list.next, err = w.firstUnsettled(ctx, list.ids, list.next)
	if err != nil || list.next < len(list.ids) {
		return err
	}
	if list.open {
		list.ids, err = v.withUnfinished(ctx, w.store, list.ids)
		if err != nil {
			return err
		}
	}
	// Once more from the start: a person may have retried one meanwhile.
	list.next, err = w.firstUnsettled(ctx, list.ids, 0)
	return err
}

// showBranches gives the workspace of the run that asks, if one does, the branches that its children have
// finished meanwhile. A failure changes nothing of what was asked.
func (v Reader) showBranches(ctx context.Context) {
	if v.state.Actor.Kind != fleet.ByRun || v.state.Actor.Run.Lands() {
		return
	}
	if t, err := v.state.Store.Task(ctx, v.state.Actor.Run.Task); err == nil {
		_ = v.state.Tree(t).Refresh(ctx)
	}
}

func (v Reader) mayWaitFor(ctx context.Context, ids []fleet.TaskID) error {
	for _, id := range ids {
		if id == v.state.Actor.Run.Task {
			return fleet.Conflict.Errorf("%s cannot wait for its own task", v.state.Actor)
		}
		t, err := v.state.Store.Task(ctx, id)
		if err == nil {
			err = cmp.Or(rules.MayTouch(v.state.Actor, t), rules.NeverRuns(t, "no wait for it would end"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v Reader) withUnfinished(ctx context.Context, r store.Reader, ids []fleet.TaskID) ([]fleet.TaskID, error) {
	if v.state.Actor.Kind != fleet.ByRun {
		unfinished, err := r.TaskIDs(ctx, store.Filter{States: fleet.UnfinishedStates(), Finite: true})
		return slices.Compact(slices.Sorted(slices.Values(append(ids, unfinished...)))), err
	}
	children, err := r.Children(ctx, v.state.Actor.Run.Task)
	for _, t := range children {
		ids = append(ids, t.ID)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), err
}

// waiter judges tasks against one view of the store.
type waiter struct {
	store  store.Reader
	queue  rules.Queue
	served bool
	stuck  map[fleet.TaskID]bool // of the awaited tasks that it has judged
}

func (v Reader) newWaiter(ctx context.Context, r store.Reader) (*waiter, error) {
	daemon := v.state.Home.Daemon()
	queue, err := v.queue(ctx, r, daemon)
	served := daemon.Running || v.state.Hosts().OthersServing(ctx, r) > 0
	return &waiter{r, queue, served, map[fleet.TaskID]bool{}}, err
}

func (w *waiter) firstUnsettled(ctx context.Context, ids []fleet.TaskID, from int) (int, error) {
	for i := from; i < len(ids); i++ {
		t, err := w.store.Task(ctx, ids[i])
		if err != nil {
			return i, err
		}
		settled := t.State.Finished() && (!t.Live || !w.served)
		if !t.State.Finished() {
			settled, err = w.needsPerson(ctx, t)
		}
		if !settled || err != nil {
			return i, err
		}
	}
	return len(ids), nil
}

// needsPerson also looks at all that a task awaits, among which there is no cycle.
func (w *waiter) needsPerson(ctx context.Context, t fleet.Task) (bool, error) {
	if w.queue.NeedsPerson(t) {
		return true, nil
	}
	awaited := t.Awaits
	if t.AwaitsFix { // The task's fix waits for the rest of the round.
		round, err := state.Round(ctx, w.store, t.Spec.Part.Pipeline)
		if err != nil {
			return false, err
		}
		for _, c := range round.Loop {
			if c.Task.State != fleet.TaskPending {
				awaited = append(awaited, c.Task.ID)
			}
		}
	}
	for _, id := range awaited {
		stuck, known := w.stuck[id]
		if !known {
			p, err := w.store.Task(ctx, id)
			if err == nil {
				stuck, err = w.needsPerson(ctx, p)
			}
			if err != nil {
				return false, err
			}
			w.stuck[id] = stuck
		}
		if stuck {
			return true, nil
		}
	}
	return false, nil
}

package store

import (
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

func TestCanGoOn(t *testing.T) {
	paused := func(t *fleet.Task) { t.Paused = true }
	only := func(t fleet.Task) []fleet.Task { return []fleet.Task{t} }
	ready := task(1, fleet.TaskReady)
	liveRun := []fleet.Run{run(1, 1, fleet.RunRunning)}
	openBreaker := []fleet.Breaker{{BreakerKey: ready.BreakerKey(), OpenedAt: noon}}
	for name, c := range map[string]struct {
		state fleet.Change
		want  bool
	}{
		"ready":            {fleet.Change{Tasks: only(ready)}, true},
		"in a delay":       {fleet.Change{Tasks: only(task(1, fleet.TaskReady, waiting(time.Hour)))}, true},
		"being cancelled":  {fleet.Change{Tasks: only(task(1, fleet.TaskCancelled, live)), Runs: liveRun}, true},
		"paused":           {fleet.Change{Tasks: only(task(1, fleet.TaskReady, paused))}, false},
		"behind a gate":    {fleet.Change{Tasks: []fleet.Task{task(1, fleet.TaskBlocked), task(2, fleet.TaskPending, after(1))}}, false},
		"behind a breaker": {fleet.Change{Tasks: only(ready), Breakers: openBreaker}, false},
	} {
		f := fixture{t, openAt(t, tempPath(t))}
		f.commit(c.state)
		f.equal(name, read(f.store.Queue().CanGoOn(t.Context(), noon, false)).must(t), c.want)
	}
}

func TestDrainsReadNoHistory(t *testing.T) {
	f := fixture{t, openAt(t, tempPath(t))}
	ctx := t.Context()
	moved := func(id fleet.TaskID) fleet.Event { return fleet.Event{Kind: fleet.EventTask, Task: id} }
	f.commit(fleet.Change{
		Tasks:  []fleet.Task{task(1, fleet.TaskDone), task(2, fleet.TaskDone), task(3, fleet.TaskBlocked)},
		Events: []fleet.Event{moved(1), {Kind: fleet.EventDrained}, moved(2), moved(2), moved(3)},
	})
	p := &planner{store: f.store}
	r := f.store.through(p)
	since := read(r.Events().LastIDOfKind(ctx, fleet.EventDrained)).must(t)
	f.equal("arrivals", read(r.History().Arrivals(ctx, since)).must(t), map[fleet.TaskState]int{fleet.TaskDone: 1, fleet.TaskBlocked: 1})
	read(r.Queue().CanGoOn(ctx, noon, false)).must(t)
	for _, step := range p.steps {
		if strings.HasPrefix(step, "SCAN") && !liveIndex.MatchString(step) {
			t.Errorf("a query reads history: %s", step)
		}
	}
}

func TestATaskThatHasOnlyHadARoundIsNoArrival(t *testing.T) {
	f := fixture{t, openAt(t, tempPath(t))}
	leaves := func(id fleet.TaskID, from fleet.TaskState) fleet.Event {
		return fleet.Event{Kind: fleet.EventTask, Task: id, From: string(from)}
	}
	f.commit(fleet.Change{
		Actor:  fleet.Actor{Kind: fleet.ByDaemon},
		Tasks:  []fleet.Task{task(1, fleet.TaskDone), task(2, fleet.TaskBlocked), task(3, fleet.TaskDone)},
		Events: []fleet.Event{leaves(1, "done"), leaves(1, "running"), leaves(2, "done"), leaves(3, "running"), leaves(3, "done")},
	})
	f.commit(fleet.Change{
		Actor: fleet.Actor{Kind: fleet.ByPerson}, Tasks: []fleet.Task{task(4, fleet.TaskDone)}, Events: []fleet.Event{leaves(4, "done")},
	})
	want := map[fleet.TaskState]int{fleet.TaskDone: 2, fleet.TaskBlocked: 1}
	f.equal("arrivals", read(f.store.History().Arrivals(t.Context(), 0)).must(t), want)
}

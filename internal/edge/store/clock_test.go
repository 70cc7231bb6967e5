package store

import (
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

func queueKeepsToTheClock(f fixture) {
	later := noon.Add(time.Hour)
	childOf := func(parent fleet.TaskID) func(*fleet.Task) { return func(t *fleet.Task) { t.Parent = parent } }
	elsewhere := run(2, 1, fleet.RunRunning)
	elsewhere.Host = "there"
	f.commit(fleet.Change{Runs: []fleet.Run{run(1, 1, fleet.RunRunning), elsewhere}, Tasks: []fleet.Task{
		task(1, fleet.TaskRunning, live), task(2, fleet.TaskRunning, live), task(3, fleet.TaskDone),
		task(4, fleet.TaskReady, childOf(1)), task(5, fleet.TaskReady, childOf(2)), task(6, fleet.TaskReady, childOf(3)),
		task(7, fleet.TaskReady), task(8, fleet.TaskReady, func(t *fleet.Task) { t.AtOnce = true }),
		task(9, fleet.TaskReady, func(t *fleet.Task) { t.At, t.AtOnce = later, true }),
	}})
	f.equal("within its hours", f.queue(noon, "here", fleet.Full{}), ids{4, 5, 6, 7, 8})
	f.equal("outside them", f.queue(noon, "here", fleet.Full{Closed: true}), ids{4, 8})
	f.equal("with the clock set back", f.queue(noon.Add(-time.Hour), "here", fleet.Full{Closed: true}), ids{4, 8})
	f.equal("at a task's time", f.queue(later, "here", fleet.Full{Closed: true}), ids{4, 8, 9})
}

func workForLaterDoesNotKeepTheQueueFromDraining(f fixture) {
	later := noon.Add(time.Hour)
	goesOn := func(now time.Time, closed bool) bool {
		return read(f.store.Queue().CanGoOn(f.Context(), now, closed)).must(f)
	}
	f.put(task(1, fleet.TaskReady, func(t *fleet.Task) { t.At = later }))
	f.equal("before its time", goesOn(noon, false), false)
	f.equal("at its time", goesOn(later, false), true)
	f.equal("outside the hours", goesOn(later, true), false)
}

package atelier

import (
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
)

// checkCycles refuses a cycle of dependencies, but only if the commit changes dependencies:
// a cycle that is there already must not stop every heartbeat.
func (w *workItems) checkCycles(before *workItems) error {
	changed := slices.ContainsFunc(w.Items, func(it *item) bool {
		old := before.byID[it.ID]
		return old == nil && len(it.DependsOn) > 0 || old != nil && !slices.Equal(old.DependsOn, it.DependsOn)
	})
	if !changed {
		return nil
	}
	cycle := w.cycle()
	if cycle == nil {
		return nil
	}
	r := DependencyCycle.refuse("items depend on each other: %s", strings.Join(cycle, " → ")).at(itemsFile)
	r.Cycle = cycle
	return r
}

// cycle returns ids that lead back to the first of them, or nil. Unknown ids lead nowhere.
func (w *workItems) cycle() []string {
	var trail []string
	entered, cleared := map[string]bool{}, map[string]bool{}
	var reachesCycle func(id string) bool
	reachesCycle = func(id string) bool {
		if w.byID[id] == nil || cleared[id] {
			return false
		}
		trail = append(trail, id)
		if entered[id] {
			return true
		}
		entered[id] = true
		if slices.ContainsFunc(w.byID[id].DependsOn, reachesCycle) {
			return true
		}
		trail = trail[:len(trail)-1]
		cleared[id] = true
		return false
	}
	for _, it := range w.Items {
		if reachesCycle(it.ID) {
			return trail[slices.Index(trail, trail[len(trail)-1]):]
		}
	}
	return nil
}

func (w *workItems) finishedSince(before *workItems) (finished []*item) {
	for _, it := range w.Items {
		if it.Status == done && !before.is(it.ID, done) {
			finished = append(finished, it)
		}
	}
	return finished
}

// promote makes ready the pending items whose dependencies are all done.
func (w *workItems) promote() (promoted []string) {
	for _, it := range w.Items {
		held := slices.ContainsFunc(it.DependsOn, func(id string) bool { return !w.is(id, done) })
		if taskStates[it.Status] == fleet.TaskPending && len(it.DependsOn) > 0 && !held {
			it.Status = ready
			it.Revision++
			promoted = append(promoted, it.ID)
		}
	}
	return promoted
}

// waits reports whether an item depends on another that exists and is not done.
func (w *workItems) waits(it *item) bool {
	return slices.ContainsFunc(it.DependsOn, func(id string) bool { return w.byID[id] != nil && !w.is(id, done) })
}

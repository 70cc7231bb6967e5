package atelier

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var (
	anyID     = rapid.SampledFrom(ids{"A", "B", "C", "D", "E", "gone"})
	anyTime   = rapid.SampledFrom(ids{"null", `"bad"`, "@-30h", "@-2h", "@-31m", "@-5m", "@+1h"})
	anyStatus = rapid.SampledFrom([]status{pending, ready, implementing, queued, queued, validating, reviewing, blocked, done, "odd"})
)

// drawStores makes stores that need not agree with each other, as upstream's faults leave them.
func drawStores(t *rapid.T) tree {
	members := func() string { return strings.Trim(string(compact(rapid.SliceOfN(anyID, 0, 3).Draw(t, "ids"))), "[]") }
	var items, queue []string
	for _, id := range (ids{"A", "B", "C", "D", "E"}) {
		items = append(items, fmt.Sprintf(`{"id":%q,"extra":[1.0],"status":%q,"depends_on":[%s],`+
			`"blocked_by_gate":"HDR-%d","stale_requeue_count":%d,`+
			`"first_claimed_at":%s,"last_heartbeat_at":%s,"lease_expires_at":%s,"promotion":{"candidate_commit":"c-CS-1"}}`,
			id, anyStatus.Draw(t, "status"), members(), rapid.IntRange(1, 2).Draw(t, "gate"), rapid.IntRange(0, 4).Draw(t, "count"),
			anyTime.Draw(t, "claimed"), anyTime.Draw(t, "beat"), anyTime.Draw(t, "expiry")))
	}
	for i := range rapid.IntRange(0, 3).Draw(t, "queued") {
		queue = append(queue, setOf(fmt.Sprint("CS-", i+2), members(), "null"))
	}
	active := "null"
	if rapid.IntRange(0, 3).Draw(t, "slot") > 0 {
		active = setOf("CS-1", members(), anyTime.Draw(t, "activated"))
	}
	return tree{itemsFile: itemsOf(items...), loopFile: loopOf(active, queue...), jobsFile: `{"revision":1}`}
}

func drawEvidence(t *rapid.T) state {
	s := state{
		gates:       []gate{{id: "HDR-1", open: true, CreatedAt: stamp(dated(anyTime.Draw(t, "opened")))}},
		validations: map[string][]manifest{},
	}
	for range rapid.IntRange(0, 6).Draw(t, "runs") {
		id := anyID.Draw(t, "validated")
		s.validations[id] = append(s.validations[id], manifest{
			Commit: "c-CS-1", FinishedAt: stamp(dated(anyTime.Draw(t, "finished"))),
			Status: rapid.SampledFrom(ids{passed, failed, environmentError, environmentError}).Draw(t, "verdict"),
		})
	}
	return s
}

// over returns a copy of the state with its stores read from the given files.
func (s state) over(t *rapid.T, stores tree) *state {
	s.loop, s.items, s.jobs = new(loopState), new(workItems), new(watchdogJobs)
	for _, err := range []error{
		decode([]byte(dated(stores[loopFile])), s.loop),
		decode([]byte(dated(stores[itemsFile])), s.items),
		decode([]byte(stores[jobsFile]), s.jobs),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return &s
}

func TestTicksOnRandomStates(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		stores := drawStores(t)
		s := drawEvidence(t)
		for _, elapsed := range []time.Duration{0, 2 * time.Hour} {
			s.now = noon.Add(elapsed)
			before := s.over(t, stores)
			_, writes := s.over(t, stores).decideTick()
			for _, w := range writes {
				if stores[w.name] == "" {
					t.Fatalf("it wrote %s, which is no store", w.name)
				}
				stores[w.name] = string(w.data())
			}
			audit(t, before, s.over(t, stores))
			if report, writes := s.over(t, stores).decideTick(); len(writes) > 0 {
				t.Fatalf("a second tick did this: %s", indented(report))
			}
		}
	})
}

func audit(t *rapid.T, before, after *state) {
	legal := map[status][]status{
		implementing: {ready, pending}, queued: {ready, pending, validating}, validating: {ready, pending}, reviewing: {ready, pending},
	}
	for _, was := range before.items.Items {
		is := after.items.byID[was.ID]
		if is.Status == was.Status {
			equal(t, "an item that did not move", string(compact(is)), string(compact(was)))
			continue
		}
		demoted := len(is.Demoted) > len(was.Demoted)
		for claim, holds := range map[string]bool{
			"is a legal move":                   slices.Contains(legal[was.Status], is.Status),
			"raises the revision once":          is.Revision == was.Revision+1,
			"takes no live lease":               was.Status != implementing || !was.LeaseEnds.time().After(after.now),
			"keeps unknown fields":              dig(compact(is), "extra") == "[1.0]",
			"validates only in the active set":  is.Status != validating || after.loop.Active.holds(is),
			"keeps a candidate's commit":        was.Status == implementing || is.Status == validating || demoted,
			"is ready only if nothing holds it": is.Status != ready || !after.items.waits(is),
		} {
			if !holds {
				t.Fatalf("%s, from %s to %s: it is false that this %s", was.ID, was.Status, is.Status, claim)
			}
		}
	}
	for _, set := range after.loop.Queue {
		if slices.ContainsFunc(set.Items, func(id string) bool { return !after.items.is(id, queued) }) {
			t.Fatalf("%s stays queued, and could not be activated", set.ID)
		}
	}
}

package atelier

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/rules"
)

// environmentErrors is how many environment errors in a row make the environment the thing to mend.
const environmentErrors = 2

// board puts the files in the terms of the rules.
func (s *state) board() rules.Board {
	b := rules.Board{Now: s.now, Limits: s.jobs.limits()}
	for _, it := range s.items.Items {
		seen := rules.Item{
			ID: it.ID, State: taskStates[it.Status], Fingerprints: s.fingerprints[it.ID], Age: s.age(it),
			Handoffs: it.Handoffs, Interventions: it.Interventions, Attempts: it.Attempts,
		}
		switch it.Status {
		case implementing:
			seen.LeaseEnds = it.LeaseEnds.time()
			if seen.LeaseEnds.IsZero() && b.Limits.Lease > 0 {
				seen.LeaseEnds = s.orAlertTime(lastRenewed(it), undatedItem(it)).Add(b.Limits.Lease)
			}
		case reviewing:
			seen.ReviewBegan = s.orAlertTime(s.reviewBegan(it), undatedItem(it))
		case validating: // Writing the code again would not mend the environment.
			broken := s.environmentFailures(it)
			seen.Spared = len(broken) >= environmentErrors && s.ofThisRound(it, broken[len(broken)-1])
		case blocked:
			if s.lacksGate(it.Gate) {
				seen.MissingGate = cmp.Or(it.Gate, "a gate")
			}
		}
		b.Items = append(b.Items, seen)
	}
	if set := s.loop.Active; set != nil {
		b.Sets = []rules.Set{{ID: set.ID, Items: set.Items, ActiveAt: s.orAlertTime(s.activeSince(set), undatedSet(set))}}
	}
	for _, g := range s.gates {
		if g.open {
			b.Gates = append(b.Gates, rules.OpenGate{ID: g.id, OpenedAt: s.orAlertTime(g.CreatedAt.time(), undatedGate(g))})
		}
	}
	return b
}

func (s *state) lacksGate(id string) bool {
	return !slices.ContainsFunc(s.gates, func(g gate) bool { return g.open && g.id == id }) && !s.couldNotRead(gateFile(id))
}

// lastRenewed returns the latest time at which a lease with no end is known to have been taken or renewed.
func lastRenewed(it *item) time.Time {
	if at := it.Heartbeat.time(); !at.IsZero() || it.Handoffs > 1 { // The first claim says nothing of a later one.
		return at
	}
	return it.FirstClaimed.time()
}

// reviewBegan is the reviewer's last sign of life, or else the end of the
// validation that passed: upstream clears the heartbeat on the way to review.
func (s *state) reviewBegan(it *item) time.Time {
	began := it.Heartbeat.time()
	if s.loop.Active.holds(it) && began.Before(s.loop.Active.ActivatedAt.time()) {
		began = time.Time{}
	}
	for _, m := range s.validations[it.ID] {
		if m.Status == passed && s.ofThisRound(it, m) {
			began = units.Later(began, m.FinishedAt.time())
		}
	}
	return began
}

// ofThisRound reports whether a validation was of the item's present candidate.
// Sets' ids cannot tell, since upstream uses them again.
func (s *state) ofThisRound(it *item, m manifest) bool {
	if set := s.loop.Active; set.holds(it) {
		return m.Commit == set.Commit && !m.FinishedAt.time().Before(set.ActivatedAt.time())
	}
	return it.Promotion != nil && m.Commit == it.Promotion.Commit
}

// environmentFailures returns the item's validations that ended in an environment error, since the last one that gave a verdict.
func (s *state) environmentFailures(it *item) []manifest {
	runs := s.validations[it.ID]
	i := len(runs)
	for i > 0 && runs[i-1].Status == environmentError {
		i--
	}
	return runs[i:]
}

// activeSince returns when a set became active. If the files do not say, it falls back
// on the heartbeats of the members that are still under way in the set.
func (s *state) activeSince(set *candidateSet) time.Time {
	since := set.ActivatedAt.time()
	if since.IsZero() {
		for _, id := range set.Items {
			if s.items.is(id, validating) || s.items.is(id, reviewing) {
				since = units.Later(since, s.items.byID[id].Heartbeat.time())
			}
		}
	}
	return since
}

// age is the time since the first claim, less what was spent waiting on gates.
func (s *state) age(it *item) time.Duration {
	claimed := it.FirstClaimed.time()
	if claimed.IsZero() || it.Status == done {
		return 0
	}
	type span struct{ from, to time.Time }
	var waits []span
	for _, g := range s.gates {
		if g.id != it.Gate && !slices.Contains(g.Items, it.ID) {
			continue
		}
		wait := span{g.CreatedAt.time(), g.Resolution.At.time()}
		if g.open || wait.to.After(s.now) {
			wait.to = s.now
		}
		if !wait.from.IsZero() {
			waits = append(waits, wait)
		}
	}
	slices.SortFunc(waits, func(a, b span) int { return a.from.Compare(b.from) })
	age := s.now.Sub(claimed)
	countedUntil := claimed // Waits may overlap, and no time is taken off twice.
	for _, wait := range waits {
		if from := units.Later(wait.from, countedUntil); wait.to.After(from) {
			age -= wait.to.Sub(from)
			countedUntil = wait.to
		}
	}
	return age
}

// orAlertTime returns a time, or if the files lack it, the time of the alert about that lack.
// The true time was no later than the alert, so a limit that runs from the alert is never early.
func (s *state) orAlertTime(at time.Time, lack *Alert) time.Time {
	if !at.IsZero() {
		return at
	}
	for _, a := range s.jobs.Alerts {
		if a.key() == lack.key() && !a.CreatedAt.time().IsZero() {
			return a.CreatedAt.time()
		}
	}
	return s.now
}

func undated(what string) *Alert {
	return &Alert{Type: missingTimestamp, Message: what + " has no usable time, so its limit runs from this alert."}
}

func undatedItem(it *item) *Alert {
	a := undated(fmt.Sprintf("Task %s, which is %s,", it.ID, it.Status))
	a.Item = it.ID
	// A new revision may be a new holder, who gets a new clock.
	a.Measure = fmt.Sprintf("revision %d", it.Revision)
	return a
}

func undatedSet(set *candidateSet) *Alert {
	a := undated("Candidate set " + set.ID)
	a.Measure = fmt.Sprintf("%s at %s", set.ID, set.Commit)
	return a
}

func undatedGate(g gate) *Alert {
	a := undated("Gate " + g.id)
	a.Gate = g.id
	return a
}

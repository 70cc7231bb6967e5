package atelier

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/rules"
)

// withdrawn is the cause for the members of a queued set that can no longer be validated.
const withdrawn rules.Staleness = "candidate withdrawn"

// demotion keeps on an item where the work of a candidate that was given up can be found.
type demotion struct {
	Set    nullable        `json:"candidate_set_id"`
	Branch nullable        `json:"branch"`
	Commit nullable        `json:"commit"`
	At     stamp           `json:"demoted_at"`
	Reason rules.Staleness `json:"reason"`
}

// sweeper carries out one tick on a state, in memory.
type sweeper struct {
	*state
	report     Report
	recoveries []*Alert

	itemsChanged, loopChanged bool
}

// sweep decides a tick. It changes the state, and returns the writes that would save it.
func (s *state) sweep() (Report, []write) {
	w := sweeper{state: s, report: newReport(s)}
	board := s.board()
	verdict := board.Sweep()
	seen := map[string]rules.Item{}
	for _, it := range board.Items {
		seen[it.ID] = it
	}
	for _, r := range verdict.Recoveries {
		w.recover(r, seen[r.Item])
	}
	w.pruneQueue()
	if len(verdict.Demoted) > 0 {
		w.freeSlot()
	}

	var concerns []*Alert
	for _, c := range verdict.Concerns {
		concerns = append(concerns, alertOf(c))
	}
	opened, standing, closed := s.reconcile(w.recoveries, append(concerns, s.concerns()...))
	w.report.addAlerts(opened, standing, closed)
	w.report.addHealthy(verdict.Healthy, s.jobs.Alerts)

	var writes []write
	if w.itemsChanged {
		writes = append(writes, s.items.revise(itemsFile, s.items, s.now))
	}
	if w.loopChanged {
		writes = append(writes, s.loop.revise(loopFile, s.loop, s.now))
	}
	if len(writes)+len(opened)+len(closed) > 0 {
		s.jobs.LastTick = stampOf(s.now)
		writes = append(writes, s.jobs.revise(jobsFile, s.jobs, s.now))
	}
	w.report.Changed, w.report.Revision = len(writes) > 0, s.jobs.Revision
	w.report.Artifacts = paths(transaction{writes: writes}.names())
	return w.report, writes
}

func (w *sweeper) recover(r rules.Recovery, seen rules.Item) {
	it := w.items.byID[r.Item]
	it.Interventions++
	action := Action{Item: it.ID, From: it.Status}
	switch r.Cause {
	case rules.StaleLease:
		w.requeue(it, nil, r, staleLease)
		action.Type, action.ExpiredAt = "stale_lease_requeued", stampOf(seen.LeaseEnds)
	case rules.StaleReview:
		w.requeue(it, w.loop.Active, r, staleReview)
		action.Type, action.Elapsed = "stale_review_requeued", new(int(w.now.Sub(seen.ReviewBegan)/time.Minute))
	case rules.StaleCandidate:
		w.requeue(it, w.loop.Active, r, staleCandidate)
		return // Its set has the action.
	}
	action.To = it.Status
	w.report.Actions = append(w.report.Actions, action)
}

// requeue gives an item back to whoever will claim it. The set, if any, is the one that it may be in.
func (w *sweeper) requeue(it *item, set *candidateSet, r rules.Recovery, alertType string) {
	message := fmt.Sprintf("Task %s was requeued: %s.", it.ID, r.Reason)
	if it.Status != implementing {
		if d := w.demote(it, set, r.Cause); d.Commit != "" {
			message += fmt.Sprintf(" Its work is commit %s of %s.", d.Commit, cmp.Or(d.Branch, "no known branch"))
		}
	}
	next := ready
	if w.items.waits(it) {
		next = pending
	}
	w.move(it, next)
	it.Owner, it.Heartbeat, it.LeaseEnds = "", "", ""
	it.RequeueReason = "watchdog: " + string(r.Cause)
	w.report.Moved = append(w.report.Moved, it.ID)
	w.report.Recovered = append(w.report.Recovered, Recovered{it.ID, requeued, r.Reason, it.Interventions})
	w.recoveries = append(w.recoveries, &Alert{Type: alertType, Item: it.ID, Message: message, Action: requeued})
}

func (w *sweeper) move(it *item, to status) {
	it.Status, w.itemsChanged = to, true
	it.Revision++
}

// demote resets an item's promotion, and keeps its commit on record.
func (w *sweeper) demote(it *item, set *candidateSet, cause rules.Staleness) demotion {
	d := demotion{At: stampOf(w.now), Reason: cause}
	if set.holds(it) {
		d.Set, d.Branch, d.Commit = nullable(set.ID), set.Branch, set.Commit
	}
	if p := it.Promotion; p != nil {
		d.Branch, d.Commit = cmp.Or(d.Branch, p.Branch), cmp.Or(d.Commit, p.Commit)
		p.Branch, p.Commit, p.Status = "", "", "not_ready"
	}
	if d.Branch != "" || d.Commit != "" {
		it.Demoted = append(it.Demoted, compact(d))
	}
	return d
}

// pruneQueue drops each set that has lost a member, to a gate or a requeue: its
// commit holds that member's work, so it cannot go on without it.
func (w *sweeper) pruneQueue() {
	kept, placed := []*candidateSet{}, map[string]bool{}
	var dropped []*candidateSet
	for _, set := range w.loop.Queue {
		if len(set.Items) == 0 || slices.ContainsFunc(set.Items, func(id string) bool { return placed[id] || !w.items.is(id, queued) }) {
			dropped = append(dropped, set)
			continue
		}
		kept = append(kept, set)
		for _, id := range set.Items {
			placed[id] = true
		}
	}
	for _, set := range dropped {
		w.loop.Queue, w.loopChanged = kept, true
		w.report.addSet("queued_candidate_dropped", set)
		for _, id := range set.Items {
			if w.items.is(id, queued) && !placed[id] && !w.loop.Active.holds(w.items.byID[id]) {
				reason := fmt.Sprintf("%s: its set %s has lost a member", withdrawn, set.ID)
				w.requeue(w.items.byID[id], set, rules.Recovery{Item: id, Cause: withdrawn, Reason: reason}, staleCandidate)
			}
		}
	}
}

// freeSlot passes the slot to the head of the pruned queue. A slot that was
// empty already is the orchestrator's to fill, since it starts the validator.
func (w *sweeper) freeSlot() {
	w.report.addSet("stale_candidate_demoted", w.loop.Active)
	if w.loop.Active, w.loopChanged = nil, true; len(w.loop.Queue) == 0 {
		return
	}
	set := w.loop.Queue[0]
	w.loop.Active, w.loop.Queue, set.ActivatedAt = set, w.loop.Queue[1:], stampOf(w.now)
	w.report.addSet("candidate_activated", set)
	for _, id := range set.Items {
		if it := w.items.byID[id]; it.Status == queued {
			if w.move(it, validating); it.Promotion != nil {
				it.Promotion.Status = "validating"
			}
		}
	}
}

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

// demotion records, on an item, where to find the work of a candidate that was given up.
type demotion struct {
	Set    nullable        `json:"candidate_set_id"`
	Branch nullable        `json:"branch"`
	Commit nullable        `json:"commit"`
	At     stamp           `json:"demoted_at"`
	Reason rules.Staleness `json:"reason"`
}

// tickDraft carries out one tick on a state, in memory.
type tickDraft struct {
	*state
	report     Report
	recoveries []*Alert

	itemsChanged, loopChanged bool
}

// decideTick decides a tick. It changes the state, and returns the writes that would save it.
func (s *state) decideTick() (Report, []write) {
	draft := tickDraft{state: s, report: newReport(s)}
	board := s.board()
	verdict := board.Assess()
	seen := map[string]rules.Item{}
	for _, it := range board.Items {
		seen[it.ID] = it
	}
	for _, r := range verdict.Recoveries {
		draft.applyRecovery(r, seen[r.Item])
	}
	draft.pruneQueue()
	if len(verdict.Demoted) > 0 {
		draft.freeSlot()
	}

	var concerns []*Alert
	for _, c := range verdict.Concerns {
		concerns = append(concerns, alertOf(c))
	}
	opened, standing, closed := s.reconcile(draft.recoveries, append(concerns, s.concerns()...))
	draft.report.addAlerts(opened, standing, closed)
	draft.report.addHealthy(verdict.Healthy, s.jobs.Alerts)

	var writes []write
	if draft.itemsChanged {
		writes = append(writes, s.items.revise(itemsFile, s.items, s.now))
	}
	if draft.loopChanged {
		writes = append(writes, s.loop.revise(loopFile, s.loop, s.now))
	}
	if len(writes)+len(opened)+len(closed) > 0 {
		s.jobs.LastTick = stampOf(s.now)
		writes = append(writes, s.jobs.revise(jobsFile, s.jobs, s.now))
	}
	draft.report.Changed = len(writes) > 0
	draft.report.Revision = s.jobs.Revision
	draft.report.Artifacts = paths(transaction{writes: writes}.names())
	return draft.report, writes
}

func (draft *tickDraft) applyRecovery(r rules.Recovery, seen rules.Item) {
	it := draft.items.byID[r.Item]
	it.Interventions++
	action := Action{Item: it.ID, From: it.Status}
	switch r.Cause {
	case rules.StaleLease:
		draft.requeue(it, nil, r, staleLease)
		action.Type = "stale_lease_requeued"
		action.ExpiredAt = stampOf(seen.LeaseEnds)
	case rules.StaleReview:
		draft.requeue(it, draft.loop.Active, r, staleReview)
		action.Type = "stale_review_requeued"
		action.Elapsed = new(int(draft.now.Sub(seen.ReviewBegan) / time.Minute))
	case rules.StaleCandidate:
		draft.requeue(it, draft.loop.Active, r, staleCandidate)
		return // The report has an action for the item's set instead.
	}
	action.To = it.Status
	draft.report.Actions = append(draft.report.Actions, action)
}

// requeue gives an item back to whoever will claim it. The item may be in the set, which may be nil.
func (draft *tickDraft) requeue(it *item, set *candidateSet, r rules.Recovery, alertType string) {
	message := fmt.Sprintf("Task %s was requeued: %s.", it.ID, r.Reason)
	if it.Status != implementing {
		if d := draft.demote(it, set, r.Cause); d.Commit != "" {
			message += fmt.Sprintf(" Its work is commit %s of %s.", d.Commit, cmp.Or(d.Branch, "no known branch"))
		}
	}
	next := ready
	if draft.items.waits(it) {
		next = pending
	}
	draft.move(it, next)
	it.Owner, it.Heartbeat, it.LeaseEnds = "", "", ""
	it.RequeueReason = "watchdog: " + string(r.Cause)
	draft.report.Moved = append(draft.report.Moved, it.ID)
	draft.report.Recovered = append(draft.report.Recovered, Recovered{it.ID, requeued, r.Reason, it.Interventions})
	draft.recoveries = append(draft.recoveries, &Alert{Type: alertType, Item: it.ID, Message: message, Action: requeued})
}

func (draft *tickDraft) move(it *item, to status) {
	it.Status = to
	it.Revision++
	draft.itemsChanged = true
}

// demote resets an item's promotion, and keeps its commit on record.
func (draft *tickDraft) demote(it *item, set *candidateSet, cause rules.Staleness) demotion {
	d := demotion{At: stampOf(draft.now), Reason: cause}
	if set.holds(it) {
		d.Set = nullable(set.ID)
		d.Branch, d.Commit = set.Branch, set.Commit
	}
	if p := it.Promotion; p != nil {
		d.Branch, d.Commit = cmp.Or(d.Branch, p.Branch), cmp.Or(d.Commit, p.Commit)
		p.Branch, p.Commit = "", ""
		p.Status = "not_ready"
	}
	if d.Branch != "" || d.Commit != "" {
		it.Demoted = append(it.Demoted, compact(d))
	}
	return d
}

// pruneQueue drops each queued set that has lost a member, to a gate or a requeue: the
// set's commit holds that member's work, so the set cannot go on without the member.
func (draft *tickDraft) pruneQueue() {
	kept := []*candidateSet{}
	var dropped []*candidateSet
	placed := map[string]bool{} // the members of the kept sets
	lost := func(id string) bool { return placed[id] || !draft.items.is(id, queued) }
	for _, set := range draft.loop.Queue {
		if len(set.Items) == 0 || slices.ContainsFunc(set.Items, lost) {
			dropped = append(dropped, set)
			continue
		}
		kept = append(kept, set)
		for _, id := range set.Items {
			placed[id] = true
		}
	}
	if len(dropped) > 0 {
		draft.loop.Queue = kept
		draft.loopChanged = true
	}
	for _, set := range dropped {
		draft.report.addSet("queued_candidate_dropped", set)
		for _, id := range set.Items {
			if draft.items.is(id, queued) && !placed[id] && !draft.loop.Active.holds(draft.items.byID[id]) {
				reason := fmt.Sprintf("%s: its set %s has lost a member", withdrawn, set.ID)
				draft.requeue(draft.items.byID[id], set, rules.Recovery{Item: id, Cause: withdrawn, Reason: reason}, staleCandidate)
			}
		}
	}
}

// freeSlot passes the slot to the head of the pruned queue. A slot that was
// empty already is the orchestrator's to fill, since the orchestrator starts the validator.
func (draft *tickDraft) freeSlot() {
	draft.report.addSet("stale_candidate_demoted", draft.loop.Active)
	draft.loop.Active = nil
	draft.loopChanged = true
	if len(draft.loop.Queue) == 0 {
		return
	}
	set := draft.loop.Queue[0]
	set.ActivatedAt = stampOf(draft.now)
	draft.loop.Active = set
	draft.loop.Queue = draft.loop.Queue[1:]
	draft.report.addSet("candidate_activated", set)
	for _, id := range set.Items {
		if it := draft.items.byID[id]; it.Status == queued {
			draft.move(it, validating)
			if it.Promotion != nil {
				it.Promotion.Status = "validating"
			}
		}
	}
}

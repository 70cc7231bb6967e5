package rules

import (
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/prompt"
	"github.com/midwatch/midwatch/internal/text"
)

// A reviewer that gives no verdict this many times is a person's to look at.
const maxMishaps = 3

// LandRequest asks for one done task to land.
type LandRequest struct {
	fleet.Dossier
	Landing fleet.Landing
}

// Land queues done tasks for their targets, in the order given.
func Land(m Moment, requests []LandRequest) (fleet.Change, error) {
	d := m.draft()
	d.refuse(MayGovern(m.Actor, "land a task"))
	for i, r := range requests {
		t := r.Task
		d.refuse(MayLand(r.Dossier))
		t.Asked, t.Strikes, t.Losses, t.RepeatKey = r.Landing, 0, 0, ""
		t.Candidate = fleet.Candidate{Since: m.Now.Add(time.Duration(i))}
		d.offer(&t, fmt.Sprintf("%s asked to land it on %s", m.Actor, r.Landing.Into))
		d.putTask(t)
	}
	return d.done()
}

// MayLand refuses a task that has no finished branch.
func MayLand(c fleet.Dossier) error {
	switch t := c.Task; {
	case t.Offered():
		return fleet.Conflict.Errorf("task %d is %s, and already on its way to land", t.ID, t.State)
	case t.State != fleet.TaskDone:
		return fleet.Conflict.Errorf("task %d is %s, and only a done task can land", t.ID, t.State).Try("`midwatch wait %d` waits for it", t.ID)
	case t.Work.Head == "":
		return fleet.Conflict.Errorf("task %d has no branch to land", t.ID)
	case t.Work.Cleaned:
		return fleet.Conflict.Errorf("task %d was cleaned, so its branch is gone", t.ID)
	}
	return unattended(c)
}

func unapproved(t fleet.Task) bool {
	return t.Offered() && !t.InSetOfAnother() && t.Landing().Human && !t.Candidate.Approved
}

// offer puts a candidate in its queue. One that a person must approve waits
// outside it, where it keeps nobody from the slot.
func (d *draft) offer(t *fleet.Task, reason string) {
	d.moveTask(t, fleet.TaskCandidate, reason)
	if unapproved(*t) {
		read := fmt.Sprintf("`midwatch diff %d` shows the change", t.ID)
		d.block(t, fleet.GateReview, fleet.Verdict{Reason: "its work waits for your review", Detail: t.Result, Remedy: read})
		d.announce(t.ID, fmt.Sprintf("Task %d (%s) waits for your review. %s, and `midwatch gate list` the options.", t.ID, t.Title, read))
	}
}

// rewind forgets that a candidate has passed.
func (d *draft) rewind(t *fleet.Task) {
	if t.Candidate.Hold != "" {
		d.change.Clear = append(d.change.Clear, holdAlertKey(*t))
	}
	t.Candidate.Passed, t.Candidate.Hold, t.Candidate.Moving = fleet.Proof{}, "", false
}

func holdAlertKey(t fleet.Task) string { return "landing_held:" + t.ID.String() }

// validated takes a landing run that has passed. The task keeps the slot until the target has moved.
func (d *draft) validated(c fleet.Dossier, t *fleet.Task) {
	run := *c.Run
	passed := proof(*t, run, run.Merge.Commit)
	if run.AgentStep() != nil {
		passed.Reviewer, passed.Review = run.Agent, text.Tail(run.Verdict.Result, fleet.MaxEvidence)
	}
	switch merge := run.Merge; {
	case merge.Empty: // Nothing new was checked, so the old evidence stands.
		t.Proof.Merge = merge
		d.conclude(c, t, merge.Into+" has all of its work already")
	case merge.Into == "":
		t.Proof = passed
		d.deliver(c, t, doneReason(*t))
	default:
		t.Candidate.Passed = passed
		d.restate(t, fmt.Sprintf("%.12s has passed, and %s is about to move to it", merge.Commit, merge.Into))
	}
}

// invalidated takes a landing run that has failed. What is wrong with the work
// goes back to the task's agent; what is wrong with anything else does not.
func (d *draft) invalidated(c fleet.Dossier, t *fleet.Task, v fleet.Verdict) {
	reviewed := c.Run.AgentStep() != nil
	switch {
	case v.Outcome == fleet.SetupFailed || v.Outcome == fleet.Cancelled:
		d.block(t, fleet.GateLanding, v)
	case reviewed && v.Outcome != fleet.Rejected:
		t.Candidate.ReviewErrors++
		if v.Reason = "its review gave no verdict: " + v.Reason; t.Candidate.ReviewErrors >= maxMishaps {
			d.block(t, fleet.GateLanding, v)
		} else {
			d.delay(t, backoff(t.Spec.Limits.Backoff, t.Candidate.ReviewErrors, d.Jitter), v.Reason)
		}
	default:
		for _, mate := range d.mates(c, *t) {
			d.sendBack(mate.Breaker, &mate.Task, v)
			d.putTask(mate.Task)
		}
		d.sendBack(c.Breaker, t, v)
	}
}

// sendBack gives a candidate back to whoever made it, as a strike.
func (d *draft) sendBack(b fleet.Breaker, t *fleet.Task, v fleet.Verdict) {
	into, fingerprint := t.Landing().Into, Fingerprint(v, t.Work.Dir)
	if t.Spec.Part.OnFailure == fleet.Block {
		t.Findings = v.Reason
	}
	if into != "" && v.Outcome != fleet.Conflicted && v.Outcome != fleet.Rejected {
		v.Reason = fmt.Sprintf("merged with %s, %s", into, v.Reason)
	}
	target := into
	if into != "" && t.Spec.Place.Travels() { // A host's clone has no branch of that name.
		target = "origin/" + into
	}
	setSetback(t, prompt.LandingSetback(v, target))
	t.Work.Target = into
	t.Candidate = fleet.Candidate{}
	if over := overspent(*t, fleet.Usage{}); over != "" {
		d.block(t, fleet.GateBudget, fleet.Verdict{Reason: over + "; its landing: " + v.Reason, Detail: v.Detail, Remedy: extendRemedy}, fleet.OptionKeep)
	} else {
		d.strike(b, t, v, fingerprint)
	}
}

// AdvanceLanding takes a candidate that has passed a step on, by what was found of its
// target. Once the task is Moving, the caller moves the target and looks again.
func AdvanceLanding(m Moment, c fleet.Dossier, merge fleet.Merge, found fleet.Target) (fleet.Change, error) {
	d, t := m.draft(), c.Task
	switch k := &t.Candidate; {
	case !k.Passed.Exists() || k.Passed.Merge != merge: // A person came first.
		return d.done()
	case found.Has:
		if t.Proof, t.Work.Target = k.Passed, ""; merge.Squash {
			t.Work.Target = merge.Into // Or a follow-up would conflict with its own squashed self.
		}
		d.conclude(c, &t, fmt.Sprintf("landed on %s as %.12s", merge.Into, merge.Commit))
	case found.Failure != nil:
		d.rewind(&t)
		d.block(&t, fleet.GateLanding, *found.Failure)
	case found.Moved:
		d.rewind(&t)
		d.again(&t, merge.Into+" has moved meanwhile, so it is merged and checked again")
	case found.Hold != "" && (found.Hold != k.Hold || k.Moving):
		k.Hold, k.Moving = found.Hold, false
		d.restate(&t, fmt.Sprintf("it has passed, and waits to land on %s, as %s", merge.Into, found.Hold))
		d.change.Raise = append(d.change.Raise, fleet.Alert{
			Key: holdAlertKey(t), Type: "landing_held", Priority: fleet.P2, Task: t.ID,
			Message: fmt.Sprintf("Task %d waits to land on %s, as %s. It lands once that checkout is clean, or on another branch.", t.ID, merge.Into, found.Hold),
		})
	case found.Hold != "" || k.Moving || t.Paused || c.Fleet.Pause != nil:
		return d.done()
	default:
		k.Moving = true
		d.restate(&t, fmt.Sprintf("moving %s from %.12s to %.12s", merge.Into, merge.Base, merge.Commit))
	}
	d.putTask(t)
	return d.done()
}

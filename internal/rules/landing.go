package rules

import (
	"cmp"
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// A person is asked once this many reviews of a candidate have given no verdict.
const maxReviewErrors = 3

// Past this many, as on a target that others keep rewriting, a conflict is a strike after all.
const maxLostRaces = 10

// LandRequest asks for one done task to land.
type LandRequest struct {
	fleet.Dossier
	Landing fleet.Landing
	Accept  bool   // its concerns
	Read    string // the commit that the person has read, if that is known
}

// Land queues done tasks for their targets, in the order given.
func Land(m Moment, requests []LandRequest) (fleet.Change, error) {
	d := m.draft()
	d.refuse(MayGovern(m.Actor, "land a task"))
	for i, request := range requests {
		t := request.Task
		d.refuse(MayLand(request.Dossier))
		if request.Accept {
			acceptConcerns(&t)
		} else if !request.Landing.Human { // A review's gate names them.
			d.refuse(refuseConcerns(t))
		}
		t.Asked = request.Landing
		t.Appraisal = fleet.Appraisal{Seen: t.Work.Head}
		resetStrikes(&t)
		rejudgeRiders(d, &t)
		t.Candidate = fleet.Candidate{Since: m.Now.Add(time.Duration(i))} // A nanosecond apart, which keeps their order.
		t.Candidate.Read, t.Candidate.Approved = request.Read, request.Read != ""
		d.offer(&t, fmt.Sprintf("%s asked to land it on %s", m.Actor, request.Landing.Into))
		d.putTask(t)
	}
	return d.done()
}

// MayLand refuses a task that has no finished branch.
func MayLand(dossier fleet.Dossier) error {
	switch t := dossier.Task; {
	case t.Offered():
		return fleet.Conflict.Errorf("task %d is %s, and already on its way to land", t.ID, t.State)
	case t.State != fleet.TaskDone:
		return fleet.Conflict.Errorf("task %d is %s, and only a done task can land", t.ID, t.State).
			Try("`midwatch wait %d` waits for it", t.ID)
	case t.Rejected():
		return refuseRejected(t)
	case t.Work.Cleaned && t.Undone.Happened():
		return fleet.Conflict.Errorf("task %d was undone and cleaned, so its branch is gone", t.ID).
			Try("`git revert %.12s` brings its work back", t.Undone.Revert.Commit)
	case t.Spec.Planning.On:
		return fleet.Conflict.Errorf("task %d has written a plan, and has nothing to land", t.ID).
			Try("`midwatch plan --task %d` saves it", t.ID)
	case t.Work.Head == "":
		return fleet.Conflict.Errorf("task %d has no branch to land", t.ID)
	case t.Work.Cleaned:
		return fleet.Conflict.Errorf("task %d was cleaned, so its branch is gone", t.ID)
	}
	return checkUnattended(dossier)
}

// offer puts a candidate in the queue for its target. A candidate that a person must approve waits
// outside the queue, where it keeps nobody from the slot.
func (d *draft) offer(t *fleet.Task, reason string) {
	t.Declined = false
	d.moveTask(t, fleet.TaskCandidate, reason)
	if !t.NeedsApproval() {
		holdForConcerns(d, t)
	} else {
		read := fmt.Sprintf("`midwatch diff %d` shows the change", t.ID)
		d.block(t, fleet.GateReview, reviewVerdict(*t, read))
	}
}

// forgetPass forgets that a candidate has passed.
func (d *draft) forgetPass(t *fleet.Task) {
	if t.Candidate.Hold != "" {
		d.change.Clear = append(d.change.Clear, holdAlertKey(*t))
	}
	t.Candidate.Passed = fleet.Proof{}
	t.Candidate.Hold = ""
	t.Candidate.Moving = false
}

func holdAlertKey(t fleet.Task) string { return "landing_held:" + t.ID.String() }

// landingPassed handles a landing run that has passed. The task keeps the slot until the target has moved.
func (d *draft) landingPassed(dossier fleet.Dossier, t *fleet.Task) {
	run := *dossier.Run
	passed := proofOf(*t, run, run.Merge.Commit)
	if run.AgentStep() != nil {
		passed.Reviewer = run.Agent
		passed.Review = text.Tail(run.Verdict.Result, fleet.MaxEvidence)
	}
	if t.Candidate.Commit != "" && !run.Merge.Empty {
		raiseConcerns(d, t, run.Concerns)
	}
	switch merge := run.Merge; {
	case holdForConcerns(d, t):
	case merge.Empty: // Nothing new was checked, so the old evidence stands.
		t.Proof.Merge = merge
		d.markDone(dossier, t, merge.Into+" has all of its work already")
	case merge.Into == "":
		t.Proof = passed
		d.deliver(dossier, t, doneReason(*t))
	default:
		t.Candidate.Passed = passed
		d.restate(t, fmt.Sprintf("%.12s has passed, and %s is about to move to it", merge.Commit, merge.Into))
	}
}

// landingFailed handles a landing run that has failed. A fault in the work goes back to the task's
// agent. Any other fault is retried, or given to a person.
func (d *draft) landingFailed(dossier fleet.Dossier, t *fleet.Task, v fleet.Verdict) {
	reviewed := dossier.Run.AgentStep() != nil
	switch {
	case v.Outcome != fleet.Cancelled && halveBatch(d, dossier, t, v):
	case v.Outcome == fleet.Blocked && !reviewed && CargoStops(*t):
		blockForCargo(d, t, fleet.GateLanding)
	case v.Outcome == fleet.Blocked && t.Candidate.Unread(dossier.Run.Merge.Head):
		t.Candidate.Approved = false
		d.block(t, fleet.GateReview, v)
	case v.Outcome == fleet.SetupFailed || v.Outcome == fleet.Cancelled:
		d.block(t, fleet.GateLanding, v)
	case reviewed && v.Outcome != fleet.Rejected:
		t.Candidate.ReviewErrors++
		v.Reason = "its review gave no verdict: " + v.Reason
		if t.Candidate.ReviewErrors >= maxReviewErrors || isFutile(*dossier.Run, v) {
			d.block(t, fleet.GateLanding, v)
		} else {
			d.queueAfter(t, backoff(t.Spec.Limits.Backoff, t.Candidate.ReviewErrors, d.Jitter), v.Reason)
		}
	case holdUndo(d, t, v):
	default:
		for _, mate := range d.othersInSet(dossier, *t) {
			d.sendBack(mate.Breaker, &mate.Task, v, dossier.Run.Clash)
			d.putTask(mate.Task)
		}
		d.sendBack(dossier.Breaker, t, v, dossier.Run.Clash)
	}
}

// sendBack gives a candidate back to whoever made it. That is a strike, unless it has only lost a race to its target.
func (d *draft) sendBack(b fleet.Breaker, t *fleet.Task, v fleet.Verdict, clash fleet.Clash) {
	lostRace := clash.Base != "" && !clash.Unheeded && t.Race.Lost < maxLostRaces
	t.Race.Since = time.Time{}
	t.Race.LostTo = cmp.Or(clash.Base, t.Race.LostTo)
	if lostRace {
		t.Race.Since = t.Candidate.Since
		t.Race.Lost++
	}
	into := t.Landing().Into
	fingerprint := Fingerprint(v, t.Work.Dir)
	if t.Spec.Part.OnFailure == fleet.Block && !lostRace {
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
		verdict := fleet.Verdict{Reason: over + "; its landing: " + v.Reason, Detail: v.Detail, Remedy: extendRemedy}
		d.block(t, fleet.GateBudget, verdict, fleet.OptionKeep)
	} else if lostRace {
		returnToAgent(t)
		d.queueAgain(t, fleet.ReasonAbout("it has lost a race, which is no strike", v.Reason))
	} else {
		d.strike(b, t, v, fingerprint)
	}
}

// AdvanceLanding takes a candidate that has passed one step further, by what was found of its
// target. Once the candidate is Moving, the caller moves the target and looks again.
func AdvanceLanding(m Moment, dossier fleet.Dossier, merge fleet.Merge, found fleet.Target) (fleet.Change, error) {
	d := m.draft()
	t := dossier.Task
	mates := matesOf(d, dossier, t)
	switch candidate := &t.Candidate; {
	case !candidate.Passed.Exists() || candidate.Passed.Merge != merge: // A person has acted on the task meanwhile.
		return d.done()
	case found.Has:
		markLanded(d, dossier, &t)
		d.putTask(t)
		return d.done()
	case found.Failure != nil:
		d.forgetPass(&t)
		d.block(&t, fleet.GateLanding, *found.Failure)
	case found.Moved:
		d.forgetPass(&t)
		d.queueAgain(&t, merge.Into+" has moved meanwhile, so it is merged and checked again")
	case len(mates) < len(candidate.Batch.Members):
		d.forgetPass(&t)
		d.queueAgain(&t, "a task has left its batch, so the rest are merged and checked again")
	case rejectedRider(dossier) != 0: // The next landing measures the cargo again, and stops whichever task brings that.
		d.forgetPass(&t)
		d.queueAgain(&t, fmt.Sprintf("its merge has the work of task %d, which was rejected meanwhile", rejectedRider(dossier)))
	case found.Hold != "" && (found.Hold != candidate.Hold || candidate.Moving):
		candidate.Hold = found.Hold
		candidate.Moving = false
		d.restate(&t, fmt.Sprintf("it has passed, and waits to land on %s, as %s", merge.Into, found.Hold))
		d.change.Raise = append(d.change.Raise, fleet.Alert{
			Key: holdAlertKey(t), Type: "landing_held", Priority: fleet.P2, Task: t.ID,
			Message: fmt.Sprintf("Task %d waits to land on %s, as %s. It lands once that checkout is clean, or on another branch.",
				t.ID, merge.Into, found.Hold),
		})
	case found.Hold != "" || candidate.Moving || t.Paused || dossier.Fleet.Pause != nil:
		return d.done()
	default:
		candidate.Moving = true
		d.restate(&t, fmt.Sprintf("moving %s from %.12s to %.12s", merge.Into, merge.Base, merge.Commit))
	}
	setMoving(d, mates, t.Candidate.Moving)
	d.putTask(t)
	return d.done()
}

package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// appraiseDone settles whether a task that is about to be done needs a person's review.
func appraiseDone(dossier fleet.Dossier, t *fleet.Task) {
	if t.State == fleet.TaskBlocked { // Only a person's answer makes a blocked task done.
		t.Appraisal = fleet.Appraisal{Ruling: t.Appraisal.Ruling, Seen: t.Work.Head}
		return
	}
	if t.Rejected() { // It has worked again since.
		t.Declined = false
	}
	due := worthReview(dossier, *t)
	t.Appraisal = fleet.Appraisal{Seen: t.Appraisal.Seen, Due: due, Reworked: due && (t.Rejected() || t.Appraisal.Reworked)}
}

func worthReview(dossier fleet.Dossier, t fleet.Task) bool {
	switch {
	case t.Proof.Merge.Into != "" || t.Pull.Number != 0 || t.Spec.Planning.On: // It has gone where a person asked.
		return false
	case len(t.OpenConcerns()) > 0, t.Rejected(), t.Appraisal.Reworked:
		return true
	case t.Parent != 0 || t.Spec.Part.Pipeline != 0 && len(dossier.Followers)+len(dossier.FarFollowers) > 0: // Another task takes it on.
		return false
	}
	return t.Prompted || t.HasCommits()
}

// noteSeen records that a person who replies to finished work has read it.
func noteSeen(d *draft, t *fleet.Task) {
	if d.Actor.Kind == fleet.ByPerson && (t.State == fleet.TaskDone || t.Unreviewed()) {
		t.Appraisal.Seen = t.Work.Head
	}
}

func refuseRejected(t fleet.Task) error {
	if !t.Rejected() {
		return nil
	}
	return fleet.Conflict.Errorf("task %d was rejected", t.ID).Try("`midwatch review %d --accept` takes that back", t.ID)
}

// DecisionsOn lists what a person can decide about a task's work now.
func DecisionsOn(t fleet.Task) []fleet.Decision {
	if t.State != fleet.TaskDone && !t.Unreviewed() {
		return nil
	}
	landed := t.State == fleet.TaskDone && t.Proof.Merge.Into != "" && !t.Undone.Happened() || t.Pull.State == fleet.PullMerged
	open := !landed && !t.Work.Cleaned && !t.Spec.Planning.On
	offerable := open && t.HasCommits() && !t.Rejected() && t.Pull.Number == 0
	possible := map[fleet.Decision]bool{
		fleet.DecideLand:   offerable || t.State == fleet.TaskBlocked,
		fleet.DecidePull:   offerable && !t.Spec.External,
		fleet.DecideAccept: open && (t.Unreviewed() || t.Rejected() || len(t.OpenConcerns()) > 0),
		fleet.DecideReply:  true,
		fleet.DecideReject: open && (!t.Rejected() || t.State == fleet.TaskBlocked),
	}
	return slices.DeleteFunc(fleet.Decisions(), func(d fleet.Decision) bool { return !possible[d] })
}

// MayDecide refuses a task with no finished work, and one whose branch's tip is not the commit that the person has read.
// That commit may be abbreviated, or empty if it is not known.
func MayDecide(a fleet.Actor, dossier fleet.Dossier, read, tip string) error {
	t := dossier.Task
	var refusal error
	switch {
	case t.State != fleet.TaskDone && !t.Unreviewed():
		refusal = fleet.Conflict.Errorf("task %d is %s, so it has no finished work to review", t.ID, t.State)
	case !strings.HasPrefix(tip, read):
		refusal = fleet.Conflict.Errorf("task %d has new work since you read it", t.ID).Try("read it again")
	}
	return cmp.Or(MayGovern(a, "review a task"), refusal, checkUnattended(dossier))
}

// Rule accepts or rejects finished work, which stays on its branch. The same ruling again changes nothing.
func Rule(m Moment, dossier fleet.Dossier, ruling fleet.Ruling, note string) (fleet.Change, error) {
	d := m.draft()
	t := dossier.Task
	reason := fmt.Sprintf("%s by %s", ruling, m.Actor)
	if note != "" {
		reason += ": " + text.Line(note, 1000)
	}
	switch {
	case t.State == fleet.TaskBlocked:
		passReviewGates(d, dossier, string(ruling), note)
		d.markDone(dossier, &t, reason)
	case t.Appraisal.Ruling == ruling:
		return d.done()
	case ruling == fleet.RulingRejected && !slices.Contains(DecisionsOn(t), fleet.DecideReject):
		d.refuse(fleet.Conflict.Errorf("task %d has landed, or has no branch, so there is nothing to reject", t.ID).
			Try("`midwatch land --undo %d` reverts a landing", t.ID))
	default:
		d.restate(&t, reason)
	}
	t.Appraisal = fleet.Appraisal{Ruling: ruling, Seen: t.Work.Head, Merged: t.Appraisal.Merged}
	t.Declined = t.Rejected()
	if t.Rejected() {
		stopFollowing(d, &t) // Or its pull request could still be merged unasked.
	} else {
		acceptConcerns(&t)
	}
	d.putTask(t)
	return d.done()
}

// RejectionAdvice says what else a rejection concerns, or nothing.
func RejectionAdvice(dossier fleet.Dossier) string {
	t := dossier.Task
	var followers []fleet.TaskID
	for _, f := range dossier.Followers {
		if !f.State.Finished() {
			followers = append(followers, f.ID)
		}
	}
	switch {
	case t.PullState() != "" && t.Pull.State != fleet.PullClosed:
		return fmt.Sprintf("the pull request of task %d is no longer followed, and is yours to close: %s", t.ID, t.Pull.URL)
	case len(followers) > 0:
		return fmt.Sprintf("task %s follows task %d, and cannot land with its work", text.List(followers), t.ID)
	}
	return ""
}

// LandingAdvice names the commits that would land with a task's own, or nothing.
func LandingAdvice(t fleet.Task) string {
	riders := prompt.Riders(t.Work.Cargo)
	if len(riders) == 0 {
		return ""
	}
	advice := fmt.Sprintf("with task %d, %s would get %s", t.ID, t.Work.Cargo.Into, strings.Join(riders, ", and "))
	if t.Work.Cargo.Rejected() != 0 {
		advice += ", so it will stop at a gate"
	}
	return advice
}

// passReviewGates answers the gates that hold work for its review. Any other gate must be answered by itself.
func passReviewGates(d *draft, dossier fleet.Dossier, answer, note string) {
	for _, gate := range d.gatesHolding(dossier.Gates, dossier.Task.ID) {
		if gate.Kind != fleet.GateReview && gate.Kind != fleet.GateConcern {
			d.refuse(fleet.Conflict.Errorf("gate %s holds task %d too", gate.ID, dossier.Task.ID).
				Try("`midwatch gate list` has its options"))
		}
		d.closeGate(gate, answer, note)
	}
}

// Approve lets work land that a gate holds for its review. Concerns must be accepted in so many words.
// Read is the commit that the person has read, if that is known.
func Approve(m Moment, dossier fleet.Dossier, read string, accept bool) (fleet.Change, error) {
	d := m.draft()
	t := dossier.Task
	if !accept {
		d.refuse(refuseConcerns(t))
	}
	for _, gate := range d.gatesHolding(dossier.Gates, t.ID) {
		if gate.Kind == fleet.GateReview { // Only that kind has named the riders.
			clearCargo(&t)
		}
	}
	passReviewGates(d, dossier, fleet.OptionApprove, "")
	approveCandidate(d, &t, read)
	d.unblock(dossier.Gates, &t, "approved by "+m.Actor.String())
	d.putTask(t)
	return d.done()
}

func approveCandidate(d *draft, t *fleet.Task, read string) {
	t.Candidate.Since = d.Now
	t.Candidate.Approved, t.Candidate.Read = true, read
	t.Appraisal = fleet.Appraisal{Seen: t.Work.Head}
	acceptConcerns(t)
}

// unreadVerdict stops a landing whose branch is no longer at the commit that was read.
func unreadVerdict(t fleet.Task, tip string) fleet.Verdict {
	return fleet.Verdict{
		Outcome: fleet.Blocked,
		Reason:  fmt.Sprintf("its branch has moved from %.12s, which you read, to %.12s", t.Candidate.Read, tip),
		Remedy:  fmt.Sprintf("`midwatch review %d` shows the change as it is now", t.ID),
	}
}

// Propose sends finished work to a pull request that it was not added with. Spec is the task's, with that request.
// A pull request gets the commit that has passed the checks, so that must still be the tip of the branch.
func Propose(m Moment, dossier fleet.Dossier, tip string, spec fleet.Spec, env string) (fleet.Change, error) {
	d := m.draft()
	t := dossier.Task
	d.refuse(refuseRejected(t))
	switch {
	case t.Pull.Number != 0:
		d.refuse(fleet.Conflict.Errorf("task %d has a pull request already: %s", t.ID, t.Pull.URL))
	case !slices.Contains(DecisionsOn(t), fleet.DecidePull):
		d.refuse(fleet.Conflict.Errorf("task %d has no unmerged branch of midwatch's to open a pull request with", t.ID))
	case tip != t.Work.Head:
		d.refuse(fleet.Conflict.Errorf("the branch of task %d has moved since its checks, so a pull request would differ from it", t.ID).
			Try("`midwatch reply %d TEXT` has it go on from there; or push the branch yourself", t.ID))
	}
	passReviewGates(d, dossier, string(fleet.DecidePull), "")
	t.Spec, t.Env = spec, env
	t.Spec.Landing, t.Asked = fleet.Landing{}, fleet.Landing{}
	t.Declined = false
	t.Appraisal = fleet.Appraisal{Seen: t.Work.Head}
	t.Candidate = fleet.Candidate{}
	t.Pull.Due = t.Work.Head
	d.awaitPull(&t, m.Actor.String()+" asked for a pull request")
	d.putTask(t)
	return d.done()
}

// FoundMerged records that a branch has got some done tasks' work in another way than by their own landings. Such work
// needs no review any more.
func FoundMerged(m Moment, tasks []fleet.Task, how fleet.Merged) fleet.Change {
	d := m.draft()
	for _, t := range tasks {
		if t.State == fleet.TaskDone && !t.Rejected() {
			t.Appraisal = fleet.Appraisal{Ruling: t.Appraisal.Ruling, Seen: t.Work.Head, Merged: how}
			d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: "its work has been " + how.String()})
			d.putTask(t)
		}
	}
	return d.change
}

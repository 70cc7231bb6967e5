package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// Feedback counts as dealt with, and its round is counted, only once the task is done again. Until a run has begun, a
// round can therefore be replaced or withdrawn and leave no trace.

// maxTaken bounds how often others may overtake one round's push, since each time costs a run of the checks.
const maxTaken = 10

// due returns 1 for each kind of feedback that is ripe for a round.
func (w *pullWatch) due() (due fleet.Rounds) {
	f, quiet := w.follow, w.task.Spec.Following.Quiet
	if w.agentless() == "" && len(w.failures) > 0 && (w.facts.CI != CIPending || w.stood(f.Pending, slowCI)) {
		due.CI = 1
	}
	if w.agentless() == "" && w.stood(f.Comments, quiet) {
		due.Review = 1
	}
	if !w.task.Work.Cleaned && (w.stood(f.Conflict, quiet) || f.Behind) {
		due.Conflict = 1
	}
	return due
}

// offerRound begins a round for all that is due. A kind that has had its rounds is left out, so that it holds up no
// other, and goes to a gate once nothing else is due.
func (w *pullWatch) offerRound() {
	due := w.due()
	if due != (fleet.Rounds{}) {
		fetched := w.facts.Fetched
		if fetched == nil || fetched.Head != w.facts.Head { // Someone has pushed just now, so the facts are old.
			w.troubleStands(fleet.TroubleBranch)
			return
		}
		due = w.feasible(due, *fetched)
	}
	allowed, spent := w.splitByLimit(due)
	switch over := overspent(*w.task, fleet.Usage{}); {
	case due == fleet.Rounds{}:
		if w.roundHeld() && w.facts.CI != CIPending && w.follow.Comments.Key == "" { // It is not just being rerun, or added to.
			w.follow.Feedback = nil
			abandonRound(w.d, w.dossier, w.task, "its pull request no longer needs its agent")
		}
	case allowed == fleet.Rounds{}:
		limit := text.Count(w.task.Spec.Following.Rounds, "round")
		w.holdRound(spent, fleet.GateRounds, "its agent has had "+limit+" for that already",
			"continue gives it as many again, and stop leaves the pull request to you")
	case over != "":
		w.holdRound(allowed, fleet.GateBudget, over, extendRemedy)
	default:
		w.recordFeedback(allowed)
		w.d.reopen(w.dossier, w.task, withdrawn, "", w.follow.Feedback.Reason)
	}
}

// troubleStands keeps an alert open that these facts say nothing about.
func (w *pullWatch) troubleStands(kind fleet.PullTrouble) {
	if slices.Contains(w.follow.Alerted, kind) {
		w.trouble(kind, "is as before")
	}
}

// feasible returns the part of what is due that a run could do, and leaves the rest to a person.
func (w *pullWatch) feasible(due fleet.Rounds, fetched fleet.Fetched) fleet.Rounds {
	t := w.task
	switch {
	case fetched.Rewritten: // A merge would bring back whatever the rewrite was meant to remove.
		const format = "needs more work, but someone has rewritten its branch, and midwatch never forces a push. " +
			"Set %s to the forge's commit here, and `midwatch reply %d TEXT` goes on from that"
		w.trouble(fleet.TroubleBranch, fmt.Sprintf(format, t.Work.Branch, t.ID))
		return fleet.Rounds{}
	case fetched.CheckedOut != "":
		w.trouble(fleet.TroubleBranch, "needs more work, which waits until its branch is no longer checked out in "+fetched.CheckedOut)
		return fleet.Rounds{}
	case due.Conflict == 0:
	case fetched.HasBase:
		due.Conflict = 0
		w.follow.Behind = false
		if w.stood(w.follow.Conflict, forgeLag) {
			w.trouble(fleet.TroubleBranch, "cannot be merged, says the forge, though it has all of "+fetched.Base)
		}
	case !t.Prompted && !fetched.Clean:
		due.Conflict = 0
		w.trouble(fleet.TroubleBranch, fmt.Sprintf("must have %s merged in, and %s", fetched.Base, w.agentless()))
	}
	return due
}

// splitByLimit divides what is due into the kinds that may have another round, and those that may not.
func (w *pullWatch) splitByLimit(due fleet.Rounds) (allowed, spent fleet.Rounds) {
	split := func(due, had int) (allowed, spent int) {
		if limit := w.task.Spec.Following.Rounds; limit > 0 && had >= limit {
			return 0, due
		}
		return due, 0
	}
	had := w.follow.Rounds
	allowed.CI, spent.CI = split(due.CI, had.CI)
	allowed.Review, spent.Review = split(due.Review, had.Review)
	allowed.Conflict, spent.Conflict = split(due.Conflict, had.Conflict)
	return allowed, spent
}

// holdRound readies a round and puts a gate before it, so that any answer which lets the task run begins that round.
func (w *pullWatch) holdRound(kinds fleet.Rounds, kind fleet.GateKind, why, remedy string) {
	t, held := w.task, w.follow.Feedback
	wasHeld := w.roundHeld()
	w.recordFeedback(kinds)
	feedback := w.follow.Feedback
	if wasHeld {
		if sameFeedback(*held, *feedback) { // The stored words may be masked, and so differ from new ones.
			w.follow.Feedback = held
		}
		return
	}
	reason := feedback.Reason + ", but " + why
	w.d.block(t, kind, fleet.Verdict{Reason: reason, Detail: t.Pull.URL, Remedy: remedy})
	w.d.recallFollowers(w.dossier)
}

func sameFeedback(a, b fleet.Feedback) bool {
	return a.Head == b.Head && slices.Equal(a.Take, b.Take) && slices.Equal(a.Failures, b.Failures) && slices.Equal(a.Comments, b.Comments)
}

// recordFeedback gives the task some kinds of feedback for its next run.
func (w *pullWatch) recordFeedback(kinds fleet.Rounds) {
	t, fetched := w.task, *w.facts.Fetched
	feedback := fleet.Feedback{Counts: kinds, AfterRun: t.Runs, Head: fetched.Head, BaseTip: fetched.BaseTip}
	var reasons, words []string
	if kinds.CI > 0 {
		var jobs []string
		for _, job := range w.failures {
			feedback.Failures = append(feedback.Failures, job.Key)
			jobs = append(jobs, job.Job)
		}
		reasons = append(reasons, "fails CI in "+text.Line(text.List(jobs), 200))
		words = append(words, prompt.FailedCI(w.failures))
	}
	if kinds.Review > 0 {
		comments := prompt.OneBatch(w.comments)
		for _, c := range comments {
			feedback.Comments = append(feedback.Comments, c.ID)
		}
		for _, thread := range prompt.Threads(comments) {
			feedback.Threads = append(feedback.Threads, fleet.Answer{Thread: thread[0].Thread, Key: thread[len(thread)-1].ID})
		}
		reasons = append(reasons, "has "+text.Count(len(comments), "new comment"))
		words = append(words, prompt.Comments(comments))
	}
	if fetched.Foreign {
		feedback.Take = append(feedback.Take, fleet.Taken{Commit: fetched.Head})
	}
	// CI may have run on a merge with the base, and only that would then fail here too.
	if kinds.Conflict > 0 || kinds.CI > 0 && fetched.Clean && !fetched.HasBase {
		feedback.Take = append(feedback.Take, fleet.Taken{Commit: fetched.BaseTip, Base: fetched.Base})
	}
	if kinds.Conflict > 0 {
		reasons = append(reasons, "must have "+fetched.Base+" merged in")
	}
	if fetched.Clean && len(words) > 0 { // The agent is not there for the merge.
		feedback.Counts.Conflict = 0
	}
	feedback.OnlyBase = len(words) == 0 && fetched.Head == t.Pull.Pushed && t.Work.Head == t.Pull.Pushed
	feedback.Reason = "its pull request " + strings.Join(reasons, ", and ")
	if len(words) > 0 {
		feedback.Words = prompt.FromPull(t.Pull.URL, words...)
	}
	w.follow.Feedback = &feedback
	resetFailures(t)
	returnToAgent(t)
	t.Work.Kept = ""
}

// PullOvertaken handles a push that the forge has refused because others have pushed first. If the pull request is
// followed, another run takes their commits in. Otherwise it is PullFailed, as it is if either side has given up commits,
// which a merge would bring back.
func PullOvertaken(m Moment, dossier fleet.Dossier, commit string, fetched fleet.Fetched, f PullFailure) (fleet.Change, error) {
	t := dossier.Task
	onlyAdded := fetched.Foreign && !fetched.Rewritten && !fetched.Dropped
	switch {
	case fetched.Rewritten:
		f.Reason = "someone has rewritten its branch on the forge, and a merge would bring back what they removed"
		f.Remedy = fmt.Sprintf("set %s to the forge's commit here, and `midwatch reply %d TEXT` goes on from that", t.Work.Branch, t.ID)
	case fetched.Dropped:
		f.Reason = fmt.Sprintf("its branch has dropped %.12s, which was pushed, and midwatch never forces a push", t.Pull.Pushed)
		f.Remedy = fmt.Sprintf("to drop that on the forge too, force-push %s yourself, and retry", t.Work.Branch)
	}
	if !t.PullDue() || t.Pull.Due != commit || !t.Followed() || !onlyAdded || len(t.ToTake()) >= maxTaken {
		return PullFailed(m, dossier, commit, f)
	}
	d := m.draft()
	feedback := fleet.Feedback{AfterRun: t.Runs}
	if earlier := t.Pull.Follow.Feedback; earlier != nil {
		feedback = *earlier
	}
	feedback.Reason = "others have pushed to its pull request, so their commits are taken in first"
	feedback.Take = append(slices.Clip(feedback.Take), fleet.Taken{Commit: fetched.Head})
	feedback.BaseTip = fetched.BaseTip
	feedback.OnlyBase = false
	t.Pull.Follow.Feedback = &feedback
	dropCandidate(&t)
	t.Wait = fleet.Wait{}
	d.requeue(&t, feedback.Reason)
	d.putTask(t)
	return d.done()
}

// onlyForRound reports whether a run has feedback to deal with, and no new word from a person. Its last message is about
// that feedback, and so does not replace the task's account of its work.
func onlyForRound(t fleet.Task, run fleet.Run) bool {
	return t.Pull.Follow.Feedback != nil && run.Told == t.Told
}

// needsNoAgent reports whether a round's run has nothing to do but to check the merges that midwatch has made.
// A bare command is never run again for a round: it would only make its change twice.
func needsNoAgent(t fleet.Task, run fleet.Run, unmerged []string) bool {
	if !onlyForRound(t, run) || run.AgentStep() != nil {
		return false
	}
	feedback := t.Pull.Follow.Feedback
	return !t.Prompted || len(unmerged) == 0 && t.Setback == "" && (feedback.Words == "" || feedback.Told)
}

// mergeFailedChecks reports whether a run's only fault is in midwatch's own merges, which the agent has yet to hear of.
func mergeFailedChecks(t fleet.Task, run fleet.Run, v fleet.Verdict) bool {
	return t.Pull.Follow.Feedback != nil && t.Prompted && run.AgentStep() == nil && run.ByHand == "" && v.Outcome == fleet.CheckFailed
}

// rememberRound keeps what a run's agent has heard of a round, and what it has said to each thread.
func rememberRound(t *fleet.Task, run fleet.Run) {
	if t.Pull.Follow.Feedback == nil || t.Pull.Follow.Feedback.AfterRun >= run.ID.Number {
		return
	}
	feedback := *t.Pull.Follow.Feedback
	heard := run.AgentStep() != nil && (run.Answered || run.Adapter == fleet.Plain)
	feedback.Told = feedback.Told || heard
	feedback.OnlyBase = feedback.OnlyBase && run.AgentStep() == nil && run.ByHand == ""
	if v := run.Verdict; heard && (v.Outcome == fleet.Success || v.Outcome == fleet.CheckFailed) {
		feedback.Threads = prompt.ReadAnswers(feedback.Threads, v.Result)
		feedback.Said = text.Line(lastParagraph(v.Result), 300)
	}
	t.Pull.Follow.Feedback = &feedback
}

// completeRound ends the round of a task whose work is in its pull request.
func completeRound(d *draft, t *fleet.Task) {
	if !t.Spec.Following.On { // A retry may have turned it off.
		endFollowing(d, t)
	}
	f := &t.Pull.Follow
	feedback := f.Feedback
	f.Feedback = nil
	if feedback == nil || t.Proof.Commit != t.Pull.Pushed && t.Proof.Commit != feedback.Head {
		return
	}
	if feedback.Told {
		f.Rounds.CI += feedback.Counts.CI
		f.Rounds.Review += feedback.Counts.Review
		f.Rounds.Conflict += feedback.Counts.Conflict
	}
	if slices.ContainsFunc(feedback.Take, func(c fleet.Taken) bool { return c.Base != "" }) {
		f.Behind = false
	}
	changed := t.Proof.Commit != feedback.Head
	if !changed && f.Head.Key == feedback.Head && len(feedback.Failures) > 0 {
		f.Failures, f.Said = slices.Concat(f.Failures, feedback.Failures), feedback.Said
	}
	f.Heard = slices.Concat(f.Heard, feedback.Comments)
	for _, answer := range feedback.Threads {
		answer.Text = prompt.ThreadAnswer(*t, answer.Text, changed)
		f.Answers = append(slices.Clip(f.Answers), answer)
	}
}

// abandonRound makes a task done in the middle of a round, with the evidence that it had.
func abandonRound(d *draft, dossier fleet.Dossier, t *fleet.Task, reason string) {
	d.evict(dossier, t, fleet.Interrupted, reason)
	d.withdrawFromGates(dossier.Gates, t.ID, withdrawn, "")
	if !t.State.CanMove(fleet.TaskDone) {
		d.markBlocked(t, reason)
	}
	if t.Work.Head != t.Pull.Pushed || t.Live {
		reason += "; what was not pushed stays on its branch"
	}
	resetFailures(t)
	d.markDone(dossier, t, reason)
}

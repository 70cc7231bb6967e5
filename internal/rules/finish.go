package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// Finish returns the journal's change together with the end of its run, whose processes are gone, and
// with what becomes of its task. A run that was evicted ends without moving the task.
func (j *Journal) Finish(dossier fleet.Dossier, v fleet.Verdict) (fleet.Change, error) {
	d := j.d
	t := j.task
	run := j.run
	v = unlessAsked(run, v)
	if run.Stop != nil {
		v = fleet.Verdict{Outcome: run.Stop.Outcome, Reason: run.Stop.Reason, Result: v.Result, Flaw: v.Flaw}
	}
	v = judgeConversation(t, run, unlessOutage(d, &dossier, &t, run, v))
	run.Verdict = v
	run.EndedAt = d.Now
	run.Pulse = fleet.Pulse{}
	dossier.Task = t
	dossier.Run = &run
	if v.Outcome == fleet.Success {
		d.moveRun(&run, fleet.RunDone, v.Reason)
	} else {
		d.moveRun(&run, fleet.RunFailed, fmt.Sprintf("%s: %s", v.Outcome, strings.TrimPrefix(v.Reason, string(v.Outcome)+": ")))
	}
	d.putRun(run)

	t.Live = false
	if tornDown(run) && t.Work.Tree == fleet.TreeSetUp {
		t.Work.Tree = fleet.TreeCreated
	}
	t.Spent = t.Spent.Plus(run.Usage)
	if !run.ID.Lands() && t.Restart == "" {
		rememberRun(&t, run)
	}
	noteWindows(&dossier.Account, run, j.newWindows(), d.Now)
	creditAccounts(d, &dossier, run)
	if run.Epoch == t.Epoch {
		d.applyVerdict(&dossier, &t, v)
	}
	d.putTask(t)
	if run.Account != "" {
		d.change.Accounts = append(d.change.Accounts, dossier.Account)
	}
	if run.Agent != fleet.Plain {
		d.change.Accounts = append(d.change.Accounts, dossier.Agent)
	}
	return d.done()
}

// unlessAsked returns v, or Blocked for a run that has asked a question. The work of such a run is
// unfinished, and the way that it exited is no fault.
func unlessAsked(run fleet.Run, v fleet.Verdict) fleet.Verdict {
	if run.Asked == "" || v.Outcome.Refused() || v.Outcome == fleet.OverBudget {
		return v
	}
	return fleet.Verdict{Outcome: fleet.Blocked, Reason: "it asks: " + run.Asked, Result: v.Result, Flaw: v.Flaw}
}

// creditAccounts records what a run has proved of its account and its agent: that they work.
func creditAccounts(d *draft, dossier *fleet.Dossier, run fleet.Run) {
	succeeded := run.Verdict.Outcome == fleet.Success && run.AgentStep() != nil // A clean merge needs no agent.
	if !succeeded && !run.Answered {
		return
	}
	noteAnswer(d, &dossier.Account, run)
	noteAnswer(d, &dossier.Agent, run)
	if succeeded {
		dossier.Account.LastSuccess = d.Now
		dossier.Account.StallCharge = fleet.Charge{}
		dossier.Account.Unmetered = len(run.Windows)+len(dossier.Account.Windows.Known(d.Now)) == 0
	}
}

// rememberRun keeps what the task's next run must know of this one.
func rememberRun(t *fleet.Task, run fleet.Run) {
	v := run.Verdict
	t.Conversation = conversationAfter(t.Conversation, run)
	if len(t.Spec.Agent.Accounts) > 1 && v.Outcome.Refused() && !run.Resumed && !run.Answered {
		t.Conversation = fleet.Conversation{} // It has nothing in it, and would tie the task to the account that refuses.
	}
	rememberRound(t, run)
	if v.Result != "" && !onlyForRound(*t, run) {
		t.Result = v.Result
	}
	if v.Outcome == fleet.Success && run.ByHand == "" {
		t.Told = run.Told
	}
	turnedAway := v.Outcome.Refused() || v.Outcome == fleet.Interrupted || v.Outcome == fleet.Failed && run.Adapter != fleet.Plain
	switch {
	case v.Outcome == fleet.Success:
		setSetback(t, "")
	case mergeFailedChecks(*t, run, v):
		setSetback(t, prompt.MergeSetback(v))
	case run.AgentStep() == nil && run.ByHand == "" || v.Flaw == fleet.Forgotten:
		// No agent has heard the earlier setback yet.
	case !run.Answered && turnedAway && t.Setback != "":
		// The model never got to read the earlier setback.
	default:
		setSetback(t, prompt.Setback(v))
	}
}

// applyVerdict moves the task on from a run's verdict.
func (d *draft) applyVerdict(dossier *fleet.Dossier, t *fleet.Task, v fleet.Verdict) {
	if v.Outcome != fleet.Lost {
		t.Losses = 0
	}
	if dossier.Run.Answered || !v.Outcome.Refused() {
		resetRefusals(t)
	}
	run := *dossier.Run
	then := v.Outcome.Traits().Then
	over := overspent(*t, fleet.Usage{})
	switch {
	case then == fleet.ThenPass && run.ID.Lands():
		d.landingPassed(*dossier, t)
	case then == fleet.ThenPass:
		d.succeed(*dossier, t)
	case then == fleet.ThenBudgetGate:
		d.block(t, fleet.GateBudget, v)
	case run.ByHand != "" && then != fleet.ThenRerun && !t.Spec.External:
		t.ByHand = ""
		v.Remedy = cmp.Or(v.Remedy, "accept takes it as it is, without its checks; "+takeoverRemedy(*t))
		d.block(t, fleet.GateTakeover, v, fleet.OptionAccept)
	case v.Outcome == fleet.Blocked && run.Asked != "" && over == "":
		d.awaitAnswer(*dossier, t, v)
	case v.Outcome == fleet.Interrupted && run.Owed > run.Told && over == "":
		d.queueAgain(t, "a reply waits for its agent")
	case then == fleet.ThenGate && !run.ID.Lands() && run.Asked == "":
		d.block(t, fleet.GateFailure, v)
	case over != "" && !run.ID.Lands():
		d.block(t, fleet.GateBudget, fleet.Verdict{Reason: over + "; its last run: " + v.Reason, Detail: v.Detail, Remedy: extendRemedy})
	default:
		d.handleFailure(dossier, t, v)
	}
}

// handleFailure answers a failure that another run might avoid: with a pause, a new run, a fix or a strike.
func (d *draft) handleFailure(dossier *fleet.Dossier, t *fleet.Task, v fleet.Verdict) {
	run := *dossier.Run
	if v.Outcome.Refused() {
		if handleRefusal(d, &dossier.Account, *dossier, t, v) {
			d.holdIfAsked(*dossier, t)
			return
		}
		v.Reason += whileOthersSucceed
	}
	switch {
	case v.Outcome.Traits().Then == fleet.ThenRerun:
		d.handleLoss(t, v)
	case run.ID.Lands():
		d.landingFailed(*dossier, t, v)
	case lostTurn(run, v) != "":
		d.queueAgain(t, lostTurn(run, v))
	case mergeFailedChecks(*t, run, v):
		d.queueAgain(t, fleet.ReasonAbout("what midwatch has merged for it does not pass, which is no strike", v.Reason))
	case isFutile(run, v):
		handleFutile(d, dossier, t, v)
	case cmp.Or(t.Spec.Part.OnFailure, fleet.Retry) != fleet.Retry && findsFault(run, v):
		d.handleFindings(*dossier, t, v)
	case run.AsBase && !t.Base.Excused && v.Outcome == fleet.CheckFailed && holdForBase(d, dossier.Repo, t, v):
	case blameAgent(d, dossier, t, v): // The task waits for its agent's probe, with no strike.
	default:
		if t.Spec.Part.OnFailure == fleet.Block { // A person has seen the old findings, which would block the task again.
			t.Findings = ""
		}
		d.strike(dossier.Breaker, t, v, Fingerprint(v, t.Work.Dir))
		if isStall(run, v) {
			dossier.Account.StallCharge = fleet.Charge{Run: run.ID, Strikes: 1}
		}
	}
	d.holdIfAsked(*dossier, t)
}

// holdIfAsked keeps a task from its next run while the question of its last run is open.
func (d *draft) holdIfAsked(dossier fleet.Dossier, t *fleet.Task) {
	if gates := d.gatesHolding(dossier.Gates, t.ID); t.State == fleet.TaskReady && len(gates) > 0 {
		d.markBlocked(t, heldBy(gates[0]))
	}
}

func (d *draft) awaitAnswer(dossier fleet.Dossier, t *fleet.Task, v fleet.Verdict) {
	if len(d.gatesHolding(dossier.Gates, t.ID)) > 0 {
		d.markBlocked(t, v.Reason)
	} else {
		d.queueAgain(t, "its question has been answered")
	}
}

// succeed finishes a task whose run has passed, or offers its work.
func (d *draft) succeed(dossier fleet.Dossier, t *fleet.Task) {
	landed := t.Proof.Merge
	concerns := dossier.Run.Concerns
	if changedNothing(*t, *dossier.Run) && len(concerns) == 0 {
		concerns = []fleet.Concern{emptyConcern(*t)}
	}
	raiseConcerns(d, t, concerns)
	t.Base.Alike = false
	t.Proof = proofOf(*t, *dossier.Run, t.Work.Head)
	t.ByHand = ""
	if !t.Proof.Waived {
		t.Findings = ""
	}
	if landed.Head == t.Work.Head { // Nothing has been added since the last landing.
		t.Proof.Merge = landed
	}
	if !holdIfEmpty(d, dossier, t) {
		passOn(d, dossier, t, doneReason(*t))
	}
}

// passOn takes work that has passed to its landing, its pull request, or done.
func passOn(d *draft, dossier fleet.Dossier, t *fleet.Task, reason string) {
	if t.Landing().Asked() {
		t.Candidate = fleet.Candidate{Since: cmp.Or(t.Race.Since, d.Now)}
		d.offer(t, reason)
	} else {
		d.deliver(dossier, t, reason)
	}
}

func proofOf(t fleet.Task, run fleet.Run, commit string) fleet.Proof {
	var worker string
	if run.ID.Lands() || t.Spec.External {
		worker = t.Proof.Worker
	}
	var counts fleet.TrialKind // If the commit was checked by itself, those checks are the evidence.
	if slices.ContainsFunc(run.Trials, func(trial fleet.Trial) bool { return trial.Kind == fleet.TrialFresh }) {
		counts = fleet.TrialFresh
	}
	checks := slices.DeleteFunc(slices.Clone(run.Steps), func(s fleet.Step) bool {
		return s.Kind != fleet.StepCheck || s.Doubt != nil || s.Trial != counts
	})
	return fleet.Proof{
		Run: run.ID, Commit: commit, Checks: checks, Waived: run.ByHand == fleet.Unchecked,
		Worker: worker, Merge: run.Merge,
	}
}

// markDone is the only way into the done state, so every done task has its evidence.
func (d *draft) markDone(dossier fleet.Dossier, t *fleet.Task, reason string) {
	if !t.Proof.Exists() {
		d.refuse(fleet.Conflict.Errorf("task %d has never passed its checks, so it cannot be done", t.ID))
	}
	for _, mate := range d.othersInSet(dossier, *t) {
		other := mate.Task
		other.Proof = t.Proof
		other.Candidate = fleet.Candidate{}
		d.moveTask(&other, fleet.TaskValidating, fmt.Sprintf("its set, led by task %d, has had its turn", t.ID))
		d.markDone(mate, &other, reason)
		d.putTask(other)
	}
	completeRound(d, t)
	appraiseDone(dossier, t)
	d.forgetPass(t)
	setSetback(t, "")
	dropCandidate(t)
	dropOrders(t)
	t.Rejections = 0
	d.moveTask(t, fleet.TaskDone, reason)
	resetBreaker(d, dossier.Breaker, fmt.Sprintf("task %d succeeded", t.ID))
	d.releaseFollowers(dossier)
}

func doneReason(t fleet.Task) string {
	switch changes := t.Work.Changes; {
	case t.Proof.Waived && t.Findings != "":
		return "it failed, and a person has overruled that"
	case t.Spec.Planning.On:
		return "its plan is ready"
	case t.Spec.Part.ReadOnly && !t.Proof.Waived:
		return "passed"
	case changes == nil:
		return "finished"
	case changes.Files == 0 && t.Work.Kept != "" && !t.Spec.Keep:
		return "finished with no changes on its branch; its workspace stays, as " + t.Work.Kept
	case changes.Files == 0 && t.Work.Ignored != nil && t.Work.Kept == "":
		return "finished with no changes on its branch; what it made in ignored files is kept in " + t.Work.Ignored.KeptIn
	case changes.Files == 0:
		return "finished with no changes"
	default:
		return "finished: " + changes.String()
	}
}

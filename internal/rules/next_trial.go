package rules

import (
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// Once a run's own steps are over, it may hold trials. Each takes some commit through setup and the checks in a scratch
// workspace, to learn what the run's own workspace cannot tell.

// prover takes a run from its own verdict, through its trials, to its last.
type prover struct{ j *Journal }

// begin follows the run's own steps. fresh is why its commit must be tried by itself, if it must.
func (p prover) begin(fresh string) Action {
	j := p.j
	j.edited = true
	j.run.Stage = fleet.StageExamining
	if fresh != "" && j.passing() {
		p.plan(fleet.Trial{Kind: fleet.TrialFresh, Commit: j.task.Work.Head, Why: fresh})
	}
	return p.examine()
}

// plan adds a trial, unless there are no checks to hold it with.
func (p prover) plan(trial fleet.Trial) {
	if j := p.j; len(j.spec().Checks) > 0 && j.run.ByHand != fleet.Unchecked {
		j.run.Trials = append(j.run.Trials, trial)
	}
}

// examine asks what decides the other trials: what a change that has passed does to its tests, or what is known of the base
// of one that has failed.
func (p prover) examine() Action {
	j := p.j
	work := j.task.Work
	switch check := failedCheck(j.run); {
	case j.run.Stop != nil || j.task.Spec.ReadOnly():
	case j.passing() && work.Head != work.Start:
		return Action{Kind: DoExamine}
	case check > 0 && j.run.Verdict.Outcome == fleet.CheckFailed && !j.run.ID.Lands():
		key := baseKey(j.task, check)
		if known := j.task.Base.Result; known.Key == key {
			compareWithBase(j, known)
			break
		}
		if work.Changes != nil && work.Changes.Files == 0 && work.Ignored == nil { // It was the base that was checked.
			own := fleet.Trial{Kind: fleet.TrialBase, Check: check, Verdict: j.run.Verdict}
			compareWithBase(j, baseResult(j, own))
			break
		}
		return Action{Kind: DoRecallBase, Base: fleet.BaseResult{Key: key, At: j.task.Base.Since}}
	}
	return p.try(Result{})
}

func (p prover) afterExamine(last Result) Action {
	j, found := p.j, last.Examination
	switch {
	case j.shouldRetry(last.Failure):
		return retry(last.Failure)
	case last.Failure != nil && j.passing():
		j.run.Verdict = j.overrule(gitVerdict(fleet.Blocked, "its change could not be examined", last.Failure.Err))
	case last.Failure == nil:
		j.run.Concerns = append(j.run.Concerns, found.Concerns...)
		if len(found.Suspects) > 0 && !slices.Contains(j.task.Spec.Waive, fleet.ConcernChecks) {
			why := "its work changes " + text.List(found.Suspects)
			p.plan(fleet.Trial{Kind: fleet.TrialBaseTests, Commit: found.AsInBase, Why: why, Files: found.Suspects, Digest: found.Digest})
		}
	}
	return p.try(Result{})
}

func (p prover) afterRecall(last Result) Action {
	j := p.j
	if last.Base.Key != "" {
		compareWithBase(j, last.Base)
	} else {
		p.plan(fleet.Trial{Kind: fleet.TrialBase, Commit: j.task.Work.Start, Why: "a check has failed", Check: failedCheck(j.run)})
	}
	return p.try(Result{})
}

// try takes the trials in order.
func (p prover) try(last Result) Action {
	j := p.j
	if j.run.Stage != fleet.StageTrying {
		j.edited = true
		j.run.Stage = fleet.StageTrying
	}
	trial := j.run.Trial()
	switch {
	case trial == nil:
		return p.conclude()
	case trial.Stage == fleet.TrialPlanned && (j.run.Stop != nil || trial.Kind != fleet.TrialBase && !j.passing()):
		return Action{Kind: DoEndTrial} // An earlier daemon may have checked it out.
	case trial.Stage == fleet.TrialPlanned:
		return Action{Kind: DoCheckOut, Commit: trial.Commit}
	case trial.Stage == fleet.TrialChecking:
		v, pending := j.round().all(last)
		if pending != nil {
			return *pending
		}
		p.decide(trial, v)
	}
	if pending := j.round().tearDown(); pending != nil {
		return *pending
	}
	return Action{Kind: DoEndTrial, Base: baseResult(j, *trial)}
}

func (p prover) decide(trial *fleet.Trial, v fleet.Verdict) {
	p.j.edited = true
	trial.Stage, trial.Verdict = fleet.TrialWindingUp, v
}

var trialPurposes = map[fleet.TrialKind]string{
	fleet.TrialFresh:     "checking %.12s again, in a fresh checkout, since %s",
	fleet.TrialBaseTests: "checking again with the tests as they were in the base (%.12s), since %s",
	fleet.TrialBase:      "checking the base commit %.12s, since %s",
}

func (p prover) afterCheckOut(last Result) Action {
	j := p.j
	trial := j.run.Trial()
	switch f := last.Failure; {
	case j.shouldRetry(f):
		return retry(f)
	case f != nil:
		p.decide(trial, gitVerdict(fleet.SetupFailed, "it could not be checked out", f.Err))
	default:
		trial.Stage = fleet.TrialChecking
		j.Note(fmt.Sprintf(trialPurposes[trial.Kind], trial.Commit, trial.Why))
	}
	return p.try(last)
}

// afterTrial draws the consequences of a trial whose workspace is gone.
func (p prover) afterTrial(last Result) Action {
	j := p.j
	trial := j.run.Trial()
	if last.Failure != nil {
		j.Warn("the scratch workspace of a second round of checks could not be removed: " + text.Line(last.Failure.Err.Error(), 300))
	}
	switch v := trial.Verdict; {
	case trial.Kind == fleet.TrialBase:
		if result := last.Of.Base; result.Key != "" {
			compareWithBase(j, result)
		}
	case v.Outcome == "" || v.Outcome == fleet.Success || !j.passing():
	case v.Outcome.Traits().Blame == fleet.BlameOutside || v.Outcome == fleet.Blocked: // It says nothing of the work.
		j.run.Verdict = j.overrule(v)
	case trial.Kind == fleet.TrialFresh:
		j.run.Verdict = j.overrule(notByItself(j.task, *trial))
	default:
		j.run.Concerns = append(j.run.Concerns, fleet.Concern{
			Kind: fleet.ConcernChecks, Message: "passes only with its own changes to " + text.List(trial.Files),
			Files: trial.Files, Digest: trial.Digest,
		})
	}
	j.edited = true
	trial.Stage = fleet.TrialEnded
	return p.try(Result{})
}

// notByItself is the verdict on work that has passed in its workspace, and whose commit has not.
func notByItself(t fleet.Task, trial fleet.Trial) fleet.Verdict {
	v := trial.Verdict
	advice := "The checks passed in the workspace, but " + trial.Why + "."
	if t.Work.Ignored != nil {
		advice += " " + prompt.Ignored(*t.Work.Ignored)
	}
	return fleet.Verdict{
		Outcome: fleet.CheckFailed, Detail: text.Paragraphs(advice, v.Detail),
		Reason: fmt.Sprintf("in a fresh checkout of its commit, %s; %s", v.Reason, trial.Why),
	}
}

// conclude follows the last trial. The workspace goes only if the task is done and git has all of it.
func (p prover) conclude() Action {
	j := p.j
	if j.run.ID.Lands() {
		return dismantle(j.run.Verdict)
	}
	work := j.task.Work
	switch {
	case !finishesTask(j.task, j.run, j.run.Verdict):
		work.Kept = ""
	case work.Kept == "":
		work.Tree = fleet.TreeAbsent
	}
	j.setWork(work)
	j.run.Stage = fleet.StageReleasing
	return j.complete(Result{})
}

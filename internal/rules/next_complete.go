package rules

import (
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// complete takes a run whose agent has ended through its stages: saving, checking and releasing.
// A task that works in place has no worktree to save or release.
func (j *Journal) complete(last Result) Action {
	switch {
	case j.task.Spec.Place.InPlace:
		v, pending := j.check(last)
		if pending != nil {
			return *pending
		}
		return j.windUp(v)
	case j.run.Stage == fleet.StageSaving:
		spec, passing := j.task.Spec, j.passing()
		merges := spec.Part.Merge || len(j.task.ToTake()) > 0
		return Action{
			Kind: DoSave, Stage: passing && !spec.ReadOnly(), CheckMerge: passing && merges, ReadPlan: passing && spec.Planning.On,
		}
	case j.run.Stage == fleet.StageChecking:
		return j.checkAndCommit(last)
	}
	work := j.task.Work
	if j.task.Spec.Place.Travels() && j.passing() && !j.task.Spec.ReadOnly() && work.Pushed != work.Head {
		return Action{Kind: DoPush}
	}
	return j.releaseTree()
}

// passing reports whether the run may yet finish its task.
func (j *Journal) passing() bool { return j.run.Verdict.Outcome == fleet.Success && j.run.Stop == nil }

// overrule returns a verdict to replace the run's, with the agent's last message kept.
func (j *Journal) overrule(v fleet.Verdict) fleet.Verdict {
	v.Result = j.run.Verdict.Result
	return v
}

func (j *Journal) unsavedVerdict(f *GitFailure) fleet.Verdict {
	return j.overrule(gitVerdict(fleet.Blocked, "its work could not be saved in git, and stays in its workspace", f.Err))
}

// undeliveredVerdict sends the agent back if it can mend what keeps its branch from the user's repository.
func (j *Journal) undeliveredVerdict(why error) fleet.Verdict {
	if fleet.Conflict.Of(why) {
		return j.overrule(fleet.Verdict{Outcome: fleet.CheckFailed, Reason: text.Line(why.Error(), 1000)})
	}
	return j.overrule(gitVerdict(fleet.Blocked, "its branch could not be brought back", why))
}

func (j *Journal) reportStrays(refs []string) {
	if len(refs) == 0 {
		return
	}
	listed := text.List(refs)
	if !strings.HasSuffix(listed, refs[len(refs)-1]) { // The list is cut short.
		folder, _, isRef := strings.Cut(refs[0], "/saved/")
		if isRef {
			listed += fmt.Sprintf("; `git for-each-ref %s/saved/` lists all", folder)
		}
	}
	j.Warn("it made or moved branches, tags or stashes besides its own branch, and they are saved as " + listed)
}

// abandonedWarnings names the commits that a finished task's branch lacks, if there are any.
func abandonedWarnings(commits []string, snapshot string) []string {
	if len(commits) == 0 {
		return nil
	}
	const words = "it left commits behind, as by a reset or on a detached HEAD, that its branch lacks: %s; `git log %s` has them"
	return []string{fmt.Sprintf(words, text.List(commits), snapshot)}
}

func (j *Journal) afterSave(last Result) Action {
	if j.shouldRetry(last.Failure) {
		return retry(last.Failure)
	}
	j.reportStrays(last.Strays)
	switch problem := uncommittable(last); {
	case last.Failure != nil && j.passing():
		j.run.Verdict = j.unsavedVerdict(last.Failure)
	case last.Failure != nil: // The run has failed already, and its own reason is the one to tell.
		j.Warn(j.unsavedVerdict(last.Failure).Reason)
	case last.Undelivered != nil && j.passing():
		j.run.Verdict = j.undeliveredVerdict(last.Undelivered)
	case last.Undelivered != nil:
		j.Warn(j.undeliveredVerdict(last.Undelivered).Reason)
	case problem != "":
		j.run.Verdict = j.overrule(fleet.Verdict{Outcome: fleet.CheckFailed, Reason: problem})
	case last.Of.ReadPlan:
		takePlan(j, last.Plan)
	}
	j.setWork(last.Work)
	j.run.Stage = fleet.StageChecking
	return j.checkAndCommit(last)
}

// uncommittable says what the agent must mend before its saved work can be committed, if anything.
func uncommittable(saved Result) string {
	switch {
	case len(saved.Unmerged) > 0:
		return "it has not merged " + strings.Join(saved.Unmerged, "; ")
	case len(saved.Marked) > 0:
		return "it has left conflict markers in " + text.List(saved.Marked)
	}
	return saved.Problem
}

// checkAndCommit checks the work and commits it, as far as it passes.
func (j *Journal) checkAndCommit(last Result) Action {
	v, pending := j.check(last)
	if pending == nil && v.Outcome == fleet.Success && !j.task.Spec.ReadOnly() {
		v, pending = j.commit(last)
	}
	if pending != nil {
		return *pending
	}
	return j.windUp(v)
}

// seal has the last of the run's work saved, once nothing of the run is live.
func (j *Journal) seal(v fleet.Verdict) Action {
	done := finishesTask(j.task, j.run, v)
	step := j.run.LastStep()
	scripted := step != nil && step.Kind != fleet.StepAgent || len(j.run.Services) > 0 // They may have changed files too.
	return Action{Kind: DoSeal, Verdict: v, Snapshot: done || scripted, Measure: done}
}

// finishesTask reports whether a run with some verdict is the last that needs the workspace. A pipeline's step that
// only judges has no use for it once it has its verdict.
func finishesTask(t fleet.Task, run fleet.Run, v fleet.Verdict) bool {
	part := t.Spec.Part
	judged := part.ReadOnly && part.OnFailure != fleet.Retry && findsFault(run, v)
	return (v.Outcome == fleet.Success || judged) && run.Stop == nil
}

// check runs the task's checks, if the agent has succeeded and no person has waived them.
func (j *Journal) check(last Result) (fleet.Verdict, *Action) {
	if j.run.Verdict.Outcome != fleet.Success || j.run.ByHand == fleet.Unchecked {
		return j.run.Verdict, nil
	}
	return j.unlessFailed(j.round().runChecks(last))
}

// unlessFailed keeps the agent's verdict, unless v, the verdict of a check or of the commit, is against the work.
func (j *Journal) unlessFailed(v fleet.Verdict, pending *Action) (fleet.Verdict, *Action) {
	if pending != nil || v.Outcome == fleet.Success {
		return j.run.Verdict, pending
	}
	return j.overrule(v), nil
}

const unsignedWarning = "git could not sign the commit unattended, so it is not signed"

// commit commits what the agent has left uncommitted, through the repository's hooks.
func (j *Journal) commit(last Result) (fleet.Verdict, *Action) {
	signed := Action{Step: fleet.Step{Name: "commit", Kind: fleet.StepCommit, Command: "git commit"}, Sign: true}
	unsigned := Action{Step: fleet.Step{Name: "commit-unsigned", Kind: fleet.StepCommit, Command: "git commit"}}
	switch {
	case j.run.Step(unsigned.Step.Name) != nil:
		return j.unlessFailed(j.tryInTurn(unsigned, last))
	case j.run.Step(signed.Step.Name) != nil:
	case j.run.Stop != nil:
		return j.run.Verdict, nil
	case last.Of.Kind != DoRestage:
		return j.run.Verdict, &Action{Kind: DoRestage}
	case j.shouldRetry(last.Failure):
		return j.run.Verdict, new(retry(last.Failure))
	case last.Failure != nil:
		return j.unsavedVerdict(last.Failure), nil
	case !last.Uncommitted:
		return j.run.Verdict, nil
	}
	v, pending := j.tryInTurn(signed, last)
	if v.Outcome == fleet.CheckFailed && last.Step.SigningFailed { // No agent could mend the signing.
		j.Warn(unsignedWarning)
		v, pending = j.tryInTurn(unsigned, last)
	}
	return j.unlessFailed(v, pending)
}

// afterSeal records what the workspace holds besides its commit, and goes on to the trials.
func (j *Journal) afterSeal(last Result) Action {
	if j.shouldRetry(last.Failure) {
		return retry(last.Failure)
	}
	v, sealing := last.Of.Verdict, last.Sealing
	j.reportStrays(last.Strays)
	j.setWork(last.Work)
	readOnly := j.task.Spec.ReadOnly()
	switch done := last.Of.Measure; {
	case last.Failure != nil && done:
		v = j.unsavedVerdict(last.Failure)
	case last.Failure != nil:
		j.Warn(j.unsavedVerdict(last.Failure).Reason)
	case !done:
	case last.Undelivered != nil:
		v = j.undeliveredVerdict(last.Undelivered)
	default:
		j.Warn(abandonedWarnings(sealing.Abandoned, j.task.Work.Snapshot)...)
		j.task.Work.Kept = sealing.Unsaved
		if sealing.Unsaved == "" && j.task.Spec.Keep {
			j.task.Work.Kept = "--keep was given"
		}
		if sealing.LeftOut != "" && !readOnly {
			message := "has work that its branch lacks: " + sealing.LeftOut
			j.run.Concerns = append(j.run.Concerns, fleet.Concern{Kind: fleet.ConcernLeftOut, Message: message})
		} else if ignored, sentBack := onlyIgnored(j); sentBack {
			v = j.overrule(ignored)
		}
	}
	j.run.Verdict = v
	if readOnly {
		return prover{j}.begin("")
	}
	return prover{j}.begin(sealing.Differs)
}

// afterPush handles the push of a commit that the store has accepted from this run. If the
// remote does not have the commit, the run has not succeeded, and keeps its worktree.
func (j *Journal) afterPush(last Result) Action {
	work := last.Work
	if f := last.Failure; f != nil {
		if f.Transient {
			return retry(f)
		}
		v := gitVerdict(fleet.Blocked, "its branch could not be pushed", f.Err)
		if fleet.Conflict.Of(f.Err) {
			reason := fmt.Sprintf("origin/%s has commits that the branch here lacks; merge them", work.Branch)
			v = fleet.Verdict{Outcome: fleet.CheckFailed, Reason: reason}
		}
		j.run.Verdict = j.overrule(v)
		work.Tree = fleet.TreeSetUp
		work.Kept = ""
	}
	j.setWork(work)
	return j.releaseTree()
}

// releaseTree removes the worktree before the run ends, so that the branch can be checked out by the
// time that the task is done.
func (j *Journal) releaseTree() Action {
	if j.task.Work.Tree == fleet.TreeAbsent {
		return Action{Kind: DoRelease}
	}
	return finish(j.run.Verdict)
}

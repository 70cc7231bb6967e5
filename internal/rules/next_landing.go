package rules

import (
	"fmt"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// A landing run changes nothing but a scratch worktree. Its target is moved after it has ended: see AdvanceLanding.

// initializeLanding merges the candidate with its target, and sets the result up.
func (j *Journal) initializeLanding(last Result) Action {
	if last.Of.Kind == "" && j.run.Merge.Commit == "" && j.run.Stop == nil {
		return Action{Kind: DoAssemble}
	}
	if !j.run.Merge.Empty {
		v, pending := j.round().runSetup(last)
		if pending == nil && v.Outcome == fleet.Success {
			v, pending = j.round().startServices(last)
		}
		if pending != nil {
			return *pending
		}
		if v.Outcome != fleet.Success {
			return j.windUp(v)
		}
	}
	if j.run.Stop != nil {
		return j.windUp(fleet.Verdict{})
	}
	j.markInitialized()
	return j.validate(last)
}

func (j *Journal) afterAssemble(last Result) Action {
	if j.shouldRetry(last.Failure) {
		return retry(last.Failure)
	}
	j.task.Work.Cargo = last.Work.Cargo
	j.task.Candidate.Batch.Members = last.Merged
	j.run.Clash = last.Clash
	j.edited = true
	unread := j.task.Candidate.Unread(last.Merge.Head)
	if last.Failure != nil || CargoStops(j.task) || unread { // That is the leader's own.
		j.task.Candidate.Batch.Members = nil
	}
	switch f := last.Failure; {
	case CargoStops(j.task): // Before a conflict, which the agent would resolve for nothing.
		return dismantle(cargoVerdict(j.task))
	case unread:
		j.run.Merge.Head = last.Merge.Head
		return dismantle(unreadVerdict(j.task, last.Merge.Head))
	case f != nil && f.Conflicts != "":
		reason := fmt.Sprintf("its branch conflicts with %s, in %s", j.task.Landing().Into, f.Conflicts)
		return dismantle(fleet.Verdict{Outcome: fleet.Conflicted, Reason: reason})
	case f != nil:
		return dismantle(unpreparedVerdict("it could not be merged", f))
	}
	j.run.Merge = last.Merge
	return j.initializeLanding(last)
}

// validate checks the merge, and has it reviewed.
func (j *Journal) validate(last Result) Action {
	// An evicted task may have other checks or no reviewer by now, but a review that has begun must be seen to its end.
	if j.run.AgentStep() != nil {
		return j.runAgent(last)
	}
	v := fleet.Verdict{Outcome: fleet.Success, Reason: "there is nothing to merge"}
	if !j.run.Merge.Empty {
		checked, pending := j.round().runChecks(last)
		switch {
		case pending != nil:
			return *pending
		case checked.Outcome != fleet.Success:
			v = checked
			if n := len(j.task.Candidate.Batch.Members); n > 0 {
				j.run.Merge.Halved = true
				v.Reason = fmt.Sprintf("with %s, %s", text.Count(n, "more task"), v.Reason)
			}
		case j.task.Landing().Reviewer != nil:
			return j.runAgent(last)
		default:
			v.Reason = fmt.Sprintf("%.12s has passed %s", j.run.Merge.Commit, text.Count(len(j.spec().Checks), "check"))
			if n := len(j.task.Candidate.Batch.Members); n > 0 {
				v.Reason += ", with " + text.Count(n, "more task")
			}
		}
	}
	j.recordVerdict(v)
	return j.windUp(j.run.Verdict)
}

// dismantle ends a landing. Its scratch worktree holds nobody's work, so nothing is saved first.
func dismantle(v fleet.Verdict) Action { return Action{Kind: DoDismantle, Verdict: v} }

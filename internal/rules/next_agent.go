package rules

import (
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
)

// work runs the task's agent, unless there is nothing for one to do.
func (j *Journal) work(last Result) Action {
	switch {
	case j.run.ByHand != "":
		j.recordVerdict(fleet.Verdict{Outcome: fleet.Success, Reason: "a person finished it"})
	case last.Of.Kind == DoBrief && (j.mergedCleanly(last.Unmerged) || needsNoAgent(j.task, j.run, last.Unmerged)):
		j.recordVerdict(fleet.Verdict{Outcome: fleet.Success, Reason: "it all merged, with no agent needed"})
	default:
		return j.runAgent(last)
	}
	return j.complete(last)
}

// mergedCleanly reports whether a pipeline's merge step has neither a conflict nor any news for its agent.
func (j *Journal) mergedCleanly(unmerged []string) bool {
	news := j.task.Setback != "" || j.run.Told != j.task.Told
	return j.task.Spec.Part.Merge && len(unmerged) == 0 && !news && j.run.AgentStep() == nil
}

// runAgent takes the step of an agent or a reviewer to its verdict.
func (j *Journal) runAgent(last Result) Action {
	const name = string(fleet.StepAgent)
	if last.Of.Kind != DoBrief && !last.isStep(name) {
		return Action{Kind: DoBrief}
	}
	if j.run.AgentStep() == nil {
		j.run.Steerable = last.OpenInput
		logNews(j)
	}
	step := fleet.Step{Name: name, Kind: fleet.StepAgent, Command: last.Command}
	ending, pending := j.stepEnding(Action{Step: step, Turn: j.task.Turn}, last)
	if pending != nil {
		return *pending
	}

	v := j.unlessDoubted(watch.JudgeCommand(ending))
	heard := last.Step.Seen.Heard
	if heard != nil {
		j.recordTranscript(heard)
		if guess := heard.PriceWarning(); guess != "" { // Only now, since a cost that is reported at the end replaces the estimate.
			j.Warn(guess)
		}
		v = watch.JudgeAgent(ending, heard)
	}
	if j.run.ID.Lands() && j.run.Review == nil {
		v = watch.JudgeReview(j.run.Agent, v, ending, heard != nil)
	}
	j.recordVerdict(v)
	return j.proceed(last)
}

package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
)

// maxCheckTries is how often a check is run before its task is blocked for want of a result that counts.
const maxCheckTries = 5

func tryName(first string, try int) string {
	if try == 1 {
		return first
	}
	return fmt.Sprintf("%s.%d", first, try)
}

// runChecks takes the checks in order, up to the first that fails or has yet to end. They count only if the
// services have lived all the while.
func (r round) runChecks(last Result) (fleet.Verdict, *Action) {
	j := r.j
	checks := j.spec().Checks
	if r.only > 0 {
		checks = checks[:min(r.only, len(checks))]
	}
	if len(checks) == 0 {
		return success, nil
	}
	if v, pending := r.restartServices(last); pending != nil || v.Outcome != fleet.Success {
		return v, pending
	}
	for i, check := range checks {
		step := r.step(fleet.StepCheck, i+1, 1, check.Command)
		if i+1 < r.only && j.run.Step(r.name(fleet.StepCheck, i+2, 1)) != nil { // It ran only for what it may build.
			continue
		}
		v, pending := j.tryInTurn(Action{Step: step, Dir: check.Dir}, last)
		if pending != nil {
			return v, pending
		}
		if ended := r.endedService(); ended != nil && v.Outcome.Traits().Blame != fleet.BlameOutside {
			return watch.JudgeEndedService(*ended, v), nil
		}
		if v.Outcome != fleet.Success && i+1 >= r.only {
			return v, nil
		}
	}
	return success, nil
}

// tryInTurn repeats a check, or a commit, until it has a result that no other task's server can have decided.
func (j *Journal) tryInTurn(a Action, last Result) (fleet.Verdict, *Action) {
	first := a.Step
	var doubt fleet.Doubt
	for try := 1; try <= maxCheckTries; try++ {
		a.Step.Name, a.Turn = tryName(first.Name, try), doubt.Next
		recorded := j.run.Step(a.Step.Name)
		if recorded == nil || recorded.Doubt == nil {
			return j.scriptVerdict(a, last)
		}
		doubt = *recorded.Doubt
	}
	reason := fmt.Sprintf("`%s` had no result that counts in %d tries: %s", text.Line(first.Command, 100), maxCheckTries, doubt.Reason)
	return fleet.Verdict{Outcome: fleet.Blocked, Reason: reason, Remedy: watch.OwnPortsRemedy}, nil
}

// weighCheck records the doubt about a check that has just ended, if there is any. A commit that was made stands.
func (j *Journal) weighCheck(step *fleet.Step, result StepResult) {
	if step.Kind == fleet.StepCommit && step.Exit.OK() {
		return
	}
	step.Doubt = watch.DoubtCheck(result.Company, result.Ending)
	if step.Doubt != nil {
		j.Note(fmt.Sprintf("%s does not count, and is tried again in its turn: %s", step.Name, step.Doubt.Reason))
	} else if step.Exit.OK() && (step.Trial == "" || step.Trial == fleet.TrialFresh) {
		noteDevServers(j, cmp.Or(result.Ending.Command, step.Command), result)
	}
}

// noteDevServers tells a person of the servers of theirs that a check may owe its pass to. Another try would meet them again.
func noteDevServers(j *Journal, command string, result StepResult) {
	for _, server := range result.Company.DevServers {
		words, likely := server.Describe(command, result.Ending)
		concern := fleet.Concern{Kind: fleet.ConcernServer, Message: words, Digest: strconv.Itoa(server.Port)}
		same := func(c fleet.Concern) bool { return c.Kind == concern.Kind && c.Digest == concern.Digest }
		switch {
		case slices.Contains(j.task.Spec.Waive, concern.Kind):
		case !likely || j.run.ID.Lands(): // A landing raises no concerns.
			j.Warn("it " + words)
		case !slices.ContainsFunc(j.run.Concerns, same):
			j.run.Concerns = append(j.run.Concerns, concern)
		}
	}
}

// unlessDoubted returns the verdict of a pipeline's test. A run has one agent's step, so another try takes another run.
func (j *Journal) unlessDoubted(v fleet.Verdict) fleet.Verdict {
	step := j.run.AgentStep()
	if step == nil || step.Doubt == nil {
		j.task.Turn = fleet.Turn{}
		return v
	}
	j.task.Turn = step.Doubt.Next
	return fleet.Verdict{Outcome: fleet.Lost, Reason: "its result does not count: " + step.Doubt.Reason, Remedy: watch.OwnPortsRemedy}
}

// AwaitTurn records what a check waits for, or with no reason that its turn has come.
func (j *Journal) AwaitTurn(step fleet.Step, reason string) {
	j.edited = true
	j.run.Pulse.Activity = activityOf(step)
	if reason != "" {
		j.run.Pulse.Activity = fmt.Sprintf("its %s waits: %s", step.Kind, reason)
		j.Note(j.run.Pulse.Activity)
	}
}

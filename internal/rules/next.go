package rules

import (
	"fmt"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
)

// Next records what came of a run's last action, and decides its next. The runner commits the journal
// before it acts, so every intent is on record before its effect.
//
// With the zero Result, Next goes by the records alone. That is all there is to adoption: a new daemon
// asks what comes next, and is given the action that the old one did not see through.
func (j *Journal) Next(last Result) Action {
	if j.run.State.Ended() {
		return j.afterEnd()
	}
	if last.Unsigned {
		j.Warn(unsignedWarning)
	}
	switch last.Of.Kind {
	case DoSetAside:
		return j.afterSetAside(last)
	case DoRewind:
		return j.afterRewind(last)
	case DoPrepare:
		return j.afterPrepare(last)
	case DoAssemble:
		return j.afterAssemble(last)
	case DoSave:
		return j.afterSave(last)
	case DoSeal:
		return j.afterSeal(last)
	case DoExamine:
		return prover{j}.afterExamine(last)
	case DoRecallBase:
		return prover{j}.afterRecall(last)
	case DoCheckOut:
		return prover{j}.afterCheckOut(last)
	case DoEndTrial:
		return prover{j}.afterTrial(last)
	case DoPush:
		return j.afterPush(last)
	case DoRelease:
		return j.afterRemoval(last, "its work is saved, but its workspace could not be removed", j.run.Verdict)
	case DoDismantle:
		return j.afterRemoval(last, "its scratch workspace could not be removed", last.Of.Verdict)
	case DoStep:
		j.afterStep(last.Of.Step.Name, last.Step)
	}
	j.endServices(last.Services)
	return j.proceed(last)
}

// proceed decides by the run's state.
func (j *Journal) proceed(last Result) Action {
	// Whoever has evicted the run may have changed the task's commands too. Nothing below would then
	// come back to a script that is still live, so that script is seen to its end first.
	step := j.run.LastStep()
	if j.run.Stop != nil && step != nil && step.Exit == nil && step.Kind != fleet.StepAgent && !j.round().stillOwed(*step) {
		return Action{Kind: DoStep, Step: *step}
	}
	switch j.run.Stage {
	case fleet.StageWindingUp:
		return j.finishWindingUp()
	case fleet.StageExamining:
		return prover{j}.examine()
	case fleet.StageTrying:
		return prover{j}.try(last)
	}
	lands := j.run.ID.Lands()
	switch j.run.State {
	case fleet.RunInitializing:
		if lands {
			return j.initializeLanding(last)
		}
		return j.initialize(last)
	case fleet.RunRunning, fleet.RunPaused:
		if lands {
			return j.validate(last)
		}
		return j.work(last)
	case fleet.RunCompleting:
		if lands {
			return j.windUp(j.run.Verdict)
		}
		return j.complete(last)
	}
	return Action{Kind: DoRetry, Err: fmt.Errorf("this version cannot drive a run that is %s", j.run.State)}
}

func (j *Journal) afterEnd() Action {
	if j.run.Abandoned {
		return Action{Kind: DoClearUp}
	}
	return Action{Kind: DoNothing}
}

// afterStep records a step's end, unless the runner has only read an end that is on record.
func (j *Journal) afterStep(name string, result StepResult) {
	if j.run.Step(name).Exit != nil {
		return
	}
	j.endStep(name, result.Ending.Exit)
	j.run.Peak = max(j.run.Peak, result.Seen.Peak)
	j.run.PeakDisk = max(j.run.PeakDisk, result.Seen.Disk)
	if result.Warning != "" {
		j.Warn(result.Warning)
	}
	if result.Unsigned {
		j.Warn(unsignedWarning)
	}
	switch step := j.run.Step(name); j.task.Role(j.run.ID, step.Kind) {
	case fleet.StepCheck, fleet.StepCommit:
		j.weighCheck(step, result)
	case fleet.StepTeardown:
		if !step.Exit.OK() { // That says nothing of the work.
			j.Warn(watch.TeardownWarning(*step, result.Ending))
		}
	}
}

// afterRemoval ends the run whether or not its worktree is gone, since no work depends on that.
func (j *Journal) afterRemoval(last Result, warning string, v fleet.Verdict) Action {
	if last.Failure != nil {
		j.Warn(warning + ": " + text.Line(last.Failure.Err.Error(), 300))
	}
	return finish(v)
}

// stepEnding returns how a step has ended or, if that is not known yet, the action that finds out.
// A step is recorded before it starts and at most once, and a run that is stopped begins no step.
func (j *Journal) stepEnding(step Action, last Result) (watch.Ending, *Action) {
	step.Kind = DoStep
	recorded := j.run.Step(step.Step.Name) != nil
	switch {
	case last.isStep(step.Step.Name):
		return last.Step.Ending, nil
	case !recorded && j.run.Stop != nil:
		return watch.Ending{Exit: fleet.Exit{Stop: j.run.Stop}}, nil
	case !recorded:
		j.beginStep(step.Step)
		step.Fresh = true
	}
	return watch.Ending{}, &step
}

// scriptVerdict returns the verdict of a step that its exit status decides, or else the action that finds it out.
// Only a failure's output is needed, so a success on record is not read again.
func (j *Journal) scriptVerdict(step Action, last Result) (fleet.Verdict, *Action) {
	if recorded := j.run.Step(step.Step.Name); recorded != nil && recorded.Exit != nil && recorded.Exit.OK() {
		return success, nil
	}
	ending, pending := j.stepEnding(step, last)
	if pending != nil {
		return fleet.Verdict{}, pending
	}
	return watch.JudgeScript(step.Step, ending), nil
}

var success = fleet.Verdict{Outcome: fleet.Success}

// shouldRetry reports whether a failure of git is the host's, and so no verdict on the run.
// Nobody waits for the host to recover after stopping the run.
func (j *Journal) shouldRetry(f *GitFailure) bool {
	return f != nil && j.run.Stop == nil && (f.Transient || f.DiskUnwritable)
}

func retry(f *GitFailure) Action { return Action{Kind: DoRetry, Err: f.Err} }

func finish(v fleet.Verdict) Action { return Action{Kind: DoFinish, Verdict: v} }

func gitVerdict(outcome fleet.Outcome, what string, err error) fleet.Verdict {
	_, remedy := fleet.Explain(err)
	return fleet.Verdict{Outcome: outcome, Reason: what + ": " + text.Line(err.Error(), 1000), Remedy: remedy}
}

// unpreparedVerdict is the verdict on a run that never got a working directory. A remote that refuses
// this host makes it a loss, which is no strike and lets another host try.
func unpreparedVerdict(what string, f *GitFailure) fleet.Verdict {
	if f.Refused {
		return gitVerdict(fleet.Lost, what, f.Err)
	}
	return gitVerdict(fleet.SetupFailed, what, f.Err)
}

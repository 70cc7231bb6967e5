package watch

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Ending is all that is known of a step that has ended.
type Ending struct {
	Exit fleet.Exit
	// Command, if set, is the step's command with its secrets masked. Failures are told apart by their reasons, so a reason
	// must be the same before it is stored as after.
	Command string
	// The last output on each of the step's two streams.
	Stdout, Stderr string
	// Undone, of a check, is what earlier checks had changed or left, and this one was not shown.
	Undone []string
	// Fault is the adapter's reading of Stderr, for a CLI that gave no result.
	Fault fleet.Fault
}

// JudgeAgent decides an agent's outcome from its last result and its exit together.
func JudgeAgent(e Ending, t *Transcript) fleet.Verdict {
	v := judgeAgent(e, t)
	v.Result = text.Clean(t.message)
	if t.result != nil && !t.result.Failed {
		v.Result = text.Clean(cmp.Or(t.result.Text, t.message))
	}
	return v
}

func judgeAgent(e Ending, t *Transcript) fleet.Verdict {
	stop := e.Exit.Stop
	result := t.result
	stderr := evidence(e.Stderr)
	switch {
	case t.OnlyJobs() && stop != nil && stop.Outcome == "":
		return fleet.Verdict{Outcome: fleet.Success, Reason: "the agent finished, and left " + t.OpenTool() + ", which midwatch ended"}
	// However the process ended, a last result with nothing pending stands.
	case !t.Finished() && stop != nil && t.Refusal != nil && stop.Outcome == t.Refusal.Fault.Outcome:
		return faulted(t.Refusal.Fault, stop.Reason, stderr)
	case !t.Finished() && stop != nil && stop.Outcome == fleet.Hung && t.reticent && t.OpenTool() == "":
		return faulted(fleet.Fault{Outcome: fleet.Hung, Cause: fleet.Stalled}, stop.Reason, stderr)
	case !t.Finished() && stop != nil:
		return stopped(*stop, stderr)
	case result == nil && t.Refusal != nil:
		return faulted(t.Refusal.Fault, t.Refusal.Text, stderr)
	case result == nil:
		reason := "the agent " + e.Exit.String()
		if e.Exit.StartError == "" {
			reason += " and gave no result"
		}
		return faulted(e.Fault, withLastLine(reason, stderr), stderr)
	case result.Failed:
		return faulted(result.Fault, cmp.Or(text.Line(result.Text, 300), "the agent reported an error"), stderr)
	case !t.Finished() && !e.Exit.OK():
		reason := fmt.Sprintf("the agent %s with %s pending", e.Exit, t.OpenTool())
		return fleet.Verdict{Outcome: fleet.Failed, Reason: reason, Detail: stderr}
	case !t.Answered && result.Text == "":
		return fleet.Verdict{Outcome: fleet.Failed, Reason: "the agent ended without saying or doing anything", Flaw: fleet.Spoiled}
	case !e.Exit.OK():
		return fleet.Verdict{Outcome: fleet.Success, Reason: "the agent finished, and then " + e.Exit.String()}
	}
	return fleet.Verdict{Outcome: fleet.Success, Reason: "the agent finished"}
}

// JudgeCommand decides the outcome of a plain command, whose exit is all there is.
func JudgeCommand(e Ending) fleet.Verdict {
	stdout := evidence(e.Stdout)
	stderr := evidence(e.Stderr)
	v := fleet.Verdict{Outcome: fleet.Success, Reason: "the command " + e.Exit.String()}
	detail := evidence(text.Paragraphs(stdout, stderr))
	switch {
	case e.Exit.Stop != nil:
		v = stopped(*e.Exit.Stop, detail)
	case !e.Exit.OK():
		v = fleet.Verdict{Outcome: fleet.Failed, Reason: withLastLine(v.Reason, stderr), Detail: detail}
	}
	v.Result = text.LastLine(stdout)
	return v
}

// gitFatal is the status with which git gives up by itself. For a hook that fails, it exits with 1.
const gitFatal = 128

var gitsComplaint = text.Pattern(`(?m)^fatal: .*`)

// JudgeScript decides what a step of setup, a check or the commit means for its run.
func JudgeScript(step fleet.Step, e Ending) fleet.Verdict {
	if e.Exit.OK() {
		return fleet.Verdict{Outcome: fleet.Success}
	}
	command := text.Line(cmp.Or(e.Command, step.Command), 100)
	v := fleet.Verdict{Outcome: fleet.CheckFailed, Detail: evidence(e.Stdout)}
	switch step.Kind {
	case fleet.StepSetup:
		v.Outcome = fleet.SetupFailed
		v.Reason = fmt.Sprintf("setup `%s` %s", command, e.Exit)
		v.Remedy = "fix the cause and retry. `midwatch retry --reload` reads your settings again, and --setup gives a new command"
	case fleet.StepCommit:
		if e.Exit.Code != nil && *e.Exit.Code == gitFatal {
			v.Reason = withLastLine("git could not make the commit", gitsComplaint().FindString(v.Detail))
			break
		}
		v.Reason = fmt.Sprintf("the repository's hooks rejected the commit (git %s)", e.Exit)
		const advice = "If it is the message that they reject, commit the work yourself with one that they accept."
		v.Detail = text.Paragraphs(v.Detail, advice)
	default:
		v.Reason = fmt.Sprintf("check `%s` %s", command, e.Exit)
		if len(e.Undone) > 0 {
			v.Reason += fmt.Sprintf(", without what an earlier check had done to %s "+
				"(each check starts from the commit: commit such a file, or have git ignore it)", text.List(e.Undone))
		}
	}
	if stop := e.Exit.Stop; stop != nil {
		switch {
		case stop.Outcome.Traits().Blame == fleet.BlameOutside:
			return stopped(*stop, "")
		case stop.Remedy == OwnPortsRemedy: // The check never had its turn.
			v.Outcome, v.Remedy = stop.Outcome, stop.Remedy
			v.Reason = fmt.Sprintf("%s `%s` cannot run: %s", step.Kind, command, stop.Reason)
		case step.Kind != fleet.StepSetup && stop.Outcome != fleet.Hung:
			v.Outcome = stop.Outcome
		}
	}
	return v
}

func stopped(stop fleet.Stop, detail string) fleet.Verdict {
	v := faulted(fleet.Fault{Outcome: stop.Outcome}, stop.Reason, detail)
	v.Remedy = cmp.Or(stop.Remedy, v.Remedy)
	return v
}

func faulted(f fleet.Fault, reason, detail string) fleet.Verdict {
	v := fleet.Verdict{
		Outcome: cmp.Or(f.Outcome, fleet.Failed), Reason: reason, Detail: detail,
		Flaw: f.Flaw, Cause: f.Cause, ResetsAt: f.ResetsAt,
	}
	switch v.Outcome {
	case fleet.Blocked:
		v.Remedy = "runs have no terminal; give the command a flag or setting that answers for you"
	case fleet.Looping:
		v.Flaw = fleet.Spoiled
	}
	return v
}

func evidence(output string) string {
	return strings.TrimSpace(text.Clean(text.Tail(output, fleet.MaxEvidence)))
}

func withLastLine(reason, output string) string {
	if output == "" {
		return reason
	}
	return reason + ": " + text.Line(text.LastLine(output), 200)
}

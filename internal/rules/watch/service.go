package watch

import (
	"fmt"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// OwnPortsRemedy is the remedy for tasks that meet on a port.
const OwnPortsRemedy = "have the task's servers listen on $MIDWATCH_PORT and the nine ports after it, as with --env 'PORT=$MIDWATCH_PORT'"

// notFoundStatus is the exit status of a shell that has not found a program.
const notFoundStatus = 127

// JudgeUnready decides what a failed step of readiness means for its run. Its ending has the service's output too.
func JudgeUnready(service fleet.Step, e Ending) fleet.Verdict {
	if stop := e.Exit.Stop; stop != nil && stop.Outcome.Traits().Blame == fleet.BlameOutside {
		return stopped(*stop, "")
	}
	command := text.Line(service.Command, 100)
	v := fleet.Verdict{Outcome: fleet.SetupFailed, Detail: evidence(e.Stdout)}
	v.Remedy = "fix the cause and retry. `midwatch retry --reload` reads your settings again, and --services and --ready give new commands"
	exit := service.Exit
	serves := exit == nil || exit.Stop != nil && exit.Stop.Outcome == ""
	switch {
	case serves && e.Exit.Code != nil && *e.Exit.Code == notFoundStatus:
		v.Reason = fmt.Sprintf("service `%s` cannot be tested: a program of its `ready` command was not found", command)
		v.Remedy = "put the program on your PATH and `midwatch retry`; or correct your settings, and `midwatch retry --reload`"
	case serves:
		v.Reason = fmt.Sprintf("service `%s` did not get ready: its test %s", command, e.Exit)
	case exit.Stop != nil && exit.Stop.Outcome == fleet.Lost:
		return stopped(*exit.Stop, "")
	case exit.OK():
		v.Reason = fmt.Sprintf("service `%s` ended at once, and a service must stay in the foreground", command)
		v.Remedy = "take away the flag that detaches it, or else start it in setup and stop it in teardown"
	default:
		v.Reason = fmt.Sprintf("service `%s` %s", command, exit)
	}
	if PortInUse(e.Stdout) {
		v.Remedy = OwnPortsRemedy
	}
	return v
}

// JudgeEndedService returns what becomes of a check's verdict, if a service has not lived through that check.
func JudgeEndedService(service fleet.Step, checked fleet.Verdict) fleet.Verdict {
	if stop := service.Exit.Stop; stop != nil && stop.Outcome.Traits().Blame == fleet.BlameOutside {
		return stopped(*stop, "")
	}
	reason := fmt.Sprintf("service `%s` %s before the last check had ended", text.Line(service.Command, 100), service.Exit)
	return fleet.Verdict{Outcome: fleet.CheckFailed, Reason: reason, Detail: checked.Detail}
}

// TeardownWarning tells of a teardown command that has failed.
func TeardownWarning(step fleet.Step, e Ending) string {
	return withLastLine(fmt.Sprintf("teardown `%s` %s", text.Line(step.Command, 100), e.Exit), evidence(e.Stdout))
}

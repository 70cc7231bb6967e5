package rules

import (
	"fmt"
	"path"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
)

// isFutile reports whether another run could only repeat a request that the provider has rejected. A conversation's
// first request has no history that a new conversation would be rid of.
func isFutile(run fleet.Run, v fleet.Verdict) bool {
	return v.Cause == fleet.NoModel || v.Cause == fleet.BadRequest && !run.Resumed && !run.Answered
}

// faultsModel reports whether a rejection is about the model that a task asks for, and so says nothing of other tasks.
func faultsModel(agent fleet.Agent, v fleet.Verdict) bool {
	return v.Cause == fleet.NoModel || agent.Model != "" && strings.Contains(v.Reason, path.Base(agent.Model))
}

// handleFutile blocks a task whose request no retry can mend, with no strike. A provider may also reject
// every request of an account, in words that we do not know; then the agent is paused, as a broken one is.
func handleFutile(d *draft, dossier *fleet.Dossier, t *fleet.Task, v fleet.Verdict) {
	agent := &t.Spec.Agent
	switch {
	case v.Flaw != "":
		v.Remedy = "the prompt is too long for the model; add the task again with a shorter one, or retry it with another --model"
	case faultsModel(*agent, v) && agent.ModelCarried:
		reason := fmt.Sprintf("%s cannot use the model %s, so it goes on with its own", agent.Name, agent.Model)
		*agent = withOwnModel(*agent)
		d.queueAgain(t, fleet.ReasonAbout(reason, v.Reason))
		return
	case faultsModel(*agent, v):
		v.Remedy = fmt.Sprintf("`midwatch retry %d --model NAME` runs it with another model", t.ID)
	case blameAgent(d, dossier, t, v):
		return
	default:
		v.Remedy = "see to the agent's model, settings and account, and then retry"
	}
	v.Reason = "no retry could change this: " + v.Reason
	d.block(t, fleet.GateFailure, v)
}

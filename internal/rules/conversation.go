package rules

import "github.com/midwatch/midwatch/internal/fleet"

// agentFailed reports whether a run's agent has itself failed or been stopped for a fault, as opposed to its work being turned down.
func agentFailed(run fleet.Run, v fleet.Verdict) bool {
	agent := run.AgentStep()
	if agent == nil || agent.Exit != nil && agent.Exit.StartError != "" {
		return false
	}
	return v.Outcome == fleet.Failed || v.Outcome.AtFault() && v.Outcome.Traits().Forced
}

// judgeConversation finds a conversation stuck that fails again, and this time with no answer. Whatever
// the provider or the CLI objects to may lie in the history, which every later run would send again.
func judgeConversation(t fleet.Task, run fleet.Run, v fleet.Verdict) fleet.Verdict {
	failedAgain := run.Resumed && t.Conversation.Failed && agentFailed(run, v)
	if failedAgain && !run.Answered && v.Flaw == "" && v.Cause != fleet.NoModel {
		v.Flaw = fleet.Stuck
	}
	return v
}

// conversationAfter returns what a task's next run is to resume, once a run has ended.
func conversationAfter(c fleet.Conversation, run fleet.Run) fleet.Conversation {
	v := run.Verdict
	stillborn := !run.Resumed && !run.Answered && v.Outcome == fleet.Failed
	switch {
	case v.Flaw != "" || stillborn && run.ByHand == "":
		return fleet.Conversation{}
	case run.Session == c.ID:
		c.Usage = c.Usage.Plus(run.Usage)
	case run.Session != "":
		c = fleet.Conversation{ID: run.Session, Usage: run.Usage}
	}
	if failed := agentFailed(run, v); c.ID != "" && (failed || run.Answered) {
		c.Failed = failed
	}
	if (run.Steered || run.Answered) && c.ID != "" {
		c.Told = run.Told
	}
	return c
}

// lostTurn says why a run's agent never got its turn, if the conversation that it was to resume is the reason.
func lostTurn(run fleet.Run, v fleet.Verdict) string {
	switch {
	case v.Flaw == fleet.Forgotten && run.Resumed:
		return "its conversation is gone, so it starts a new one"
	case v.Flaw == fleet.Stuck && v.Outcome == fleet.Failed:
		return fleet.ReasonAbout("its conversation failed again with no answer, so it starts a new one, which is no strike", v.Reason)
	}
	return ""
}

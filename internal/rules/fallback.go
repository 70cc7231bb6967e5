package rules

import (
	"cmp"
	"fmt"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// ShouldFallBack reports whether a waiting task is better off with its fallback agent. A short
// outage is not worth the loss of a conversation.
func (c Capacity) ShouldFallBack(t fleet.Task) bool {
	if t.Spec.Fallback == nil || t.Offered() || t.ByHand != "" || c.Accounts[t.Spec.Fallback.Account].Hold != nil {
		return false
	}
	// The fallback's own pause rules it out, unless only a probe is missing: a limit that has run out, or
	// a pause that a person has ended, stays on record until some task comes to probe it.
	if pause := c.pauseOf(*t.Spec.Fallback); pause != nil && (pause.Wait.Left(c.Now) > 0 || pause.Cause != fleet.Quota && !pause.Prompted) {
		return false
	}
	if c.Accounts[t.Spec.Agent.Account].Hold != nil {
		return true
	}
	pause := c.pauseOf(t.Spec.Agent)
	if pause == nil || pause.Wait.Left(c.Now) <= 0 {
		return false
	}
	return pause.Cause == fleet.Quota || pause.Outcome == fleet.Auth || pause.Outcome == fleet.Failed || pause.Probes >= 2
}

func (c Capacity) pauseOf(a fleet.Agent) *fleet.Pause {
	return cmp.Or(c.Accounts[a.Account].Pause, c.Accounts[fleet.AgentRecord(a.Name)].Pause)
}

// whyPaused gives the reason for which an agent, or its account, is paused.
func (c Capacity) whyPaused(a fleet.Agent) string {
	if hold := c.Accounts[a.Account].Hold; hold != nil {
		return hold.By + " has paused " + DescribeRecord(a.Account)
	}
	return c.pauseOf(a).Reason
}

// FallBack hands waiting tasks to their fallback agents. The agent and the fallback change places,
// so a task can come back if the other account is paused in turn. The model goes along if the CLI is the same,
// and the fallback has no model of its own.
func (c Capacity) FallBack(m Moment, tasks []fleet.Task) fleet.Change {
	d := m.draft()
	for _, t := range tasks {
		if t.State != fleet.TaskReady || t.Live || !c.ShouldFallBack(t) {
			continue
		}
		from := t.Spec.Agent
		to := *t.Spec.Fallback
		to.Prompt = cmp.Or(to.Prompt, from.Prompt)
		if to.Adapter == from.Adapter && to.Adapter != fleet.ACP && to.Model == "" && from.Model != "" {
			to.Model, to.ModelCarried = from.Model, true
		}
		t.Reason = fmt.Sprintf("handed from %s to %s: %s", from.Name, to.Name, c.whyPaused(from))
		if t.Runs > 0 {
			setSetback(&t, prompt.FromOtherAgent(from, t))
		}
		t.Spec.Agent = to
		t.Spec.Fallback = new(withOwnModel(from))
		t.Conversation = fleet.Conversation{}
		t.Wait = fleet.Wait{}
		resetRefusals(&t)
		d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: t.Reason})
		d.putTask(t)
	}
	return d.change
}

// withOwnModel returns an agent without any model that a task has carried over to it.
func withOwnModel(a fleet.Agent) fleet.Agent {
	if a.ModelCarried {
		a.Model, a.ModelCarried = "", false
	}
	return a
}

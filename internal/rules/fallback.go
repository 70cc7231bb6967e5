package rules

import (
	"cmp"
	"fmt"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/prompt"
)

// ShouldFallBack reports whether a waiting task is better off with its other
// agent. A blip is not worth the loss of a conversation.
func (c Capacity) ShouldFallBack(t fleet.Task) bool {
	if t.Spec.Fallback == nil || t.Offered() || t.ByHand != "" {
		return false
	}
	// A limit that has run out, or a pause that a person has ended, stays on
	// record until some task comes to probe it.
	if p := c.pauseOf(*t.Spec.Fallback); p != nil && (p.Wait.Left(c.Now) > 0 || p.Cause != fleet.Quota && !p.Prompted) {
		return false
	}
	p := c.pauseOf(t.Spec.Agent)
	return p != nil && p.Wait.Left(c.Now) > 0 && (p.Cause == fleet.Quota || p.Outcome == fleet.Auth || p.Outcome == fleet.Failed || p.Probes >= 2)
}

func (c Capacity) pauseOf(a fleet.Agent) *fleet.Pause {
	return cmp.Or(c.Accounts[a.Account].Pause, c.Accounts[fleet.AgentRecord(a.Name)].Pause)
}

// FallBack hands waiting tasks to their other agents. The two change places, so
// a task can come back if the other account is paused in turn.
func (c Capacity) FallBack(m Moment, tasks []fleet.Task) fleet.Change {
	d := m.draft()
	for _, t := range tasks {
		if t.State != fleet.TaskReady || t.Live || !c.ShouldFallBack(t) {
			continue
		}
		from, to := t.Spec.Agent, *t.Spec.Fallback
		to.Prompt = cmp.Or(to.Prompt, from.Prompt)
		t.Reason = fmt.Sprintf("handed from %s to %s: %s", from.Name, to.Name, c.pauseOf(from).Reason)
		if t.Runs > 0 {
			setSetback(&t, prompt.FromOtherAgent(from, t))
		}
		t.Spec.Agent, t.Spec.Fallback = to, &from
		t.Conversation, t.Wait, t.Outages = fleet.Conversation{}, fleet.Wait{}, 0
		d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: t.Reason})
		d.putTask(t)
	}
	return d.change
}

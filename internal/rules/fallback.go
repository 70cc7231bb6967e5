package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// conversationWorth is how long a conversation waits for its account while its agent has another that is free.
const conversationWorth = 30 * time.Minute

// absence is why an account or an agent is not worth waiting for.
type absence struct {
	reason string
	until  time.Time // zero if its end is not known
}

// absences returns what keeps one record from working, leaving out a short outage, which is not worth the loss of a conversation.
func (c Capacity) absences(record string) (all []absence) {
	a := c.Accounts[record]
	if a.Hold != nil {
		all = append(all, absence{a.Hold.By + " has paused " + DescribeRecord(record), a.Hold.Until})
	}
	switch pause := a.Pause; {
	case pause == nil || pause.Wait.Left(c.Now) <= 0:
	case pause.Outcome == fleet.Auth || pause.Outcome == fleet.Failed || pause.Probes >= 2:
		all = append(all, absence{reason: pause.Reason})
	case pause.Cause == fleet.Quota:
		all = append(all, absence{pause.Reason, pause.Wait.Until})
	}
	if w, reached := c.stopWindow(record); reached {
		all = append(all, absence{c.Stopped(record), w.KnownUntil()})
	}
	return all
}

// worthATry reports whether a task may be handed to an account or an agent. A pause rules that out, unless only a probe is
// missing: a limit that has run out, or a pause that a person has ended, stays on record until some task comes to probe it.
func (c Capacity) worthATry(record string) bool {
	pause := c.Accounts[record].Pause
	free := pause == nil || pause.Wait.Left(c.Now) <= 0 && (pause.Cause == fleet.Quota || pause.Prompted)
	return free && c.Accounts[record].Hold == nil && c.Stopped(record) == ""
}

func (c Capacity) agentWorthATry(a fleet.Agent) bool {
	return c.worthATry(fleet.AgentRecord(a.Name)) && (a.Account == "" || slices.ContainsFunc(a.AllAccounts(), c.worthATry))
}

// move is where a waiting task is better off.
type move struct {
	reason string
	// fallback is the index of the fallback to go to, or ownAgent for a new conversation on another of its agent's accounts.
	fallback int
}

const ownAgent = -1

func (c Capacity) moveOf(t fleet.Task) (_ move, moves bool) {
	if t.Offered() || t.ByHand != "" {
		return move{}, false
	}
	why := c.absences(fleet.AgentRecord(t.Spec.Agent.Name))
	present := func(account string) bool { return len(c.absences(account)) == 0 }
	if accounts := t.NextAccounts(); len(accounts) > 0 && !slices.ContainsFunc(accounts, present) {
		why = append(why, c.absences(accounts[0])...)
	}
	switch {
	case len(why) == 0:
		return move{}, false
	case c.agentWorthATry(t.Spec.Agent): // Only its conversation holds it back.
		lasts := func(a absence) bool { return a.until.IsZero() || a.until.Sub(c.Now) > conversationWorth }
		return move{why[0].reason, ownAgent}, slices.ContainsFunc(why, lasts)
	}
	i := slices.IndexFunc(t.Spec.Fallbacks, c.agentWorthATry)
	return move{why[0].reason, i}, i >= 0
}

// ShouldFallBack reports whether a waiting task is better off with another account or agent.
func (c Capacity) ShouldFallBack(t fleet.Task) bool {
	_, moves := c.moveOf(t)
	return moves
}

func (c Capacity) pauseOf(a fleet.Agent) *fleet.Pause {
	return cmp.Or(c.Accounts[a.Account].Pause, c.Accounts[fleet.AgentRecord(a.Name)].Pause)
}

// FallBack hands waiting tasks to other accounts or agents. The agent and the fallback change places,
// so a task can come back if the other account is paused in turn.
func (c Capacity) FallBack(m Moment, tasks []fleet.Task) fleet.Change {
	d := m.draft()
	for _, t := range tasks {
		move, moves := c.moveOf(t)
		if t.State != fleet.TaskReady || t.Live || !moves {
			continue
		}
		from := t.Spec.Agent
		if move.fallback == ownAgent {
			handOver(d, &t, from, fmt.Sprintf("starts a new conversation on another account than %s: %s", from.Account, move.reason))
		} else {
			to := standIn(t.Spec.Fallbacks[move.fallback], from)
			t.Spec.Fallbacks = slices.Clone(t.Spec.Fallbacks)
			t.Spec.Fallbacks[move.fallback] = withOwnModel(from)
			handOver(d, &t, to, fmt.Sprintf("handed from %s to %s: %s", from.Name, to.Name, move.reason))
		}
		d.putTask(t)
	}
	return d.change
}

// handOver gives a task that has no live run to an agent, which starts a new conversation with a note on how far the work has come.
func handOver(d *draft, t *fleet.Task, to fleet.Agent, reason string) {
	if t.Runs > 0 {
		setSetback(t, prompt.FromOtherAgent(t.Spec.Agent, *t))
	}
	t.Reason = reason
	t.Spec.Agent = to
	t.Conversation = fleet.Conversation{}
	t.Wait = fleet.Wait{}
	resetRefusals(t)
	d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: reason})
}

// standIn returns a fallback as it takes an agent's place. The model goes along if the CLI is the same, and the fallback
// has no model of its own.
func standIn(to, from fleet.Agent) fleet.Agent {
	to.Prompt = cmp.Or(to.Prompt, from.Prompt)
	if to.Adapter == from.Adapter && to.Adapter != fleet.ACP && to.Model == "" && from.Model != "" {
		to.Model, to.ModelCarried = from.Model, true
	}
	return to
}

// withOwnModel returns an agent without any model that a task has carried over to it.
func withOwnModel(a fleet.Agent) fleet.Agent {
	if a.ModelCarried {
		a.Model, a.ModelCarried = "", false
	}
	return a
}

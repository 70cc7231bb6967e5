package fleet

import (
	"bytes"
	"encoding/json"
)

// This file says among which agents and accounts a task can move.

// Choices is a list in the order of preference.
type Choices[T any] []T

// Fallbacks are the agents that can take a task over.
type Fallbacks = Choices[Agent]

// UnmarshalJSON also reads a single item, which is how older tasks are stored.
func (c *Choices[T]) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("[")) || string(data) == "null" {
		return json.Unmarshal(data, (*[]T)(c))
	}
	*c = make(Choices[T], 1)
	return json.Unmarshal(data, &(*c)[0])
}

// Agents returns the spec's own agent, its fallbacks and its reviewer.
func (s Spec) Agents() []Agent {
	all := append([]Agent{s.Agent}, s.Fallbacks...)
	if s.Landing.Reviewer != nil {
		all = append(all, *s.Landing.Reviewer)
	}
	return all
}

// AllAccounts returns the accounts that a new conversation of the agent may go to.
func (a Agent) AllAccounts() []string {
	if len(a.Accounts) == 0 && a.Account != "" {
		return []string{a.Account}
	}
	return a.Accounts
}

// NextAccounts returns the accounts that the task's next run may go to. A conversation stays with the account that it began
// on, whose login alone can find it. Each review is a new one.
func (t Task) NextAccounts() []string {
	agent := t.NextAgent()
	if t.Conversation.ID != "" && !t.Offered() {
		agent.Accounts = nil
	}
	return agent.AllAccounts()
}

// OnAccount returns the task with its next run given to one of NextAccounts.
func (t Task) OnAccount(name string) Task {
	agent := t.NextAgent()
	agent.Account = name
	switch {
	case !t.Offered():
		t.Spec.Agent = agent
	case t.Asked.Asked():
		t.Asked.Reviewer = &agent
	default:
		t.Spec.Landing.Reviewer = &agent
	}
	return t
}

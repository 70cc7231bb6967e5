package rules

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Amendment is the new settings that a retry or an edit gives a task.
type Amendment struct {
	Spec fleet.Spec
	Env  string // the saved environment that its runs are to get
	// NewSetup means that setup commands or files to copy were given, or have changed.
	NewSetup bool
}

// amend gives a task new settings, and names those that differ. A worktree with a new setup must be set up again.
func amend(d *draft, t *fleet.Task, a Amendment) (changed []string) {
	from, to := t.Spec.Agent, &a.Spec.Agent
	switch {
	case from.Name != to.Name || from.Adapter != to.Adapter:
		stands := t.Reason
		handOver(d, t, *to, fmt.Sprintf("handed from %s to %s by %s", from.Name, to.Name, d.Actor))
		t.Spec.Agent, t.Reason = from, stands // The task has not moved, and its spec is yet to be compared.
	case slices.Contains(to.AllAccounts(), from.Account): // Only that login can find the conversation.
		to.Account = from.Account
	case from.Account != to.Account:
		t.Conversation = fleet.Conversation{}
	}
	changed = differences(t.Spec, a.Spec)
	t.Spec = a.Spec
	t.Env = a.Env
	if a.NewSetup && t.Work.Tree == fleet.TreeSetUp {
		t.Work.Tree = fleet.TreeCreated
	}
	return changed
}

// differences names, in a user's words, the parts in which two specs differ.
func differences(a, b fleet.Spec) (names []string) {
	compare := func(name string, same bool) {
		if !same {
			names = append(names, name)
		}
	}
	model := a.Agent.Model == b.Agent.Model
	a.Agent.Model, a.Agent.ModelCarried = b.Agent.Model, b.Agent.ModelCarried
	compare("agent", alike(a.Agent, b.Agent) && alike(a.Fallbacks, b.Fallbacks))
	compare("model", model)
	compare("priority", a.Priority == b.Priority)
	compare("after", slices.Equal(a.After, b.After))
	compare("checks", slices.Equal(a.Checks, b.Checks) && slices.Equal(a.Planning.Checks, b.Planning.Checks))
	compare("limits", a.Limits == b.Limits)
	compare("setup", slices.Equal(a.Setup, b.Setup) && slices.Equal(a.Copy, b.Copy) && slices.Equal(a.Teardown, b.Teardown))
	compare("env", slices.Equal(a.Variables, b.Variables))
	compare("services", slices.Equal(a.Services, b.Services))
	compare("sandbox", alike(a.Sandbox, b.Sandbox))
	compare("guards", slices.Equal(a.Protect, b.Protect) && slices.Equal(a.Waive, b.Waive) && alike(a.Allow, b.Allow))
	compare("pull request", alike(a.Presentation, b.Presentation) && alike(a.Following, b.Following))
	return names
}

// alike compares values as they are stored, where an empty list is no list.
func alike[T any](a, b T) bool {
	first, _ := json.Marshal(a) // A spec always has a form.
	second, _ := json.Marshal(b)
	return slices.Equal(first, second)
}

// withNew ends a reason with what has changed, if anything has.
func withNew(reason string, changed []string) string {
	if len(changed) == 0 {
		return reason
	}
	return reason + ", with new " + text.List(changed)
}

// Retrial is what a person says with a retry.
type Retrial struct {
	Amendment
	Note     string
	Rollback bool
	// Recalled means that the task was stranded, and has just been brought back along with the task that it follows.
	Recalled bool
}

// Retry gives a task new settings and all its attempts, and has it go on or start afresh.
func Retry(m Moment, dossier fleet.Dossier, r Retrial) (fleet.Change, error) {
	d := m.draft()
	changed := amend(d, &dossier.Task, r.Amendment)
	reason := withNew("retried by "+m.Actor.String(), changed)
	switch t := dossier.Task; {
	case r.Recalled:
		d.addNote(&t, r.Note)
		d.putTask(t)
	case r.Rollback:
		rollBack(d, dossier, r.Note, withNew("rolled back by "+m.Actor.String(), changed))
	case t.State == fleet.TaskReady && slices.Contains(changed, "agent"): // Whatever held the old agent back stays as it is.
		d.refuse(d.mayRestart(dossier, "retry"))
		d.forgive(dossier, &t, r.Note, reason)
		d.restate(&t, reason)
		d.putTask(t)
	default:
		retryTask(d, dossier, r.Note, reason)
	}
	return d.done()
}

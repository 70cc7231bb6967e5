package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

// A resumed conversation is reminded of a task up to this long. It holds a
// longer one already, and a second copy would crowd the model's context.
const longestReminder = 16 << 10

// Prompt composes what a run's agent reads on standard input.
func Prompt(t fleet.Task, prompt string, resumed bool) string {
	var advice string
	if t.Advice != "" {
		advice = "The person who queued this task adds:\n\n" + t.Advice
	}
	switch {
	case t.Spec.Agent.Adapter == fleet.Plain && prompt == "":
		return t.Advice // A bare command is no reader of prose.
	case !resumed:
		var earlier string
		if t.Setback != "" {
			earlier = "This task was tried before, and what was done then is in the working directory. " + t.Setback
		}
		return paragraphs(t.Spec.Agent.Prompt, prompt, earlier, advice)
	case len(prompt) > longestReminder:
		return paragraphs(t.Setback, advice, "Go on from where you were, and finish the task.")
	}
	return paragraphs(t.Setback, advice, "Go on from where you were, and finish the task. It was:", prompt)
}

func setback(v fleet.Verdict) string {
	lead := "The last run failed"
	switch v.Outcome {
	case fleet.CheckFailed:
		lead = "The work was not accepted, and needs fixing"
	case fleet.Looping:
		lead = "The last run was stopped, so take another way than it did"
	case fleet.Hung, fleet.OverBudget:
		lead = "The last run was stopped"
	case fleet.Lost, fleet.Cancelled, fleet.RateLimited, fleet.Unavailable, fleet.Auth:
		lead = "The last run was interrupted, through no fault of yours"
	}
	return paragraphs(fmt.Sprintf("%s: %s.", lead, strings.TrimSuffix(v.Reason, ".")), v.Detail)
}

// handOver is all that an agent can be told of another's conversation.
func handOver(from fleet.Agent, t fleet.Task) string {
	note := fmt.Sprintf("You are taking over from another agent (%s), which cannot go on. See `git status` and `git log` for how far it came.", from.Name)
	if t.Result != "" {
		note = paragraphs(note, "Its last message was:", text.Head(t.Result, MaxEvidence))
	}
	return paragraphs(note, text.Head(t.Setback, 2*MaxEvidence))
}

func paragraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), "\n\n")
}

// Package prompt words what agents are told, and what git and forges are told of their work. It does no I/O.
package prompt

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// A resumed conversation is told its task again if the prompt is at most this long. The conversation
// holds the prompt already, and a second copy of a longer one would crowd the model's context.
const longestReminder = 16 << 10

// Guide tells a model what it can do inside a run.
const Guide = "You work unattended. If you cannot go on without a person's decision, run " +
	"`midwatch gate open \"QUESTION\" --why \"…\" --option A --option B --recommend A` " +
	"and then end your turn: the answer will reach you here. " +
	"If a sandbox refuses that, ask with `midwatch report status BLOCKED \"QUESTION\"`. " +
	"`midwatch report --help` shows how to say that you have failed, or lack something such as a credential. " +
	"If the task cannot be done as it is asked, saying so is a good outcome. Never delete, skip or weaken a test to make a check pass."

// Sandboxed is added to the Guide in a sandbox, so that a model does not take a denial for a fault to work around.
const Sandboxed = " You are in a sandbox: write only in your working directory and in $TMPDIR, and do not push. " +
	"If the task needs a path that is denied, ask for it."

// Beside is added to the Guide, so that an agent's servers stay out of other tasks' way, and it starts no service twice.
func Beside(services []fleet.Service) string {
	words := " Other tasks run beside you, so give any server that you start $MIDWATCH_PORT or one of the nine ports after it."
	if len(services) == 0 {
		return words
	}
	words += " These run for you already, and may have some of those ports:"
	for _, service := range services {
		words += " `" + text.Line(service.Command, 200) + "`"
	}
	return words + "."
}

// ForAgent composes what a run's agent reads on standard input. commits lists the commits that
// others have put on the task's branch since its last run.
func ForAgent(t fleet.Task, run fleet.Run, prompt, commits string) string {
	all, news := t.Notes[:run.Told], News(t, run)
	if commits != "" {
		commits = text.Paragraphs("Since the last run, these commits were put on the task's branch. Keep them.", commits)
	}
	since := text.Paragraphs(commits, ofPull(t, run))
	switch {
	case t.Spec.Agent.Adapter == fleet.Plain && prompt == "":
		// A note may be the very answer that a bare command reads, so it comes alone.
		return cmp.Or(strings.Join(news, "\n"), t.Setback)
	case !run.Resumed:
		var earlier string
		if t.Setback != "" || t.Proof.Exists() && t.Work.Changes != nil {
			earlier = strings.TrimSpace("This task was tried before, and what was done then is in the working directory. " + t.Setback)
		}
		return text.Paragraphs(t.Spec.Agent.Prompt, prompt, earlier, since, Said(says, all))
	case t.Setback == "" && (len(news) > 0 || hasNewFeedback(t)): // The task had finished, and this run is a follow-up.
		return text.Paragraphs(since, Said(says, news))
	case len(prompt) > longestReminder:
		return text.Paragraphs(t.Setback, since, Said(says, news), "Go on from where you were, and finish the task.")
	}
	return text.Paragraphs(t.Setback, since, Said(says, news), "Go on from where you were, and finish the task. It was:", prompt)
}

// News returns the notes that a run begins with, and that its task's agent has not heard yet.
func News(t fleet.Task, run fleet.Run) []string {
	return t.Notes[min(max(t.Told, t.Conversation.Told), run.Told):run.Told]
}

const says = "The person who queued this task adds:"

// InMidTurn returns a note as an agent is told it while it works.
func InMidTurn(note string) string { return Said(says, []string{note}) }

// Said sets what people have said under a lead. With no notes it is empty.
func Said(lead string, notes []string) string {
	if len(notes) == 0 {
		return ""
	}
	return text.Paragraphs(append([]string{lead}, notes...)...)
}

// Answer tells an agent how its question was answered.
func Answer(gate fleet.Gate, option, note string) string {
	return text.Paragraphs(fmt.Sprintf("The question was: %s\nThe answer is: %s", gate.Question, option), note)
}

package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

// A resumed conversation is reminded of a task up to this long. It holds a
// longer one already, and a second copy would crowd the model's context.
const longestReminder = 16 << 10

// Guide tells a model what it can do inside a run.
const Guide = "You work unattended. If you cannot go on without a person's decision, run " +
	"`midwatch gate open \"QUESTION\" --why \"…\" --option A --option B --recommend A` and then end your turn: the answer will reach you here. " +
	"If a sandbox refuses that, ask with `midwatch report status BLOCKED \"QUESTION\"`. " +
	"`midwatch report --help` shows how to say that you have failed, or lack something such as a credential."

const handedBack = "A person has had this task by hand, and gives it back. See `git status` and `git log` for what they changed."

// Prompt composes what a run's agent reads on standard input. commits lists
// those that others have put on the task's branch since its last run.
func Prompt(t fleet.Task, run fleet.Run, prompt, commits string) string {
	const says = "The person who queued this task adds:"
	all, news := t.Notes[:run.Told], t.Notes[min(t.Told, run.Told):run.Told]
	if commits != "" {
		commits = paragraphs("Since the last run, these commits were put on the task's branch. Keep them.", commits)
	}
	switch {
	case t.Spec.Agent.Adapter == fleet.Plain && prompt == "": // A note may be the very answer that a bare command reads, so it comes alone.
		return cmp.Or(strings.Join(news, "\n"), t.Setback)
	case !run.Resumed:
		var earlier string
		if t.Setback != "" || t.Proof.Exists() && t.Work.Changes != nil {
			earlier = strings.TrimSpace("This task was tried before, and what was done then is in the working directory. " + t.Setback)
		}
		return paragraphs(t.Spec.Agent.Prompt, prompt, earlier, commits, said(says, all))
	case t.Setback == "" && len(news) > 0: // It had finished, and this is a follow-up.
		return paragraphs(commits, said(says, news))
	case len(prompt) > longestReminder:
		return paragraphs(t.Setback, commits, said(says, news), "Go on from where you were, and finish the task.")
	}
	return paragraphs(t.Setback, commits, said(says, news), "Go on from where you were, and finish the task. It was:", prompt)
}

func said(lead string, notes []string) string {
	if len(notes) == 0 {
		return ""
	}
	return paragraphs(append([]string{lead}, notes...)...)
}

func answerNote(gate fleet.Gate, option, note string) string {
	return paragraphs(fmt.Sprintf("The question was: %s\nThe answer is: %s", gate.Question, option), note)
}

func landingSetback(v fleet.Verdict, into string) string {
	var how string
	switch {
	case v.Outcome == fleet.Conflicted:
		how = fmt.Sprintf("Run `%s`, resolve the conflicts so that both changes keep their meaning, and commit.", text.Shell("git", "merge", into))
	case v.Outcome != fleet.Rejected && into != "":
		how = fmt.Sprintf("It passed on your branch alone, and must pass with what is on %s now. If your branch lacks that, run `%s` first.", into, text.Shell("git", "merge", into))
	}
	return paragraphs(fmt.Sprintf("The work was not accepted, and needs fixing: %s.", v.Reason), v.Detail, how)
}

func setback(v fleet.Verdict) string {
	lead := "The last run failed"
	switch v.Outcome {
	case fleet.CheckFailed:
		lead = "The work was not accepted, and needs fixing"
	case fleet.Looping:
		lead = "The last run was stopped, so take another way than it did"
	case fleet.Hung, fleet.OverBudget, fleet.Blocked:
		lead = "The last run was stopped"
	case fleet.Lost, fleet.Cancelled, fleet.Interrupted, fleet.RateLimited, fleet.Unavailable, fleet.Auth:
		lead = "The last run was interrupted, through no fault of yours"
	}
	return paragraphs(fmt.Sprintf("%s: %s.", lead, strings.TrimSuffix(v.Reason, ".")), v.Detail)
}

// CommitMessage describes a task's work, by its title and its agent's last message.
func CommitMessage(t fleet.Task, result string) string {
	if t.Spec.Agent.Adapter == fleet.Plain { // Its last line is no summary.
		result = ""
	} else if t.Spec.Proposal.Asked() {
		result = closingNothing(result)
	}
	return paragraphs(t.Title, text.Head(result, 4000), fmt.Sprintf("Midwatch-Task: %d\n", t.ID))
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

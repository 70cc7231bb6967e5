package prompt

import (
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

var setbackLeads = map[fleet.Telling]string{
	fleet.ToldFailed:         "The last run failed",
	fleet.ToldToFix:          "The work was not accepted, and needs fixing",
	fleet.ToldToChangeCourse: "The last run was stopped, so take another way than it did",
	fleet.ToldStopped:        "The last run was stopped",
	fleet.ToldInterrupted:    "The last run was interrupted, through no fault of yours",
}

// Setback tells a task's next run how its last one went wrong.
func Setback(v fleet.Verdict) string {
	lead := setbackLeads[v.Outcome.Traits().Told]
	return text.Paragraphs(fmt.Sprintf("%s: %s.", lead, strings.TrimSuffix(v.Reason, ".")), v.Detail)
}

// LandingSetback tells an agent why its work did not land on a target, and how to catch up with the target.
func LandingSetback(v fleet.Verdict, into string) string {
	merge := text.Shell("git", "merge", into)
	var how string
	switch {
	case v.Outcome == fleet.Conflicted:
		how = fmt.Sprintf("Run `%s`, resolve the conflicts so that both changes keep their meaning, and commit.", merge)
	case v.Outcome != fleet.Rejected && into != "":
		how = fmt.Sprintf("It passed on your branch alone, and must pass with what is on %s now. "+
			"If your branch lacks that, run `%s` first.", into, merge)
	}
	return text.Paragraphs(fmt.Sprintf("%s: %s.", setbackLeads[fleet.ToldToFix], v.Reason), v.Detail, how)
}

// BaseMended tells an agent whose check failed on the base too that a person has mended the base, on a branch.
func BaseMended(branch string) string {
	return fmt.Sprintf("A person has since mended that failure on %s. If your branch lacks that, commit your edits, and run `%s`.",
		branch, text.Shell("git", "merge", branch))
}

var handovers = map[fleet.Handover]string{
	fleet.FromPerson: "A person has had this task by hand, and gives it back. See `git status` and `git log` for what they changed.",
	fleet.FromOtherHost: "You are taking this task over from another machine. Its saved commits and edits are here: " +
		"see `git status` and `git log` for how far it came. " +
		"Its conversation, its ignored files and any edits since it was last saved are not.",
}

// Handover tells an agent that the task's work has changed hands.
func Handover(h fleet.Handover) string { return handovers[h] }

// FromOtherAgent is all that an agent can be told of the conversation of the agent that it replaces.
func FromOtherAgent(from fleet.Agent, t fleet.Task) string {
	note := fmt.Sprintf("You are taking over from another agent (%s), which cannot go on. "+
		"See `git status` and `git log` for how far it came.", from.Name)
	if t.Result != "" {
		note = text.Paragraphs(note, "Its last message was:", text.Head(t.Result, fleet.MaxEvidence))
	}
	return text.Paragraphs(note, text.Head(t.Setback, 2*fleet.MaxEvidence))
}

// Reworded is the setback of a task whose prompt has been edited since its last run.
const Reworded = "Its wording has changed since, so see that the work fits what it says now."

// Ignored tells an agent of the files that it has made and that no commit holds.
func Ignored(files fleet.Ignored) string {
	return fmt.Sprintf("Git ignores or cannot hold %s, so the commit lacks that. If it is part of the work, "+
		"add it with `git add -f`, change the ignore rule, or move it. "+
		"A file that was copied in for you is never committed.", text.List(files.Files))
}

package rules

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/midwatch/midwatch/internal/fleet"
)

// ReviewPrompt composes what a reviewer reads on standard input.
func ReviewPrompt(t fleet.Task, prompt string, merge fleet.Merge) string {
	return paragraphs(t.Acting().Prompt,
		fmt.Sprintf("Review another agent's change, which is checked out here. `git diff %s %s` shows it. Any edit of yours is thrown away.", merge.Base, merge.Commit),
		"Its task was:", cmp.Or(prompt, t.Title), said("The person who queued it added:", t.Notes),
		"End your last message with a line of its own: `VERDICT: APPROVE` if the change may be merged as it is, or else `VERDICT: REJECT`. "+
			"If you reject it, say before that line what must change: its author will read that.")
}

// Models dress the line in Markdown, and have their own words for the two verdicts.
var verdictLine = regexp.MustCompile(`(?im)^[^\w\n]*verdict[^\w\n]+(?:(approved?|pass(?:ed)?|lgtm)|reject(?:ed)?|fail(?:ed)?|request[ _]changes|changes[ _]requested)[^\w\n]*$`)

// JudgeReview turns the way that a reviewer has ended into its verdict on the
// work. A plain command may speak by its exit status; a model must say which.
func JudgeReview(name string, v fleet.Verdict, e Ending, structured bool) fleet.Verdict {
	words := v.Result
	if !structured {
		words = evidence(paragraphs(evidence(e.Stdout), evidence(e.Stderr)))
	}
	lines := verdictLine.FindAllStringSubmatch(words, -1)
	const shellFailure = 126 // From here on, a status says that the command did not get to run, or was killed.
	objects := !structured && v.Outcome == fleet.Failed && e.Exit.Code != nil && *e.Exit.Code < shellFailure
	switch {
	case !objects && v.Outcome != fleet.Success:
		return v
	case objects || len(lines) > 0 && lines[len(lines)-1][1] == "":
		return fleet.Verdict{Outcome: fleet.Rejected, Reason: "its reviewer, " + name + ", rejected it", Detail: evidence(words), Result: words}
	case structured && len(lines) == 0:
		return fleet.Verdict{Outcome: fleet.Failed, Reason: name + " wrote no VERDICT line", Detail: evidence(words), Result: words}
	}
	return fleet.Verdict{Outcome: fleet.Success, Reason: "its reviewer, " + name + ", approved it", Result: words}
}

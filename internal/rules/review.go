package rules

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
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
var verdictLine = text.Pattern(`(?im)^[^\w\n]*verdict[^\w\n]+(?:(approved?|pass(?:ed)?|lgtm)|reject(?:ed)?|fail(?:ed)?|request[ _]changes|changes[ _]requested)[^\w\n]*$`)

// JudgeReview turns the way that a reviewer has ended into its verdict on the
// work. A plain command may speak by its exit status; a model must say which.
func JudgeReview(name string, v fleet.Verdict, e Ending, structured bool) fleet.Verdict {
	words := v.Result
	if !structured {
		words = evidence(paragraphs(evidence(e.Stdout), evidence(e.Stderr)))
	}
	lines := verdictLine().FindAllStringSubmatch(words, -1)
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

// byReports lets what a run has reported overrule a good ending. It never
// improves on a bad one: an agent that crashes after saying DONE has crashed.
func byReports(run fleet.Run, v fleet.Verdict) fleet.Verdict {
	switch {
	case v.Outcome != fleet.Success && v.Outcome != fleet.Failed:
	case run.Review != nil && !run.Review.Passed && run.Reviews:
		return fleet.Verdict{Outcome: fleet.Rejected, Reason: "the review by " + run.Agent + " has failed", Detail: findings(*run.Review), Result: v.Result}
	case run.Status.Keyword == fleet.StatusFailed:
		return fleet.Verdict{Outcome: fleet.Failed, Reason: "it reported FAILED: " + text.Line(run.Status.Details, 300), Detail: run.Status.Details, Result: v.Result}
	case run.Reviews && !run.ID.Lands() && run.Review == nil && v.Outcome == fleet.Success:
		return fleet.Verdict{Outcome: fleet.Failed, Reason: "its review ended with no valid report", Detail: howToReview, Result: v.Result}
	}
	return v
}

const howToReview = "When you have finished, report your verdict with this command. Without it the review has failed.\n\n" +
	`midwatch report review '{"verdict": "pass", "summary": "…", "findings": []}'` + "\n\n" +
	`If something must change, the verdict is "fail", and each finding is {"severity": "high", "file": "…", "line": 1, "message": "what is wrong, and how to mend it"}. ` +
	"The JSON may also come on standard input."

func findings(r fleet.Review) string {
	var list strings.Builder
	for _, finding := range r.Findings {
		fmt.Fprintf(&list, "- %s\n", finding)
	}
	return text.Head(paragraphs(r.Summary, strings.TrimSpace(list.String())), 8*MaxEvidence)
}

package watch

import (
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// verdictLine matches a reviewer's verdict, and captures an approval. Models dress the line in
// Markdown, and have their own words for the two verdicts.
var verdictLine = text.Pattern(`(?im)^[^\w\n]*verdict[^\w\n]+(?:(approved?|pass(?:ed)?|lgtm)|` +
	`reject(?:ed)?|fail(?:ed)?|request[ _]changes|changes[ _]requested)[^\w\n]*$`)

// JudgeReview turns the way that a reviewer has ended into its verdict on the work. A plain command
// may speak by its exit status, but a model must write a verdict line.
func JudgeReview(name string, v fleet.Verdict, e Ending, structured bool) fleet.Verdict {
	words := v.Result
	if !structured {
		words = evidence(text.Paragraphs(evidence(e.Stdout), evidence(e.Stderr)))
	}
	lines := verdictLine().FindAllStringSubmatch(words, -1)
	const shellFailure = 126 // From here on, a status says that the command did not get to run, or was killed.
	objects := !structured && v.Outcome == fleet.Failed && e.Exit.Code != nil && *e.Exit.Code < shellFailure
	switch {
	case !objects && v.Outcome != fleet.Success:
		return v
	case objects || len(lines) > 0 && lines[len(lines)-1][1] == "":
		reason := "its reviewer, " + name + ", rejected it"
		return fleet.Verdict{Outcome: fleet.Rejected, Reason: reason, Detail: evidence(words), Result: words}
	case structured && len(lines) == 0:
		return fleet.Verdict{Outcome: fleet.Failed, Reason: name + " wrote no VERDICT line", Detail: evidence(words), Result: words}
	}
	return fleet.Verdict{Outcome: fleet.Success, Reason: "its reviewer, " + name + ", approved it", Result: words}
}

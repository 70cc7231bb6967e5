package rules

import (
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/prompt"
	"github.com/midwatch/midwatch/internal/text"
)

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
		return fleet.Verdict{Outcome: fleet.Failed, Reason: "its review ended with no valid report", Detail: prompt.HowToReview, Result: v.Result}
	}
	return v
}

func findings(r fleet.Review) string {
	var list strings.Builder
	for _, finding := range r.Findings {
		fmt.Fprintf(&list, "- %s\n", finding)
	}
	return text.Head(text.Paragraphs(r.Summary, strings.TrimSpace(list.String())), 8*fleet.MaxEvidence)
}

package view

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// This file words where a task stands, for every front end alike.

// Standing says in a few words what has become of a task's work.
func (t Task) Standing() string {
	switch {
	case t.State == fleet.TaskBlocked && t.ReviewState == Unreviewed:
		return "held for your review"
	case t.AwaitsApproval:
		return "waits for your approval"
	case t.State != fleet.TaskDone:
		return string(t.State)
	case t.Failed():
		return "failed"
	case t.UndoneBy != nil:
		return "undone by task " + t.UndoneBy.String()
	case t.Evidence != nil && t.Evidence.LandedOn != "":
		return "landed on " + t.Evidence.LandedOn
	case t.PullRequest != "" && t.ReviewState == Reviewed:
		return t.PullRequest + " " + t.PullState.Phrase()
	case t.Merged != nil:
		return t.Merged.Words
	case t.Planner:
		return "a plan"
	case t.ReviewState == Reviewed:
		return "done"
	}
	return string(t.ReviewState)
}

// Failed reports whether the task is a pipeline's step that is done only so that the pipeline can go on.
func (t Task) Failed() bool { return t.State == fleet.TaskDone && t.Findings != "" }

// word fills in the fields that say in words what the others hold.
func (t *Task) word() {
	t.Mark, t.PullMark = t.badge(), pullBadge(t.PullState)
	t.CostWords, t.GistWords = t.Cost(), t.Gist()
}

// Gist is the first line of a task's result that says something, or the beginning of what a failed step has found.
func (t Task) Gist() string {
	if t.Failed() {
		return text.Line(t.Findings, 300)
	}
	for line := range strings.Lines(t.Result) {
		line = strings.TrimSpace(line)
		if !headingOrRule().MatchString(line) {
			return text.Line(boldWords().ReplaceAllString(lineMarkers().ReplaceAllString(line, ""), "$1"), 300)
		}
	}
	return text.Line(t.Result, 300)
}

// The Markdown that a gist leaves out. Any other mark may be part of a name or a number.
var (
	headingOrRule = text.Pattern("^(#+( .*)?|```.*|[-*_=>` ]*)$")
	lineMarkers   = text.Pattern(`^([-*>] +)+`)
	boldWords     = text.Pattern(`\B\*\*(\w[^*]*)\*\*\B`)
)

// Decided ends "The task is", once a decision has been carried out.
func Decided(d fleet.Decision) string {
	return map[fleet.Decision]string{
		fleet.DecideLand: "queued to land", fleet.DecidePull: "queued for a pull request", fleet.DecideAccept: "accepted",
		fleet.DecideReply: "given your reply", fleet.DecideReject: "rejected",
	}[d]
}

// Spent describes the usage of all a task's runs. It is empty if no model was involved that we know of.
func (t Task) Spent() string { return spent(t.Tokens, t.CostUSD, t.EstimatedUSD, t.AllRuns()...) }

// Cost is Spent without the tokens.
func (t Task) Cost() string {
	return cost(t.Tokens, t.CostUSD, t.EstimatedUSD, t.AllRuns()...)
}

// Spent describes the usage of a run.
func (r Run) Spent() string { return spent(r.Tokens, r.CostUSD, r.EstimatedUSD, r) }

func spent(tokens *int64, known, estimate *float64, runs ...Run) string {
	if tokens == nil {
		return cost(tokens, known, estimate, runs...)
	}
	return humanize.Comma(*tokens) + " tokens, " + cost(tokens, known, estimate, runs...)
}

// cost describes what some runs add up to. A sum with an unknown part is only a floor.
func cost(tokens *int64, known, estimate *float64, runs ...Run) string {
	partial := slices.ContainsFunc(runs, func(run Run) bool { return run.SessionID != "" && run.CostUSD == nil && run.EstimatedUSD == nil })
	switch dollars := Dollars(known, estimate); {
	case dollars == "" && (partial || tokens != nil):
		return "cost unknown"
	case partial:
		return "at least " + dollars
	default:
		return dollars
	}
}

// whereWorkIs says that finished work has not landed, and where it is instead. For any other task it is empty.
func whereWorkIs(t fleet.Task) string {
	state := reviewStateOf(t)
	if state == "" || state == Reviewed || !t.HasCommits() || t.Work.Cleaned || t.Work.Branch == "" || t.Pull.Number != 0 {
		return ""
	}
	if t.Proof.Merge.Into != "" && !t.Undone.Happened() || t.Appraisal.Merged.Into != "" {
		return ""
	}
	return "Its work is on the branch `" + t.Work.Branch + "`, and midwatch has not merged it."
}

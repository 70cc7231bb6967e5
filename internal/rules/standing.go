package rules

import (
	"cmp"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

// weight ranks the things that could decide a reporter's status. The heaviest decides.
type weight int

const (
	past weight = iota // a finished task, or a report from outside
	inQueue
	setBack // a failed run, with another to come
	underWay
	stuck
	stuckOutside
)

// StandingOf derives a reporter's status from all its tasks, and not from an agent's word: the
// status is DONE only when no task is unfinished. It reports false if nothing is known.
func StandingOf(p fleet.Portfolio) (best fleet.Standing, known bool) {
	var most weight
	consider := func(s fleet.Standing, w weight) {
		if !known || w > most || w == most && s.Since.After(best.Since) {
			best = s
			most = w
			known = true
		}
	}
	for _, t := range p.Tasks {
		if t.Repeats() { // Its occurrences speak for it.
			continue
		}
		status, w := taskStatus(t, p.LastRuns[t.ID], p.Gates)
		consider(fleet.Standing{Status: status, Task: t.ID, Since: t.MovedAt}, w)
	}
	for _, b := range p.Breakers {
		if b.Open() {
			status := fleet.Status{Keyword: fleet.StatusBlocked, Details: "its breaker is open; the last error: " + b.LastError}
			consider(fleet.Standing{Status: status, Task: b.Task, Since: b.OpenedAt}, stuck)
		}
	}
	if p.Outside.Kind == fleet.ReportStatus {
		consider(fleet.Standing{Status: p.Outside.Status, Since: p.Outside.At}, past)
	}
	for _, t := range p.Tasks {
		best.Pipeline = max(best.Pipeline, t.Spec.Part.Pipeline)
	}
	best.Reporter = p.Reporter
	best.Current = most > past
	return best, known
}

func taskStatus(t fleet.Task, last fleet.Run, gates []fleet.Gate) (fleet.Status, weight) {
	// says prefers the last run's own details, if that run has reported the same keyword.
	says := func(keyword fleet.Keyword, details string) fleet.Status {
		if last.Status.Keyword == keyword {
			details = cmp.Or(last.Status.Details, details)
		}
		return fleet.Status{Keyword: keyword, Details: details}
	}
	var question string
	for _, g := range gates {
		switch {
		case !slices.Contains(g.Tasks, t.ID):
		case g.Status.Keyword == fleet.StatusBlockedExternal:
			return g.Status, stuckOutside
		case g.Kind == fleet.GateQuestion:
			question = g.Question
		}
	}
	failed := last.Verdict.Outcome.AtFault()
	switch {
	case t.State == fleet.TaskDone && failed && !last.ID.Lands() && t.Proof.Worker == "": // Its pipeline went on regardless.
		return says(fleet.StatusFailed, last.Verdict.Reason), past
	case t.State == fleet.TaskDone:
		return says(fleet.StatusDone, t.Reason), past
	case t.State == fleet.TaskCancelled:
		return fleet.Status{Keyword: fleet.StatusFailed, Details: t.Reason}, past
	case t.State == fleet.TaskBlocked || question != "":
		return fleet.Status{Keyword: fleet.StatusBlocked, Details: cmp.Or(question, t.Reason)}, stuck
	case t.State != fleet.TaskReady && t.State != fleet.TaskPending:
		return says(fleet.StatusRunning, cmp.Or(last.Status.Details, t.Reason)), underWay
	case failed:
		return says(fleet.StatusFailed, last.Verdict.Reason), setBack
	}
	return fleet.Status{Keyword: fleet.StatusRunning, Details: "queued: " + t.Reason}, inQueue
}

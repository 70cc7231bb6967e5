package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// maxReports bounds what one run adds to the store. Past it, only the reports that decide its outcome are kept.
const maxReports = 1000

// Report records a valid report from outside any run. It moves no task.
func Report(m Moment, r fleet.Report) fleet.Change {
	d := m.draft()
	d.putReport(r)
	if r.Status.Keyword == fleet.StatusBlockedExternal {
		announceBlocker(d, r, fleet.Gate{})
	}
	return d.change
}

// Receive records a valid report of a task's live run. nextGate numbers the gate that it may open.
func Receive(m Moment, dossier fleet.Dossier, r fleet.Report, nextGate fleet.GateID) (fleet.Change, error) {
	if dossier.Run == nil || dossier.Run.ID != r.Run {
		return fleet.Change{}, fleet.Conflict.Errorf("run %s has already ended", r.Run)
	}
	j := NewJournal(m, dossier.Task, *dossier.Run)
	decides := r.Kind == fleet.ReportReview || r.Kind == fleet.ReportStatus && r.Status.Keyword != fleet.StatusRunning
	j.run.Reports++
	if j.run.Reports > maxReports && !decides {
		j.Warn(fmt.Sprintf("it has made %d reports, so no more stages, lessons or RUNNING are kept", maxReports))
		return j.Change()
	}
	j.task.Reported = true
	j.d.putReport(r)
	switch {
	case r.Kind == fleet.ReportReview:
		j.run.Review = &r.Review
	case r.Kind != fleet.ReportStatus:
	case decides || j.run.Status.Keyword != fleet.StatusFailed: // A heartbeat takes no failure back.
		j.run.Status = r.Status
	}
	if r.Status.Blocks() && j.run.Stop == nil {
		j.openQuestion(r, j.d.gatesHolding(dossier.Gates, dossier.Task.ID), nextGate)
	}
	return j.Change()
}

// openQuestion holds the task behind a gate once its run has ended. However often an
// agent says that it is blocked, a person is asked once for each thing.
func (j *Journal) openQuestion(r fleet.Report, open []fleet.Gate, id fleet.GateID) {
	status := r.Status
	external := status.Keyword == fleet.StatusBlockedExternal
	question := cmp.Or(status.Details, "It has reported BLOCKED, and has not said why.")
	gate := fleet.Gate{
		ID: id, Kind: fleet.GateQuestion, Options: []string{fleet.OptionContinue, fleet.OptionCancel},
		Tasks: []fleet.TaskID{j.task.ID}, OpenedAt: j.d.Now, OpenedBy: j.d.Actor.String(),
	}
	if external {
		question = describeBlocker(status)
		if i := slices.IndexFunc(open, func(g fleet.Gate) bool { return g.Status.Keyword == fleet.StatusBlocked }); i >= 0 {
			gate = open[i] // The agent now says more exactly what it waits for.
		}
		gate.Why = cmp.Or(status.Details, gate.Status.Details)
		gate.Remedy = status.Action
	}
	gate.Question = question
	gate.Status = status
	j.run.Asked = cmp.Or(j.run.Asked, text.Line(question, 300))

	asked := func(g fleet.Gate) bool {
		return !external || g.Status.Category == status.Category && strings.EqualFold(g.Status.Missing, status.Missing)
	}
	if slices.ContainsFunc(open, asked) || len(open) >= maxQuestions {
		return
	}
	j.d.putGate(gate)
	j.d.gateEvent(gate, "", "open", text.Line(question, 1000))
	if external {
		announceBlocker(j.d, r, gate)
	} else {
		j.d.announceQuestion(gate)
	}
}

func describeBlocker(s fleet.Status) string {
	return fmt.Sprintf("BLOCKED_EXTERNAL (%s). Missing: %s. Action needed: %s.",
		s.Category, strings.TrimSuffix(text.Line(s.Missing, 400), "."), strings.TrimSuffix(text.Line(s.Action, 400), "."))
}

// announceBlocker tells of what an agent lacks. The gate is zero if the report holds no task.
func announceBlocker(d *draft, r fleet.Report, gate fleet.Gate) {
	d.change.Messages = append(d.change.Messages, fleet.Message{
		Key: "blocked_external:" + r.Name(), Type: "blocked_external", Priority: fleet.P1, Task: r.Run.Task,
		Text: fmt.Sprintf("Agent %s of service %s is %s", r.Agent, r.Service, Gist(r)), Gate: gate.ID, Question: gate.Question,
	})
}

func (d *draft) putReport(r fleet.Report) {
	r.At = d.Now
	switch r.Kind {
	case fleet.ReportStatus, fleet.ReportReview:
		r.Topic = r.Name()
	case fleet.ReportStage:
		r.Topic = r.Service + "/" + r.Stage.Project
	}
	d.change.Reports = append(d.change.Reports, r)
	d.log(fleet.Event{Kind: fleet.EventReport, Task: r.Run.Task, Run: r.Run.Number, To: string(r.Kind), Reason: r.Name() + ": " + Gist(r)})
}

// Gist says a report in one line.
func Gist(r fleet.Report) string {
	var lead, rest string
	switch r.Kind {
	case fleet.ReportStatus:
		if r.Status.Keyword == fleet.StatusBlockedExternal {
			return strings.TrimSpace(describeBlocker(r.Status) + " " + text.Line(r.Status.Details, 300))
		}
		lead = string(r.Status.Keyword)
		rest = r.Status.Details
	case fleet.ReportReview:
		verdict := "fail"
		if r.Review.Passed {
			verdict = "pass"
		}
		lead = verdict + ", with " + text.Count(len(r.Review.Findings), "finding")
		rest = r.Review.Summary
	case fleet.ReportStage:
		lead = r.Stage.Project + " is at " + r.Stage.State
		rest = r.Stage.Details
	case fleet.ReportLesson:
		return text.Line(r.Lesson.Problem, 300)
	}
	if rest == "" {
		return lead
	}
	return lead + ": " + text.Line(rest, 300)
}

package service

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
)

// shownReports is how many of a task's reports its Detail has.
const shownReports = 100

// Report is a report as users see it. Of its four contents it has the one that Kind names.
type Report struct {
	Kind    fleet.ReportKind `json:"kind"`
	Service string           `json:"service"`
	Agent   string           `json:"agent"`
	Run     *fleet.RunID     `json:"run"`
	At      *time.Time       `json:"at"` // null while it waits in an inbox
	Gist    string           `json:"gist"`

	Status *fleet.Status       `json:"status,omitempty"`
	Review *fleet.Review       `json:"review,omitempty"`
	Stage  *fleet.ServiceStage `json:"stage,omitempty"`
	Lesson *fleet.Lesson       `json:"lesson,omitempty"`
}

func viewReport(r fleet.Report) Report {
	v := Report{
		Kind: r.Kind, Service: r.Service, Agent: r.Agent, Run: optional(r.Run), At: optional(r.At), Gist: rules.Gist(r),
		Status: optional(r.Status), Stage: optional(r.Stage), Lesson: optional(r.Lesson),
	}
	if r.Kind == fleet.ReportReview {
		v.Review = &r.Review
	}
	return v
}

// Report stores a valid report from outside any run.
func (s *Service) Report(ctx context.Context, r fleet.Report, requestID string) (Report, error) {
	if s.Actor.Kind == fleet.ByRun {
		return Report{}, fleet.Conflict.Errorf("%s reports through its inbox, which MIDWATCH_STEP no longer names", s.Actor)
	}
	q := newRequest(requestID, "report", r)
	q.contended = true // A report revises no record, so a repeat that races it could never be found stale.
	stored, err := once(ctx, s, q, func(from store.Reader) (fleet.Change, Report, error) {
		change, err := Accept(ctx, from, s.moment(), r)
		if err != nil {
			return change, Report{}, err
		}
		return change, viewReport(change.Reports[0]), nil
	})
	if err == nil && r.Kind == fleet.ReportLesson {
		var m Memory
		if m, err = MemoryOf(ctx, s.env, "", ""); err == nil {
			err = m.Learn(ctx, r)
		}
	}
	if err == nil && r.Status.Keyword == fleet.StatusBlockedExternal {
		err = s.Revive(ctx) // Only a daemon sends messages.
	}
	return stored, err
}

// Accept decides what a valid report changes, whether it comes from a run or from outside.
func Accept(ctx context.Context, from store.Reader, m rules.Moment, r fleet.Report) (fleet.Change, error) {
	if r.Kind == fleet.ReportLesson {
		r = titled(r)
	}
	if r.Run == (fleet.RunID{}) {
		return rules.Report(m, r), nil
	}
	dossier, err := from.Dossier(ctx, r.Run.Task)
	if err != nil {
		return fleet.Change{}, err
	}
	gate, err := from.NextGateID(ctx)
	if err != nil {
		return fleet.Change{}, err
	}
	return rules.Receive(m, dossier, r, gate)
}

// titled names a lesson by its words, so that one which each retry learns anew is told once.
func titled(r fleet.Report) fleet.Report {
	l := r.Lesson
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{r.Service, l.Problem, l.RootCause, l.Fix, l.Prevention}))
	r.Topic = fmt.Sprintf("%x", sum[:8])
	return r
}

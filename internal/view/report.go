package view

import (
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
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

// ReportOf shows a report.
func ReportOf(r fleet.Report) Report {
	v := Report{
		Kind: r.Kind, Service: r.Service, Agent: r.Agent, Run: optional(r.Run), At: optional(r.At), Gist: rules.Gist(r),
		Status: optional(r.Status), Stage: optional(r.Stage), Lesson: optional(r.Lesson),
	}
	if r.Kind == fleet.ReportReview {
		v.Review = &r.Review
	}
	return v
}

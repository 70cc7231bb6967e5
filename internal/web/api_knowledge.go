package web

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/report"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/memory"
)

func knowledgeRoutes() []route {
	return []route{
		get("/memory", "recall", "The entries of a project's memory that bear on some words", recall),
		post("/memory", "remember", "Store an entry in a project's memory", remember),
		post("/reports/{kind}", "report", "Report a status, a review, a stage or a lesson, as the JSON that the report command takes", fileReport),
	}
}

type partition struct {
	Repo    string `json:"repo,omitempty" doc:"the project's folder on the server"`
	Session string `json:"session,omitempty" doc:"a session's own memory instead; a task's is task-12"`
}

type recollection struct {
	Query string   `json:"query"`
	Type  string   `json:"type,omitempty"`
	Tags  []string `json:"tags,omitempty"`
	Limit int      `json:"limit,omitempty" doc:"10 by default, and never more than 100"`
	partition
}

func recall(c call, in recollection) ([]service.Recalled, error) {
	m, err := c.Memory(c.ctx, c.dir(in.Repo), in.Session)
	if err != nil {
		return nil, err
	}
	return m.Recall(c.ctx, memory.Query{Text: in.Query, Type: memory.Type(in.Type), Tags: in.Tags, Limit: cmp.Or(in.Limit, 10)})
}

type newEntry struct {
	Content    string   `json:"content"`
	Type       string   `json:"type,omitempty" doc:"episodic, semantic (the default), procedural or working"`
	Tags       []string `json:"tags,omitempty"`
	Importance *float64 `json:"importance,omitempty" doc:"from 0 to 1; 0.5 by default"`
	partition
}

func remember(c call, in newEntry) (service.Recalled, error) {
	m, err := c.Memory(c.ctx, c.dir(in.Repo), in.Session)
	if err != nil {
		return service.Recalled{}, err
	}
	return m.Remember(c.ctx, memory.Entry{
		Content: in.Content, Type: cmp.Or(memory.Type(in.Type), memory.Semantic), Tags: in.Tags, Importance: *cmp.Or(in.Importance, new(0.5)),
	})
}

func fileReport(c call, document json.RawMessage) (service.Report, error) {
	kind := fleet.ReportKind(c.request.PathValue("kind"))
	if !slices.Contains([]fleet.ReportKind{fleet.ReportStatus, fleet.ReportReview, fleet.ReportStage, fleet.ReportLesson}, kind) {
		return service.Report{}, fleet.NotFound.Errorf("%.40q is not a kind of report", kind).Try("the kinds are status, review, stage and lesson")
	}
	r, err := report.Form{Kind: kind, Document: string(document)}.Read(fleet.Reporter{})
	if err != nil {
		return service.Report{}, err
	}
	return c.Report(c.ctx, r, c.requestID())
}

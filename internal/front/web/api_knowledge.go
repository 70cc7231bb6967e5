package web

import (
	"encoding/json"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/report"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func knowledgeRoutes() []route {
	return []route{
		get("/memory", "recall", "The entries of a project's memory that bear on some words", recall),
		post("/memory", "remember", "Store an entry in a project's memory", remember),
		post("/reports/{kind}", "report",
			"Report a status, a review, a stage or a lesson, as the JSON that the report command takes", fileReport),
	}
}

func fileReport(c call, document json.RawMessage) (view.Report, error) {
	kind := fleet.ReportKind(c.http.PathValue("kind"))
	if !slices.Contains([]fleet.ReportKind{fleet.ReportStatus, fleet.ReportReview, fleet.ReportStage, fleet.ReportLesson}, kind) {
		return view.Report{}, fleet.NotFound.Errorf("%.40q is not a kind of report", kind).
			Try("the kinds are status, review, stage and lesson")
	}
	r, err := report.Form{Kind: kind, Document: string(document)}.Read(fleet.Reporter{})
	if err != nil {
		return view.Report{}, err
	}
	return c.service.Report(c.ctx, r, c.requestID())
}

func recall(c call, in request.Recall) ([]view.Recalled, error) {
	in.Repo = c.dir(in.Repo)
	return view.Recall(c.ctx, c.service.State.Env, in)
}

func remember(c call, in request.NewEntry) (view.Recalled, error) {
	in.Repo = c.dir(in.Repo)
	return service.Remember(c.ctx, c.service.State.Env, in)
}

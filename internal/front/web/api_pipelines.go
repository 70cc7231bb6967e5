package web

import (
	"slices"
	"strconv"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/view"
)

func pipelineRoutes() []route {
	return []route{
		get("/pipelines", "listPipelines", "Pipelines, the newest first", func(c call, in paging) (page[view.Pipeline], error) {
			pipelines, err := c.view.Pipelines(c.ctx, in.Cursor, in.size()+1)
			slices.Reverse(pipelines)
			return pageOf(in, pipelines, func(p view.Pipeline) string { return p.ID }), err
		}),
		post("/pipelines", "startPipeline", "Queue the tasks of a formula", startPipeline),
		get("/pipelines/{pipeline}", "getPipeline", "A pipeline, with its steps and their tasks",
			onPipeline(func(call, int64) error { return nil })),
		post("/pipelines/{pipeline}/cancel", "cancelPipeline", "Cancel a pipeline's unfinished tasks",
			onPipeline(func(c call, id int64) error { return c.service.CancelPipeline(c.ctx, id, c.requestID()) })),
		post("/pipelines/{pipeline}/resume", "resumePipeline", "Let a cancelled pipeline go on",
			onPipeline(func(c call, id int64) error { return c.service.ResumePipeline(c.ctx, id, c.requestID()) })),
		get("/schedules", "listSchedules", "The formulas that are started again and again", func(c call, _ none) (scheduleList, error) {
			schedules, err := c.view.Schedules(c.ctx)
			return scheduleList{schedules}, err
		}),
		post("/unschedule", "unschedule", "End a formula's schedules, and list them", func(c call, in unscheduling) (scheduleList, error) {
			ended, err := c.service.Unschedule(c.ctx, in.Formula, in.Service, c.requestID())
			return scheduleList{ended}, err
		}),
	}
}

type scheduleList struct {
	Items []view.Schedule `json:"items"`
}

type unscheduling struct {
	Formula string `json:"formula"`
	Service string `json:"service,omitempty" doc:"only its schedule for this one"`
}

// onPipeline answers an operation on the pipeline in the path with the pipeline as it then is.
func onPipeline(do func(call, int64) error) func(call, none) (view.Pipeline, error) {
	return func(c call, _ none) (view.Pipeline, error) {
		id, err := strconv.ParseInt(c.http.PathValue("pipeline"), 10, 64)
		if err != nil {
			return view.Pipeline{}, fleet.Invalid.Errorf("%.40q is not a pipeline's id", c.http.PathValue("pipeline"))
		}
		if err := do(c, id); err != nil {
			return view.Pipeline{}, err
		}
		return c.view.Pipeline(c.ctx, id)
	}
}

type startedPipeline struct {
	view.Pipeline
	Advice []string `json:"advice" doc:"what its owner should know"`
}

func startPipeline(c call, in request.NewPipeline) (startedPipeline, error) {
	in.Repo = c.dir(in.Repo)
	in.RequestID = c.requestID()
	id, advice, err := c.service.StartPipeline(c.ctx, in)
	if err != nil {
		return startedPipeline{}, err
	}
	advice = c.startDaemon(advice)
	if id == 0 { // It is only scheduled, so the answer is what each of its times will start.
		planned, _, err := c.service.PlanPipeline(c.ctx, in)
		return startedPipeline{planned, advice}, err
	}
	pipeline, err := c.view.Pipeline(c.ctx, id)
	return startedPipeline{pipeline, advice}, err
}

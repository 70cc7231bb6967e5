package web

import (
	"slices"
	"strconv"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
)

func pipelineRoutes() []route {
	return []route{
		get("/pipelines", "listPipelines", "Pipelines, the newest first", func(c call, in paging) (page[service.Pipeline], error) {
			pipelines, err := c.Pipelines(c.ctx, in.Cursor, in.size()+1)
			slices.Reverse(pipelines)
			return pageOf(in, pipelines, func(p service.Pipeline) string { return p.ID }), err
		}),
		post("/pipelines", "startPipeline", "Queue the tasks of a formula", startPipeline),
		get("/pipelines/{pipeline}", "getPipeline", "A pipeline, with its steps and their tasks", onPipeline(func(call, int64) error { return nil })),
		post("/pipelines/{pipeline}/cancel", "cancelPipeline", "Cancel a pipeline's unfinished tasks",
			onPipeline(func(c call, id int64) error { return c.CancelPipeline(c.ctx, id, c.requestID()) })),
		post("/pipelines/{pipeline}/resume", "resumePipeline", "Let a cancelled pipeline go on",
			onPipeline(func(c call, id int64) error { return c.ResumePipeline(c.ctx, id, c.requestID()) })),
	}
}

// onPipeline answers an operation on the pipeline in the path with the pipeline as it then is.
func onPipeline(do func(call, int64) error) func(call, none) (service.Pipeline, error) {
	return func(c call, _ none) (service.Pipeline, error) {
		id, err := strconv.ParseInt(c.request.PathValue("pipeline"), 10, 64)
		if err != nil {
			return service.Pipeline{}, fleet.Invalid.Errorf("%.40q is not a pipeline's id", c.request.PathValue("pipeline"))
		}
		if err := do(c, id); err != nil {
			return service.Pipeline{}, err
		}
		return c.Pipeline(c.ctx, id)
	}
}

type newPipeline struct {
	Formula  string            `json:"formula" doc:"a name, or a file on the server"`
	Repo     string            `json:"repo,omitempty"`
	Base     string            `json:"base,omitempty"`
	Service  string            `json:"service,omitempty"`
	On       string            `json:"on,omitempty" doc:"a host's name or label"`
	Priority int               `json:"priority,omitempty"`
	Vars     map[string]string `json:"vars,omitempty"`
	Settings settings          `json:"settings,omitempty" doc:"keys of [task]"`
	Every    *duration         `json:"every,omitempty" doc:"instead of the formula's; 0 runs it once"`
}

type startedPipeline struct {
	service.Pipeline
	Advice []string `json:"advice" doc:"what its owner should know"`
}

func startPipeline(c call, in newPipeline) (startedPipeline, error) {
	id, notes, err := c.StartPipeline(c.ctx, service.NewPipeline{
		Formula: in.Formula, Dir: c.dir(in.Repo), Base: in.Base, Service: in.Service, Priority: in.Priority, On: in.On,
		Vars: in.Vars, Settings: in.Settings.flags(), Every: (*time.Duration)(in.Every),
	}, c.requestID())
	if err != nil {
		return startedPipeline{}, err
	}
	notes = c.summon(notes)
	pipeline, err := c.Pipeline(c.ctx, id)
	return startedPipeline{pipeline, notes}, err
}

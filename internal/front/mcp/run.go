package mcp

import (
	"context"
	"encoding/json"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/report"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

func (s server) offerRunTools(step service.Inside) {
	s.offerReporting(step)
	s.offerMemory(step)

	s.offerAsk()
	s.offerDelegate()
	s.offerTaskTools("the tasks that you have delegated", 0)
}

func (s server) offerAsk() {
	type extras struct {
		Recommend string `json:"recommend"`
	}
	const description = "Ask a person what you cannot decide yourself, and then end your turn. You are resumed with the answer."
	parameters := []parameter{
		{name: "question", required: true},
		{name: "why", description: "what depends on the answer"},
		{name: "options"},
		{name: "recommend", description: "the option that you would choose"},
	}
	offerRequest(s, "ask", records, description, parameters, func(ctx context.Context, n request.NewGate, more extras) (string, error) {
		n.Recommendation = more.Recommend
		gate, err := onState(ctx, s, func(svc *service.Service) (view.Gate, error) { return svc.OpenGate(ctx, n) })
		return "Gate " + gate.Name + " is open. End your turn now, and do not wait: you will be resumed with the answer.", err
	})
}

func (s server) offerReporting(step service.Inside) {
	type finding struct {
		Message  string `json:"message" jsonschema:"what is wrong, and how to mend it"`
		Severity string `json:"severity,omitempty"`
		File     string `json:"file,omitempty"`
		Line     int    `json:"line,omitempty"`
	}
	type content struct {
		Status  string `json:"status,omitempty" jsonschema:"status: DONE, FAILED, RUNNING, BLOCKED or BLOCKED_EXTERNAL"`
		Details string `json:"details,omitempty" jsonschema:"status, stage"`

		//nolint:lll // A tag cannot be broken.
		Category string `json:"category,omitempty" jsonschema:"BLOCKED_EXTERNAL: credentials, infrastructure, deployment, external-api, network or permission"`

		Missing    string    `json:"missing,omitempty" jsonschema:"BLOCKED_EXTERNAL: what is missing"`
		Action     string    `json:"action,omitempty" jsonschema:"BLOCKED_EXTERNAL: what a person must do"`
		Verdict    string    `json:"verdict,omitempty" jsonschema:"review: pass or fail"`
		Summary    string    `json:"summary,omitempty" jsonschema:"review"`
		Findings   []finding `json:"findings,omitempty" jsonschema:"review"`
		Project    string    `json:"project,omitempty" jsonschema:"stage"`
		State      string    `json:"state,omitempty" jsonschema:"stage"`
		Problem    string    `json:"problem,omitempty" jsonschema:"lesson"`
		RootCause  string    `json:"root_cause,omitempty" jsonschema:"lesson"`
		Fix        string    `json:"fix,omitempty" jsonschema:"lesson"`
		Prevention string    `json:"prevention,omitempty" jsonschema:"lesson"`
	}
	type filing struct {
		Kind string `json:"kind" jsonschema:"status, review, stage or lesson; each other field says which it is for"`
		content
	}
	offer(s, "report", records, "Report your status, a review's verdict, a stage of delivery, or a lesson for later agents.",
		func(_ context.Context, in filing) (string, error) {
			kind := fleet.ReportKind(in.Kind)
			if report.Fields(kind) == nil {
				return "", fleet.Invalid.Errorf("%q is no kind of report", in.Kind).Try("the kinds are status, review, stage and lesson")
			}
			document, err := json.Marshal(in.content)
			if err != nil {
				return "", err
			}
			filed, err := step.Report(report.Form{Kind: kind, Flags: map[report.Field]string{}, Document: string(document)}, "")
			if filed.Status != nil && filed.Status.Blocks() {
				filed.Gist += ". A person is asked. End your turn now: the answer will reach you here."
			}
			return "Reported: " + filed.Gist, err
		})

	type beat struct {
		Progress string `json:"progress,omitempty" jsonschema:"what you have got done"`
	}
	offer(s, "heartbeat", records, "Report progress during long, silent work, so that it is not taken for a hang.",
		func(_ context.Context, in beat) (string, error) {
			var h request.Heartbeat
			if in.Progress != "" {
				h.Progress = &in.Progress
			}
			return "Noted.", step.Heartbeat(h)
		})
}

func (s server) offerMemory(step service.Inside) {
	type extras struct {
		Private bool `json:"private"`
	}
	partition := func(more extras) request.Partition {
		if more.Private {
			return request.Partition{Session: state.TaskSession(step.Task())}
		}
		return request.Partition{}
	}
	offerRequest(s, "remember", records, "Store something that later agents on this project should know. Never a secret.", []parameter{
		{name: "content", required: true},
		{name: "type", description: "semantic (a fact; the default), procedural, episodic or working"},
		{name: "tags"},
		{name: "importance", description: "from 0 to 1"},
		{name: "private", description: "keep it for this task alone"},
	}, func(ctx context.Context, n request.NewEntry, more extras) (view.Recalled, error) {
		n.Partition = partition(more)
		return service.Remember(ctx, s.env, n)
	})
	offerRequest(s, "recall", reads, "Search what this project's agents have remembered, lessons included.", []parameter{
		{name: "query", required: true},
		{name: "limit"},
		{name: "private", description: "search this task's own notes instead"},
	}, func(ctx context.Context, q request.Recall, more extras) ([]view.Recalled, error) {
		q.Partition = partition(more)
		return view.Recall(ctx, s.env, q)
	})
}

package mcp

import (
	"context"
	"encoding/json"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/report"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

func (s server) offerRunTools(step service.Inside) {
	s.offerReporting(step)
	s.offerMemory(step)

	type question struct {
		Question  string   `json:"question"`
		Why       string   `json:"why,omitempty" jsonschema:"what depends on the answer"`
		Options   []string `json:"options,omitempty"`
		Recommend string   `json:"recommend,omitempty" jsonschema:"the option that you would choose"`
	}
	offerOnState(s, "ask", "Ask a person what you cannot decide yourself, and then end your turn. You are resumed with the answer.",
		func(ctx context.Context, s *service.Service, in question) (string, error) {
			gate, err := s.OpenGate(ctx, request.NewGate{Question: in.Question, Why: in.Why, Options: in.Options, Recommendation: in.Recommend})
			return "Gate " + gate.ID + " is open. End your turn now, and do not wait: you will be resumed with the answer.", err
		})

	dir := s.env.Get("PWD")
	type delegation struct {
		newTask
		Background bool `json:"background,omitempty" jsonschema:"return its id at once, so as to start others; wait gets its result"`
	}
	offerOnState(s, "delegate", "Have another agent do a part of your task, and return its result. It starts from what you have committed, "+
		"works on a branch of its own, which you may then merge, and shares your budget.",
		func(ctx context.Context, s *service.Service, in delegation) ([]brief, error) {
			id, _, err := in.add(ctx, s, request.NewTask{Repo: dir})
			if err != nil {
				return nil, err
			}
			if in.Background {
				tasks, err := s.View.Tasks(ctx, id)
				return briefs(tasks, 0), err
			}
			return await(ctx, s, []fleet.TaskID{id}, 0)
		})
	s.offerTaskTools("the tasks that you have delegated", 0)
}

func (s server) offerReporting(step service.Inside) {
	type finding struct {
		Message  string `json:"message" jsonschema:"what is wrong, and how to mend it"`
		Severity string `json:"severity,omitempty"`
		File     string `json:"file,omitempty"`
		Line     int    `json:"line,omitempty"`
	}
	type content struct {
		Status     string    `json:"status,omitempty" jsonschema:"status: DONE, FAILED, RUNNING, BLOCKED or BLOCKED_EXTERNAL"`
		Details    string    `json:"details,omitempty" jsonschema:"status, stage"`
		Category   string    `json:"category,omitempty" jsonschema:"BLOCKED_EXTERNAL: credentials, infrastructure, deployment, external-api, network or permission"`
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
	offer(s, "report", "Report your status, a review's verdict, a stage of delivery, or a lesson for later agents.",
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
	offer(s, "heartbeat", "Report progress during long, silent work, so that it is not taken for a hang.",
		func(_ context.Context, in beat) (string, error) {
			var h request.Heartbeat
			if in.Progress != "" {
				h.Progress = &in.Progress
			}
			return "Noted.", step.Heartbeat(h)
		})
}

func (s server) offerMemory(step service.Inside) {
	partition := func(private bool) request.Partition {
		if private {
			return request.Partition{Session: state.TaskSession(step.Task())}
		}
		return request.Partition{}
	}
	type note struct {
		Content    string   `json:"content"`
		Type       string   `json:"type,omitempty" jsonschema:"semantic (a fact; the default), procedural, episodic or working"`
		Tags       []string `json:"tags,omitempty"`
		Importance *float64 `json:"importance,omitempty" jsonschema:"from 0 to 1"`
		Private    bool     `json:"private,omitempty" jsonschema:"keep it for this task alone"`
	}
	offer(s, "remember", "Store something that later agents on this project should know. Never a secret.",
		func(ctx context.Context, in note) (view.Recalled, error) {
			entry := request.NewEntry{Content: in.Content, Type: in.Type, Tags: in.Tags, Importance: in.Importance, Partition: partition(in.Private)}
			return service.Remember(ctx, s.env, entry)
		})
	type query struct {
		Query   string `json:"query"`
		Limit   int    `json:"limit,omitempty"`
		Private bool   `json:"private,omitempty" jsonschema:"search this task's own notes instead"`
	}
	offer(s, "recall", "Search what this project's agents have remembered, lessons included.",
		func(ctx context.Context, in query) ([]view.Recalled, error) {
			return view.Recall(ctx, s.env, request.Recall{Query: in.Query, Limit: in.Limit, Partition: partition(in.Private)})
		})
}

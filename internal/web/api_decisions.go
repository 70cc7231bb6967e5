package web

import (
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
)

func decisionRoutes() []route {
	return []route{
		get("/gates", "listGates", "The open gates, oldest first", func(c call, in closedToo) (page[service.Gate], error) {
			gates, err := c.Gates(c.ctx, service.GateFilter{Resolved: in.All, After: in.Cursor, Limit: in.size() + 1})
			return pageOf(in.paging, gates, func(g service.Gate) string { return g.ID }), err
		}),
		post("/gates", "openGate", "Ask a person a question", func(c call, in newGate) (service.Gate, error) {
			return c.OpenGate(c.ctx, service.NewGate{
				Question: in.Question, Why: in.Why, Options: in.Options, Recommended: in.Recommendation, Tasks: in.Tasks, RequestID: c.requestID(),
			})
		}),
		post("/gates/{gate}/resolve", "resolveGate", "Answer a gate, so that its tasks go on", func(c call, in answer) (service.Gate, error) {
			return c.ResolveGate(c.ctx, service.Answer{Gate: c.request.PathValue("gate"), Option: in.Option, Note: in.Note, RequestID: c.requestID()})
		}),
		get("/alerts", "listAlerts", "The open alerts", func(c call, in closedToo) (page[service.Alert], error) {
			alerts, err := c.Alerts(c.ctx, in.All)
			return pageFrom(in.paging, alerts), err
		}),
		post("/alerts/{alert}/ack", "ackAlert", "Hide an alert until its cause is gone", func(c call, _ none) (service.Alert, error) {
			return c.Ack(c.ctx, c.request.PathValue("alert"), c.requestID())
		}),
		get("/breakers", "listBreakers", "The breakers that have strikes", func(c call, in paging) (page[service.Breaker], error) {
			breakers, err := c.Breakers(c.ctx)
			return pageFrom(in, breakers), err
		}),
		post("/breakers/reset", "resetBreakers", "Close a service's breakers", func(c call, in breakerReset) ([]service.Breaker, error) {
			return c.ResetBreakers(c.ctx, in.Service, in.Agent, c.requestID())
		}),
	}
}

type closedToo struct {
	All bool `json:"all,omitempty" doc:"also those that were answered or acknowledged"`
	paging
}

type newGate struct {
	Question       string         `json:"question"`
	Why            string         `json:"why,omitempty"`
	Options        []string       `json:"options,omitempty"`
	Recommendation string         `json:"recommendation,omitempty"`
	Tasks          []fleet.TaskID `json:"tasks,omitempty" doc:"to hold until it is answered"`
}

type answer struct {
	Option string `json:"option"`
	Note   string `json:"note,omitempty" doc:"for the agent to read"`
}

type breakerReset struct {
	Service string `json:"service"`
	Agent   string `json:"agent,omitempty" doc:"only this one's"`
}

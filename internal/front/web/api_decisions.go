package web

import (
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/view"
)

func decisionRoutes() []route {
	return []route{
		get("/gates", "listGates", "The open gates, oldest first", func(c call, in closedToo) (page[view.Gate], error) {
			gates, err := c.view.Gates(c.ctx, view.GateFilter{Resolved: in.All, After: fleet.GateID(in.Cursor), Limit: in.size() + 1})
			return pageOf(in.paging, gates, func(g view.Gate) string { return g.ID }), err
		}),
		post("/gates", "openGate", "Ask a person a question", func(c call, in request.NewGate) (view.Gate, error) {
			in.RequestID = c.requestID()
			return c.service.OpenGate(c.ctx, in)
		}),
		post("/gates/{gate}/resolve", "resolveGate", "Answer a gate, so that its tasks go on", resolveGate),
		get("/alerts", "listAlerts", "The open alerts", func(c call, in closedToo) (page[view.Alert], error) {
			alerts, err := c.view.Alerts(c.ctx, in.All)
			return pageFrom(in.paging, alerts), err
		}),
		post("/alerts/{alert}/ack", "ackAlert", "Hide an alert until its cause is gone", func(c call, _ none) (view.Alert, error) {
			return c.service.Ack(c.ctx, c.http.PathValue("alert"), c.requestID())
		}),
		get("/breakers", "listBreakers", "The breakers that have strikes", func(c call, in paging) (page[view.Breaker], error) {
			breakers, err := c.view.Breakers(c.ctx)
			return pageFrom(in, breakers), err
		}),
		post("/breakers/reset", "resetBreakers", "Close a service's breakers", resetBreakers),
	}
}

func resolveGate(c call, in request.Answer) (view.Gate, error) {
	in.Gate = c.http.PathValue("gate")
	in.RequestID = c.requestID()
	return c.service.ResolveGate(c.ctx, in)
}

func resetBreakers(c call, in request.BreakerReset) ([]view.Breaker, error) {
	in.RequestID = c.requestID()
	return c.service.ResetBreakers(c.ctx, in)
}

type closedToo struct {
	All bool `json:"all,omitempty" doc:"also those that were answered or acknowledged"`
	paging
}

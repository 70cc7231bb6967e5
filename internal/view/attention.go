package view

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// Gate is a question for a person.
type Gate struct {
	ID             string         `json:"id"`
	Kind           fleet.GateKind `json:"kind"`
	Question       string         `json:"question"`
	Why            string         `json:"why"`
	Remedy         string         `json:"remedy"`
	Options        []string       `json:"options"`
	Recommendation string         `json:"recommendation"`
	Tasks          []fleet.TaskID `json:"tasks"`
	OpenedAt       time.Time      `json:"opened_at"`
	OpenedBy       string         `json:"opened_by"`

	ResolvedAt *time.Time `json:"resolved_at"`
	ResolvedBy string     `json:"resolved_by"`
	Answer     string     `json:"answer"`
	Note       string     `json:"note"`
	TimedOut   bool       `json:"timed_out"` // nobody answered, so the answer is the recommendation

	Name string `json:"name"` // the id as people see it, such as g2
}

// GateOf shows a gate.
func GateOf(g fleet.Gate) Gate {
	return Gate{
		ID: g.ID.Number(), Name: g.ID.String(), Kind: g.Kind,
		Question: text.Clean(g.Question), Why: text.Clean(g.Why), Remedy: g.Remedy,
		Options: g.Options, Recommendation: g.Recommended, Tasks: listed(g.Tasks), OpenedAt: g.OpenedAt, OpenedBy: g.OpenedBy,
		ResolvedAt: optional(g.ResolvedAt), ResolvedBy: g.ResolvedBy, Answer: g.Answer, Note: g.Note, TimedOut: g.Timeout > 0,
	}
}

// TimeoutLine words a gate that nobody has answered in time.
func (g Gate) TimeoutLine() string {
	subject := "Gate " + g.Name
	if len(g.Tasks) > 0 {
		subject += " (task " + text.List(g.Tasks) + ")"
	}
	waited := units.About(g.ResolvedAt.Sub(g.OpenedAt).Round(time.Second))
	return fmt.Sprintf("%s had no answer after %s, and took its recommendation %q: %s",
		subject, waited, text.Line(g.Answer, 200), g.Question)
}

// Alert is an open finding.
type Alert struct {
	ID       string    `json:"id"`
	Key      string    `json:"key"`
	Type     string    `json:"type"`
	Priority string    `json:"priority"`
	Message  string    `json:"message"`
	OpenedAt time.Time `json:"opened_at"`
	Acked    bool      `json:"acked"`
	// Echo marks an alert that says no more than its task's gate does.
	Echo bool `json:"-"`
}

// AlertOf shows an alert.
func AlertOf(a fleet.Alert) Alert {
	return Alert{
		ID: strconv.FormatInt(a.ID, 10), Key: a.Key, Type: a.Type, Priority: a.Priority.String(), Message: a.Message,
		OpenedAt: a.OpenedAt, Acked: a.Acked, Echo: rules.Echoes(a),
	}
}

// Breaker is a service and agent with strikes against them.
type Breaker struct {
	Service   string       `json:"service"`
	Agent     string       `json:"agent"`
	Open      bool         `json:"open"`
	Strikes   int          `json:"strikes"`
	LastError string       `json:"last_error"`
	Task      fleet.TaskID `json:"task"`
	OpenedAt  *time.Time   `json:"opened_at"`
}

// BreakerOf shows a breaker.
func BreakerOf(b fleet.Breaker) Breaker {
	return Breaker{b.Service, b.Agent, b.Open(), b.Strikes, b.LastError, b.Task, optional(b.OpenedAt)}
}

// GateFilter selects gates. Its zero value selects all that are open.
type GateFilter = store.GateFilter

// Gates returns the gates that match, oldest first.
func (v Reader) Gates(ctx context.Context, f GateFilter) ([]Gate, error) {
	gates, err := v.state.Store.Gates().List(ctx, f)
	return Each(gates, GateOf), err
}

// EachGate is Gates for any number of them, a page at a time.
func (v Reader) EachGate(ctx context.Context, resolved bool) Items[Gate] {
	return func(yield func(Gate, error) bool) {
		filter := GateFilter{Resolved: resolved, Limit: selectionPage}
		for more := true; more; {
			gates, err := v.state.Store.Gates().List(ctx, filter)
			if err != nil {
				yield(Gate{}, err)
				return
			}
			for _, g := range gates {
				if !yield(GateOf(g), nil) {
					return
				}
				filter.After = g.ID
			}
			more = len(gates) == filter.Limit
		}
	}
}

// Alerts returns the open alerts, with or without those that were acknowledged.
func (v Reader) Alerts(ctx context.Context, acked bool) ([]Alert, error) {
	return openAlerts(ctx, v.state.Store.Reader, acked)
}

func openAlerts(ctx context.Context, r store.Reader, acked bool) ([]Alert, error) {
	alerts, err := r.OpenAlerts(ctx)
	alerts = slices.DeleteFunc(alerts, func(a fleet.Alert) bool { return a.Acked && !acked || a.Lapsed(time.Now()) })
	return Each(alerts, AlertOf), err
}

// Breakers returns the breakers that have strikes.
func (v Reader) Breakers(ctx context.Context) ([]Breaker, error) {
	breakers, err := v.state.Store.Breakers(ctx)
	return Each(breakers, BreakerOf), err
}

package view

import (
	"strconv"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// Tick is what one tick did.
type Tick struct {
	RequestID string    `json:"request_id"`
	Accepted  bool      `json:"accepted"`
	Changed   bool      `json:"changed"`
	At        time.Time `json:"tick_at"`

	Recovered   []Requeued   `json:"recovered"`
	Alerts      []NewAlert   `json:"alerts_created"`
	Escalations []Escalation `json:"escalations"` // new ones
	Standing    []string     `json:"standing"`    // the messages of earlier ticks' alerts that still hold
	Healthy     []string     `json:"healthy"`
}

// Requeued is a task that a tick has sent back.
type Requeued struct {
	Task          string `json:"work_item_id"`
	Action        string `json:"action"`
	Reason        string `json:"reason"`
	Interventions int    `json:"stale_requeue_count"`
}

// NewAlert is an alert that a tick has opened.
type NewAlert struct {
	ID      string  `json:"id"`
	Type    string  `json:"type"`
	Task    *string `json:"work_item_id"`
	Message string  `json:"message"`
}

// Escalation is a task that a tick has found to need a person.
type Escalation struct {
	Task   string `json:"work_item_id"`
	Reason string `json:"reason"`
}

// TickOf shows what a tick did. The caller fills in the request id, the time, and whether anything changed.
func TickOf(did rules.TickResult) Tick {
	v := Tick{
		Accepted: true, Escalations: []Escalation{}, Healthy: listed(did.Healthy),
		Standing: Each(did.StillOpen, func(a fleet.Alert) string { return a.Message }),
		Recovered: Each(did.Recovered, func(t fleet.Task) Requeued {
			action := "requeued"
			if t.State == fleet.TaskBlocked {
				action = "blocked"
			}
			return Requeued{t.ID.String(), action, t.Reason, t.Interventions}
		}),
		Alerts: Each(did.Raised, func(a fleet.Alert) NewAlert {
			alert := NewAlert{ID: strconv.FormatInt(a.ID, 10), Type: a.Type, Message: a.Message}
			if a.Task != 0 {
				alert.Task = new(a.Task.String())
			}
			return alert
		}),
	}
	for _, a := range did.Raised {
		if (rules.Concern{Type: a.Type}).Escalates() {
			v.Escalations = append(v.Escalations, Escalation{a.Task.String(), a.Message})
		}
	}
	return v
}

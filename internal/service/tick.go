package service

import "time"

// Tick is what one sweep did.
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

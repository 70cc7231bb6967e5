package fleet

import (
	"fmt"
	"time"
)

// Priority ranks alerts, from P0, the most urgent, to P4.
type Priority int

// The priorities of an alert.
const (
	P0 Priority = iota
	P1
	P2
	P3
	P4
)

func (p Priority) String() string { return fmt.Sprintf("P%d", int(p)) }

// Alert is a problem that a person should know of. At most one is open for each key.
type Alert struct {
	ID       int64     `json:"-"` // 0 leaves the numbering of a new one to the store
	Key      string    `json:"key"`
	Type     string    `json:"type"`
	Priority Priority  `json:"priority"`
	Message  string    `json:"message"`
	Task     TaskID    `json:"task,omitzero"`
	OpenedAt time.Time `json:"opened_at"`
	// Until, if set, is when the cause is gone by itself. There may be no daemon then to close the alert.
	Until time.Time `json:"until,omitzero"`
	// Quiet means that the message of the task's gate tells a person, so the alert sends no message.
	Quiet bool `json:"quiet,omitempty"`
	// Acked means that a person has seen the alert. It stays open, and so cannot open again.
	Acked bool `json:"-"`
}

// Lapsed reports whether the alert's time is over.
func (a Alert) Lapsed(now time.Time) bool { return !a.Until.IsZero() && !now.Before(a.Until) }

// Message is a notification in the outbox.
type Message struct {
	ID       int64     `json:"-"`
	Key      string    `json:"key"` // of its alert
	Type     string    `json:"type"`
	Task     TaskID    `json:"task,omitzero"`
	Priority Priority  `json:"priority"`
	Text     string    `json:"text"`
	At       time.Time `json:"at"`

	// Gate is the one that the message tells of, if any. Text cannot name it, since the store may be yet to number it.
	// Question is the gate's when Text was worded.
	Gate     GateID `json:"gate,omitempty"`
	Question string `json:"question,omitempty"`

	// Settled names the channels that have taken the message, or refused it for good.
	Settled []string `json:"settled,omitempty"`
}

// BreakerKey names a breaker.
type BreakerKey struct {
	Service string `json:"service"`
	Agent   string `json:"agent"`
}

func (k BreakerKey) String() string { return k.Service + "/" + k.Agent }

// Breaker holds back a service's tasks for one agent while it is open.
type Breaker struct {
	BreakerKey
	Rev       Revision  `json:"-"`
	Strikes   int       `json:"strikes"` // since the last success of this service with this agent
	LastError string    `json:"last_error,omitempty"`
	Task      TaskID    `json:"task,omitzero"` // the task that had LastError
	OpenedAt  time.Time `json:"opened_at,omitzero"`
}

// Open reports whether the breaker holds tasks back.
func (b Breaker) Open() bool { return !b.OpenedAt.IsZero() }

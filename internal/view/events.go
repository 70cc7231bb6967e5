package view

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// eventPage is how many events are read at once.
const eventPage = 1000

// Events calls each for the events after an id: a task's, or all if task is 0.
// It returns the id to go on from.
func (v Reader) Events(ctx context.Context, task fleet.TaskID, after int64, each func(Event) error) (int64, error) {
	for {
		events, err := v.EventPage(ctx, task, after, eventPage)
		if err != nil {
			return after, err
		}
		for _, e := range events {
			if err := each(e); err != nil {
				return after, err
			}
			after = e.ID
		}
		if len(events) < eventPage {
			return after, nil
		}
	}
}

// EventPage returns the first few events after an id: a task's, or all if task is 0.
func (v Reader) EventPage(ctx context.Context, task fleet.TaskID, after int64, limit int) ([]Event, error) {
	events, err := v.state.Store.Events().After(ctx, task, after, limit)
	return Each(events, eventOf), err
}

// LastEventID returns the id of the newest event, or 0.
func (v Reader) LastEventID(ctx context.Context) (int64, error) {
	return v.state.Store.Events().LastID(ctx)
}

// Event is a line of the log.
type Event struct {
	ID     int64           `json:"id"`
	At     time.Time       `json:"at"`
	Actor  string          `json:"actor"`
	Kind   fleet.EventKind `json:"kind"`
	Task   *fleet.TaskID   `json:"task"`
	Run    *fleet.RunID    `json:"run"`
	From   string          `json:"from"`
	To     string          `json:"to"`
	Reason string          `json:"reason"`

	// Subject and Detail are the parts of the Reason, for the kinds of event that have a subject. See fleet.Event.Subject.
	Subject string `json:"-"`
	Detail  string `json:"-"`
}

func eventOf(e fleet.Event) Event {
	v := Event{ID: e.ID, At: e.At, Actor: e.Actor, Kind: e.Kind, Task: optional(e.Task), From: e.From, To: e.To, Reason: e.Reason}
	v.Subject, v.Detail = e.Subject()
	if e.Run != 0 {
		v.Run = &fleet.RunID{Task: e.Task, Number: e.Run}
	}
	return v
}

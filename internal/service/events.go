package service

import (
	"context"

	"github.com/midwatch/midwatch/internal/fleet"
)

// eventPage is how many events are read at once.
const eventPage = 1000

// Events calls each for the events after an id: a task's, or all if task is 0.
// It returns the id to go on from.
func (s *Service) Events(ctx context.Context, task fleet.TaskID, after int64, each func(Event) error) (int64, error) {
	for {
		events, err := s.EventPage(ctx, task, after, eventPage)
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
func (s *Service) EventPage(ctx context.Context, task fleet.TaskID, after int64, limit int) ([]Event, error) {
	events, err := s.store.Events(ctx, task, after, limit)
	return views(events, viewEvent), err
}

// LastEventID returns the id of the newest event, or 0.
func (s *Service) LastEventID(ctx context.Context) (int64, error) { return s.store.LastEventID(ctx) }

package service

import (
	"context"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// Report stores a valid report from outside any run.
func (s *Service) Report(ctx context.Context, r fleet.Report, requestID string) (view.Report, error) {
	if by := s.State.Actor; by.Kind == fleet.ByRun {
		return view.Report{}, fleet.Conflict.Errorf("%s reports through its inbox, which MIDWATCH_STEP no longer names", by)
	}
	// A report revises no record, so without the lock a repeat that races it would never be found stale.
	key := request.ReportKey(requestID, r)
	stored, err := state.OnceExclusive(ctx, s.State, key, func(from store.Reader) (fleet.Change, view.Report, error) {
		change, err := state.Accept(ctx, from, s.State.Moment(), r)
		if err != nil {
			return change, view.Report{}, err
		}
		return change, view.ReportOf(change.Reports[0]), nil
	})
	if err == nil && r.Kind == fleet.ReportLesson {
		err = learn(ctx, s.State, r)
	}
	if err == nil && r.Status.Keyword == fleet.StatusBlockedExternal {
		err = s.State.ReviveDaemon(ctx) // Only a daemon sends messages.
	}
	return stored, err
}

// learn keeps a lesson in the memory of the caller's project.
func learn(ctx context.Context, s *state.State, lesson fleet.Report) error {
	m, err := state.MemoryOf(ctx, s.Env, request.Partition{})
	if err != nil {
		return err
	}
	return m.Learn(ctx, lesson)
}

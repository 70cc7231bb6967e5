package service

import (
	"context"
	"errors"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
)

// Pause freezes a task's processes and keeps it from starting, or undoes that.
func (s *Service) Pause(ctx context.Context, id fleet.TaskID, paused bool, requestID string) error {
	err := s.decide(ctx, id, newRequest(requestID, pauseOrResume(paused), id), func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) { return rules.Pause(m, d, paused) })
	if err != nil {
		return err
	}
	return s.tellKeeper(ctx, id)
}

// PauseFleet is Pause for every task, those that are added later too.
func (s *Service) PauseFleet(ctx context.Context, paused bool, requestID string) error {
	err := s.decideOn(ctx, fleet.FleetRecord, newRequest(requestID, pauseOrResume(paused), fleet.FleetRecord), func(m rules.Moment, a fleet.Account) (fleet.Change, error) { return rules.PauseFleet(m, a, paused) })
	if err != nil {
		return err
	}
	live, err := s.store.LiveRuns(ctx, s.Home.Host())
	for _, run := range live {
		err = errors.Join(err, s.tellKeeper(ctx, run.ID.Task))
	}
	return err
}

func pauseOrResume(paused bool) string {
	if paused {
		return "pause"
	}
	return "resume"
}

// tellKeeper does what the daemon would, so that pausing needs none.
func (s *Service) tellKeeper(ctx context.Context, id fleet.TaskID) error {
	d, err := s.store.Dossier(ctx, id)
	if folder, live := s.liveStep(d.Run); err == nil && live {
		return folder.SetPaused(d.Task.Paused || d.Fleet.Pause != nil)
	}
	return err
}

// ResumeAccount has a paused account, or agent, probed at once.
func (s *Service) ResumeAccount(ctx context.Context, name, requestID string) error {
	if name == fleet.FleetRecord {
		return s.PauseFleet(ctx, false, requestID)
	}
	return s.decideOn(ctx, name, newRequest(requestID, "resume", name), rules.ProbeNow)
}

func (s *Service) decideOn(ctx context.Context, record string, q request, rule func(rules.Moment, fleet.Account) (fleet.Change, error)) error {
	return s.apply(ctx, q, func(r store.Reader) (fleet.Change, error) {
		accounts, err := r.Accounts(ctx)
		if err != nil {
			return fleet.Change{}, err
		}
		return rule(s.moment(), accounts.Get(record))
	})
}

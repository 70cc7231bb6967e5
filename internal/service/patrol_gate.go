package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/opsdir"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
)

// FileFinding opens a patrol's gate, which holds no task. Asked again in the
// same episode it returns that gate, answered or not.
func (s *Service) FileFinding(ctx context.Context, episode string, gate fleet.Gate) (fleet.Gate, error) {
	id, err := once(ctx, s, newRequest("patrol-"+episode, "patrol-gate", episode), func(r store.Reader) (fleet.Change, int64, error) {
		open, err := r.OpenGates(ctx)
		if i := slices.IndexFunc(open, func(g fleet.Gate) bool {
			return g.Finding.Key == gate.Finding.Key && g.Finding.Host == gate.Finding.Host
		}); i >= 0 {
			return fleet.Change{}, open[i].ID, nil
		}
		if err == nil {
			gate.ID, err = r.NextGateID(ctx)
		}
		if err != nil {
			return fleet.Change{}, 0, err
		}
		m := s.moment()
		m.Actor.Name = "the patrol"
		change, err := rules.Ask(m, gate, nil)
		for i := range change.Messages {
			change.Messages[i].Priority = gate.Finding.Priority
		}
		return change, gate.ID, err
	})
	if err != nil {
		return fleet.Gate{}, err
	}
	return s.Filing(ctx, id)
}

// Filing returns a patrol's gate, answered or not.
func (s *Service) Filing(ctx context.Context, id int64) (fleet.Gate, error) {
	return s.store.Gate(ctx, id)
}

// OpenFilings returns the patrol's gates that wait for an answer.
func (s *Service) OpenFilings(ctx context.Context) ([]fleet.Gate, error) {
	open, err := s.store.OpenGates(ctx)
	return slices.DeleteFunc(open, func(g fleet.Gate) bool { return g.Finding.Key == "" }), err
}

// WithdrawFinding closes a patrol's gate, unless a person has.
func (s *Service) WithdrawFinding(ctx context.Context, id int64) error {
	err := s.apply(ctx, request{}, func(r store.Reader) (fleet.Change, error) {
		gate, err := r.Gate(ctx, id)
		if err != nil || gate.Finding.Key == "" {
			return fleet.Change{}, err
		}
		m := s.moment()
		m.Actor.Name = "the patrol"
		return rules.WithdrawFinding(m, gate)
	})
	if err != nil {
		return err
	}
	gate, err := s.Filing(ctx, id)
	return cmp.Or(err, MirrorFiling(gate))
}

// MirrorFiling brings a gate's vault item up to date, if it has one.
func MirrorFiling(gate fleet.Gate) error {
	if gate.Finding.Folder == "" {
		return nil
	}
	folder, err := opsdir.Open(gate.Finding.Folder)
	if fleet.NotFound.Of(err) { // It has gone, and its vault with it.
		return nil
	} else if err != nil {
		return err
	}
	defer folder.Close()
	return folder.PutVaultItem(gate)
}

// Finder returns the name that a patrol files this host's findings under. The only host there is needs none.
func (s *Service) Finder(ctx context.Context) (string, error) {
	if !s.store.Shared() {
		return "", nil
	}
	host, err := s.Join(ctx)
	return host.Name, err
}

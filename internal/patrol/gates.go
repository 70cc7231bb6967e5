package patrol

import (
	"cmp"
	"context"
	"slices"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
)

// byPatrol is the moment of a decision that the log is to attribute to the patrol, whoever has started it.
func byPatrol(s *state.State) rules.Moment {
	m := s.Moment()
	m.Actor.Name = "the patrol"
	return m
}

// openGate opens the gate of a finding, which holds no task. Asked again in the same episode, it returns the same gate,
// answered or not.
func openGate(ctx context.Context, s *state.State, episode string, gate fleet.Gate) (fleet.Gate, error) {
	sameFinding := func(g fleet.Gate) bool {
		return g.Finding.Key == gate.Finding.Key && g.Finding.Host == gate.Finding.Host
	}
	id, err := state.Once(ctx, s, request.FindingKey(episode), func(r store.Reader) (fleet.Change, fleet.GateID, error) {
		open, err := r.Gates().Open(ctx)
		if i := slices.IndexFunc(open, sameFinding); i >= 0 {
			return fleet.Change{}, open[i].ID, nil
		}
		if err == nil {
			gate.ID, err = r.Gates().NextID(ctx)
		}
		if err != nil {
			return fleet.Change{}, 0, err
		}
		change, err := rules.Ask(byPatrol(s), gate, nil)
		for i := range change.Messages {
			change.Messages[i].Priority = gate.Finding.Priority
		}
		return change, gate.ID, err
	})
	if err != nil {
		return fleet.Gate{}, err
	}
	return s.Store.Gates().Get(ctx, id)
}

// unansweredGates returns the gates of findings that wait for an answer.
func unansweredGates(ctx context.Context, s *state.State) ([]fleet.Gate, error) {
	open, err := s.Store.Gates().Open(ctx)
	return slices.DeleteFunc(open, func(g fleet.Gate) bool { return g.Finding.Key == "" }), err
}

// withdrawGate closes the gate of a finding, unless a person has answered it.
func withdrawGate(ctx context.Context, s *state.State, id fleet.GateID) error {
	err := s.Apply(ctx, request.Key{}, func(r store.Reader) (fleet.Change, error) {
		gate, err := r.Gates().Get(ctx, id)
		if err != nil || gate.Finding.Key == "" {
			return fleet.Change{}, err
		}
		return rules.WithdrawFinding(byPatrol(s), gate)
	})
	if err != nil {
		return err
	}
	gate, err := s.Store.Gates().Get(ctx, id)
	return cmp.Or(err, service.WriteVaultItem(gate))
}

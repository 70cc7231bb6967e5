package service

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/opsdir"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// OpenGate opens a gate.
func (s *Service) OpenGate(ctx context.Context, n request.NewGate) (view.Gate, error) {
	n.Options = view.Each(n.Options, func(option string) string { return strings.Join(strings.Fields(option), " ") })
	if err := n.Check(); err != nil {
		return view.Gate{}, err
	}
	n.Tasks = request.Distinct(n.Tasks)
	if by := s.State.Actor; len(n.Tasks) == 0 && by.Kind == fleet.ByRun {
		n.Tasks = []fleet.TaskID{by.Run.Task}
	}
	id, err := state.Once(ctx, s.State, n.Key(), func(r store.Reader) (change fleet.Change, id fleet.GateID, err error) {
		held, err := s.State.Dossiers(ctx, r, n.Tasks)
		if err != nil {
			return change, 0, err
		}
		if id, err = r.Gates().NextID(ctx); err != nil {
			return change, 0, err
		}
		gate := fleet.Gate{ID: id, Question: strings.TrimSpace(n.Question), Why: n.Why, Options: n.Options, Recommended: n.Recommendation}
		change, err = rules.Ask(s.State.Moment(), gate, held)
		return change, id, err
	})
	if err != nil {
		return view.Gate{}, err
	}
	gate, err := s.State.Store.Gates().Get(ctx, id)
	return view.GateOf(gate), err
}

// ResolveGate answers a gate. The same answer again changes nothing.
func (s *Service) ResolveGate(ctx context.Context, a request.Answer) (view.Gate, error) {
	id, err := fleet.ParseGateID(a.Gate)
	if err != nil {
		return view.Gate{}, err
	}
	if err := cmp.Or(s.State.MayGovern("resolve a gate"), a.Check()); err != nil {
		return view.Gate{}, err
	}
	if a.Option != fleet.OptionCancel {
		if err := s.State.Hosts().SaveEditsAtGate(ctx, id); err != nil {
			return view.Gate{}, err
		}
	}
	gate, err := decideGate(ctx, s, id, a.Key(), func(_ store.Reader, gate fleet.Gate, held []fleet.Dossier) (fleet.Change, error) {
		return rules.Resolve(s.State.Moment(), gate, held, a.Option, a.Note)
	})
	return view.GateOf(gate), err
}

// TimeOutGate answers a gate with its recommendation, if that is due. It reports whether the gate is closed.
func TimeOutGate(ctx context.Context, s *state.State, id fleet.GateID, timeout time.Duration) (bool, error) {
	timeOut := func(_ store.Reader, gate fleet.Gate, held []fleet.Dossier) (fleet.Change, error) {
		return rules.TimeOut(s.Moment(), gate, held, timeout)
	}
	gate, err := decideGate(ctx, New(s), id, request.Key{}, timeOut)
	return !gate.Open(), err
}

// gateRule decides about a gate. It is given the tasks that the gate holds, unless that is closed.
type gateRule func(r store.Reader, gate fleet.Gate, held []fleet.Dossier) (fleet.Change, error)

// decideGate commits a decision that may answer a gate, sees its effects through, and returns the gate.
func decideGate(ctx context.Context, s *Service, id fleet.GateID, key request.Key, rule gateRule) (fleet.Gate, error) {
	var held []fleet.Dossier
	err := s.State.Apply(ctx, key, func(r store.Reader) (fleet.Change, error) {
		held = nil
		gate, err := r.Gates().Get(ctx, id)
		if err == nil && gate.Open() {
			held, err = s.State.Dossiers(ctx, r, gate.Tasks)
		}
		if err != nil {
			return fleet.Change{}, err
		}
		return rule(r, gate, held)
	})
	if err != nil {
		return fleet.Gate{}, err
	}
	err = s.followCancels(ctx, held)
	gate, readErr := s.State.Store.Gates().Get(ctx, id)
	_ = WriteVaultItem(gate) // The answer stands, and the next patrol tries again.
	return gate, errors.Join(err, readErr)
}

// WriteVaultItem brings a gate's item in the ops folder's vault up to date. Only a patrol's gates have one.
func WriteVaultItem(gate fleet.Gate) error {
	if gate.Finding.Folder == "" {
		return nil
	}
	folder, err := opsdir.Open(gate.Finding.Folder)
	if fleet.NotFound.Of(err) { // The folder has gone, and its vault with it.
		return nil
	}
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.PutVaultItem(gate)
}

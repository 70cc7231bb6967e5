package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
)

// Limits on what a gate may be given.
const (
	maxQuestion = 16 * units.KiB
	maxOption   = units.KiB
	maxOptions  = 50
	maxHeld     = 1000
)

// NewGate asks a person a question.
type NewGate struct {
	Question, Why string
	Options       []string
	Recommended   string
	// Tasks are held until it is answered. A run that names none holds its own.
	Tasks     []fleet.TaskID
	RequestID string
}

func (n NewGate) check() error {
	switch {
	case strings.TrimSpace(n.Question) == "":
		return fleet.Invalid.Errorf("the question is empty")
	case len(n.Options) > maxOptions:
		return fleet.Invalid.Errorf("a gate can have at most %d options", maxOptions)
	case len(n.Tasks) > maxHeld:
		return fleet.Invalid.Errorf("a gate can hold at most %d tasks", maxHeld)
	}
	for i, option := range n.Options {
		if err := checkWords("an option", option, maxOption); err != nil {
			return err
		}
		// An answer is typed back as it is shown.
		if option == "" || option != text.Line(option, len(option)) {
			return fleet.Invalid.Errorf("the option %q is not one line of plain text", option)
		}
		if slices.Contains(n.Options[:i], option) {
			return fleet.Invalid.Errorf("the option %q is given twice", option)
		}
	}
	return cmp.Or(checkWords("the question", n.Question, maxQuestion), checkWords("the reason", n.Why, maxNote))
}

// OpenGate opens a gate.
func (s *Service) OpenGate(ctx context.Context, n NewGate) (Gate, error) {
	n.Options = views(n.Options, func(option string) string { return strings.Join(strings.Fields(option), " ") })
	if err := n.check(); err != nil {
		return Gate{}, err
	}
	if n.Tasks = distinct(n.Tasks); len(n.Tasks) == 0 && s.Actor.Kind == fleet.ByRun {
		n.Tasks = []fleet.TaskID{s.Actor.Run.Task}
	}
	id, err := once(ctx, s, newRequest(n.RequestID, "gate-open", n), func(r store.Reader) (change fleet.Change, id int64, err error) {
		held, err := s.dossiers(ctx, r, n.Tasks)
		if err == nil {
			id, err = r.NextGateID(ctx)
		}
		if err == nil {
			gate := fleet.Gate{ID: id, Question: strings.TrimSpace(n.Question), Why: n.Why, Options: n.Options, Recommended: n.Recommended}
			change, err = rules.Ask(s.moment(), gate, held)
		}
		return change, id, err
	})
	if err != nil {
		return Gate{}, err
	}
	gate, err := s.store.Gate(ctx, id)
	return viewGate(gate), err
}

// distinct drops repeats, and keeps the order.
func distinct(ids []fleet.TaskID) []fleet.TaskID {
	seen := map[fleet.TaskID]bool{}
	return slices.DeleteFunc(slices.Clone(ids), func(id fleet.TaskID) bool {
		repeat := seen[id]
		seen[id] = true
		return repeat
	})
}

// GateFilter selects gates. Its zero value selects all that are open.
type GateFilter = store.GateFilter

// Gates returns the gates that match, oldest first.
func (s *Service) Gates(ctx context.Context, f GateFilter) ([]Gate, error) {
	gates, err := s.store.Gates(ctx, f)
	return views(gates, viewGate), err
}

// Answer resolves a gate.
type Answer struct {
	Gate, Option, Note string
	RequestID          string
}

// ResolveGate answers a gate. The same answer again changes nothing.
func (s *Service) ResolveGate(ctx context.Context, a Answer) (Gate, error) {
	id, err := strconv.ParseInt(a.Gate, 10, 64)
	if err != nil {
		return Gate{}, fleet.Invalid.Errorf("%q is not a gate's id", text.Line(a.Gate, 60)).Try("`midwatch gate list` lists the gates")
	}
	if err := cmp.Or(rules.MayGovern(s.Actor, "resolve a gate"), checkWords("the note", a.Note, maxNote)); err != nil {
		return Gate{}, err
	}
	if err := s.beforeAnswer(ctx, id, a.Option); err != nil {
		return Gate{}, err
	}
	var held []fleet.Dossier
	err = s.apply(ctx, newRequest(a.RequestID, "gate-resolve", a), func(r store.Reader) (fleet.Change, error) {
		gate, err := r.Gate(ctx, id)
		if err == nil && gate.Open() {
			held, err = s.dossiers(ctx, r, gate.Tasks)
		}
		if err != nil {
			return fleet.Change{}, err
		}
		return rules.Resolve(s.moment(), gate, held, a.Option, a.Note)
	})
	if err != nil {
		return Gate{}, err
	}
	err = s.followCancels(ctx, held)
	gate, readErr := s.store.Gate(ctx, id)
	_ = MirrorFiling(gate) // The answer stands, and the next patrol tries again.
	return viewGate(gate), errors.Join(err, readErr)
}

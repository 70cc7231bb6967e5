package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// maxSelected bounds the tasks of one change, since no other can be written meanwhile.
const maxSelected = 10_000

// bulk is a command that changes all the tasks of a selection, or none.
type bulk struct {
	of    request.Selection
	key   request.Key
	usual []fleet.TaskState // that a tag alone selects
	// passesOver, if set, matches the tasks that states and tags do not select.
	passesOver func(fleet.Task) bool

	// prepare, if set, sees each task before the transaction, for whatever is slow or has effects.
	prepare func(fleet.Task) error
	decide  state.EachRule
	// followersFirst has the rule see a task before those that it follows, instead of after them.
	followersFirst bool
}

// each carries out a bulk command, and returns its tasks.
func each(ctx context.Context, s *Service, b bulk) (found state.Selected, err error) {
	found, repeated, err := state.Replay[state.Selected](ctx, s.State.Store.Reader, b.key)
	if repeated && b.of.One() != 0 { // The stored result of such a request may be empty.
		found.IDs = []fleet.TaskID{b.of.One()}
	}
	if repeated || err != nil {
		return found, err
	}
	if found, err = s.State.Select(ctx, b.of, b.usual...); err != nil {
		return found, err
	}
	if b.passesOver != nil && b.of.Filters() {
		if found.IDs, err = s.State.Without(ctx, found.IDs, b.passesOver); err != nil {
			return found, err
		}
	}
	if len(found.IDs) > maxSelected {
		return found, fleet.Invalid.Errorf("that is %d tasks, and one command changes at most %d", len(found.IDs), maxSelected).
			Try("add a range, such as %d-%d", found.IDs[0], found.IDs[maxSelected-1])
	}
	order, err := inOrder(ctx, s, found.IDs, b.prepare)
	if b.followersFirst {
		slices.Reverse(order)
	}
	if err == nil {
		found, err = s.State.DecideEach(ctx, b.key, found, order, b.decide)
	}
	if err != nil && b.of.One() == 0 {
		err = fmt.Errorf("no task was changed: %w", err)
	}
	return found, err
}

// inOrder puts each of some tasks behind those that it follows. On the way it shows them to see, if that is set.
func inOrder(ctx context.Context, s *Service, ids []fleet.TaskID, see func(fleet.Task) error) ([]fleet.TaskID, error) {
	after := map[fleet.TaskID][]fleet.TaskID{}
	for t, err := range s.State.Store.Each(ctx, ids) {
		if err == nil && see != nil {
			err = see(t)
		}
		if err != nil {
			return nil, err
		}
		after[t.ID] = t.Spec.After
	}
	return rules.PredecessorsFirst(ids, after), nil
}

// Advised is the tasks of a command, with what its caller may not expect of them.
type Advised struct {
	state.Selected
	Advice []string
}

// adviceOf has the advice about each task. A rule may be applied again, and then replaces what it said.
type adviceOf map[fleet.TaskID]string

func (a adviceOf) list(ids []fleet.TaskID) (advice []string) {
	for _, id := range ids {
		if a[id] != "" {
			advice = append(advice, a[id])
		}
	}
	return advice
}

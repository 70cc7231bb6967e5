package state

import (
	"cmp"
	"context"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
)

// Selected is the tasks that a selection has found.
type Selected struct {
	IDs []fleet.TaskID `json:"tasks,omitempty"` // in the order given, or else by id
	// PassedOver counts the tasks that have the tag, and are in no state that the command is for.
	PassedOver int `json:"passed_over,omitempty"`
}

// Select finds a selection's tasks. A selection by tag alone finds only the tasks in the
// states usual, if any are given; so `retry --tag` does not run a night's finished work again.
func (s *State) Select(ctx context.Context, of request.Selection, usual ...fleet.TaskState) (found Selected, err error) {
	if err := of.Validate(); err != nil {
		return found, err
	}
	if of.Empty() {
		return found, fleet.Invalid.Errorf("no task was named").Try("give ids, a range such as 3-9, --state or --tag")
	}
	if found.IDs, err = expand(ctx, s.Store.Reader, of); err != nil || !of.Filters() {
		return found, err
	}
	filter := store.Filter{States: of.State, Tags: fleet.TagsOf(of.Tag...)}
	var tagged []fleet.TaskID
	if len(filter.Tags) > 0 {
		if tagged, err = s.Store.TaskIDs(ctx, store.Filter{Tags: filter.Tags}); err != nil {
			return found, err
		}
		if len(tagged) == 0 {
			return found, fleet.NotFound.Errorf("no task has the tag %s", text.List(filter.Tags)).
				Try("`midwatch show ID` has a task's tags")
		}
	}
	byTagAlone := len(of.Tasks)+len(of.State) == 0
	if byTagAlone {
		filter.States = usual
	}
	matching, err := s.Store.TaskIDs(ctx, filter)
	switch {
	case byTagAlone:
		return Selected{matching, len(tagged) - len(matching)}, err
	case len(of.Tasks) == 0:
		return Selected{IDs: matching}, err
	}
	found.IDs = slices.DeleteFunc(found.IDs, func(id fleet.TaskID) bool {
		_, matches := slices.BinarySearch(matching, id)
		return !matches
	})
	return found, err
}

// Without leaves the tasks that match out of some ids.
func (s *State) Without(ctx context.Context, ids []fleet.TaskID, match func(fleet.Task) bool) (others []fleet.TaskID, err error) {
	for t, err := range s.Store.Each(ctx, ids) {
		if err != nil {
			return nil, err
		}
		if !match(t) {
			others = append(others, t.ID)
		}
	}
	return others, nil
}

// expand lists the tasks that a selection names, each once. A range is not cut at the last task, since 3-99 may be a slip for 3-9.
// A plain id is refused later, by whoever reads its task.
func expand(ctx context.Context, r store.Reader, of request.Selection) (ids []fleet.TaskID, err error) {
	next, err := r.NextTaskID(ctx)
	if err != nil {
		return nil, err
	}
	seen := map[fleet.TaskID]bool{}
	for _, span := range of.Tasks {
		if span.Last >= next && (span.First < span.Last || of.Filters()) {
			return nil, store.NoTask(span.Last)
		}
		for n := range span.Last - span.First + 1 {
			if id := span.First + n; !seen[id] {
				seen[id] = true
				ids = append(ids, id)
			}
		}
	}
	return ids, nil
}

// EachRule decides about one of several tasks. Its reader sees what has been decided about those before.
type EachRule func(store.Reader, fleet.Dossier) (fleet.Change, error)

// DecideEach is Decide for all the tasks that were found, or none. It takes them in the order given. A repeat of the
// request changes nothing, and returns what was found the first time.
func (s *State) DecideEach(ctx context.Context, key request.Key, found Selected, order []fleet.TaskID, rule EachRule) (Selected, error) {
	if err := s.learnCallers(ctx); err != nil {
		return found, err
	}
	envs := map[string]bool{}
	err := s.Store.Series(ctx, func(r store.Reader, write func(fleet.Change) error) error {
		if first, repeated, err := Replay[Selected](ctx, r, key); repeated || err != nil {
			found = first
			return err
		}
		if err := s.mayWrite(ctx, r); err != nil {
			return err
		}
		for _, id := range order {
			dossier, err := s.Dossier(ctx, r, id)
			if err != nil {
				return err
			}
			envs[dossier.Task.Env] = true
			change, err := rule(r, dossier)
			s.Secrets(ctx, change.Tasks...)
			if err == nil {
				err = write(change)
			}
			if err != nil {
				return err
			}
		}
		if key.ID == "" {
			return nil
		}
		record, err := withResult(s, fleet.Change{Actor: s.Actor}, key, found)
		return cmp.Or(err, write(record))
	})
	for env := range envs {
		ForgetEnv(ctx, s.Store.Reader, s.Home, env)
	}
	if err == nil {
		s.Home.Wake()
	}
	return found, err
}

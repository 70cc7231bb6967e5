package service

import (
	"context"
	"errors"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/plan"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// Occur adds the occurrence of a repeating task whose time has come, from the tip that its branch has now. If the task
// changes meanwhile it does nothing, and the next call decides afresh.
func Occur(ctx context.Context, s *state.State, id fleet.TaskID) error {
	due, err := readRepetition(ctx, s, id)
	if err != nil || !due.Due(s.Store.Now()) {
		return err
	}
	var base string
	var baseErr error
	if due.Obstacle() == "" {
		base, baseErr = latestBase(ctx, s, due.Task)
	}
	return s.Apply(ctx, request.Key{}, func(r store.Reader) (none fleet.Change, err error) {
		m := s.Moment()
		switch t, err := r.Task(ctx, id); {
		case err != nil || t.Rev != due.Task.Rev:
			return none, err
		case due.Obstacle() != "":
			return rules.SkipOccurrence(m, due)
		case baseErr != nil:
			return rules.PostponeOccurrence(m, due, baseErr)
		}
		next, err := r.NextTaskID(ctx)
		if err != nil {
			return none, err
		}
		prompt, err := r.Prompt(ctx, id)
		if err != nil {
			return none, err
		}
		occurrence := due.Occurrence(next, base)
		occurrence.Work = plan.WorkOf(s, s.Workspaces(), occurrence)
		return rules.Occur(m, due, occurrence, prompt)
	})
}

func readRepetition(ctx context.Context, s *state.State, id fleet.TaskID) (r rules.Repetition, err error) {
	if r.Task, err = s.Store.Task(ctx, id); err != nil {
		return r, err
	}
	if last := r.Task.Cron.Last; last != 0 {
		if r.Last, err = s.Store.Task(ctx, last); err != nil {
			return r, err
		}
	}
	r.Next, err = request.Cron(r.Task.Cron.Expression).After(s.Store.Now())
	return r, err
}

// latestBase returns the commit that an occurrence starts from.
func latestBase(ctx context.Context, s *state.State, t fleet.Task) (string, error) {
	place := t.Spec.Place
	if place.InPlace || place.Branch == "" {
		return place.Base, nil
	}
	tip, err := s.Tree(t).Targets().PinTip(ctx, place.Branch)
	switch {
	case !fleet.NotFound.Of(err):
		return tip, err
	case t.Spec.Proposal.Asked(): // Its first run fetches the forge's branch.
		return place.Base, nil
	}
	return "", errors.New("there is no such branch")
}

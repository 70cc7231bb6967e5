package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/rules/prompt"
	"github.com/midwatch/midwatch/internal/view"
)

// RehearseLanding says what Land would do, and changes nothing. The tasks are merged in order, behind the candidates
// that are queued already.
func (s *Service) RehearseLanding(ctx context.Context, l request.Land) ([]view.Prospect, error) {
	if err := cmp.Or(s.State.MayGovern("land a task"), l.Check()); err != nil {
		return nil, err
	}
	rehearsal, err := worktree.NewRehearsal()
	if err != nil {
		return nil, err
	}
	defer rehearsal.Close()
	q, err := newQueuer(ctx, s, l, "")
	if err != nil {
		return nil, err
	}
	line, leftOut, err := q.line(ctx, rehearsal)
	if err != nil {
		return nil, err
	}
	if err := q.rehearseQueue(ctx, rehearsal, line); err != nil {
		return nil, err
	}
	prospects := []view.Prospect{}
	for _, t := range line {
		forecast, err := rehearsal.Try(ctx, s.State.Tree(t), t.Landing(), s.State.Store.Task)
		if err != nil {
			return nil, fmt.Errorf("task %d: %w", cmp.Or(t.Spec.Undoes, t.ID), err)
		}
		p := prospect(t, forecast)
		if p.Outcome == view.Merges {
			forecast.Keep()
		}
		prospects = append(prospects, p)
	}
	return append(prospects, leftOut...), nil
}

// line returns the candidates that the request would make, and the tasks that it would leave out.
func (q queuer) line(ctx context.Context, rehearsal *worktree.Rehearsal) (line []fleet.Task, leftOut []view.Prospect, err error) {
	if q.asked.Undo {
		line, err = q.lineOfUndos(ctx, rehearsal)
		return line, nil, err
	}
	ids, r := q.named, q.state.Store.Reader
	if q.asked.All {
		if ids, leftOut, err = q.choose(ctx, rehearsal); err != nil {
			return nil, nil, err
		}
	}
	requests, before, err := q.requests(ctx, r, ids)
	if err != nil {
		return nil, nil, err
	}
	if _, err := rules.Land(q.state.Moment(), requests); err != nil { // What it would refuse, so does its rehearsal.
		return nil, nil, err
	}
	for _, request := range requests {
		request.Task.Asked = request.Landing
		line = append(line, request.Task)
	}
	landed, err := r.TasksByID(ctx, before)
	for _, t := range landed {
		leftOut = append(leftOut, view.ProspectOf(t, view.LeftOut, string(rules.OmitLanded), nil))
	}
	return line, leftOut, err
}

// lineOfUndos returns undos that go by the ids of the tasks which they revert, since they get none of their own.
func (q queuer) lineOfUndos(ctx context.Context, rehearsal *worktree.Rehearsal) (line []fleet.Task, err error) {
	requests, err := q.undos(ctx, q.state.Store.Reader)
	if err != nil {
		return nil, err
	}
	for _, request := range requests {
		undo := request.Undo
		undo.ID = request.Of.ID
		tree, err := rehearsal.Stage(q.state.Tree(undo))
		if err != nil {
			return nil, err
		}
		if err := tree.Revert(ctx, request.Of.Proof.Merge, prompt.CommitMessage(undo, "")); err != nil {
			return nil, err
		}
		undo.Work = tree.Work
		line = append(line, undo)
	}
	return line, nil
}

// rehearseQueue merges the candidates that are ahead of a line. One that does not merge will not be in its way.
func (q queuer) rehearseQueue(ctx context.Context, rehearsal *worktree.Rehearsal, line []fleet.Task) error {
	queued, err := q.state.Store.Tasks(ctx, store.Filter{States: fleet.LandingStates()})
	slices.SortStableFunc(queued, func(a, b fleet.Task) int { return a.Candidate.Since.Compare(b.Candidate.Since) })
	for _, t := range queued {
		sharesTarget := func(other fleet.Task) bool {
			return other.Landing().Into == t.Landing().Into && other.Spec.Place.Repository() == t.Spec.Place.Repository()
		}
		if t.Slot() == "" || t.Paused || !slices.ContainsFunc(line, sharesTarget) {
			continue
		}
		if forecast, err := rehearsal.Try(ctx, q.state.Tree(t), t.Landing(), q.state.Store.Task); err == nil && forecast.Keep != nil {
			forecast.Keep()
		}
	}
	return err
}

func prospect(t fleet.Task, f worktree.Forecast) view.Prospect {
	into := t.Landing().Into
	p := view.ProspectOf(t, view.Merges, "would merge into "+into, f.Cargo)
	p.Into, p.WithTarget, p.With, p.Files = into, f.WithTarget, append(p.With, f.With...), append(p.Files, f.Conflicts...)
	t.Work.Cargo = f.Cargo
	switch {
	case rules.CargoStops(t):
		p.Outcome, p.Reason = view.Waits, "would wait for you at a gate"
	case len(f.Conflicts) > 0:
		var others []string
		if f.WithTarget || len(f.With) == 0 {
			others = append(others, into)
		}
		if len(f.With) > 0 {
			others = append(others, "task "+text.List(f.With))
		}
		p.Outcome = view.Conflicts
		p.Reason = fmt.Sprintf("would conflict with %s, in %s", strings.Join(others, " and "), &worktree.Conflict{Paths: f.Conflicts})
	}
	return p
}

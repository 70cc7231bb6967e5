package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/plan"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// Landed is what a request to land has done.
type Landed struct {
	Tasks   []fleet.TaskID  // that were named or chosen, or else the new tasks that undo them
	Before  []fleet.TaskID  // those of them that had landed there already
	LeftOut []view.Prospect // by All
}

// Land queues done tasks, or their undos, for their targets: all or none.
func (s *Service) Land(ctx context.Context, l request.Land) (done Landed, err error) {
	if err := cmp.Or(s.State.MayGovern("land a task"), l.Check()); err != nil {
		return done, err
	}
	env, err := s.State.SaveEnv(ctx)
	if err != nil {
		return done, err
	}
	defer s.forgetEnv(ctx, env)
	q, err := newQueuer(ctx, s, l, env)
	if err != nil {
		return done, err
	}
	switch {
	case l.Undo:
		done.Tasks, err = state.Once(ctx, s.State, l.Key(), func(r store.Reader) (fleet.Change, []fleet.TaskID, error) {
			return q.undo(ctx, r)
		})
	case l.All:
		done, err = q.landAll(ctx)
	case l.Filters(): // A repeat would select other tasks.
		done, err = q.landChosen(ctx, Landed{Tasks: q.named})
	default:
		done.Tasks = q.named
		done.Before, err = state.Once(ctx, s.State, l.Key(), func(r store.Reader) (fleet.Change, []fleet.TaskID, error) {
			return q.land(ctx, r, done.Tasks)
		})
	}
	return done, err
}

// queuer carries out one request to land.
type queuer struct {
	state    *state.State
	asked    request.Land
	landings plan.Landings
	env      string         // that the landings are to run with
	named    []fleet.TaskID // that it selects
}

func newQueuer(ctx context.Context, s *Service, l request.Land, env string) (q queuer, err error) {
	q = queuer{state: s.State, asked: l, landings: plan.NewLandings(s.State, l.Landing), env: env}
	if l.Empty() {
		return q, nil
	}
	found, err := s.State.Select(ctx, l.Selection, fleet.TaskDone)
	if err != nil || !l.Filters() || l.Undo {
		q.named = found.IDs
		return q, err
	}
	// Nobody has given an order. A tag outlives a night, and the cleaned tasks of earlier ones must not refuse this one's.
	cleaned := map[fleet.TaskID]bool{}
	ordered, err := inOrder(ctx, s, found.IDs, func(t fleet.Task) error {
		cleaned[t.ID] = t.Work.Cleaned
		return nil
	})
	q.named = slices.DeleteFunc(ordered, func(id fleet.TaskID) bool { return cleaned[id] })
	return q, err
}

// land decides to queue tasks, and returns those that have landed already.
func (q queuer) land(ctx context.Context, r store.Reader, ids []fleet.TaskID) (change fleet.Change, before []fleet.TaskID, err error) {
	requests, before, err := q.measured(ctx, r, ids)
	if err == nil {
		change, err = rules.Land(q.state.Moment(), requests)
	}
	return change, before, err
}

// measured is requests, with each task's cargo as it is now.
func (q queuer) measured(
	ctx context.Context, r store.Reader, ids []fleet.TaskID,
) (requests []rules.LandRequest, before []fleet.TaskID, err error) {
	requests, before, err = q.requests(ctx, r, ids)
	for i := 0; i < len(requests) && err == nil; i++ {
		t := &requests[i].Task
		t.Env, t.Asked = q.env, requests[i].Landing
		t.Work.Cargo, err = q.state.Tree(*t).Targets().CargoFor(ctx, t.Asked.Into, r.Task)
	}
	return requests, before, err
}

// requests works out how tasks are to land, but for those that have landed already.
func (q queuer) requests(
	ctx context.Context, r store.Reader, ids []fleet.TaskID,
) (all []rules.LandRequest, before []fleet.TaskID, err error) {
	dossiers, err := q.state.Dossiers(ctx, r, ids)
	if err != nil {
		return nil, nil, err
	}
	queued := map[fleet.TaskID]bool{}
	for _, d := range dossiers {
		if err := rules.MayLand(d); err != nil {
			return nil, nil, err
		}
		t := d.Task
		landing, err := q.landings.Of(ctx, t)
		if err != nil {
			return nil, nil, err
		}
		targets := q.state.Tree(t).Targets()
		switch carrier, err := targets.UndoneWith(ctx, landing.Into, r.Task); {
		case err != nil:
			return nil, nil, err
		case carrier != 0 && !queued[carrier]:
			return nil, nil, fleet.Conflict.Errorf("the work of task %d landed with that of task %d, and was undone with it",
				t.ID, carrier).
				Try("`midwatch land %d` brings both back", carrier)
		case carrier == 0 && targets.Landed(ctx, landing.Into):
			before = append(before, t.ID)
		default:
			queued[t.ID] = true
			all = append(all, rules.LandRequest{Dossier: d, Landing: landing, Accept: q.asked.Accept})
		}
	}
	return all, before, nil
}

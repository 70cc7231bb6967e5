package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// Claim leases a ready task to an outside worker.
func (s *Service) Claim(ctx context.Context, c request.Claim) (view.Leased, error) {
	settings, err := state.LoadConfig(s.State.Env, "")
	if err := cmp.Or(c.Check(), err); err != nil {
		return view.Leased{}, err
	}
	if c.Owner == "" {
		return view.Leased{}, fleet.Invalid.Errorf("a claim needs an owner").Try("name the worker with --owner")
	}
	if c.Task == 0 && s.State.Actor.Kind == fleet.ByRun {
		return view.Leased{}, s.State.MayGovern("claim any task but a child that it names")
	}
	if err := s.State.MaySteer(ctx, c.Task); err != nil {
		return view.Leased{}, err
	}
	length := *cmp.Or(c.Lease.Given(), &settings.Watchdog.Lease)
	// All workers want the same task, so most tries without the lock would be stale.
	leased, err := state.OnceExclusive(ctx, s.State, c.Key(), func(r store.Reader) (change fleet.Change, none view.Leased, err error) {
		m := s.State.Moment()
		id := c.Task
		if id == 0 {
			queue, err := r.Queue().Unclaimed(ctx, m.Now, 1)
			if len(queue) == 0 {
				return change, none, err
			}
			id = queue[0].ID
		}
		d, err := r.DossierToFinish(ctx, id)
		if err != nil || c.Task == 0 && d.Fleet.Pause != nil {
			return change, none, err
		}
		if m.Actor.Kind == fleet.ByPerson {
			m.Actor = fleet.Actor{Kind: fleet.ByWorker, Name: c.Owner}
		}
		lease := fleet.Lease{Owner: c.Owner, Token: strings.ToLower(rand.Text()), Length: length}
		if change, err = rules.Claim(m, d, lease); err != nil {
			return change, none, err
		}
		leased, err := s.View.LeaseOf(ctx, r, change.Tasks[0])
		if err == nil {
			leased.StartFrom, err = startFrom(ctx, s.State, r, d.Task)
		}
		return change, leased, err
	})
	if err == nil && leased.Task != nil {
		err = s.View.Unmask(ctx, leased.Task)
	}
	return leased, err
}

// startFrom returns the commits that a worker's work on a task should contain.
func startFrom(ctx context.Context, s *state.State, r store.Reader, t fleet.Task) ([]string, error) {
	if t.Spec.Place.InPlace {
		return nil, nil
	}
	if t.Work.Head != "" {
		return []string{t.Work.Head}, nil
	}
	predecessors, err := r.TasksByID(ctx, t.Spec.After)
	if err != nil {
		return nil, err
	}
	return s.Tree(t).StartFrom(ctx, predecessors), nil
}

// Heartbeat renews a worker's lease. Inside a run, it tells the daemon of progress that no output shows.
func (s *Service) Heartbeat(ctx context.Context, h request.Heartbeat) (view.Leased, error) {
	if err := h.Check(); err != nil {
		return view.Leased{}, err
	}
	if h.Token == "" {
		return s.heartbeatOfRun(ctx, h)
	}
	return state.Once(ctx, s.State, h.Key(), func(r store.Reader) (change fleet.Change, leased view.Leased, err error) {
		t, err := r.Task(ctx, h.Task)
		if err != nil {
			return change, leased, err
		}
		if change, err = rules.Heartbeat(s.State.Moment(), t, h.Token, h.ProgressLine(), h.Lease.Given()); err != nil {
			return change, leased, err
		}
		leased, err = s.View.LeaseOf(ctx, r, change.Tasks[0])
		leased.Task.DropLongTexts() // The holder has them from its claim, and the result of each heartbeat may be stored.
		return change, leased, err
	})
}

// heartbeatOfRun is Inside.Heartbeat for a caller that wants its task in reply.
func (s *Service) heartbeatOfRun(ctx context.Context, h request.Heartbeat) (view.Leased, error) {
	step, inside := Within(s.State.Env)
	if !inside {
		return view.Leased{}, request.ErrNoToken
	}
	if err := step.Heartbeat(h); err != nil {
		return view.Leased{}, err
	}
	detail, err := s.View.Show(ctx, step.Task())
	return view.Leased{Task: &detail}, err
}

// Requeue ends a worker's lease, and makes its task ready again.
func (s *Service) Requeue(ctx context.Context, back request.Requeue) (view.Detail, error) {
	if err := back.Check(); err != nil {
		return view.Detail{}, err
	}
	return state.Once(ctx, s.State, back.Key(), func(r store.Reader) (change fleet.Change, after view.Detail, err error) {
		d, err := r.Dossier(ctx, back.Task)
		switch {
		case err != nil:
		case back.Force:
			change, err = rules.Evict(s.State.Moment(), d, fleet.Lease{Owner: back.Owner, Token: back.Token}, back.Reason, back.Fingerprint)
		default:
			change, err = rules.Requeue(s.State.Moment(), d.Task, back.Token, back.Setback(), back.Fingerprint)
		}
		if err == nil {
			after, err = s.View.DetailOf(ctx, r, change.Tasks[0])
		}
		return change, after, err
	})
}

// Evict is a Requeue with Force, for several tasks.
func (s *Service) Evict(ctx context.Context, of request.Selection, back request.Requeue) (state.Selected, error) {
	if !back.Force || back.Token != "" {
		return state.Selected{}, fleet.Invalid.Errorf("a token is one task's, so several tasks take --force instead")
	}
	if err := back.Check(); err != nil {
		return state.Selected{}, err
	}
	return each(ctx, s, bulk{
		of: of, key: request.EvictKey(of, back), usual: []fleet.TaskState{fleet.TaskRunning},
		decide: func(_ store.Reader, d fleet.Dossier) (fleet.Change, error) {
			return rules.Evict(s.State.Moment(), d, fleet.Lease{Owner: back.Owner}, back.Reason, back.Fingerprint)
		},
	})
}

// Submit ends a worker's leases with its work.
func (s *Service) Submit(ctx context.Context, sub request.Submission) ([]view.Detail, error) {
	if err := sub.Check(); err != nil {
		return nil, err
	}
	var held []fleet.Dossier
	defer func() {
		for _, d := range held {
			s.forgetEnv(ctx, d.Task.Env)
		}
	}()
	return state.Once(ctx, s.State, sub.Key(), func(r store.Reader) (change fleet.Change, after []view.Detail, err error) {
		if held, err = s.submitted(ctx, r, sub.Tasks()); err != nil {
			return change, nil, err
		}
		if change, err = s.takeSubmission(ctx, sub, held); err != nil {
			return change, nil, err
		}
		for _, id := range sub.Tasks() {
			i := slices.IndexFunc(change.Tasks, func(t fleet.Task) bool { return t.ID == id })
			detail, err := s.View.DetailOf(ctx, r, change.Tasks[i])
			if err != nil {
				return change, nil, err
			}
			after = append(after, detail)
		}
		return change, after, nil
	})
}

// submitted reads the dossiers of the tasks of a submission.
func (s *Service) submitted(ctx context.Context, r store.Reader, ids []fleet.TaskID) ([]fleet.Dossier, error) {
	if len(ids) != 1 {
		return s.State.Dossiers(ctx, r, ids)
	}
	d, err := r.DossierToFinish(ctx, ids[0])
	d.Attended = s.State.Home.Attended(ids[0])
	return []fleet.Dossier{d}, err
}

// takeSubmission makes any submitted commit the work of each task, and decides what the submission changes.
func (s *Service) takeSubmission(ctx context.Context, sub request.Submission, held []fleet.Dossier) (nothing fleet.Change, err error) {
	m := s.State.Moment()
	tokens := sub.Tokens()
	if sub.Branch == "" && sub.Commit == "" {
		return rules.Submit(m, held, tokens, sub.Result, nil)
	}
	// A stale token is the first thing to report, whatever else is wrong.
	submitted := make([]fleet.Work, len(held))
	if _, err := rules.Submit(m, held, tokens, sub.Result, submitted); err != nil {
		return nothing, err
	}
	var commit string
	trees := make([]*worktree.Tree, len(held))
	for i, d := range held {
		if d.Task.Spec.Place.InPlace {
			return nothing, fleet.Invalid.Errorf("task %d works in place, so it takes a result and no commit", d.Task.ID)
		}
		tree := s.State.Tree(d.Task)
		if commit == "" {
			commit, err = tree.FindSubmission(ctx, ".", sub.Branch, sub.Commit)
		}
		if err == nil {
			err = tree.TakeSubmission(ctx, cmp.Or(sub.Branch, commit), commit)
		}
		if err != nil {
			return nothing, err
		}
		submitted[i] = tree.Work
		trees[i] = tree
	}
	for _, tree := range trees {
		if err := tree.Pin(ctx); err != nil {
			return nothing, err
		}
	}
	return rules.Submit(m, held, tokens, sub.Result, submitted)
}

package state

import (
	"cmp"
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
)

// manyHosts share the store. Each is present for as long as it renews its lease, and a task's work travels between
// them through its repository's remote.
type manyHosts struct{ state *State }

func (m manyHosts) Join(ctx context.Context) (fleet.Host, error) {
	j, err := m.state.joining(ctx)
	if err != nil {
		return fleet.Host{}, err
	}
	return m.state.join(ctx, j, j.Insists)
}

func (m manyHosts) Name(ctx context.Context) (string, error) {
	host, err := m.Join(ctx)
	return host.Name, err
}

func (m manyHosts) IsOther(name string) bool { return name != m.state.Home.Host() }

func (manyHosts) All(ctx context.Context, r store.Reader) ([]fleet.Host, error) {
	return r.Hosts().All(ctx)
}

func (manyHosts) Get(ctx context.Context, r store.Reader, name string) (fleet.Host, error) {
	return r.Hosts().Get(ctx, name)
}

func (manyHosts) AddTo(ctx context.Context, r store.Reader, q *rules.Queue) (err error) {
	q.Shared = true
	q.Hosts, err = r.Hosts().All(ctx)
	return err
}

func (m manyHosts) OthersServing(ctx context.Context, r store.Reader) (n int) {
	hosts, _ := r.Hosts().All(ctx) // A host that cannot be read is not known to serve.
	for _, h := range hosts {
		if h.Present(m.state.Store.Now()) && m.IsOther(h.Name) {
			n++
		}
	}
	return n
}

func (manyHosts) Lost(h fleet.Host, now time.Time) bool { return !now.Before(h.ExpiresAt) }

func (m manyHosts) Database() string { return "the database " + m.state.Store.Name() }

func (m manyHosts) SaveEdits(ctx context.Context, id fleet.TaskID) error {
	s := m.state
	if s.Actor.Kind != fleet.ByPerson {
		return nil
	}
	t, err := s.Store.Task(ctx, id)
	if err != nil {
		return err
	}
	tree := s.Tree(t)
	if !t.Spec.Place.Travels() || t.Live || t.State != fleet.TaskBlocked || !tree.Exists() || s.Home.Attended(id) {
		return nil
	}
	// Work that was saved but not pushed is recorded too, which keeps the task on this host.
	if err := tree.SaveInUse(ctx, t.Epoch); err != nil && !tree.Work.Unpushed {
		return nil // The task's next run meets the same fault, and reports it.
	}
	return s.Decide(ctx, id, request.Key{}, func(now rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		return rules.Saved(now, d.Task, tree.Work)
	})
}

func (m manyHosts) SaveEditsAtGate(ctx context.Context, id fleet.GateID) error {
	gate, err := m.state.Store.Gates().Get(ctx, id)
	if err != nil || !gate.Open() {
		return err
	}
	tasks, err := m.state.Store.TasksByID(ctx, gate.Tasks)
	for _, t := range tasks {
		if gate.Kind == fleet.GateTakeover && t.Spec.Place.Travels() && !m.state.HasWorkOf(t) {
			return fleet.Conflict.Errorf("task %d was taken over on the host %s, whose workspace may have newer edits", t.ID, t.Work.Host).
				Try("answer it there; or `midwatch takeover %d` here goes on from what was last saved", t.ID)
		}
		err = cmp.Or(err, m.SaveEdits(ctx, t.ID))
	}
	return err
}

func (m manyHosts) BringHere(ctx context.Context, t fleet.Task) (fleet.Task, error) {
	here, err := m.Name(ctx)
	if err != nil || t.Work.Host == here {
		return t, err
	}
	site := rules.Site{Host: here, Worktrees: m.state.Workspaces()}
	err = m.state.Decide(ctx, t.ID, request.Key{}, func(now rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		return rules.MoveWork(now, d.Task, site)
	})
	if err != nil {
		return t, err
	}
	return m.state.Store.Task(ctx, t.ID)
}

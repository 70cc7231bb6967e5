package state

import (
	"context"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/rules"
)

// oneHost has the store to itself. It holds no lease, and is present for as long as its daemon lives. No work travels.
type oneHost struct{ state *State }

func (o oneHost) Join(ctx context.Context) (fleet.Host, error) {
	j, err := o.state.joining(ctx)
	if err != nil {
		return fleet.Host{}, err
	}
	j.Insists = true // No other host can have the name.
	return o.state.join(ctx, j, false)
}

func (o oneHost) All(ctx context.Context, r store.Reader) ([]fleet.Host, error) {
	hosts, err := r.Hosts().All(ctx)
	name := o.state.Home.Host()
	hosts = slices.DeleteFunc(hosts, func(h fleet.Host) bool { return h.Name != name })
	daemon := o.state.Home.Daemon()
	for i := range hosts {
		h := &hosts[i]
		h.Serving, h.SeenAt = daemon.Running, daemon.LastCycle
		if daemon.Running {
			h.Hold, h.Trouble = daemon.Hold, daemon.Trouble
			h.DueAt = daemon.LastCycle.Add(3 * home.CycleInterval)
		}
	}
	return hosts, err
}

func (o oneHost) Get(ctx context.Context, r store.Reader, name string) (fleet.Host, error) {
	h, err := r.Hosts().Get(ctx, name)
	if o.state.Home.Daemon().Running {
		h.DueAt = o.state.Store.Now().Add(home.CycleInterval)
	}
	return h, err
}

func (o oneHost) AddTo(ctx context.Context, r store.Reader, q *rules.Queue) (err error) {
	q.Hosts, err = o.All(ctx, r)
	return err
}

func (oneHost) Name(context.Context) (string, error)            { return "", nil }
func (oneHost) IsOther(string) bool                             { return false }
func (oneHost) OthersServing(context.Context, store.Reader) int { return 0 }
func (oneHost) Lost(fleet.Host, time.Time) bool                 { return false }
func (oneHost) Database() string                                { return "a sound database" }

func (oneHost) SaveEdits(context.Context, fleet.TaskID) error                 { return nil }
func (oneHost) SaveEditsAtGate(context.Context, fleet.GateID) error           { return nil }
func (oneHost) BringHere(_ context.Context, t fleet.Task) (fleet.Task, error) { return t, nil }

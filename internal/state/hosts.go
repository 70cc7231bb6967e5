package state

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// Hosts is all that differs between a store that one host has to itself and a store that many hosts share.
type Hosts interface {
	// Join returns this state folder's host, and registers it if need be.
	Join(ctx context.Context) (fleet.Host, error)
	// Name returns the name by which records tell what is on this host, and joins to get it. The only host needs no
	// name, and has none.
	Name(ctx context.Context) (string, error)
	// IsOther reports whether a host that a record names is another than this one.
	IsOther(name string) bool

	// All returns the hosts as the rules are to see them.
	All(ctx context.Context, r store.Reader) ([]fleet.Host, error)
	// Get returns one host, for a decision about it.
	Get(ctx context.Context, r store.Reader, name string) (fleet.Host, error)
	// AddTo tells a queue which hosts could take its tasks.
	AddTo(ctx context.Context, r store.Reader, q *rules.Queue) error
	// OthersServing counts the other hosts that are at work.
	OthersServing(ctx context.Context, r store.Reader) int
	// Lost reports whether a host that has fallen silent has lost its runs too.
	Lost(h fleet.Host, now time.Time) bool
	// Database describes, for a person, a store that has passed its check.
	Database() string

	// SaveEdits pushes what a person has changed in the worktree of a task that waits for them. It comes before
	// anything that lets the task go on, which may be on another host.
	SaveEdits(ctx context.Context, id fleet.TaskID) error
	// SaveEditsAtGate is SaveEdits for the tasks that a gate holds. It refuses if one was taken over on another host.
	SaveEditsAtGate(ctx context.Context, gate fleet.GateID) error
	// BringHere makes a task's work this host's, and returns the task as it then is.
	BringHere(ctx context.Context, t fleet.Task) (fleet.Task, error)
}

// Hosts returns the hosts of the state's store.
func (s *State) Hosts() Hosts {
	if s.Store.Shared() {
		return manyHosts{s}
	}
	return oneHost{s}
}

// joining returns how this state folder asks to join. It insists on a name that the settings give, unless the folder
// has runs under another name.
func (s *State) joining(ctx context.Context) (j rules.Joining, err error) {
	j.Name = s.Home.Host()
	if settings, err := LoadConfig(s.Env, ""); err == nil && settings.Host.Name != "" && (j.Name == "" || !s.Home.HasRuns()) {
		j.Name = settings.Host.Name
		j.Insists = true
	}
	if j.Name == "" {
		if j.Name, err = os.Hostname(); err != nil {
			return j, fmt.Errorf("name this host: %w", err)
		}
	}
	j.Folder, err = s.Home.ID(ctx)
	return j, err
}

// join registers this host. With countRuns, the rule is also told how many live runs each host has.
func (s *State) join(ctx context.Context, j rules.Joining, countRuns bool) (host fleet.Host, err error) {
	err = s.Store.Update(ctx, func(r store.Reader) (change fleet.Change, err error) {
		hosts, err := r.Hosts().All(ctx)
		var loads map[string]int
		if err == nil && countRuns {
			loads, err = r.Hosts().Loads(ctx)
		}
		if err == nil {
			host, change, err = rules.Join(s.Moment(), j, hosts, loads)
		}
		return change, err
	})
	if err != nil {
		return host, err
	}
	return host, s.Home.SetHost(host.Name)
}

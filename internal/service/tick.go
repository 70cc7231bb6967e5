package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/edge/keeper"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// Tick makes one pass over the tasks. It needs no daemon, and starts none.
func (s *Service) Tick(ctx context.Context, requestID string) (view.Tick, error) {
	settings, err := state.LoadConfig(s.State.Env, "")
	if err := cmp.Or(s.State.MayGovern("tick"), err); err != nil {
		return view.Tick{}, err
	}
	return state.Once(ctx, s.State, request.TickKey(requestID), func(r store.Reader) (fleet.Change, view.Tick, error) {
		seen, err := state.ObserveTick(ctx, r, settings.Watchdog)
		if err == nil {
			err = observeKeepers(ctx, s.State, r, &seen)
		}
		if err != nil {
			return fleet.Change{}, view.Tick{}, err
		}
		m := s.State.Moment()
		change, did, err := seen.Decide(m, func(id fleet.TaskID) (fleet.Dossier, error) { return r.Dossier(ctx, id) })
		result := view.TickOf(did)
		result.RequestID = cmp.Or(requestID, "tick-"+strings.ToLower(rand.Text()[:12]))
		result.Changed = !change.Empty()
		result.At = m.Now
		return change, result, err
	})
}

// observeKeepers probes this host's live runs, unless a daemon is watching them.
func observeKeepers(ctx context.Context, s *state.State, r store.Reader, seen *rules.Tick) error {
	dir := s.Home
	daemon := dir.Daemon()
	seen.Served = daemon.Running && !daemon.Stalled(time.Now())
	if seen.Served {
		return nil
	}
	live, err := r.LiveRuns(ctx, dir.Host())
	seen.Keepers = map[fleet.TaskID]rules.Keeper{}
	for _, t := range seen.Tasks {
		if t.Live { // For a run on another host, that host's lease answers.
			seen.Keepers[t.ID] = rules.KeeperAlive
		}
	}
	for _, run := range live {
		found := rules.KeeperIdle
		if last := run.LastStep(); last != nil && last.Exit == nil {
			switch phase, _, err := keeper.Probe(step.Folder(dir.Step(run.ID, last.Name))); {
			case err != nil || phase == step.Alive:
				found = rules.KeeperAlive
			case phase == step.Lost:
				found = rules.KeeperLost
			}
		}
		seen.Keepers[run.ID.Task] = found
	}
	return err
}

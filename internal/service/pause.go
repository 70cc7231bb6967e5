package service

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/keeper"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// Pause freezes the processes of tasks and keeps the tasks from starting, or undoes that.
func (s *Service) Pause(ctx context.Context, of request.Selection, p request.Pause) (state.Selected, error) {
	usual := fleet.UnfinishedStates()
	if !p.Resume {
		usual = slices.DeleteFunc(usual, func(s fleet.TaskState) bool { return s == fleet.TaskBlocked })
	}
	order, invalid := p.Order(s.State.Store.Now()) // A repeat may name a time that has passed since.
	found, err := each(ctx, s, bulk{
		of: of, key: p.TaskKey(of), usual: usual,
		prepare: func(fleet.Task) error { return invalid },
		decide: func(_ store.Reader, d fleet.Dossier) (fleet.Change, error) {
			return rules.Pause(s.State.Moment(), d, order)
		},
	})
	if err != nil {
		return found, err
	}
	for _, id := range found.IDs {
		err = errors.Join(err, s.tellKeeper(ctx, id))
	}
	return found, err
}

// PauseFleet is Pause for every task, including those that are added later.
func (s *Service) PauseFleet(ctx context.Context, p request.Pause) error {
	err := s.decideOnAccount(ctx, fleet.FleetRecord, p, rules.PauseFleet)
	if err != nil {
		return err
	}
	live, err := s.State.Store.LiveRuns(ctx, s.State.Home.Host())
	for _, run := range live {
		err = errors.Join(err, s.tellKeeper(ctx, run.ID.Task))
	}
	return err
}

// tellKeeper freezes or thaws a task's live steps as the daemon would, so that pausing needs no daemon.
func (s *Service) tellKeeper(ctx context.Context, id fleet.TaskID) error {
	d, err := s.State.Store.Dossier(ctx, id)
	for _, name := range stoppableSteps(s.State, d.Run) {
		if folder, held := stepFolder(s.State, d.Run.ID, name); held {
			err = errors.Join(err, keeper.SetPaused(folder, d.Task.Paused || d.Fleet.Pause != nil))
		}
	}
	return err
}

// PauseAccount keeps runs from starting on an account, or undoes that. Resuming also has an account or an agent that
// midwatch has paused, or that has reached its stop_at, probed at once.
func (s *Service) PauseAccount(ctx context.Context, name string, p request.Pause) error {
	if name == fleet.FleetRecord {
		return s.PauseFleet(ctx, p)
	}
	if !p.Resume {
		if err := s.checkAccount(ctx, name); err != nil {
			return err
		}
	}
	var stopAt map[string]float64
	if settings, err := state.LoadConfig(s.State.Env, ""); err == nil { // Bad settings must not keep an account from being resumed.
		stopAt = settings.StopAt()
	}
	return s.decideOnAccount(ctx, name, p, func(m rules.Moment, a fleet.Account, order fleet.PauseOrder) (fleet.Change, error) {
		c := rules.Capacity{Now: m.Now, Accounts: fleet.Accounts{name: a}, StopAt: stopAt}
		if order.Resume && a.Hold == nil && c.Stopped(name) != "" {
			return rules.Remeasure(m, a)
		}
		return rules.PauseAccount(m, a, order)
	})
}

// checkAccount refuses a name that is no account's, since a mistyped pause would hold nothing back.
func (s *Service) checkAccount(ctx context.Context, name string) error {
	if err := config.CheckName("an account", name); err != nil {
		return err
	}
	settings, err := state.LoadConfig(s.State.Env, "")
	if err != nil {
		return err
	}
	known := slices.Collect(maps.Keys(settings.AccountLimits()))
	for _, agentName := range settings.AgentNames() {
		if agent, err := settings.Agent(agentName); err == nil && agent.Account != "" {
			known = append(known, agent.Account)
		}
	}
	if slices.Contains(known, name) {
		return nil
	}
	if used, err := s.State.Store.Queue().UsesAccount(ctx, name); used || err != nil {
		return err
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	return fleet.NotFound.Errorf("there is no account %q%s", name, text.Hint(name, known)).Try("the accounts are: %s", text.List(known))
}

// accountRule decides about the record of an account, of an agent or of the fleet.
type accountRule func(rules.Moment, fleet.Account, fleet.PauseOrder) (fleet.Change, error)

func (s *Service) decideOnAccount(ctx context.Context, record string, p request.Pause, rule accountRule) error {
	return s.State.Apply(ctx, p.AccountKey(record), func(r store.Reader) (fleet.Change, error) {
		m := s.State.Moment()
		order, err := p.Order(m.Now)
		if err != nil {
			return fleet.Change{}, err
		}
		accounts, err := r.Accounts(ctx)
		if err != nil {
			return fleet.Change{}, err
		}
		return rule(m, accounts.Get(record), order)
	})
}

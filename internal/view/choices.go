package view

import (
	"context"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/state"
)

// Choices is what a form for a new task can offer.
type Choices struct {
	Repo   string   `json:"repo"`   // where a task is added unless it says otherwise
	Repos  []string `json:"repos"`  // of recent tasks
	Agents []string `json:"agents"` // that are installed
}

// Choices returns the choices for a task that is added in dir.
func (v Reader) Choices(ctx context.Context, dir string) (Choices, error) {
	checkout, err := worktree.Find(ctx, v.state.Env, dir)
	if err != nil {
		return Choices{}, err
	}
	settings, err := state.LoadConfig(v.state.Env, checkout.Root)
	if err != nil {
		return Choices{}, err
	}
	agents := slices.DeleteFunc(settings.AgentNames(), func(name string) bool {
		agent, err := settings.Agent(name)
		if err == nil && agent.Command[0] != fleet.Self {
			_, err = v.state.Env.LookPath(agent.Command[0], checkout.Root)
		}
		return err != nil
	})
	repos, err := v.state.Store.History().ActiveRoots(ctx, time.Now().AddDate(0, -1, 0))
	return Choices{dir, listed(repos), listed(agents)}, err
}

package view

import (
	"context"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/secret"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/mask"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/state"
)

// Choices is what a form for a new task can offer.
type Choices struct {
	Repo   string   `json:"repo"`   // where a task is added unless it says otherwise
	Repos  []string `json:"repos"`  // of recent tasks
	Agents []string `json:"agents"` // that are installed

	Settings ProjectSettings `json:"settings" doc:"what a task in repo gets, unless it says otherwise"`
	Formulas []Formula       `json:"formulas"`
}

// ProjectSettings is the chief keys of [task], as the settings files have them for one project.
type ProjectSettings struct {
	Agent   string   `json:"agent" doc:"empty for the first that is installed"`
	Model   string   `json:"model"`
	Setup   []string `json:"setup"`
	Checks  []string `json:"checks"`
	Masked  bool     `json:"masked" doc:"a check has a secret, and so is not as it was written"`
	Sandbox bool     `json:"sandbox"`
	Limits  Limits   `json:"limits"`
}

// Formula names a formula that can be started.
type Formula struct {
	Name        string `json:"name"`
	Description string `json:"description"`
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
	formulas, err := Formulas(ctx, v.state.Env, dir)
	if err != nil {
		return Choices{}, err
	}
	repos, err := v.state.Store.History().ActiveRoots(ctx, time.Now().AddDate(0, -1, 0))
	return Choices{
		Repo: dir, Repos: listed(repos), Agents: listed(agents), Settings: projectSettings(settings.Task, v.state.Store.Secrets),
		Formulas: Each(formulas, func(r Recipe) Formula { return Formula{r.Name, r.Description} }),
	}, err
}

// projectSettings looks for secrets in the commands too, since the filter knows those only once a task has had them.
func projectSettings(t config.Task, known *mask.Filter) ProjectSettings {
	own := secret.NewSet()
	for _, command := range slices.Concat(t.Setup, t.Check) {
		own.Add(secret.InCommand(command)...)
	}
	masked := func(command string) string { return own.Mask(known.Mask(command)) }
	checks := Each(t.Check, masked)
	return ProjectSettings{
		Agent: t.Agent, Model: t.Model, Setup: Each(t.Setup, masked), Checks: checks, Masked: slices.ContainsFunc(checks, secret.HasMask),
		Sandbox: t.Sandbox.On, Limits: limitsOf(t.Limits),
	}
}

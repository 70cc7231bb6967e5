package adapter

import (
	"slices"

	"github.com/midwatch/midwatch/internal/base/login"
	"github.com/midwatch/midwatch/internal/base/login/loginkeys"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Login is how the environment of an agent's CLI differs from its task's. It is empty for an account with no login of its own.
type Login struct {
	Env proc.Env
	// Withheld names the variables that the CLI might prefer to Env, were they inherited.
	Withheld []string
}

// Over returns an environment with the login in force.
func (l Login) Over(env proc.Env) proc.Env { return env.Without(l.Withheld...).With(l.Env...) }

// LoginOf returns the login of an agent's account, with its references to saved filled in. An error means that the agent
// must not start, as it would use another login than the one that was meant.
func LoginOf(agent fleet.Agent, logins login.Set, saved proc.Env) (Login, error) {
	own := logins[agent.Account]
	section := "[accounts." + agent.Account + "]"
	switch {
	case len(own) == 0 && slices.Contains(agent.OwnLogins, agent.Account):
		return Login{}, fleet.Invalid.Errorf("%s had an env when the task was added, and this host's settings give it none", section).
			Try("give it one on each host, or have the task do without by `midwatch retry ID --reload`")
	case len(own) == 0:
		return Login{}, nil
	case agent.OfProject:
		return Login{}, fleet.Invalid.Errorf("the project's file shapes the command of %s, which could then read the login in %s",
			agent.Name, section).Try("move [agents.%s] to your own settings", agent.Name)
	}
	env, err := own.Fill(saved)
	if err != nil {
		return Login{}, fleet.Invalid.Errorf("%s env: %w", section, err).
			Try("set it in the shell that adds or retries the task; $$ stands for a dollar sign")
	}
	cli, err := Of(agent)
	return Login{Env: env, Withheld: cli.loginVariables()}, err
}

func (a Adapter) loginVariables() []string { return slices.Concat(a.Billing, a.otherLogins) }

// LoginSources names the variables of saved that are there only for the logins to refer to, and that no step is to inherit.
// A CLI's usual key is not among them, since an account with no login of its own still needs that.
func LoginSources(logins login.Set, saved proc.Env) []string {
	return slices.DeleteFunc(loginkeys.Sources(logins, saved), func(name string) bool {
		return slices.ContainsFunc(All(), func(a Adapter) bool { return slices.Contains(a.loginVariables(), name) })
	})
}

// ForgeTokens names the variables with which midwatch reaches a task's issue and pull request. An issue's text may be a
// stranger's, so the task does not get them, unless its CLI logs in with the same variable.
func ForgeTokens(s fleet.Spec, adapter string) []string {
	a, _ := Named(adapter) // An unknown one has no login.
	return slices.DeleteFunc([]string{s.Issue.Forge.TokenEnv, s.Proposal.Forge.TokenEnv}, func(name string) bool {
		return name == "" || slices.Contains(a.otherLogins, name)
	})
}

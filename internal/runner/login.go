package runner

import (
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/fleet"
)

// logIn returns the login of the run's account by this host's settings, and has the store mask it. If there should be one and
// cannot be, it returns the stop that keeps the agent from starting. That pauses the account, as any bad login does.
func logIn(r *runner, agent fleet.Agent, saved proc.Env) (adapter.Login, *fleet.Stop) {
	logins := r.host.Settings.Get().Logins()
	r.host.Store.Secrets.LearnLogins(logins, r.records.task)
	agent.Account = r.records.run.Account
	login, err := adapter.LoginOf(agent, logins, saved)
	if err != nil {
		_, remedy := fleet.Explain(err)
		return login, &fleet.Stop{Outcome: fleet.Auth, Reason: err.Error() + "; " + remedy}
	}
	return login, nil
}

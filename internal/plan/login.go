package plan

import (
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/fleet"
)

// CheckLogins refuses an agent that could not have the login of one of its accounts, in a task that is added from env.
func CheckLogins(c *config.Config, agent fleet.Agent, env proc.Env) error {
	for _, account := range agent.OwnLogins {
		agent.Account = account
		if _, err := adapter.LoginOf(agent, c.Logins(), env); err != nil {
			return err
		}
	}
	return nil
}

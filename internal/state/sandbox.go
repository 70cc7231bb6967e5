package state

import (
	"github.com/midwatch/midwatch/internal/base/login"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
)

// SandboxHost returns what a sandbox must know of this host.
func (s *State) SandboxHost() sandbox.Host {
	return sandbox.Host{Env: s.Env, Home: s.Home, Workspaces: s.Workspaces(), Logins: s.Logins()}
}

// Logins returns the logins of this host's accounts, or none if the settings cannot be read.
func (s *State) Logins() login.Set {
	settings, err := config.LoadUserFile(adapter.Known(), s.Env)
	if err != nil {
		return nil
	}
	return settings.Logins()
}

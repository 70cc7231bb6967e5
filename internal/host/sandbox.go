package host

import "github.com/midwatch/midwatch/internal/edge/sandbox"

// SandboxHost returns what a sandbox must know of this host.
func (h *Local) SandboxHost() sandbox.Host {
	return sandbox.Host{Env: h.Env, Home: h.Home, Workspaces: h.Workspaces(), Logins: h.Settings.Get().Logins()}
}

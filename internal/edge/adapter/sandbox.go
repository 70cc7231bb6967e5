package adapter

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
)

// maxSettings is how much is read of a CLI's own settings.
const maxSettings = 1 << 20

// Needs returns what an agent's CLI must reach from inside a sandbox: its own state, and the
// credentials of a cloud through which it calls its model. It reads none of the CLI's files, since runs can write those.
func (a Adapter) Needs(agent fleet.Agent, saved proc.Env) []sandbox.Rule {
	if a.needs == nil {
		return nil
	}
	if agent.OfProject {
		return a.needs(fleet.Agent{}, saved)
	}
	return a.needs(agent, EnvOf(agent, saved))
}

// CloudInSettings returns the logins of a cloud that the CLI's own files name, and what to do for Needs to open them.
func (a Adapter) CloudInSettings(agent fleet.Agent, saved proc.Env) (logins []sandbox.Rule, remedy string) {
	if a.cloudInSettings == nil {
		return nil, ""
	}
	env := EnvOf(agent, saved)
	used, remedy := a.cloudInSettings(agent, env)
	return cloudLogins(env, used), remedy
}

// sandboxWrappers are the programs that people put in front of a CLI to confine it.
var sandboxWrappers = []string{"bwrap", "firejail", "nsjail", "sandbox-exec", "srt", "fence", "docker", "podman"}

// HasOwnSandbox reports whether a profile asks for its CLI's own sandbox, or puts one in front of the CLI.
func (a Adapter) HasOwnSandbox(agent fleet.Agent, saved proc.Env) bool {
	return agent.OwnSandbox || slices.Contains(sandboxWrappers, filepath.Base(agent.Command[0])) ||
		a.ownSandbox != nil && a.ownSandbox(agent, EnvOf(agent, saved))
}

// SpellOutSandbox returns the agent with arguments for any sandbox that it chooses through a file of its CLI's. Runs can
// write such a file, so it is read once, when the task is added.
func (a Adapter) SpellOutSandbox(agent fleet.Agent, saved proc.Env) fleet.Agent {
	if a.sandboxArgs != nil {
		agent.Args = append(slices.Clip(agent.Args), a.sandboxArgs(agent, EnvOf(agent, saved))...)
	}
	return agent
}

// EnvOf returns the environment that an agent's CLI sees. It adds the variables of a command such as `env CODEX_HOME=… codex`,
// which is how a profile picks a second login.
func EnvOf(agent fleet.Agent, saved proc.Env) proc.Env {
	if len(agent.Command) == 0 || filepath.Base(agent.Command[0]) != "env" {
		return saved
	}
	return saved.With(slices.DeleteFunc(slices.Clone(agent.Command), func(word string) bool { return !strings.Contains(word, "=") })...)
}

func ownFolders(paths ...string) (rules []sandbox.Rule) {
	for _, path := range paths {
		if filepath.IsAbs(path) {
			rules = append(rules, sandbox.Rule{Path: path, Access: sandbox.Write, Make: true})
		}
	}
	return rules
}

// clouds says through which of them a CLI calls its model.
type clouds struct{ aws, google, azure bool }

// cloudLogins opens a cloud's credentials for reading, and for writing only where its tools renew a token.
func cloudLogins(env proc.Env, used clouds) (rules []sandbox.Rule) {
	open := func(used bool, access sandbox.Access, names ...string) {
		for _, name := range names {
			if used {
				rules = append(rules, sandbox.Rule{Path: sandbox.Expand(env, name), Access: access})
			}
		}
	}
	open(used.aws, sandbox.Read, "~/.aws", "$AWS_SHARED_CREDENTIALS_FILE")
	open(used.aws, sandbox.Write, "~/.aws/sso/cache", "~/.aws/cli/cache", "~/.aws/login/cache")
	open(used.google, sandbox.Read, "~/.config/gcloud", "$CLOUDSDK_CONFIG", "$GOOGLE_APPLICATION_CREDENTIALS")
	open(used.azure, sandbox.Write, "~/.azure", "$AZURE_CONFIG_DIR")
	return rules
}

func isOn(value string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(value))
}

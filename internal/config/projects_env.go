package config

import (
	"cmp"
	"path"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// The variables of the disinto supervisor, which fill in what the settings leave out.
const (
	envProjectName     = "PROJECT_NAME"
	envProjectRoot     = "PROJECT_REPO_ROOT"
	envForgeAPI        = "FORGE_API"
	envForgeRepo       = "FORGE_REPO"
	envForgeToken      = "FORGE_TOKEN"
	envSupervisorToken = "FORGE_SUPERVISOR_TOKEN"
	envWoodpecker      = "WOODPECKER_SERVER"
	envWoodpeckerRepo  = "WOODPECKER_REPO_ID"
	envWoodpeckerToken = "WOODPECKER_TOKEN"
)

// describedProject names the project that disinto's variables are about, if any.
func (c *Config) describedProject(env proc.Env) string {
	name := env.Get(envProjectName)
	if name == "" && len(c.projects) == 1 {
		return c.Projects()[0].Name
	}
	// PROJECT_NAME alone makes no project, since many tools set that variable.
	place := cmp.Or(env.Get(envForgeAPI), env.Get(envProjectRoot))
	if c.projects[name] == nil && place == "" {
		return ""
	}
	name = cmp.Or(name, path.Base(cmp.Or(env.Get(envForgeRepo), place)))
	if !validName().MatchString(name) {
		name = cmp.Or(text.Slug(name, 64), "project")
	}
	return name
}

// fillProjectFromEnv gives the project that disinto's variables describe each key that no setting has given it.
func (c *Config) fillProjectFromEnv(env proc.Env) error {
	name := c.describedProject(env)
	if name == "" {
		return nil
	}
	if _, err := c.projectSection(name); err != nil {
		return err
	}
	p := c.projects[name]
	var firstErr error
	fill := func(key, variable string) {
		keyPath := []string{sectionProjects, name, key}
		if env.Get(variable) == "" || c.Source(strings.Join(keyPath, ".")).Layer != Default {
			return
		}
		from := Source{Environment, variable}
		firstErr = cmp.Or(firstErr, from.Blame(c.set(keyPath, Input{Words: []string{env.Get(variable)}}, from)))
	}
	// The order matters: whether a variable applies depends on the keys that were filled before it.
	fill("checkout", envProjectRoot)
	fill("primary_branch", "PRIMARY_BRANCH")
	fill("api", envForgeAPI)
	namesForge := p.Forge.API != "" || p.Forge.Kind != ""
	if namesForge && !strings.Contains(p.Forge.API, "/repos/") {
		fill("repo", envForgeRepo)
	}
	if p.Forge.API != "" || p.HasForge() || p.Woodpecker.RepoID != 0 || env.Get(envWoodpeckerRepo) != "" {
		fill("woodpecker_server", envWoodpecker)
	}
	if p.Woodpecker.Server != "" {
		fill("woodpecker_repo_id", envWoodpeckerRepo)
	}
	return firstErr
}

// fillTokensFromEnv gives the usual token variables to projects that name none. Each
// token goes to one host only, so that no server learns another's token.
func (c *Config) fillTokensFromEnv(env proc.Env) {
	var forges, gitHubs, woodpeckers []tokenSetting
	for _, p := range c.projects {
		key := sectionProjects + "." + p.Name
		if p.HasForge() {
			forges = append(forges, tokenSetting{key + ".token_env", p.Forge.API, &p.Forge.TokenEnv})
		}
		if p.Forge.Kind == fleet.GitHub {
			gitHubs = append(gitHubs, forges[len(forges)-1])
		}
		if p.Woodpecker.Server != "" {
			woodpeckers = append(woodpeckers, tokenSetting{key + ".woodpecker_token_env", p.Woodpecker.Server, &p.Woodpecker.TokenEnv})
		}
	}
	c.fillTokens(forges, firstSet(env, envSupervisorToken, envForgeToken), cmp.Or(env.Get(envForgeAPI), soleServer(forges)))
	c.fillTokens(gitHubs, GitHubTokenEnv(env), cmp.Or(soleServer(gitHubs), fleet.GitHubAPI))
	c.fillTokens(woodpeckers, firstSet(env, envWoodpeckerToken), cmp.Or(env.Get(envWoodpecker), soleServer(woodpeckers)))
}

// tokenSetting is a setting that names the variable with a server's token.
type tokenSetting struct {
	key, server string
	tokenEnv    *string
}

// fillTokens gives a variable to each of the settings that is empty and is for the server's host.
func (c *Config) fillTokens(settings []tokenSetting, variable, server string) {
	for _, s := range settings {
		if variable != "" && *s.tokenEnv == "" && hostOf(s.server) == hostOf(server) {
			*s.tokenEnv = variable
			c.sources[s.key] = Source{Environment, variable}
		}
	}
}

// soleServer returns the server that all the settings are for, or nothing if they are for several hosts.
func soleServer(settings []tokenSetting) (server string) {
	for _, s := range settings {
		if server != "" && hostOf(s.server) != hostOf(server) {
			return ""
		}
		server = s.server
	}
	return server
}

func hostOf(address string) string {
	u, err := ParseAddress(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Host)
}

// GitHubTokenEnv names the variable of env that holds a token for GitHub, if one does.
func GitHubTokenEnv(env proc.Env) string { return firstSet(env, "GH_TOKEN", "GITHUB_TOKEN") }

func firstSet(env proc.Env, names ...string) string {
	for _, name := range names {
		if env.Get(name) != "" {
			return name
		}
	}
	return ""
}

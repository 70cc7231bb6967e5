package config

import (
	"cmp"
	"path"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/text"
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
	envWoodpeckerToken = "WOODPECKER_TOKEN"
)

// describedProject names the project that those variables are about, if any.
func (c *Config) describedProject(env proc.Env) string {
	name := env.Get(envProjectName)
	if name == "" && len(c.projects) == 1 {
		return c.Projects()[0].Name
	}
	// A name alone makes no project: many tools set that variable.
	place := cmp.Or(env.Get(envForgeAPI), env.Get(envProjectRoot))
	if c.projects[name] == nil && place == "" {
		return ""
	}
	if name = cmp.Or(name, path.Base(cmp.Or(env.Get(envForgeRepo), place))); !validName().MatchString(name) {
		name = cmp.Or(text.Slug(name, 64), "project")
	}
	return name
}

func (c *Config) borrowProject(env proc.Env) error {
	name := c.describedProject(env)
	if name == "" {
		return nil
	}
	if _, err := c.projectSection(name); err != nil {
		return err
	}
	p := c.projects[name]
	borrow := func(key, variable string, applies bool) error {
		at, from := []string{sectionProjects, name, key}, Source{Environment, variable}
		if !applies || env.Get(variable) == "" || c.Source(strings.Join(at, ".")).Layer != Default {
			return nil
		}
		return from.Blame(c.set(at, Input{Words: []string{env.Get(variable)}}, from))
	}
	return cmp.Or(
		borrow("checkout", envProjectRoot, true),
		borrow("primary_branch", "PRIMARY_BRANCH", true),
		borrow("api", envForgeAPI, true),
		borrow("repo", envForgeRepo, p.Forge.API != "" && !strings.Contains(p.Forge.API, "/repos/") || p.Forge.API == "" && p.Forge.Kind != ""),
		borrow("woodpecker_server", envWoodpecker, p.Forge.API != "" || p.HasForge() || p.Woodpecker.RepoID != 0 || env.Get("WOODPECKER_REPO_ID") != ""),
		borrow("woodpecker_repo_id", "WOODPECKER_REPO_ID", p.Woodpecker.Server != ""),
	)
}

// borrowTokens gives the usual variables to projects that name none. Each goes
// to one host only, so that no server learns another's token.
func (c *Config) borrowTokens(env proc.Env) {
	var forges, gitHubs, woodpeckers []borrower
	for _, p := range c.projects {
		key := sectionProjects + "." + p.Name
		if p.HasForge() {
			forges = append(forges, borrower{key + ".token_env", p.Forge.API, &p.Forge.TokenEnv})
		}
		if p.Forge.Kind == fleet.GitHub {
			gitHubs = append(gitHubs, forges[len(forges)-1])
		}
		if p.Woodpecker.Server != "" {
			woodpeckers = append(woodpeckers, borrower{key + ".woodpecker_token_env", p.Woodpecker.Server, &p.Woodpecker.TokenEnv})
		}
	}
	c.lend(firstSet(env, envSupervisorToken, envForgeToken), cmp.Or(env.Get(envForgeAPI), soleServer(forges)), forges)
	c.lend(GitHubTokenEnv(env), cmp.Or(soleServer(gitHubs), fleet.GitHubAPI), gitHubs)
	c.lend(firstSet(env, envWoodpeckerToken), cmp.Or(env.Get(envWoodpecker), soleServer(woodpeckers)), woodpeckers)
}

// borrower is a setting that names the token for a server.
type borrower struct {
	key, server string
	tokenEnv    *string
}

func (c *Config) lend(variable, server string, to []borrower) {
	for _, b := range to {
		if variable != "" && *b.tokenEnv == "" && hostOf(b.server) == hostOf(server) {
			*b.tokenEnv, c.sources[b.key] = variable, Source{Environment, variable}
		}
	}
}

// soleServer returns the server of all borrowers, or nothing if they are on several hosts.
func soleServer(all []borrower) (server string) {
	for _, b := range all {
		if server != "" && hostOf(b.server) != hostOf(server) {
			return ""
		}
		server = b.server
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

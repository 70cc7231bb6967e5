package config

import (
	"cmp"
	"embed"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
)

//go:embed roles/*.md
var roles embed.FS

// Roles lists the bundled roles.
func Roles() (names []string) {
	entries, _ := roles.ReadDir("roles") // It is embedded.
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".md"))
	}
	return names
}

// RolePrompt returns what an agent is told before its task: its profile's
// prompt, or else that of the bundled role with its name.
func (c *Config) RolePrompt(name string) string {
	if c.Source(sectionAgents+"."+name+".prompt").Layer != Default {
		return c.agents[name].Prompt
	}
	bundled, _ := roles.ReadFile("roles/" + name + ".md") // Most agents have none.
	return strings.TrimSpace(string(bundled))
}

// IsRole reports whether a name stands for a prompt with no CLI, which any agent can play.
func (c *Config) IsRole(name string) bool {
	profile := cmp.Or(c.agents[name], &fleet.Agent{})
	return profile.Adapter == "" && len(profile.Command) == 0 && (profile.Prompt != "" || slices.Contains(Roles(), name))
}

// AgentInRole has an agent play a role. The agent keeps its CLI, and whatever else the role's section does not set.
func (c *Config) AgentInRole(a fleet.Agent, role string) fleet.Agent {
	section := *cmp.Or(c.agents[role], &fleet.Agent{})
	a.Name = role
	a.Prompt = c.RolePrompt(role)
	a.Args = slices.Concat(a.Args, section.Args)
	a.OfProject = a.OfProject || c.Source(sectionAgents+"."+role+".args").Layer == Project
	a.Model = cmp.Or(section.Model, a.Model)
	a = c.withAccounts(a, role)
	if len(section.Fallbacks) > 0 {
		a.Fallbacks = section.Fallbacks
	}
	a.NoMCP = a.NoMCP || section.NoMCP
	if section.Reserve > 0 {
		a.Reserve = section.Reserve
		a.Learns = false
	}
	return a
}

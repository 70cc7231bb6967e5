package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Adapter is one that a profile can name.
type Adapter struct {
	Name    string
	Program string // that it runs, or empty if a profile must give a command
}

func (c *Config) adapter(name string) (Adapter, bool) {
	i := slices.IndexFunc(c.adapters, func(a Adapter) bool { return a.Name == name })
	if i < 0 {
		return Adapter{}, false
	}
	return c.adapters[i], true
}

// AgentNames lists the agents that have a CLI or a command of their own.
func (c *Config) AgentNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.agents)), c.IsRole)
}

// Agent returns an agent's profile, with defaults for what the settings leave out.
func (c *Config) Agent(name string) (fleet.Agent, error) {
	profile, ok := c.agents[name]
	if !ok && name == fleet.Plain {
		return fleet.Agent{}, fleet.Invalid.Errorf("the plain agent runs a command, not a prompt").Try("give the command after --")
	}
	if c.IsRole(name) {
		return fleet.Agent{}, fleet.Invalid.Errorf("%s is a role, with no CLI of its own", name).Try("give [agents.%s] an adapter", name)
	}
	if !ok {
		agents, roles := c.AgentNames(), Roles()
		return fleet.Agent{}, fleet.Invalid.Errorf("unknown agent %q%s", name, text.Hint(name, slices.Concat(agents, roles))).
			Try("the agents are %s, and the roles %s; an [agents.NAME] section adds one",
				strings.Join(agents, ", "), strings.Join(roles, ", "))
	}
	a := *profile
	a.Prompt = c.RolePrompt(name)
	a.Adapter = cmp.Or(a.Adapter, fleet.Plain)
	if a.Adapter == fleet.Builtin {
		a = c.builtinProfile(a)
	}
	if a.Adapter == fleet.ACP { // Two such agents need have nothing else in common.
		a.Account = cmp.Or(a.Account, name)
	} else if a.Adapter != fleet.Plain {
		a.Account = cmp.Or(a.Account, a.Adapter)
	}
	a = c.withAccounts(a, name)
	if adapter, _ := c.adapter(a.Adapter); len(a.Command) == 0 && adapter.Program != "" {
		a.Command = []string{adapter.Program}
	}
	for _, key := range []string{"adapter", "command", "args", "own_sandbox"} {
		a.OfProject = a.OfProject || c.Source(sectionAgents+"."+name+"."+key).Layer == Project
	}
	if c.Source(sectionAgents+"."+name+".reserve").Layer == Default {
		a.Reserve = defaultReserve(a.Adapter)
		a.Learns = true
	}
	return a, nil
}

// Command returns the profile for a bare command.
func Command(argv []string) fleet.Agent {
	return fleet.Agent{Name: fleet.Plain, Adapter: fleet.Plain, Command: argv, Reserve: defaultReserve(fleet.Plain), Learns: true}
}

func defaultReserve(adapter string) units.Size {
	if adapter == fleet.Plain {
		return 16 * units.MiB
	}
	return 512 * units.MiB
}

// checkAgents finds what is wrong with a profile as a whole, after all layers.
func (c *Config) checkAgents() error {
	for _, name := range c.AgentNames() {
		a, _ := c.Agent(name)
		key := sectionAgents + "." + name
		if _, known := c.adapter(a.Adapter); !known {
			var names []string
			for _, adapter := range c.adapters {
				names = append(names, adapter.Name)
			}
			hint := text.HintOrChoices(a.Adapter, names)
			return c.Source(key + ".adapter").Blame(fmt.Errorf("unknown adapter %q%s", a.Adapter, hint))
		}
		if len(a.Command) == 0 || a.Command[0] == "" {
			return c.Source(key).Blame(fmt.Errorf("[%s] needs a command, or an adapter other than %s", key, a.Adapter))
		}
		for _, fallback := range a.Fallbacks {
			_, err := c.Agent(fallback)
			if fallback == name {
				err = fmt.Errorf("%s cannot be its own fallback", name)
			}
			if err != nil {
				return c.Source(key + ".fallback").Blame(err)
			}
		}
	}
	return nil
}

func agentSettings(a *fleet.Agent) []Setting {
	return []Setting{
		{"adapter", "which CLI it is", word{&a.Adapter}},
		{"command", "the program, and any wrapper in front of it", argv{list{&a.Command}}},
		{"args", "arguments to pass after the adapter's own", argv{list{&a.Args}}},
		{"model", "its model, unless the task names one", word{&a.Model}},
		{"account", "what it shares a quota with", word{&a.Account}},
		{"accounts", "several of those; a new conversation goes to the one with the most room", names{list{&a.Accounts}}},
		{"reserve", "the memory that admission sets aside for a run", size{&a.Reserve}},
		{"prompt", "its role, told before the task", word{&a.Prompt}},
		{"mcp", "whether its CLI is given midwatch's tools", negated{boolean{&a.NoMCP}}},
		{"own_sandbox", "whether its command brings a sandbox, to use in place of midwatch's", boolean{&a.OwnSandbox}},
		{"fallback", "the agents that take its waiting tasks while its account is paused", names{list{(*[]string)(&a.Fallbacks)}}},
	}
}

package plan

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/fleet"
)

func (d *draft) chooseAgent() (agent fleet.Agent, err error) {
	name := d.config.Task.Agent
	command := slices.Clone(d.asked.Command)
	namesAgent := len(d.asked.Settings["agent"]) > 0 && name != fleet.Plain || d.role != ""
	switch {
	case d.asked.External:
		agent = config.Command(command)
		agent.Name = fleet.External
		return agent, nil
	case len(command) > 0 && namesAgent:
		return agent, fleet.Invalid.Errorf("both --agent and a command were given").Try("put the prompt before any --, in quotes")
	case len(command) > 0:
		return config.Command(command), nil
	}
	if agent, err = d.survey.agent(d.config, cmp.Or(d.role, name)); err != nil {
		if source := d.config.Source("task.agent"); d.role == "" && source.Layer != config.Flag && source.Layer != config.Default {
			err = fmt.Errorf("%s: %w", source.Where, err)
		}
		return agent, err
	}
	agent.Model = cmp.Or(d.config.Task.Model, agent.Model)
	return agent, nil
}

// agent returns the agent with a name, or the usual agent if the name is empty. The usual agent also plays the roles.
func (s *survey) agent(c *config.Config, name string) (agent fleet.Agent, err error) {
	if name != "" && !c.IsRole(name) {
		if agent, err = s.profile(c, name); err != nil {
			return agent, err
		}
		return agent, CheckLogins(c, agent, s.env)
	}
	usual := c.Task.Agent
	if usual == "" || c.IsRole(usual) {
		if usual, err = s.defaultAgent(c); err != nil {
			return agent, err
		}
	}
	if agent, err = s.profile(c, usual); err != nil {
		return agent, err
	}
	if name != "" {
		agent = c.AgentInRole(agent, name)
	}
	return agent, CheckLogins(c, agent, s.env)
}

// profile returns an agent of the settings, as a task keeps it.
func (s *survey) profile(c *config.Config, name string) (fleet.Agent, error) {
	agent, err := c.Agent(name)
	if err != nil {
		return agent, err
	}
	login, _ := adapter.LoginOf(agent, c.Logins(), s.env) // The agent may yet be given other accounts, which are then checked.
	cli, err := adapter.Named(agent.Adapter)
	return cli.SpellOutSandbox(agent, login.Over(s.env)), err
}

// choosePoolAndFallback checks the task's pool, and settles which agents take over from the task's own.
func (d *draft) choosePoolAndFallback() error {
	if d.asked.Pool != "" {
		if _, err := d.config.Pool(d.asked.Pool); err != nil {
			return err
		}
	}
	profile, _ := d.config.Agent(d.spec.Agent.Name) // A role has no profile, and so no model to match.
	for _, name := range d.spec.Agent.Fallbacks {
		fallback, err := d.survey.profile(d.config, name)
		if err != nil {
			return err
		}
		fallback, err = d.survey.pinProgram(fallback, d.checkout.git.Root)
		if err = cmp.Or(err, CheckLogins(d.config, fallback, d.survey.env)); err != nil {
			d.note("the task has no fallback to %s: %s", name, err)
			continue
		}
		// Two profiles with one model are two logins, so the task's choice replaces that model in both.
		if fallback.Adapter == profile.Adapter && fallback.Model == profile.Model && fallback.Model != "" {
			fallback.Model = d.spec.Agent.Model
		}
		d.spec.Fallbacks = append(d.spec.Fallbacks, fallback)
	}
	return nil
}

// pinProgram finds the program of a reviewer or a fallback. A program that is named by a path is run from the
// checkout, where the task cannot change it.
func (s *survey) pinProgram(agent fleet.Agent, root string) (fleet.Agent, error) {
	found, err := s.lookPath(agent.Command[0], root)
	if err != nil {
		return agent, MissingProgram(agent, err)
	}
	if strings.Contains(agent.Command[0], "/") {
		agent.Command = slices.Concat([]string{found}, agent.Command[1:])
	}
	return agent, nil
}

// FirstInstalled names the first agent CLI that is on the PATH of env.
func FirstInstalled(c *config.Config, env proc.Env) (string, error) {
	var installs []string
	for _, a := range adapter.All() {
		agent, err := c.Agent(a.Name)
		if err != nil || a.Install == "" {
			continue
		}
		if program, err := env.LookPath(agent.Command[0], "."); err == nil && !isNamesake(a.Name, program) {
			return a.Name, nil
		}
		if a.Native() {
			installs = append(installs, "`"+a.Install+"`")
		}
	}
	return "", fleet.Invalid.Errorf("no agent CLI was found on PATH").
		Try("install one with %s, or run any command instead, as in `midwatch add -- COMMAND`", strings.Join(installs, " or "))
}

// isNamesake reports whether a program only shares an agent's name. The agent goose is written in Rust, and the tool
// for database migrations in Go.
func isNamesake(agent, program string) bool {
	if agent != "goose" {
		return false
	}
	_, err := buildinfo.ReadFile(program)
	return err == nil
}

// findProgram makes sure that the agent's program will be there when the agent starts.
func (d *draft) findProgram(ctx context.Context) error {
	n, here := d.asked, d.survey.host
	commandOfOtherHost := here != "" && n.On != "" && n.On != here && len(n.Command) > 0
	if n.External || commandOfOtherHost {
		return nil
	}
	agent, place := &d.spec.Agent, d.spec.Place
	program := agent.Command[0]
	relative := strings.Contains(program, "/") && !filepath.IsAbs(program)
	from := place.Subdir
	if relative && len(n.Command) == 0 { // A profile cannot know where its tasks are added, so its paths start at the top.
		from = ""
	}
	inTree := filepath.Join(from, program)
	found, err := d.survey.lookPath(program, filepath.Join(d.checkout.git.Root, from))
	tracked := relative && !place.InPlace && filepath.IsLocal(inTree) && d.checkout.Tracks(ctx, place.Base, inTree)
	switch {
	case err != nil && relative && (len(d.spec.Setup) > 0 || len(n.After)+len(n.Follows) > 0 || tracked && place.Pinned):
		// Setup, a predecessor or another commit may yet provide the program.
	case err != nil:
		return MissingProgram(*agent, err)
	case relative && !tracked:
		agent.Command = slices.Concat([]string{found}, agent.Command[1:])
		d.uncommitted = true
		if !place.InPlace {
			d.note("%s is not committed, so the workspace lacks it and the one in your checkout is run", program)
		}
		return nil
	}
	if from != place.Subdir {
		back, _ := filepath.Rel(place.Subdir, inTree) // Both are relative to the root.
		agent.Command = slices.Concat([]string{"./" + back}, agent.Command[1:])
	}
	return nil
}

// MissingProgram explains that an agent's program was not found, with the remedy if there is one.
func MissingProgram(agent fleet.Agent, cause error) error {
	err := fleet.Invalid.Errorf("cannot run %s: %w", agent.Command[0], cause)
	if a, _ := adapter.Named(agent.Adapter); a.Install != "" && agent.Command[0] == cmp.Or(a.Program, a.Name) {
		return err.Try("install it with `%s`", a.Install)
	}
	if strings.Contains(agent.Command[0], " ") {
		return err.Try("a command is not run by a shell; for that, use -- sh -c '…'")
	}
	return err
}

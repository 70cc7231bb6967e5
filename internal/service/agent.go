package service

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/adapter"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/proc"
)

func (p *plan) chooseAgent() (agent fleet.Agent, err error) {
	name := p.config.Task.Agent
	switch {
	case p.External:
		agent = config.Command(slices.Clone(p.Command))
		agent.Name = fleet.External
		return agent, nil
	case len(p.Command) > 0 && (len(p.Settings["agent"]) > 0 && name != fleet.Plain || p.Role != ""):
		return agent, fleet.Invalid.Errorf("both --agent and a command were given").Try("put the prompt before any --, in quotes")
	case len(p.Command) > 0:
		return config.Command(slices.Clone(p.Command)), nil
	}
	if agent, err = p.agent(p.config, cmp.Or(p.Role, name)); err != nil {
		if source := p.config.Source("task.agent"); p.Role == "" && source.Layer != config.Flag && source.Layer != config.Default {
			err = fmt.Errorf("%s: %w", source.Where, err)
		}
		return agent, err
	}
	agent.Model = cmp.Or(p.config.Task.Model, agent.Model)
	return agent, nil
}

// agent returns the one with a name, or the usual one. A role is played by that.
func (s *survey) agent(c *config.Config, name string) (agent fleet.Agent, err error) {
	if name != "" && !c.IsRole(name) {
		return c.Agent(name)
	}
	usual := c.Task.Agent
	if usual == "" || c.IsRole(usual) {
		if usual, err = s.defaultAgent(c); err != nil {
			return agent, err
		}
	}
	if agent, err = c.Agent(usual); err == nil && name != "" {
		agent = c.Cast(agent, name)
	}
	return agent, err
}

// shareResources checks the task's pool, and settles who takes over from its agent.
func (p *plan) shareResources() error {
	if p.Pool != "" {
		if _, err := p.config.Pool(p.Pool); err != nil {
			return err
		}
	}
	if p.spec.Agent.Fallback == "" {
		return nil
	}
	fallback, err := p.config.Agent(p.spec.Agent.Fallback)
	if err != nil {
		return err
	}
	if fallback, err = p.pinProgram(fallback, p.checkout.Root); err != nil {
		p.note("the task has no fallback: %s", err)
		return nil
	}
	p.spec.Fallback = &fallback
	return nil
}

// pinProgram finds the program of an agent other than the task's own. One that
// is named by a path is run from the checkout, where the task cannot change it.
func (s *survey) pinProgram(agent fleet.Agent, root string) (fleet.Agent, error) {
	found, err := s.lookPath(agent.Command[0], root)
	if err != nil {
		return agent, missingProgram(agent, err)
	}
	if strings.Contains(agent.Command[0], "/") {
		agent.Command = slices.Concat([]string{found}, agent.Command[1:])
	}
	return agent, nil
}

func firstInstalled(c *config.Config, env proc.Env) (string, error) {
	var installs []string
	for _, a := range adapter.All() {
		agent, err := c.Agent(a.Name)
		if err != nil || a.Install == "" {
			continue
		}
		if _, err := env.LookPath(agent.Command[0], "."); err == nil {
			return a.Name, nil
		}
		installs = append(installs, "`"+a.Install+"`")
	}
	return "", fleet.Invalid.Errorf("no agent CLI was found on PATH").
		Try("install one with %s, or run any command instead, as in `midwatch add -- COMMAND`", strings.Join(installs, " or "))
}

// findProgram makes sure that the agent's program will be there when it starts.
func (p *plan) findProgram(ctx context.Context) error {
	if p.External || p.host != "" && p.On != "" && p.On != p.host && len(p.Command) > 0 { // That is for its host to have.
		return nil
	}
	agent, place := &p.spec.Agent, p.spec.Place
	program := agent.Command[0]
	relative := strings.Contains(program, "/") && !filepath.IsAbs(program)
	from := place.Subdir
	if relative && len(p.Command) == 0 { // A profile cannot know where its tasks are added.
		from = ""
	}
	inTree := filepath.Join(from, program)
	found, err := p.lookPath(program, filepath.Join(p.checkout.Root, from))
	tracked := relative && !place.InPlace && filepath.IsLocal(inTree) && p.checkout.Tracks(ctx, place.Base, inTree)
	switch {
	case err != nil && relative && (len(p.spec.Setup) > 0 || len(p.After)+len(p.Follows) > 0 || tracked && place.Pinned):
		// Setup, a predecessor or another commit may yet provide it.
	case err != nil:
		return missingProgram(*agent, err)
	case relative && !tracked:
		agent.Command = slices.Concat([]string{found}, agent.Command[1:])
		if p.uncommitted = true; !place.InPlace {
			p.note("%s is not committed, so the worktree lacks it and the one in your checkout is run", program)
		}
		return nil
	}
	if from != place.Subdir {
		back, _ := filepath.Rel(place.Subdir, inTree) // Both are relative to the root.
		agent.Command = slices.Concat([]string{"./" + back}, agent.Command[1:])
	}
	return nil
}

func missingProgram(agent fleet.Agent, cause error) error {
	err := fleet.Invalid.Errorf("cannot run %s: %w", agent.Command[0], cause)
	if a, _ := adapter.Named(agent.Adapter); a.Install != "" && agent.Command[0] == a.Name {
		return err.Try("install it with `%s`", a.Install)
	}
	if strings.Contains(agent.Command[0], " ") {
		return err.Try("a command is not run by a shell; for that, use -- sh -c '…'")
	}
	return err
}

package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/adapter"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/proc"
)

// plan is a task's settings while they are worked out.
type plan struct {
	NewTask
	*survey
	checkout *surveyedCheckout
	config   *config.Config

	spec  fleet.Spec
	notes []string
	// uncommitted means that its command is a file which only the checkout has.
	uncommitted bool
}

// resolve turns a request into settings that will hold for the task's whole life.
func (s *Service) resolve(ctx context.Context, known *survey, n NewTask) (*plan, error) {
	p := &plan{NewTask: n, survey: known}
	p.spec = fleet.Spec{Service: n.Service, Pool: n.Pool, On: cmp.Or(n.On, known.parent.Spec.On), Priority: n.Priority, After: n.After, Keep: n.Keep, External: n.External, Part: n.Part, Env: n.Env, Issue: n.issue}
	var err error
	if p.checkout, err = p.findCheckout(ctx, n.Dir); err != nil {
		return nil, err
	}
	if err := p.choosePlace(ctx); err != nil {
		return nil, err
	}
	if err := cmp.Or(p.nameRemote(ctx), p.separateRole()); err != nil {
		return nil, err
	}
	if s.Actor.Kind == fleet.ByRun {
		err = p.inherit(s.Actor)
	} else {
		err = p.configure()
	}
	if err != nil {
		return nil, err
	}
	if err := p.chooseTarget(ctx, s.Actor); err != nil {
		return nil, err
	}
	if err := p.chooseProposal(ctx, s.Actor); err != nil {
		return nil, err
	}
	if err := p.findProgram(ctx); err != nil {
		return nil, err
	}
	if err := p.shareResources(); err != nil {
		return nil, err
	}
	if err := p.chooseHost(); err != nil {
		return nil, err
	}
	p.advise(ctx)
	return p, ctx.Err()
}

func (p *plan) choosePlace(ctx context.Context) (err error) {
	place := &p.spec.Place
	*place = p.checkout.Place
	place.InPlace = p.InPlace || place.GitDir == ""
	if err := checkText("the folder's path", place.Root, place.Subdir, place.GitDir); err != nil {
		return err
	}
	switch {
	case !place.InPlace:
		place.Pinned, place.Branch = p.Base != "", p.checkout.BranchOf(ctx, p.Base)
		place.Base, err = p.checkout.Resolve(ctx, p.Base)
	case p.Base != "":
		err = fleet.Invalid.Errorf("--base needs a git repository, and %s is not in one", place.Root)
	}
	return err
}

// separateRole takes a role out of --agent, which leaves the usual agent to play it.
func (p *plan) separateRole() error {
	named := p.Settings["agent"]
	if len(named) != 1 || p.Role != "" {
		return nil
	}
	c, err := p.settings(cmp.Or(p.parent.Spec.Place.Root, p.checkout.Root), nil)
	if err == nil && c.IsRole(named[0]) {
		p.Role, p.Settings = named[0], maps.Clone(p.Settings)
		delete(p.Settings, "agent")
	}
	return err
}

func (p *plan) configure() (err error) {
	if p.config, err = p.settings(p.checkout.Root, p.Settings); err != nil {
		return err
	}
	if err := applySettings(&p.spec, p.config, true); err != nil {
		return err
	}
	p.spec.Agent, err = p.chooseAgent()
	return err
}

// applySettings copies [task] into a spec: all of it, or else the limits and
// whatever came from flags.
func applySettings(spec *fleet.Spec, c *config.Config, all bool) error {
	flagged := func(key string) bool { return c.Source("task."+key).Layer == config.Flag }
	scripts := func(key string, commands []string) []fleet.Script {
		var dir string
		if flagged(key) {
			dir = spec.Place.Subdir
		}
		var scripts []fleet.Script
		for _, command := range commands {
			scripts = append(scripts, fleet.Script{Command: command, Dir: dir})
		}
		return scripts
	}
	spec.Limits = c.Task.Limits
	if all || flagged("check") {
		spec.Checks = scripts("check", c.Task.Check)
	}
	// A project's setup is meant for a new worktree, not for someone's own checkout.
	if all && !spec.Place.InPlace || flagged("setup") {
		spec.Setup = scripts("setup", c.Task.Setup)
	}
	if (all || flagged("copy")) && !spec.Place.InPlace {
		spec.Copy = c.Task.Copy
	}
	for _, glob := range spec.Copy {
		if filepath.IsAbs(glob) || !filepath.IsLocal(filepath.Join(spec.Place.Subdir, glob)) {
			return fleet.Invalid.Errorf("copy: %q is outside the repository", glob).Try("give a path within it, or fetch the file with --setup")
		}
	}
	return checkText("a check, setup command or glob", slices.Concat(c.Task.Check, c.Task.Setup, c.Task.Copy)...)
}

// inherit gives a run's child its parent's settings. The run may choose the
// child's agent and checks, but cannot loosen its limits.
func (p *plan) inherit(run fleet.Actor) (err error) {
	parent := p.parent
	for key := range p.Settings {
		if key != "agent" && key != "model" && key != "check" {
			return fleet.Conflict.Errorf("a task added by %s inherits its settings, so --%s cannot be given", run, config.FlagName(key))
		}
	}
	// The project's file in the parent's worktree is the agent's to edit.
	if p.config, err = p.settings(parent.Spec.Place.Root, p.Settings); err != nil {
		return err
	}
	p.config.Task.Limits = parent.Spec.Limits
	p.spec.Service = cmp.Or(p.spec.Service, parent.Spec.Service)
	if p.spec.Place.GitDir != "" && (p.spec.Place.GitDir == parent.Spec.Place.GitDir || p.spec.Place.Project() == parent.Spec.Place.Project()) && !p.spec.Place.InPlace {
		// The parent's worktree may go first, and its branch is no target.
		p.spec.Place.Root, p.spec.Place.Branch = parent.Spec.Place.Root, parent.Spec.Place.Branch
		p.spec.Setup, p.spec.Copy, p.spec.Checks = parent.Spec.Setup, parent.Spec.Copy, parent.Spec.Checks
	}
	if err := applySettings(&p.spec, p.config, false); err != nil {
		return err
	}
	if !p.External && p.Role == "" && len(p.Command) == 0 && len(p.Settings["agent"]) == 0 && parent.Spec.Agent.Name != fleet.Plain {
		p.spec.Agent = parent.Spec.Agent
		if len(p.Settings["model"]) > 0 {
			p.spec.Agent.Model = p.config.Task.Model
		}
		return nil
	}
	p.spec.Agent, err = p.chooseAgent()
	return err
}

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

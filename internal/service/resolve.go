package service

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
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

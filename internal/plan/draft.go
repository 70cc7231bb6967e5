package plan

import (
	"cmp"
	"context"
	"maps"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
)

// draft is a task's spec while it is worked out.
type draft struct {
	asked   request.NewTask
	role    string
	project string
	survey  *survey

	checkout *surveyedCheckout
	config   *config.Config

	spec  fleet.Spec
	notes []string
	// uncommitted means that the task's command is a file which only the checkout has.
	uncommitted bool
}

// resolveAll returns each task's spec, and each distinct note once. A dry run pushes nothing.
func (s *survey) resolveAll(ctx context.Context, tasks []task, dryRun bool) (specs []fleet.Spec, notes []string, err error) {
	specs = make([]fleet.Spec, len(tasks))
	said := map[string]bool{}
	for i, t := range tasks {
		d, err := s.resolve(ctx, t)
		if err == nil && !dryRun {
			err = d.keepBase(ctx)
		}
		if err != nil {
			return nil, nil, t.asked.Blame(err)
		}
		specs[i] = d.spec
		for _, note := range d.notes {
			if !said[note] {
				said[note] = true
				notes = append(notes, note)
			}
		}
	}
	return specs, notes, nil
}

func (s *survey) resolve(ctx context.Context, t task) (d *draft, err error) {
	n := t.asked
	d = &draft{asked: n, role: t.role, project: t.project, survey: s}
	d.spec = fleet.Spec{
		Service: n.Service, Pool: n.Pool, On: cmp.Or(n.On, s.parent.Spec.On), Priority: n.Priority, After: n.After,
		Keep: n.Keep, External: n.External, Part: t.part, Env: t.env, Issue: t.issue,
		Planning: fleet.Planning{On: t.plans}, Given: recorded(n.Settings),
	}
	if d.checkout, err = s.findCheckout(ctx, n.Repo); err != nil {
		return nil, err
	}
	if err := d.choosePlace(ctx); err != nil {
		return nil, err
	}
	if err := cmp.Or(d.checkPlanner(), d.nameRemote(ctx), d.separateRole()); err != nil {
		return nil, err
	}
	if s.actor.Kind == fleet.ByRun {
		err = d.inherit()
	} else {
		err = d.configure()
	}
	if err != nil {
		return nil, err
	}
	if err := d.chooseTarget(ctx); err != nil {
		return nil, err
	}
	if err := d.chooseProposal(ctx); err != nil {
		return nil, err
	}
	if err := cmp.Or(applyPresentation(&d.spec, d.config, true), applyFollowing(&d.spec, d.config)); err != nil {
		return nil, err
	}
	if err := d.findProgram(ctx); err != nil {
		return nil, err
	}
	if err := d.choosePoolAndFallback(); err != nil {
		return nil, err
	}
	if err := d.chooseSandbox(ctx); err != nil {
		return nil, err
	}
	if err := d.keepWithinParent(ctx); err != nil {
		return nil, err
	}
	if err := d.chooseHost(ctx); err != nil {
		return nil, err
	}
	if err := d.checkTiming(ctx); err != nil {
		return nil, err
	}
	d.advise(ctx)
	return d, ctx.Err()
}

func (d *draft) choosePlace(ctx context.Context) (err error) {
	place, base := &d.spec.Place, d.asked.Base
	*place = d.checkout.git.PlaceOf(d.asked.InPlace)
	if parent := d.survey.parent; parent.Spec.Sandbox.On {
		if *place, err = confine(parent, d.checkout.git.Root, *place); err != nil {
			return err
		}
	}
	if err := request.CheckText("the folder's path", place.Root, place.Subdir, place.GitDir); err != nil {
		return err
	}
	switch {
	case !place.InPlace:
		place.Pinned = base != ""
		place.Branch = d.checkout.BranchOf(ctx, base)
		place.Base, err = d.checkout.Resolve(ctx, base)
	case base != "":
		err = fleet.Invalid.Errorf("--base needs a git repository, and %s is not in one", place.Root)
	}
	return err
}

// separateRole takes a role out of --agent, which leaves the usual agent to play the role.
func (d *draft) separateRole() error {
	named := d.asked.Settings["agent"]
	if len(named) != 1 || d.role != "" {
		return nil
	}
	c, err := d.settings(nil)
	if err == nil && c.IsRole(named[0]) {
		d.role = named[0]
		d.asked.Settings = maps.Clone(d.asked.Settings)
		delete(d.asked.Settings, "agent")
	}
	return err
}

// settings returns the settings of the task's project, with some flags.
func (d *draft) settings(given request.Settings) (*config.Config, error) {
	if d.survey.actor.Kind == fleet.ByRun {
		return d.survey.parentsSettings(given)
	}
	return d.survey.settings(d.checkout.git.Root, given)
}

// configure gives a person's task the settings of its project.
func (d *draft) configure() (err error) {
	if d.config, err = d.settings(d.asked.Settings); err != nil {
		return err
	}
	if err := applySettings(&d.spec, d.config, true); err != nil {
		return err
	}
	d.spec.Agent, err = d.chooseAgent()
	return err
}

// inherit gives a run's child its parent's settings. The run may choose the child's agent and checks, and protect
// more paths, but cannot loosen its limits.
func (d *draft) inherit() (err error) {
	parent, given := d.survey.parent.Spec, d.asked.Settings
	for key := range given {
		if key != "agent" && key != "model" && key != "check" && key != fleet.KeyProtect {
			return fleet.Conflict.Errorf("a task added by %s inherits its settings, so --%s cannot be given",
				d.survey.actor, config.FlagName(key))
		}
	}
	if d.config, err = d.settings(given); err != nil {
		return err
	}
	d.config.Task.Limits = parent.Limits
	d.spec.Service = cmp.Or(d.spec.Service, parent.Service)
	place := &d.spec.Place
	sameProject := place.GitDir != "" && (place.GitDir == parent.Place.GitDir || place.Project() == parent.Place.Project())
	if sameProject && !place.InPlace {
		// The parent's own branch is nothing to land on.
		place.Root, place.Branch = parent.Place.Root, parent.Place.Branch
		d.spec.Setup, d.spec.Copy, d.spec.Checks = parent.Setup, parent.Copy, parent.Checks
		d.spec.Services, d.spec.Teardown = parent.Services, parent.Teardown
		d.spec.Waive, d.spec.Allow = parent.Waive, parent.Allow
	}
	d.spec.Variables, d.spec.Protect = parent.Variables, parent.Protect
	if err := applySettings(&d.spec, d.config, false); err != nil {
		return err
	}
	choosesAgent := d.asked.External || d.role != "" || len(d.asked.Command) > 0 || len(given["agent"]) > 0
	if choosesAgent || parent.Agent.Name == fleet.Plain {
		d.spec.Agent, err = d.chooseAgent()
		return err
	}
	d.spec.Agent = parent.Agent
	if len(given["model"]) > 0 {
		d.spec.Agent.Model, d.spec.Agent.ModelCarried = d.config.Task.Model, false
	}
	return nil
}

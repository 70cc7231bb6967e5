package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/forge"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// chooseProposal settles where a task's pull request goes. As with a landing, the task starts from that branch, so
// that it brings no other branch's commits along.
func (d *draft) chooseProposal(ctx context.Context) error {
	place := &d.spec.Place
	switch {
	case !d.asked.PR:
		return nil
	case d.survey.actor.Kind == fleet.ByRun:
		return rules.MayGovern(d.survey.actor, "have a pull request opened")
	case place.InPlace:
		return fleet.Invalid.Errorf("--pr needs a branch, and a task in place has none")
	case d.asked.External || d.asked.Into != "":
		return fleet.Invalid.Errorf("--pr pushes a branch of midwatch's own to be merged on the forge, so it takes no --into or --external")
	}
	project, err := d.findProject(ctx)
	if err != nil {
		return err
	}
	if project.Forge.TokenEnv == "" {
		return fleet.Invalid.Errorf("--pr needs a token for %s", project.Forge.Web()).
			Try("name its variable with token_env in [projects.NAME]; for GitHub, GH_TOKEN will do")
	}
	if _, err := new(forge.Poller).Open(project.Forge, d.survey.env); err != nil {
		return fleet.Invalid.Errorf("--pr: %w", err)
	}
	d.spec.Proposal = fleet.Proposal{
		Forge: project.Forge, Base: project.Branch, Remote: project.Remote, Address: d.checkout.git.PushAddress(ctx, project.Remote),
	}
	if place.Pinned {
		d.spec.Proposal.Base = cmp.Or(place.Branch, project.Branch)
		return nil
	}
	// The task's first run fetches its start. This one stands in for a branch that the forge does not have yet.
	if start := cmp.Or(project.Branch, d.checkout.git.Trunk(ctx)); start != "" {
		tip, err := d.checkout.BranchTip(ctx, start)
		if err != nil && !fleet.NotFound.Of(err) {
			return err
		}
		if tip != place.Base {
			d.note("the task starts from the forge's %s, where its pull request goes, and not from what you have checked out", start)
		}
		place.Base, place.Branch = cmp.Or(tip, place.Base), start
	}
	return nil
}

// applyPresentation gives a task with a pull request the settings for that: all, or else only those from flags.
func applyPresentation(spec *fleet.Spec, c *config.Config, all bool) (err error) {
	for _, key := range fleet.PresentationKeys() {
		flagged, given := c.Source("task."+key).Layer == config.Flag, c.Task.Presentation
		switch {
		case !spec.Proposal.Asked() && flagged && (key != fleet.KeyDraft || given.Draft):
			return fleet.Invalid.Errorf("--%s is for a pull request, and the task has no --pr", key)
		case !spec.Proposal.Asked() || !all && !flagged:
		case key == fleet.KeyDraft:
			spec.Presentation.Draft = given.Draft
		case key == fleet.KeyLabel:
			spec.Presentation.Labels, err = forgeNames(key, given.Labels)
		default:
			spec.Presentation.Reviewers, err = forgeNames(key, given.Reviewers)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// forgeNames splits labels or reviewers at commas, as the forges' own commands do.
func forgeNames(key string, given []string) (names []string, err error) {
	const most, longest = 50, 100
	for name := range strings.SplitSeq(strings.Join(given, ","), ",") {
		name = strings.TrimSpace(name)
		switch {
		case name == "" || slices.Contains(names, name):
		case name != text.Line(name, longest):
			return nil, fleet.Invalid.Errorf("%s: %q is not one line of at most %d characters", key, text.Head(name, longest), longest)
		case len(names) == most:
			return nil, fleet.Invalid.Errorf("%s: a pull request can have at most %d", key, most)
		default:
			names = append(names, name)
		}
	}
	return names, request.CheckText("a "+key, names...)
}

var gitHubRemote = text.Pattern(`^(?:(?:https|ssh)://)?(?:[^/@]+@)?github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$`)

// findProject returns the project that has the task's checkout, its origin or its issue. A project on github.com needs
// no settings.
func (d *draft) findProject(ctx context.Context) (config.WatchedProject, error) {
	projects := slices.DeleteFunc(d.config.Projects(), func(w config.WatchedProject) bool {
		return !w.HasForge() || d.project != "" && d.project != w.Name
	})
	for _, project := range projects {
		if project.Checkout == "" {
			continue
		}
		if other, err := d.survey.findCheckout(ctx, project.Checkout); err == nil && other.git.GitDir == d.checkout.git.GitDir {
			return project, nil
		}
	}
	origin := d.checkout.git.Origin(ctx)
	for _, project := range projects {
		hasOrigin := strings.EqualFold(strings.TrimSuffix(origin, ".git"), project.Forge.Web())
		if hasOrigin || project.Checkout == "" && project.Forge.Same(d.spec.Issue.Forge) {
			return project, nil
		}
	}
	if m := gitHubRemote().FindStringSubmatch(origin); m != nil {
		on := onGitHub(m[1], d.survey.env)
		project, _ := d.config.ProjectOn(on)
		return cmp.Or(project, config.WatchedProject{Forge: on}), nil
	}
	return config.WatchedProject{}, fleet.Invalid.Errorf("--pr needs to know the forge of %s", d.checkout.git.Root).
		Try("give your settings a [projects.NAME] with its checkout, api, repo and token_env")
}

// Proposed returns the spec of a task that has finished, with the pull request that it was not added with.
func Proposed(ctx context.Context, s *state.State, t fleet.Task) (_ fleet.Spec, err error) {
	d := &draft{spec: t.Spec, survey: newSurvey(s), asked: request.NewTask{PR: true, External: t.Spec.External}}
	if d.checkout, err = d.survey.findCheckout(ctx, t.Spec.Place.Root); err != nil {
		return t.Spec, err
	}
	if d.config, err = d.settings(nil); err != nil {
		return t.Spec, err
	}
	if err := d.chooseProposal(ctx); err != nil {
		return t.Spec, err
	}
	d.spec.Place = t.Spec.Place // Its work has begun where it has.
	err = cmp.Or(applyPresentation(&d.spec, d.config, true), applyFollowing(&d.spec, d.config))
	return d.spec, err
}

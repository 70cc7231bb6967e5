package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/forge"
	"github.com/midwatch/midwatch/internal/prompt"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/worktree"
)

// chooseProposal settles where a task's pull request goes. As with a landing,
// the task starts from that branch, so that it brings no other's commits along.
func (p *plan) chooseProposal(ctx context.Context, by fleet.Actor) error {
	place := &p.spec.Place
	switch {
	case !p.PR:
		return nil
	case by.Kind == fleet.ByRun:
		return rules.MayGovern(by, "have a pull request opened")
	case place.InPlace:
		return fleet.Invalid.Errorf("--pr needs a branch, and a task in place has none")
	case p.External || p.Landing.Into != "":
		return fleet.Invalid.Errorf("--pr pushes a branch of midwatch's own to be merged on the forge, so it takes no --into or --external")
	}
	project, err := p.findProject(ctx)
	if err != nil {
		return err
	}
	if project.Forge.TokenEnv == "" {
		return fleet.Invalid.Errorf("--pr needs a token for %s", project.Forge.Web()).Try("name its variable with token_env in [projects.NAME]; for GitHub, GH_TOKEN will do")
	}
	if _, err := forge.New(project.Forge, p.env); err != nil {
		return fleet.Invalid.Errorf("--pr: %w", err)
	}
	p.spec.Proposal = fleet.Proposal{Forge: project.Forge, Base: project.Branch, Remote: project.Remote, Address: p.checkout.PushAddress(ctx, project.Remote)}
	if place.Pinned {
		p.spec.Proposal.Base = cmp.Or(place.Branch, project.Branch)
		return nil
	}
	start := project.Branch
	if start == "" {
		if start = p.checkout.Trunk(ctx); start == "" {
			p.note("the task starts from what you have checked out, so its pull request has all of that; --base names another start")
			return nil
		}
	}
	tip, err := p.checkout.BranchTip(ctx, start)
	if err != nil {
		return fmt.Errorf("projects.%s.primary_branch: %w", project.Name, err)
	}
	if tip != place.Base {
		p.note("the task starts from %s, where its pull request goes, and not from what you have checked out", start)
	}
	place.Base, place.Branch = tip, start
	return nil
}

var gitHubRemote = text.Pattern(`^(?:(?:https|ssh)://)?(?:[^/@]+@)?github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$`)

// findProject returns the project that has the task's checkout, its origin or its issue. One on github.com needs no settings.
func (p *plan) findProject(ctx context.Context) (config.Watched, error) {
	projects := slices.DeleteFunc(p.config.Projects(), func(w config.Watched) bool { return !w.HasForge() || p.project != "" && p.project != w.Name })
	for _, project := range projects {
		if project.Checkout == "" {
			continue
		}
		if other, err := p.findCheckout(ctx, project.Checkout); err == nil && other.GitDir == p.checkout.GitDir {
			return project, nil
		}
	}
	origin := p.checkout.Origin(ctx)
	for _, project := range projects {
		if strings.EqualFold(strings.TrimSuffix(origin, ".git"), project.Forge.Web()) || project.Checkout == "" && project.Forge.Same(p.issue.Forge) {
			return project, nil
		}
	}
	if m := gitHubRemote().FindStringSubmatch(origin); m != nil {
		on := onGitHub(m[1], p.env)
		project, _ := p.config.ProjectOn(on)
		return cmp.Or(project, config.Watched{Forge: on}), nil
	}
	return config.Watched{}, fleet.Invalid.Errorf("--pr needs to know the forge of %s", p.checkout.Root).
		Try("give your settings a [projects.NAME] with its checkout, api, repo and token_env")
}

func (s *Service) remote(on fleet.Forge, named string) worktree.Remote {
	if named != "" {
		return worktree.Remote{Address: named}
	}
	return worktree.Remote{Address: on.Web() + ".git", Token: strings.TrimSpace(s.env.Get(on.TokenEnv))}
}

// Publish gets the commit that is due into a task's pull request, and records
// how that went. After a crash at any point it finds what was done, and does the rest.
func (s *Service) Publish(ctx context.Context, t fleet.Task, tree *worktree.Tree, settings *config.Config) error {
	t.Spec.Proposal = s.proposalHere(ctx, t, settings)
	pull, failure := s.propose(ctx, t, tree)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return s.decide(ctx, t.ID, request{}, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		if failure != nil {
			return rules.Unpublished(m, d, t.Pull.Due, pullFailure(t, failure))
		}
		return rules.Published(m, d, t.Pull.Due, pull.Number, text.Line(pull.URL, 500))
	})
}

// proposalHere goes by this host's settings, as a person who mends them expects of a retry.
func (s *Service) proposalHere(ctx context.Context, t fleet.Task, settings *config.Config) fleet.Proposal {
	to := t.Spec.Proposal
	if project, ok := settings.ProjectOn(to.Forge); ok {
		if to.Forge = project.Forge; project.Remote != to.Remote {
			to.Remote, to.Address = project.Remote, ""
			if checkout, err := worktree.Find(ctx, s.env, cmp.Or(project.Checkout, t.Spec.Place.Root)); err == nil {
				to.Address = checkout.PushAddress(ctx, to.Remote)
			}
		}
	}
	if t.Spec.Place.Travels() {
		to.Remote = cmp.Or(to.Address, to.Remote)
	}
	return to
}

func (s *Service) propose(ctx context.Context, t fleet.Task, tree *worktree.Tree) (forge.PullRef, error) {
	to := t.Spec.Proposal
	client, err := forge.New(to.Forge, s.env)
	if err != nil {
		return forge.PullRef{}, err
	}
	pull, err := s.findPull(ctx, client, t)
	if err != nil {
		return pull, err
	}
	if pull.Number != 0 && !pull.Open {
		return pull, fleet.Invalid.Errorf("%s has been merged or closed", pull.URL).Try("a task has one pull request: keep the work on its branch, or if that was only closed, reopen it and retry")
	}
	if err := tree.Push(ctx, s.remote(to.Forge, to.Remote), t.Pull.Due); err != nil || pull.Number != 0 {
		return pull, err
	}
	if to.Base == "" {
		if to.Base, err = client.DefaultBranch(ctx); err != nil {
			return pull, err
		}
	}
	pull, err = client.OpenPull(ctx, forge.Proposal{Branch: t.Work.Branch, Base: to.Base, Title: t.Title, Body: prompt.PullBody(t, s.store.ID())})
	if forge.Refused.Of(err) { // Perhaps as a duplicate: a request whose answer was lost may have got through since.
		if found, _ := s.findPull(ctx, client, t); found.Open {
			return found, nil
		}
	}
	if forge.Missing.Of(err) { // The repository was there a moment ago.
		return pull, fleet.Invalid.Errorf("the forge has no branch %s to propose %s for, or takes no pull requests", to.Base, t.Work.Branch).Try("push %s, and retry", to.Base)
	}
	if err != nil {
		return pull, fmt.Errorf("cannot propose %s for %s: %w", t.Work.Branch, to.Base, err)
	}
	return pull, nil
}

// findPull returns the task's pull request, or a zero one. A closed one that lacks
// the task's mark is from an earlier branch of the same name.
func (s *Service) findPull(ctx context.Context, client forge.Forge, t fleet.Task) (forge.PullRef, error) {
	if t.Pull.Number != 0 {
		known, err := client.Issue(ctx, t.Pull.Number)
		return forge.PullRef{Number: t.Pull.Number, URL: t.Pull.URL, Open: known.Open}, err
	}
	pull, _, err := client.FindPull(ctx, t.Work.Branch)
	if !pull.Open && !strings.Contains(pull.Body, prompt.PullMark(s.store.ID(), t.ID)) {
		return forge.PullRef{}, err
	}
	return pull, err
}

func pullFailure(t fleet.Task, err error) rules.PullFailure {
	kind, remedy := fleet.Explain(err)
	switch {
	case forge.Denied.Of(err):
		remedy = "the daemon has the environment that it was started in: `midwatch stop`, and then `midwatch serve` with the right token"
	case kind == fleet.Conflict:
		remedy = fmt.Sprintf("the forge's %s has other commits, and midwatch never forces a push: merge them into the branch here, and `midwatch reply %d TEXT`", t.Work.Branch, t.ID)
	}
	return rules.PullFailure{Reason: err.Error(), Remedy: remedy, Lasting: forge.Lasting(err) || kind != fleet.Failure, RetryAfter: forge.RetryAfter(err)}
}

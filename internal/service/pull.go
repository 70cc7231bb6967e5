package service

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/forge"
	"github.com/midwatch/midwatch/internal/prompt"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/worktree"
)

func (s *Service) remote(on fleet.Forge, named string) worktree.Remote {
	if named != "" {
		return worktree.Remote{Address: named}
	}
	return worktree.Remote{Address: on.Web() + ".git", Token: strings.TrimSpace(s.State.Env.Get(on.TokenEnv))}
}

// Publish gets the commit that is due into a task's pull request, and records
// how that went. After a crash at any point it finds what was done, and does the rest.
func (s *Service) Publish(ctx context.Context, t fleet.Task, tree *worktree.Tree, settings *config.Config) error {
	t.Spec.Proposal = s.proposalHere(ctx, t, settings)
	pull, failure := s.propose(ctx, t, tree)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return s.State.Decide(ctx, t.ID, request.Key{}, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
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
			if checkout, err := worktree.Find(ctx, s.State.Env, cmp.Or(project.Checkout, t.Spec.Place.Root)); err == nil {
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
	client, err := forge.New(to.Forge, s.State.Env)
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
	pull, err = client.OpenPull(ctx, forge.Proposal{Branch: t.Work.Branch, Base: to.Base, Title: t.Title, Body: prompt.PullBody(t, s.State.Store.ID())})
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
	if !pull.Open && !strings.Contains(pull.Body, prompt.PullMark(s.State.Store.ID(), t.ID)) {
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

package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/forge"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/worktree"
)

// TakeIn adds a task for each of a project's labelled issues that has never had
// one and need not wait. It returns why the others wait.
func (s *Service) TakeIn(ctx context.Context, p config.Watched, gitTimeout time.Duration) (waiting map[int]string, err error) {
	client, err := forge.New(p.Forge, s.State.Env)
	if err != nil {
		return nil, err
	}
	labelled, err := client.Issues(ctx, p.Intake.Label)
	if err != nil {
		return nil, err
	}
	backlog, err := s.backlog(ctx, client, p.Forge, labelled)
	if err != nil {
		return nil, err
	}
	order, waiting := backlog.Order()
	if len(order) == 0 {
		return waiting, nil
	}
	base, err := s.intakeBase(ctx, client, p, gitTimeout)
	if err != nil {
		return nil, err
	}
	// One at a time, so that an issue which cannot be added holds up only those behind it.
	added := map[int]fleet.TaskID{}
	for _, number := range order {
		n := request.NewTask{Repo: p.Checkout, Base: base, PR: p.Intake.PR}
		for _, on := range backlog[number] {
			if on.Task.ID == 0 {
				on.Task.ID = added[on.Number]
			}
			n.After = append(n.After, on.Task.ID)
		}
		if slices.Contains(n.After, 0) {
			continue
		}
		issue := labelled[slices.IndexFunc(labelled, func(i forge.Issue) bool { return i.Number == number })]
		id, failure := s.AddIssue(ctx, n, p, issue)
		added[number] = id
		if fleet.Conflict.Of(failure) { // A person came first.
			waiting[number] = failure.Error()
		} else if failure != nil && err == nil {
			err = fmt.Errorf("issue #%d: %w", number, failure)
		}
	}
	return waiting, err
}

func (s *Service) backlog(ctx context.Context, client forge.Forge, on fleet.Forge, labelled []forge.Issue) (rules.Backlog, error) {
	var fresh []forge.Issue
	for _, issue := range labelled {
		if t, err := s.State.Store.TaskOfIssue(ctx, fleet.Issue{Forge: on, Number: issue.Number}); err != nil {
			return nil, err
		} else if t.ID == 0 {
			fresh = append(fresh, issue)
		}
	}
	dependencies, err := forge.Dependencies(ctx, client, fresh)
	if err != nil {
		return nil, err
	}
	backlog := rules.Backlog{}
	for number, issues := range dependencies {
		backlog[number] = nil
		for _, issue := range slices.DeleteFunc(issues, func(i forge.Issue) bool { return !i.Open }) {
			blocker := rules.Blocker{Number: issue.Number, Repo: issue.Repo}
			if issue.Repo == "" { // No branch here could hold another repository's work.
				if blocker.Task, err = s.State.Store.TaskOfIssue(ctx, fleet.Issue{Forge: on, Number: issue.Number}); err != nil {
					return nil, err
				}
			}
			backlog[number] = append(backlog[number], blocker)
		}
	}
	return backlog, nil
}

// intakeBase returns what a project's issues start from. Pull requests are merged
// on the forge, so for them the checkout's own branch would fall behind.
func (s *Service) intakeBase(ctx context.Context, client forge.Forge, p config.Watched, gitTimeout time.Duration) (string, error) {
	checkout, err := worktree.Find(ctx, s.State.Env, p.Checkout)
	if err != nil {
		return "", err
	}
	if checkout.GitDir == "" {
		return "", fleet.Invalid.Errorf("its checkout %s is not in a git repository", p.Checkout)
	}
	branch := p.Branch
	if branch == "" {
		if branch, err = client.DefaultBranch(ctx); err != nil {
			return "", err
		}
	}
	if !p.Intake.PR {
		return "refs/heads/" + branch, nil
	}
	return checkout.Fetch(ctx, s.remote(p.Forge, p.Remote), branch, gitTimeout)
}

// CancelClosed cancels those of some tasks whose issues, all of one project, the
// forge says are closed. Nothing else is taken for a closing.
func (s *Service) CancelClosed(ctx context.Context, p config.Watched, tasks []fleet.Task) error {
	client, err := forge.New(p.Forge, s.State.Env)
	if err != nil {
		return err
	}
	var open []forge.Issue
	if p.Intake.Label != "" { // One list saves a request for each task.
		if open, err = client.Issues(ctx, p.Intake.Label); err != nil {
			return err
		}
	}
	var missing error
	for _, t := range tasks {
		number := t.Spec.Issue.Number
		if slices.ContainsFunc(open, func(i forge.Issue) bool { return i.Number == number }) {
			continue
		}
		issue, err := client.Issue(ctx, number)
		if err == nil && !issue.Open {
			err = s.CancelBy(ctx, t.ID, request.Key{}, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
				return rules.IssueClosed(m, d, issue.ClosedAt)
			})
		}
		if forge.Missing.Of(err) {
			missing = err
		} else if err != nil && !fleet.Conflict.Of(err) { // One that is landing just now cannot be stopped.
			return errors.Join(err, missing)
		}
	}
	return missing
}

package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/forge"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
)

// intake keeps a project's tasks in step with its issues.
type intake struct {
	host    *host.Local
	project config.WatchedProject
}

// takeIn adds a task for each of a project's labelled issues that has never had
// one and need not wait. It returns why the others wait.
func (in intake) takeIn(ctx context.Context) (waiting map[int]string, err error) {
	p := in.project
	client, err := in.host.Forge(p.Forge)
	if err != nil {
		return nil, err
	}
	labelled, err := client.Issues(ctx, p.Intake.Label)
	if err != nil {
		return nil, err
	}
	backlog, err := in.backlog(ctx, client, p.Forge, labelled)
	if err != nil {
		return nil, err
	}
	order, waiting := backlog.Order()
	if len(order) == 0 {
		return waiting, nil
	}
	base, err := in.base(ctx, client)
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
		id, failure := commands(in.host, in.host.Env).AddIssue(ctx, n, p, issue)
		added[number] = id
		if fleet.Conflict.Of(failure) { // A person came first.
			waiting[number] = failure.Error()
		} else if failure != nil && err == nil {
			err = fmt.Errorf("issue #%d: %w", number, failure)
		}
	}
	return waiting, err
}

func (in intake) backlog(ctx context.Context, client forge.Forge, on fleet.Forge, labelled []forge.Issue) (rules.Backlog, error) {
	var fresh []forge.Issue
	for _, issue := range labelled {
		if t, err := in.host.Store.Issues().Task(ctx, fleet.Issue{Forge: on, Number: issue.Number}); err != nil {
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
				if blocker.Task, err = in.host.Store.Issues().Task(ctx, fleet.Issue{Forge: on, Number: issue.Number}); err != nil {
					return nil, err
				}
			}
			backlog[number] = append(backlog[number], blocker)
		}
	}
	return backlog, nil
}

// base returns what a project's issues start from. For pull requests that is left to each task's first run, which asks the forge.
func (in intake) base(ctx context.Context, client forge.Forge) (string, error) {
	p := in.project
	checkout, err := worktree.Find(ctx, in.host.Env, p.Checkout)
	switch {
	case err != nil:
		return "", err
	case checkout.GitDir == "":
		return "", fleet.Invalid.Errorf("its checkout %s is not in a git repository", p.Checkout)
	case p.Intake.PR:
		return "", nil
	case p.Branch != "":
		return "refs/heads/" + p.Branch, nil
	}
	branch, err := client.DefaultBranch(ctx)
	return "refs/heads/" + branch, err
}

// cancelClosed cancels those of some tasks whose issues, all of one project, the
// forge says are closed. Nothing else is taken for a closing.
func (in intake) cancelClosed(ctx context.Context, tasks []fleet.Task) error {
	p := in.project
	client, err := in.host.Forge(p.Forge)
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
			closed := func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
				return rules.IssueClosed(m, d, issue.ClosedAt)
			}
			err = commands(in.host, in.host.Env).CancelBy(ctx, t.ID, closed)
		}
		if forge.Missing.Of(err) {
			missing = err
		} else if err != nil && !fleet.Conflict.Of(err) { // A task that is landing just now cannot be stopped.
			return errors.Join(err, missing)
		}
	}
	return missing
}

package service

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/forge"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/prompt"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/text"
)

// readIssues fetches the issue of each task that names one.
func (s *Service) readIssues(ctx context.Context, tasks []NewTask) error {
	for i := range tasks {
		if n := &tasks[i]; n.Issue != "" {
			if err := s.readIssue(ctx, n); err != nil {
				return n.blame(err)
			}
		}
	}
	return nil
}

func (s *Service) readIssue(ctx context.Context, n *NewTask) error {
	if err := rules.MayGovern(s.Actor, "make a task from an issue"); err != nil {
		return err
	}
	settings, err := LoadConfig(s.env, "")
	if err != nil {
		return err
	}
	at, err := parseIssue(n.Issue, s.env)
	if err != nil {
		return err
	}
	project, configured := settings.ProjectOn(at.Forge)
	if configured {
		at.Forge, n.Dir = project.Forge, cmp.Or(n.Dir, project.Checkout)
	}
	var issue forge.Issue
	client, err := forge.New(at.Forge, s.env)
	if err == nil {
		issue, err = client.Issue(ctx, at.Number)
	}
	switch {
	case err != nil:
		return unreadable(at, err)
	case issue.IsPull:
		return fleet.Invalid.Errorf("%s is a pull request, not an issue", at.URL())
	case !issue.Open:
		return fleet.Conflict.Errorf("%s is closed", at.URL()).Try("reopen it first")
	}
	n.madeFrom(at.Forge, issue)
	return nil
}

func unreadable(at fleet.Issue, cause error) error {
	kind := fleet.Failure
	if forge.Missing.Of(cause) {
		kind = fleet.NotFound
	}
	err := kind.Errorf("cannot read %s: %w", at.URL(), cause)
	if forge.Lasting(cause) && at.Forge.TokenEnv == "" {
		return err.Try("if it is private, give your settings a [projects.NAME] with its api, repo and token_env")
	}
	return err
}

// madeFrom is the only way in for an issue's text, which gives a task its prompt and title and nothing else.
func (n *NewTask) madeFrom(on fleet.Forge, issue forge.Issue) {
	n.issue = fleet.Issue{Forge: on, Number: issue.Number}
	n.Prompt = prompt.ForIssue(n.issue, issue.Title, issue.Body, n.Prompt)
	n.Title = cmp.Or(n.Title, text.Line(issue.Title, maxTitle), fmt.Sprintf("Issue %d", issue.Number))
}

var issuePath = text.Pattern(`^(.*)/([\w.-]+/[\w.-]+)/(?:issues|pulls?)/([1-9]\d{0,8})/?$`)

// parseIssue takes any host but GitHub's for a Gitea, to which no token belongs.
func parseIssue(address string, env proc.Env) (fleet.Issue, error) {
	var m []string
	u, err := config.ParseAddress(address)
	if err == nil && u.User == nil {
		m = issuePath().FindStringSubmatch(u.Path)
	}
	if m == nil { // It is not quoted, as it may hold a password.
		return fleet.Issue{}, fleet.Invalid.Errorf("--issue takes the address of an issue's page, with no user or password").Try("it looks like https://github.com/OWNER/NAME/issues/12")
	}
	number, _ := strconv.Atoi(m[3]) // The pattern admits only a number.
	if strings.TrimPrefix(strings.ToLower(u.Host), "www.") == "github.com" {
		return fleet.Issue{Forge: onGitHub(m[2], env), Number: number}, nil
	}
	return fleet.Issue{Forge: fleet.Forge{Kind: fleet.Gitea, API: u.Scheme + "://" + u.Host + m[1] + "/api/v1", Repo: m[2]}, Number: number}, nil
}

func onGitHub(repo string, env proc.Env) fleet.Forge {
	return fleet.Forge{Kind: fleet.GitHub, API: fleet.GitHubAPI, Repo: repo, TokenEnv: config.GitHubTokenEnv(env)}
}

// mayTakeIssue is asked in the decision that numbers the task, so the loser of a race decides again.
func (s *Service) mayTakeIssue(ctx context.Context, r store.Reader, issue fleet.Issue) error {
	if issue.Number == 0 {
		return nil
	}
	last, err := r.TaskOfIssue(ctx, issue)
	if err != nil {
		return err
	}
	return rules.MayTakeIssue(s.Actor, issue, last)
}

package plan

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/forge"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/rules/prompt"
	"github.com/midwatch/midwatch/internal/state"
)

// readIssue fetches the issue that a task names, if it names one.
func (t *task) readIssue(ctx context.Context, s *state.State) error {
	if t.asked.Issue == "" {
		return nil
	}
	if err := s.MayGovern("make a task from an issue"); err != nil {
		return err
	}
	settings, err := state.LoadConfig(s.Env, "")
	if err != nil {
		return err
	}
	at, err := parseIssue(t.asked.Issue, s.Env)
	if err != nil {
		return err
	}
	if project, configured := settings.ProjectOn(at.Forge); configured {
		at.Forge = project.Forge
		t.asked.Repo = cmp.Or(t.asked.Repo, project.Checkout)
	}
	var issue forge.Issue
	client, err := forge.Poller{Dir: s.Home.ForgeCache()}.Open(at.Forge, s.Env)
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
	t.takeIssue(at.Forge, issue)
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

// takeIssue is the only way in for an issue's text, which gives a task its prompt and title and nothing else.
func (t *task) takeIssue(on fleet.Forge, issue forge.Issue) {
	t.issue = fleet.Issue{Forge: on, Number: issue.Number}
	t.asked.Prompt = prompt.ForIssue(t.issue, issue.Title, issue.Body, t.asked.Prompt)
	t.asked.Title = cmp.Or(t.asked.Title, prompt.IssueTitle(issue.Title, request.MaxTitle), fmt.Sprintf("Issue %d", issue.Number))
}

var issuePath = text.Pattern(`^(.*)/([\w.-]+/[\w.-]+)/(?:issues|pulls?)/([1-9]\d{0,8})/?$`)

// parseIssue takes any host but GitHub's for a Gitea, and gives that no token.
func parseIssue(address string, env proc.Env) (fleet.Issue, error) {
	var m []string
	u, err := config.ParseAddress(address)
	if err == nil && u.User == nil {
		m = issuePath().FindStringSubmatch(u.Path)
	}
	if m == nil { // The error does not quote the address, which may hold a password.
		return fleet.Issue{}, fleet.Invalid.Errorf("--issue takes the address of an issue's page, with no user or password").
			Try("it looks like https://github.com/OWNER/NAME/issues/12")
	}
	prefix, repo := m[1], m[2]
	number, _ := strconv.Atoi(m[3]) // The pattern admits only a number.
	if strings.TrimPrefix(strings.ToLower(u.Host), "www.") == "github.com" {
		return fleet.Issue{Forge: onGitHub(repo, env), Number: number}, nil
	}
	gitea := fleet.Forge{Kind: fleet.Gitea, API: u.Scheme + "://" + u.Host + prefix + "/api/v1", Repo: repo}
	return fleet.Issue{Forge: gitea, Number: number}, nil
}

func onGitHub(repo string, env proc.Env) fleet.Forge {
	return fleet.Forge{Kind: fleet.GitHub, API: fleet.GitHubAPI, Repo: repo, TokenEnv: config.GitHubTokenEnv(env)}
}

// mayTakeIssue is asked in the decision that numbers the task, so the loser of a race for an issue decides again.
func mayTakeIssue(ctx context.Context, r store.Reader, by fleet.Actor, issue fleet.Issue) error {
	if issue.Number == 0 {
		return nil
	}
	last, err := r.Issues().Task(ctx, issue)
	if err != nil {
		return err
	}
	return rules.MayTakeIssue(by, issue, last)
}

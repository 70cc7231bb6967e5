package forge

import (
	"context"
	"slices"
	"strings"

	"github.com/google/go-github/v93/github"

	"github.com/midwatch/midwatch/internal/units"
)

const gitHubPage = 100

type gitHubRepo struct {
	*server
	api         *github.Client
	owner, name string
}

func newGitHub(s *server, owner, name string) (Forge, error) {
	base := s.url.String() + "/"
	api, err := github.NewClient(github.WithHTTPClient(s.client()), github.WithURLs(&base, &base), github.WithDisableRateLimitCheck())
	if err != nil {
		return nil, s.explain(err)
	}
	return &gitHubRepo{s, api, owner, name}, nil
}

// linked adapts a list that is paged by number to pages.
func linked[T any](list func(context.Context, github.ListOptions) ([]*T, *github.Response, error)) func(context.Context, int) ([]*T, bool, error) {
	return func(ctx context.Context, page int) ([]*T, bool, error) {
		items, resp, err := list(ctx, github.ListOptions{Page: page, PerPage: gitHubPage})
		return items, err == nil && resp.NextPage != 0, err
	}
}

func (g *gitHubRepo) DefaultBranch(ctx context.Context) (string, error) {
	repo, _, err := g.api.Repositories.Get(ctx, g.owner, g.name)
	if err == nil && repo.GetDefaultBranch() == "" {
		return "", g.garbled()
	}
	return repo.GetDefaultBranch(), g.explain(err)
}

func (g *gitHubRepo) Issues(ctx context.Context, label string) ([]Issue, error) {
	opts := github.IssueListByRepoOptions{State: "open", ListOptions: github.ListOptions{PerPage: gitHubPage}}
	if label != "" && !strings.Contains(label, ",") {
		opts.Labels = []string{label}
	}
	issues, err := pages(ctx, g.server, gitHubIssue, func(ctx context.Context, _ int) ([]*github.Issue, bool, error) {
		items, resp, err := g.api.Issues.ListByRepo(ctx, g.owner, g.name, &opts)
		if err != nil {
			return nil, false, err
		}
		// This list's links may hold a cursor, with or without a number.
		opts.ListOptions.Page, opts.After = resp.NextPage, resp.After
		return items, resp.NextPage != 0 || resp.After != "", nil
	})
	return matching(issues, label), err
}

func (g *gitHubRepo) Issue(ctx context.Context, number int) (Issue, error) {
	issue, _, err := g.api.Issues.Get(ctx, g.owner, g.name, number)
	if err != nil {
		return Issue{}, g.explain(err)
	}
	if issue.GetNumber() == 0 {
		return Issue{}, g.garbled()
	}
	if issue.GetNumber() != number { // GitHub redirects to a transferred issue.
		return Issue{}, g.errorf(Missing, "#%d has moved from %s to %s", number, g.repo, issue.GetHTMLURL())
	}
	return gitHubIssue(issue), nil
}

func (g *gitHubRepo) Blockers(ctx context.Context, number int) ([]Issue, error) {
	blocker := func(from *github.Issue) Issue {
		issue := gitHubIssue(from)
		if _, repo, _ := strings.Cut(from.GetRepositoryURL(), "/repos/"); !strings.EqualFold(repo, g.repo) {
			issue.Repo = repo
		}
		return issue
	}
	issues, err := pages(ctx, g.server, blocker, linked(func(ctx context.Context, page github.ListOptions) ([]*github.Issue, *github.Response, error) {
		return g.api.Issues.ListBlockedBy(ctx, g.owner, g.name, int64(number), &page)
	}))
	if Missing.Of(err) { // An older server has no such links.
		return nil, nil
	}
	return issues, err
}

func gitHubIssue(from *github.Issue) Issue {
	issue := Issue{
		Number: from.GetNumber(), Title: from.GetTitle(), Body: from.GetBody(),
		Open: from.GetState() != "closed", IsPull: from.IsPullRequest(), CreatedAt: from.GetCreatedAt().UTC(),
	}
	if !issue.Open {
		issue.ClosedAt = from.GetClosedAt().UTC()
	}
	for _, label := range from.Labels {
		issue.Labels = append(issue.Labels, label.GetName())
	}
	return issue
}

func (g *gitHubRepo) Pulls(ctx context.Context) ([]Pull, error) {
	listed, err := g.listPulls(ctx, github.PullRequestListOptions{State: "open"})
	if err != nil {
		return nil, err
	}
	pulls := make([]Pull, len(listed))
	for i, p := range listed {
		if pulls[i], err = g.pull(ctx, p.GetNumber()); err != nil {
			return nil, err
		}
	}
	return pulls, nil
}

func (g *gitHubRepo) listPulls(ctx context.Context, opts github.PullRequestListOptions) ([]*github.PullRequest, error) {
	return pages(ctx, g.server, itself, linked(func(ctx context.Context, page github.ListOptions) ([]*github.PullRequest, *github.Response, error) {
		opts.ListOptions = page
		return g.api.PullRequests.List(ctx, g.owner, g.name, &opts)
	}))
}

func gitHubRef(from *github.PullRequest) PullRef {
	return PullRef{Number: from.GetNumber(), URL: from.GetHTMLURL(), Body: from.GetBody(), Open: from.GetState() != "closed"}
}

// pull asks for one, since the list does not say whether it can be merged.
func (g *gitHubRepo) pull(ctx context.Context, number int) (Pull, error) {
	from, _, err := g.api.PullRequests.Get(ctx, g.owner, g.name, number)
	if err != nil {
		return Pull{}, g.explain(err)
	}
	if from.GetHead().GetSHA() == "" {
		return Pull{}, g.garbled()
	}
	p := Pull{
		PullRef: gitHubRef(from), Title: from.GetTitle(), Author: from.GetUser().GetLogin(),
		Head: from.GetHead().GetSHA(), Draft: from.GetDraft(), Mergeable: from.Mergeable, CreatedAt: from.GetCreatedAt().UTC(),
	}
	if p.Reviews, err = g.reviews(ctx, number); err != nil {
		return Pull{}, err
	}
	if p.CI, err = g.ci(ctx, p.Head); err != nil {
		return Pull{}, err
	}
	// GitHub does not say when a pull request was pushed to. The commit was made before that.
	commit, _, err := g.api.Git.GetCommit(ctx, g.owner, g.name, p.Head)
	if err = g.explain(err); err != nil && !Missing.Of(err) {
		return Pull{}, err
	}
	p.PushedAt = units.Later(p.CreatedAt, commit.GetCommitter().GetDate().UTC())
	return p, nil
}

func (g *gitHubRepo) reviews(ctx context.Context, number int) (reviews []Review, err error) {
	all, err := pages(ctx, g.server, itself, linked(func(ctx context.Context, page github.ListOptions) ([]*github.PullRequestReview, *github.Response, error) {
		return g.api.PullRequests.ListReviews(ctx, g.owner, g.name, number, &page)
	}))
	submitted := []string{"APPROVED", "CHANGES_REQUESTED", "COMMENTED"}
	for _, r := range all {
		if slices.Contains(submitted, r.GetState()) {
			reviews = append(reviews, Review{Author: r.GetUser().GetLogin(), Commit: r.GetCommitID()})
		}
	}
	return reviews, err
}

func (g *gitHubRepo) BranchCI(ctx context.Context, branch string, last int) ([]CI, error) {
	list, _, err := g.api.Repositories.ListCommits(ctx, g.owner, g.name, &github.CommitsListOptions{SHA: branch, ListOptions: github.ListOptions{PerPage: last}})
	if err != nil {
		return nil, g.explain(err)
	}
	var commits []string
	for _, c := range list {
		commits = append(commits, c.GetSHA())
	}
	return eachCI(commits, func(commit string) (CI, error) { return g.ci(ctx, commit) })
}

// ci asks both of GitHub's systems, which know nothing of each other.
func (g *gitHubRepo) ci(ctx context.Context, commit string) (CI, error) {
	history, err := pages(ctx, g.server, gitHubStatus, linked(func(ctx context.Context, page github.ListOptions) ([]*github.RepoStatus, *github.Response, error) {
		return g.api.Repositories.ListStatuses(ctx, g.owner, g.name, commit, &page)
	}))
	if err != nil {
		return CI{}, err
	}
	runs, err := pages(ctx, g.server, gitHubCheck, linked(func(ctx context.Context, page github.ListOptions) ([]*github.CheckRun, *github.Response, error) {
		list, resp, err := g.api.Checks.ListCheckRunsForRef(ctx, g.owner, g.name, commit, &github.ListCheckRunsOptions{ListOptions: page})
		return list.GetCheckRuns(), resp, err
	}))
	if err != nil {
		return CI{}, err
	}
	return sumUp(commit, append(statusChecks(history), runs...)), nil
}

func gitHubStatus(s *github.RepoStatus) status {
	return status{s.GetID(), s.GetContext(), s.GetState(), s.GetCreatedAt().UTC()}
}

func gitHubCheck(run *github.CheckRun) Check {
	c := Check{Name: run.GetName(), State: Pending, StartedAt: run.GetStartedAt().UTC()}
	switch run.GetStatus() {
	case "in_progress":
		c.State = Running
	case "completed":
		c.EndedAt = run.GetCompletedAt().UTC()
		switch run.GetConclusion() {
		case "success", "neutral":
			c.State = Success
		case "skipped", "cancelled", "stale":
			c.State = None
		default:
			c.State = Failure
		}
	}
	return c
}

func (g *gitHubRepo) FindPull(ctx context.Context, branch string) (PullRef, bool, error) {
	listed, err := g.listPulls(ctx, github.PullRequestListOptions{State: "all", Head: g.owner + ":" + branch})
	for _, p := range listed {
		if p.GetHead().GetRef() == branch { // To take another's for ours would be worse than to check twice.
			return gitHubRef(p), true, nil
		}
	}
	return PullRef{}, false, err
}

func (g *gitHubRepo) OpenPull(ctx context.Context, p Proposal) (PullRef, error) {
	pull, _, err := g.api.PullRequests.Create(ctx, g.owner, g.name, github.CreatePullRequest{Head: p.Branch, Base: p.Base, Title: &p.Title, Body: &p.Body})
	if err == nil && pull.GetNumber() == 0 {
		return PullRef{}, g.garbled()
	}
	return gitHubRef(pull), g.explain(err)
}

package forge

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"

	"github.com/midwatch/midwatch/internal/units"
)

const giteaPage = 50

// giteaRepo serves Forgejo too.
type giteaRepo struct {
	*server
	owner, name string
}

// api returns a client for one call, since the SDK keeps its context in the client.
func (g *giteaRepo) api(ctx context.Context) *gitea.Client {
	// It can fail only in checking the version, which is off: Forgejo numbers its own.
	api, _ := gitea.NewClient(strings.TrimSuffix(g.url.String(), "/api/v1"), gitea.SetGiteaVersion(""), gitea.SetHTTPClient(g.client()), gitea.SetContext(ctx))
	return api
}

// untilEmpty adapts a list to pages. Not every list has links, and a short page
// proves nothing, since the server caps their size silently.
func untilEmpty[T any](g *giteaRepo, list func(*gitea.Client, gitea.ListOptions) ([]*T, *gitea.Response, error)) func(context.Context, int) ([]*T, bool, error) {
	return func(ctx context.Context, page int) ([]*T, bool, error) {
		items, resp, err := list(g.api(ctx), gitea.ListOptions{Page: page, PageSize: giteaPage})
		if err != nil {
			return nil, false, err
		}
		last := resp.Header.Get("Link") != "" && resp.NextPage == 0
		return items, len(items) > 0 && !last, nil
	}
}

func (g *giteaRepo) DefaultBranch(ctx context.Context) (string, error) {
	repo, _, err := g.api(ctx).GetRepo(g.owner, g.name)
	if err != nil {
		return "", g.explain(err)
	}
	if repo.DefaultBranch == "" {
		return "", g.garbled()
	}
	return repo.DefaultBranch, nil
}

// Issues leaves the label to matching: Gitea's filter minds letter case.
func (g *giteaRepo) Issues(ctx context.Context, label string) ([]Issue, error) {
	issues, err := pages(ctx, g.server, giteaIssue, untilEmpty(g, func(api *gitea.Client, page gitea.ListOptions) ([]*gitea.Issue, *gitea.Response, error) {
		return api.ListRepoIssues(g.owner, g.name, gitea.ListIssueOption{ListOptions: page, State: gitea.StateOpen, Type: gitea.IssueTypeIssue})
	}))
	return matching(issues, label), err
}

func (g *giteaRepo) Issue(ctx context.Context, number int) (Issue, error) {
	issue, _, err := g.api(ctx).GetIssue(g.owner, g.name, int64(number))
	if err != nil {
		return Issue{}, g.explain(err)
	}
	if issue.Index == 0 {
		return Issue{}, g.garbled()
	}
	return giteaIssue(issue), nil
}

func (g *giteaRepo) Blockers(ctx context.Context, number int) ([]Issue, error) {
	blocker := func(from *gitea.Issue) Issue {
		issue := giteaIssue(from)
		if from.Repository == nil { // It stands in for one that the token may not see.
			issue.Repo = "(hidden)"
		} else if !strings.EqualFold(from.Repository.FullName, g.repo) {
			issue.Repo = from.Repository.FullName
		}
		return issue
	}
	issues, err := pages(ctx, g.server, blocker, untilEmpty(g, func(api *gitea.Client, page gitea.ListOptions) ([]*gitea.Issue, *gitea.Response, error) {
		return api.ListIssueDependencies(g.owner, g.name, int64(number), gitea.ListIssueDependenciesOptions{ListOptions: page})
	}))
	if Missing.Of(err) { // The repository has them switched off.
		return nil, nil
	}
	return issues, err
}

func giteaIssue(from *gitea.Issue) Issue {
	issue := Issue{
		Number: int(from.Index), Title: from.Title, Body: from.Body,
		Open: from.State != gitea.StateClosed, IsPull: from.PullRequest != nil, CreatedAt: from.Created.UTC(),
	}
	if !issue.Open {
		issue.ClosedAt = orZero(from.Closed).UTC()
	}
	for _, label := range from.Labels {
		issue.Labels = append(issue.Labels, orZero(label).Name)
	}
	return issue
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

func (g *giteaRepo) Pulls(ctx context.Context) ([]Pull, error) {
	pulls, err := pages(ctx, g.server, giteaPull, g.pullPages(gitea.StateOpen))
	if err != nil {
		return nil, err
	}
	for i := range pulls {
		p := &pulls[i]
		if p.Reviews, err = g.reviews(ctx, p.Number); err != nil {
			return nil, err
		}
		if p.CI, err = g.ci(ctx, p.Head); err != nil {
			return nil, err
		}
		pushed, err := g.lastPush(ctx, p.Number)
		if err != nil {
			return nil, err
		}
		p.PushedAt = units.Later(p.CreatedAt, pushed)
	}
	return pulls, nil
}

func (g *giteaRepo) pullPages(state gitea.StateType) func(context.Context, int) ([]*gitea.PullRequest, bool, error) {
	return untilEmpty(g, func(api *gitea.Client, page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
		return api.ListRepoPullRequests(g.owner, g.name, gitea.ListPullRequestsOptions{ListOptions: page, State: state})
	})
}

func giteaPull(from *gitea.PullRequest) Pull {
	return Pull{
		PullRef: PullRef{Number: int(from.Index), URL: from.HTMLURL, Body: from.Body, Open: from.State != gitea.StateClosed},
		Title:   from.Title, Author: orZero(from.Poster).UserName,
		Head: orZero(from.Head).Sha, Draft: from.Draft, Mergeable: new(from.Mergeable), CreatedAt: orZero(from.Created).UTC(),
	}
}

// lastPush reads the timeline without the SDK, which cannot decode one that has a label in it.
func (g *giteaRepo) lastPush(ctx context.Context, number int) (last time.Time, err error) {
	type event struct {
		Type string    `json:"type"`
		At   time.Time `json:"created_at"`
	}
	events, err := pages(ctx, g.server, itself, func(ctx context.Context, page int) ([]*event, bool, error) {
		items, err := call[[]*event](ctx, g.server, http.MethodGet, fmt.Sprintf("/repos/%s/issues/%d/timeline?limit=%d&page=%d", g.repo, number, giteaPage, page))
		return items, len(items) > 0, err
	})
	for _, e := range events {
		if e.Type == "pull_push" {
			last = units.Later(last, e.At.UTC())
		}
	}
	return last, err
}

func (g *giteaRepo) reviews(ctx context.Context, number int) (reviews []Review, err error) {
	all, err := pages(ctx, g.server, itself, untilEmpty(g, func(api *gitea.Client, page gitea.ListOptions) ([]*gitea.PullReview, *gitea.Response, error) {
		return api.ListPullReviews(g.owner, g.name, int64(number), gitea.ListPullReviewsOptions{ListOptions: page})
	}))
	submitted := []gitea.ReviewStateType{gitea.ReviewStateApproved, gitea.ReviewStateRequestChanges, gitea.ReviewStateComment}
	for _, r := range all {
		if slices.Contains(submitted, r.State) && !r.Dismissed {
			reviews = append(reviews, Review{Author: orZero(r.Reviewer).UserName, Commit: r.CommitID})
		}
	}
	return reviews, err
}

func (g *giteaRepo) BranchCI(ctx context.Context, branch string, last int) ([]CI, error) {
	list, _, err := g.api(ctx).ListRepoCommits(g.owner, g.name, gitea.ListCommitOptions{SHA: branch, ListOptions: gitea.ListOptions{Page: 1, PageSize: last}})
	if err != nil {
		return nil, g.explain(err)
	}
	var commits []string
	for _, c := range list {
		commits = append(commits, orZero(orZero(c).CommitMeta).SHA)
	}
	return eachCI(commits, func(commit string) (CI, error) { return g.ci(ctx, commit) })
}

func (g *giteaRepo) ci(ctx context.Context, commit string) (CI, error) {
	history, err := pages(ctx, g.server, giteaStatus, untilEmpty(g, func(api *gitea.Client, page gitea.ListOptions) ([]*gitea.Status, *gitea.Response, error) {
		return api.ListStatuses(g.owner, g.name, commit, gitea.ListStatusesOption{ListOptions: page})
	}))
	return sumUp(commit, statusChecks(history)), err
}

func giteaStatus(s *gitea.Status) status {
	return status{s.ID, s.Context, string(s.State), s.Created.UTC()}
}

// FindPull searches the list, newest first, since Gitea cannot filter it by branch alone.
func (g *giteaRepo) FindPull(ctx context.Context, branch string) (ref PullRef, found bool, err error) {
	const depth = 10 // pages; what it looks for was opened lately
	fetch := g.pullPages(gitea.StateAll)
	for page, more := 1, true; more && page <= depth; page++ {
		var pulls []*gitea.PullRequest
		if pulls, more, err = fetch(ctx, page); err != nil {
			return PullRef{}, false, g.explain(err)
		}
		for _, p := range pulls {
			if head := orZero(orZero(p).Head); head.Name == branch && head.RepoID == orZero(p.Base).RepoID {
				return giteaPull(p).PullRef, true, nil
			}
		}
	}
	return PullRef{}, false, nil
}

func (g *giteaRepo) OpenPull(ctx context.Context, p Proposal) (PullRef, error) {
	pull, _, err := g.api(ctx).CreatePullRequest(g.owner, g.name, gitea.CreatePullRequestOption{Head: p.Branch, Base: p.Base, Title: p.Title, Body: p.Body})
	if err != nil {
		return PullRef{}, g.explain(err)
	}
	if pull.Index == 0 {
		return PullRef{}, g.garbled()
	}
	return giteaPull(pull).PullRef, nil
}

package forge

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
)

type gitHubRepo struct{ repository }

func newGitHub(s *server) Forge {
	s.paging = byLinks{}
	s.header = http.Header{"Accept": {"application/vnd.github+json"}, "X-Github-Api-Version": {"2022-11-28"}}
	return gitHubRepo{newRepository(s, "")}
}

func (g gitHubRepo) Issues(ctx context.Context, label string) ([]Issue, error) {
	open := g.at("/issues").where("state", "open")
	if !strings.Contains(label, ",") { // A comma would separate two labels.
		open = open.where("labels", label)
	}
	issues, err := list(ctx, g.server, open, wireIssue.issue)
	return matching(issues, label), err
}

func (g gitHubRepo) Blockers(ctx context.Context, number int) ([]Issue, error) {
	type wireBlocker struct {
		wireIssue
		RepositoryURL string `json:"repository_url"`
	}
	issues, err := list(ctx, g.server, g.at("/issues/%d/dependencies/blocked_by", number), func(from wireBlocker) Issue {
		issue := from.issue()
		if _, repo, _ := strings.Cut(from.RepositoryURL, "/repos/"); !strings.EqualFold(repo, g.server.repo) {
			issue.Repo = repo
		}
		return issue
	})
	if Missing.Of(err) { // An older server has no such links.
		return nil, nil
	}
	return issues, err
}

func (g gitHubRepo) Pulls(ctx context.Context) ([]Pull, error) {
	listed, err := list(ctx, g.server, g.at("/pulls").where("state", "open"), wirePull.ref)
	if err != nil {
		return nil, err
	}
	pulls := make([]Pull, len(listed))
	for i, p := range listed {
		if pulls[i], err = g.pull(ctx, p.Number); err != nil {
			return nil, err
		}
	}
	return pulls, nil
}

// pull asks for a single pull request, since the list does not say whether it can be merged.
func (g gitHubRepo) pull(ctx context.Context, number int) (Pull, error) {
	from, err := get[wirePull](ctx, g.server, g.at("/pulls/%d", number))
	if err != nil {
		return Pull{}, err
	}
	if from.Head.SHA == "" {
		return Pull{}, g.server.garbled()
	}
	p := from.pull()
	if p.Reviews, err = g.reviews(ctx, number, "APPROVED", "CHANGES_REQUESTED", "COMMENTED"); err != nil {
		return Pull{}, err
	}
	if p.CI, err = g.ci(ctx, p.Head); err != nil {
		return Pull{}, err
	}
	// GitHub does not say when a pull request was pushed to. Its head was committed before the push.
	committed, err := g.committedAt(ctx, p.Head)
	if err != nil && !Missing.Of(err) {
		return Pull{}, err
	}
	p.PushedAt = units.Later(p.CreatedAt, committed)
	return p, nil
}

func (g gitHubRepo) committedAt(ctx context.Context, commit string) (time.Time, error) {
	type wireCommit struct {
		Committer struct {
			Date time.Time `json:"date"`
		} `json:"committer"`
	}
	from, err := get[wireCommit](ctx, g.server, g.at("/git/commits/%s", url.PathEscape(commit)))
	return from.Committer.Date.UTC(), err
}

func (g gitHubRepo) BranchCI(ctx context.Context, branch string, last int) ([]CI, error) {
	return g.commitsCI(ctx, g.at("/commits").where("sha", branch).where("per_page", strconv.Itoa(last)), g.ci)
}

// ci asks both of GitHub's systems, statuses and check runs, which know nothing of each other.
func (g gitHubRepo) ci(ctx context.Context, commit string) (CI, error) {
	statuses, err := g.statusChecks(ctx, commit)
	if err != nil {
		return CI{}, err
	}
	runs, err := list(ctx, g.server, g.at("/commits/%s/check-runs", url.PathEscape(commit)).under("check_runs"), wireCheckRun.check)
	if err != nil {
		return CI{}, err
	}
	return sumUp(commit, append(statuses, runs...)), nil
}

type wireCheckRun struct {
	Name        string    `json:"name"`
	Status      string    `json:"status"`
	Conclusion  string    `json:"conclusion"`
	StartedAt   time.Time `json:"started_at"`
	CompletedAt time.Time `json:"completed_at"`
}

func (run wireCheckRun) check() Check {
	c := Check{Name: run.Name, State: Pending, StartedAt: run.StartedAt.UTC()}
	switch run.Status {
	case "in_progress":
		c.State = Running
	case "completed":
		c.EndedAt = run.CompletedAt.UTC()
		switch run.Conclusion {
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

func (g gitHubRepo) FindPull(ctx context.Context, branch string) (PullRef, bool, error) {
	owner, _, _ := strings.Cut(g.server.repo, "/")
	listed, err := list(ctx, g.server, g.at("/pulls").where("state", "all").where("head", owner+":"+branch), itself[wirePull])
	for _, p := range listed {
		if p.Head.Ref == branch { // A server that ignored the filter would have us take another's pull request for ours.
			return p.ref(), true, nil
		}
	}
	return PullRef{}, false, err
}

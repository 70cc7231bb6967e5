package forge

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
)

type gitHubRepo struct{ *repository }

func newGitHub(s *server) gitHubRepo {
	s.paging = byLinks{}
	s.header = http.Header{"Accept": {"application/vnd.github+json"}, "X-Github-Api-Version": {"2022-11-28"}}
	g := gitHubRepo{newRepository(s, "")}
	g.dialect = g
	return g
}

func (gitHubRepo) habits() habits { return habits{rationed: true} }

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
		_, issue.Repo, _ = strings.Cut(from.RepositoryURL, "/repos/")
		return issue
	})
	if Missing.Of(err) { // An older server has no such links.
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return g.localize(ctx, issues)
}

// baseTip asks for the branch, since a pull request has its base's commit only as of its own last push.
func (g gitHubRepo) baseTip(ctx context.Context, p wirePull) (string, error) {
	type wireRef struct {
		Object struct {
			SHA string `json:"sha"`
		} `json:"object"`
	}
	ref, err := get[wireRef](ctx, g.server, g.at("/git/ref/heads/%s", strings.ReplaceAll(url.PathEscape(p.Base.Ref), "%2F", "/")))
	return ref.Object.SHA, unless(Missing, err)
}

// pushedAt returns when the head was committed, which was before the push. GitHub does not say when that was.
func (g gitHubRepo) pushedAt(ctx context.Context, p wirePull) (time.Time, error) {
	type wireCommit struct {
		Committer struct {
			Date time.Time `json:"date"`
		} `json:"committer"`
	}
	from, err := get[wireCommit](ctx, g.server, g.at("/git/commits/%s", url.PathEscape(p.Head.SHA)))
	return from.Committer.Date.UTC(), unless(Missing, err)
}

func (g gitHubRepo) lastCommits(branch string, count int) resource {
	return g.at("/commits").where("sha", branch).where("per_page", strconv.Itoa(count))
}

func (g gitHubRepo) FindPull(ctx context.Context, branch string) (PullRef, bool, error) {
	repo, err := g.Repository(ctx) // The filter knows only the present owner.
	if err != nil {
		return PullRef{}, false, err
	}
	owner, _, _ := strings.Cut(repo.Name, "/")
	// A server that ignored the filter would have us take another's pull request for ours.
	p, found, err := find(ctx, g.server, g.at("/pulls").where("state", "all").where("head", owner+":"+branch), func(p wirePull) bool {
		return p.Head.Ref == branch
	})
	return p.ref(), found, err
}

func (g gitHubRepo) OpenPull(ctx context.Context, p Proposal) (PullRef, error) {
	return g.openPull(ctx, wireProposal{Head: p.Branch, Base: p.Base, Title: p.Title, Body: p.Body, Draft: p.Draft})
}

func (g gitHubRepo) Label(ctx context.Context, number int, labels []string) error {
	if len(labels) == 0 {
		return nil
	}
	known, err := list(ctx, g.server, g.at("/labels"), itself[wireLabel])
	if err != nil {
		return err
	}
	chosen, unknown := g.chooseLabels(labels, known)
	return cmp.Or(addLabels(ctx, g.repository, number, chosen, func(l wireLabel) string { return l.Name }), unknown)
}

// Merge prefers a merge commit, which keeps the commits that a stacked pull request is built on.
func (g gitHubRepo) Merge(ctx context.Context, number int, head string) error {
	type wireMethods struct {
		Merge  *bool `json:"allow_merge_commit"`
		Squash *bool `json:"allow_squash_merge"`
		Rebase *bool `json:"allow_rebase_merge"`
	}
	type wireMerge struct {
		Head   string `json:"sha"`
		Method string `json:"merge_method"`
	}
	if err := g.vouchForUnseenChecks(ctx, number); err != nil {
		return err
	}
	allowed, err := get[wireMethods](ctx, g.server, g.at(""))
	if err != nil {
		return err
	}
	methods := []mergeMethod{{"merge", allowed.Merge}, {"squash", allowed.Squash}, {"rebase", allowed.Rebase}}
	return g.merge(ctx, number, head, methods, func(method string) error {
		return g.server.do(ctx, http.MethodPut, g.at("/pulls/%d/merge", number), wireMerge{Head: head, Method: method})
	})
}

func (g gitHubRepo) lineComments(ctx context.Context, number int, reviews []wireReview) (comments []Comment, err error) {
	type wireLineComment struct {
		wireComment
		Review       int64  `json:"pull_request_review_id"`
		ReplyTo      int64  `json:"in_reply_to_id"` // the thread's first comment
		Path         string `json:"path"`
		Line         int    `json:"line"`
		OriginalLine int    `json:"original_line"` // all there is, once the line has changed
		Side         string `json:"side"`
	}
	all, err := list(ctx, g.server, g.at("/pulls/%d/comments", number), itself[wireLineComment])
	if err != nil || len(all) == 0 {
		return nil, err
	}
	resolved, err := g.resolvedThreads(ctx, number)
	for _, from := range all {
		c := from.comment("line", strconv.FormatInt(cmp.Or(from.ReplyTo, from.ID), 10))
		c.File, c.Line, c.OldSide = from.Path, cmp.Or(from.Line, from.OriginalLine), from.Side == "LEFT"
		c.Resolved = resolved[c.Thread]
		if i := slices.IndexFunc(reviews, func(r wireReview) bool { return r.ID == from.Review }); i >= 0 {
			if reviews[i].pending() {
				continue
			}
			c.At = units.Later(c.At, reviews[i].SubmittedAt.UTC())
		}
		comments = append(comments, c)
	}
	return comments, err
}

func (g gitHubRepo) reply(ctx context.Context, number int, to Comment, body string) error {
	return g.server.do(ctx, http.MethodPost, g.at("/pulls/%d/comments/%s/replies", number, to.Thread), wireBody{body})
}

func (gitHubRepo) canWriteAnyhow(_ context.Context, _ string, denial error) (bool, error) {
	return false, denial
}

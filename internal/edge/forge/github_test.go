package forge

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/githubtest"
)

func at(hour int) time.Time { return time.Date(2026, 3, 1, hour, 0, 0, 0, time.UTC) }

func TestGitHubIssuesAreReadByCursorFromTheirOwnHost(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a link to another host was followed") })
	f := connect(t, fleet.GitHub, canned(t, map[string]string{
		"GET /repos/o/app/issues?labels=bug&per_page=100&state=open": "<" + elsewhere + `/repositories/9/issues?after=c1> [
			{"number": 4, "state": "open", "labels": [{"name": "bug"}], "pull_request": {}},
			{"number": 3, "state": "open", "labels": [{"name": "Bug"}]}]`,
		"GET /repos/o/app/issues?after=c1&labels=bug&per_page=100&state=open": `[
			{"number": 3, "state": "open", "labels": [{"name": "Bug"}]},
			{"number": 2, "state": "open", "labels": [{"name": "bug"}], "body": "Depends on #1, #3 and #99"}]`,
		"GET /repos/o/app":          `{"full_name": "o/app", "default_branch": "main"}`,
		"GET /repos/o/app/issues/1": `{"number": 1, "state": "closed", "closed_at": "2026-03-01T09:00:00Z"}`,
		"GET /repos/o/app/issues/2/dependencies/blocked_by": `[
			{"number": 1, "state": "open", "repository_url": "https://api.test/repos/o/lib"}]`,
	}))
	third := Issue{Number: 3, Open: true, Labels: []string{"Bug"}}
	issues, err := f.Issues(t.Context(), "bug")
	expect(t, issues, err, []Issue{{Number: 2, Open: true, Labels: []string{"bug"}, Body: "Depends on #1, #3 and #99"}, third})
	on, err := Dependencies(t.Context(), f, issues)
	expect(t, on, err, map[int][]Issue{2: {{Number: 1, Repo: "o/lib", Open: true}, {Number: 1, ClosedAt: at(9)}, third}, 3: nil})
}

// site is GitHub's stand-in with a client, on a fake clock.
type site struct {
	*githubtest.Hub
	t      *testing.T
	ctx    context.Context
	poller Poller
	client Forge
}

func onGitHub(t *testing.T, test func(*site)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		hub := githubtest.New(t)
		hub.Commit("main", "README", "Hello")
		s := &site{Hub: hub, t: t, ctx: t.Context(), poller: Poller{Dir: t.TempDir(), Transport: hub}}
		s.client = s.connect(githubtest.Token)
		test(s)
	})
}

// connect returns another client, as a command or the next daemon would have.
func (s *site) connect(token string) Forge {
	at := fleet.Forge{Kind: fleet.GitHub, API: s.API, Repo: githubtest.Repo, TokenEnv: "TOKEN"}
	f, err := s.poller.Open(at, proc.Env{"TOKEN=" + token})
	s.must(err)
	return f
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// propose opens a pull request that writes a file of its branch's name.
func (s *site) propose(branch string) (number int, head string) {
	head = s.Commit(branch, branch, "ours")
	return s.Open(githubtest.Issue{Branch: branch, Title: branch, Author: githubtest.Self}), head
}

func (s *site) pull(number int) Pull {
	s.t.Helper()
	p, err := s.client.Pull(s.ctx, number)
	s.must(err)
	return p
}

func refused(t *testing.T, err error, words string) {
	t.Helper()
	if !Refused.Of(err) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a refusal with %q", err, words)
	}
}

func TestAPullRequestIsOpenedFoundAndEdited(t *testing.T) {
	onGitHub(t, func(s *site) {
		s.propose("other")
		head, base := s.Commit("a/b", "work", "done"), s.Commit("release/1", "notes", "")
		proposal := Proposal{Branch: "a/b", Base: "main", Title: "T", Body: "B", Draft: true}
		opened, err := s.client.OpenPull(s.ctx, proposal)
		expect(s.t, opened, err, PullRef{Number: 2, URL: s.URL + "/o/app/pull/2", Body: "B", Open: true})
		_, err = s.client.OpenPull(s.ctx, proposal)
		refused(s.t, err, "already exists")
		found, _, err := s.client.FindPull(s.ctx, "a/b")
		expect(s.t, found, err, opened)

		s.must(s.client.EditPull(s.ctx, 2, Edit{Base: "release/1"}))
		s.pull(2) // GitHub begins to look for conflicts.
		got := s.pull(2)
		expect(s.t, got, nil, Pull{
			PullRef: opened, Title: "T", Author: githubtest.Self, Branch: "a/b", Head: head, Base: "release/1", BaseTip: base,
			Draft: true, Mergeable: new(true), CreatedAt: time.Now(), PushedAt: time.Now(), CI: CI{Commit: head, State: None},
			Version: got.Version,
		})
	})
}

func TestLabelsAndReviewersThatDoNotExistHoldUpNoOthers(t *testing.T) {
	onGitHub(t, func(s *site) {
		s.Configure(func(c *githubtest.Settings) { c.Labels, c.PageSize = []string{"bug", "docs", "Agent"}, 2 })
		number, _ := s.propose("topic")
		refused(s.t, s.client.Label(s.ctx, number, []string{"agent", "misspelt"}), "has no label misspelt")
		asked := []string{"stranger", githubtest.Self, "@" + githubtest.Writer, "o/core"}
		refused(s.t, s.client.RequestReviews(s.ctx, number, asked), "stranger cannot be asked")
		expect(s.t, s.Pulls()[0].Labels, nil, []string{"Agent"})
		expect(s.t, s.Pulls()[0].Reviewers, nil, []string{githubtest.Writer, "core"})

		s.Review(number, githubtest.Review{State: githubtest.Approved})
		s.Usage()
		err := s.client.RequestReviews(s.ctx, number, []string{githubtest.Writer})
		expect(s.t, s.Usage().Writes, err, nil)
	})
}

func TestAMergeTakesAMethodThatIsAllowed(t *testing.T) {
	for name, c := range map[string]struct {
		allowed []string
		linear  bool
		want    string
	}{
		"any":            {[]string{"merge", "squash", "rebase"}, false, "merge"},
		"only rebase":    {[]string{"rebase"}, false, "rebase"},
		"linear history": {[]string{"merge", "squash"}, true, "squash"},
	} {
		t.Run(name, func(t *testing.T) {
			onGitHub(t, func(s *site) {
				s.Configure(func(to *githubtest.Settings) { to.MergeMethods, to.LinearOnly = c.allowed, c.linear })
				number, head := s.propose("topic")
				expect(s.t, s.pull(number).MergeCommit, nil, "")
				s.must(s.client.Merge(s.ctx, number, head))
				s.must(s.client.Merge(s.ctx, number, head)) // As after a crash.
				expect(s.t, s.Pulls()[0].MergedBy, nil, c.want)
				expect(s.t, s.pull(number).MergeCommit, nil, s.Tip("main"))
			})
		})
	}
}

func TestOnlyTheCommitThatWasJudgedIsMerged(t *testing.T) {
	onGitHub(t, func(s *site) {
		number, judged := s.propose("topic")
		later := s.Commit("topic", "more", "")
		refused(s.t, s.client.Merge(s.ctx, number, judged), "Head branch was modified")
		refused(s.t, s.client.Merge(s.ctx, number, ""), "no commit is named")
		s.Commit("main", "topic", "theirs")
		refused(s.t, s.client.Merge(s.ctx, number, later), "not mergeable")
		expect(s.t, s.pull(number).Merged, nil, false)
	})
}

func TestARenamedRepositoryIsStillItself(t *testing.T) {
	onGitHub(t, func(s *site) {
		s.Configure(func(c *githubtest.Settings) { c.Name = "p/new" })
		first := s.Open(githubtest.Issue{})
		blockers, err := s.client.Blockers(s.ctx, s.Open(githubtest.Issue{BlockedBy: []int{first}}))
		expect(s.t, blockers, err, []Issue{{Number: first, Open: true, CreatedAt: time.Now(), Unlinked: true}})
		s.Commit("topic", "work", "")
		opened, err := s.client.OpenPull(s.ctx, Proposal{Branch: "topic", Base: "main", Title: "T"})
		s.must(err)
		found, _, err := s.client.FindPull(s.ctx, "topic")
		expect(s.t, found, err, opened)
	})
}

func TestTheNextPageIsPickedFromManyLinks(t *testing.T) {
	const links = `<https://h.test/x?page=1>; rel="prev", <https://h.test/x?l=a,b&page=3>; rel="next", <?page=9>; rel="last"`
	header := http.Header{"Link": {links}}
	expect(t, nextLink(header).Get("page"), nil, "3")
}

func TestNothingIsMergedPastACheckThatTheTokenCannotRead(t *testing.T) {
	onGitHub(t, func(s *site) {
		s.Configure(func(c *githubtest.Settings) { c.FineGrained = true })
		for branch, other := range map[string]githubtest.Run{"red": githubtest.Failing("FAIL"), "green": githubtest.Passing()} {
			number, head := s.propose(branch)
			other.App = "other-ci"
			s.Run(head, githubtest.Passing())
			s.Run(head, other)
			expect(s.t, s.pull(number).CI.State, nil, Success)
			err := s.client.Merge(s.ctx, number, head)
			if branch == "red" {
				refused(s.t, err, "cannot read may not have passed")
			}
			expect(s.t, s.pull(number).Merged, nil, branch == "green")
		}
	})
}

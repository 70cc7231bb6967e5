package forge

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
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

func TestGitHubPullsHaveBothKindsOfCI(t *testing.T) {
	f := connect(t, fleet.GitHub, canned(t, map[string]string{
		"GET /repos/o/app/pulls": `[{"number": 5, "state": "open"}]`,
		"GET /repos/o/app/pulls/5": `{"number": 5, "state": "open", "mergeable": null,
			"head": {"ref": "topic", "sha": "c2"}, "base": {"ref": "main"}, "created_at": "2026-03-01T01:00:00Z"}`,
		"GET /repos/o/app/git/commits/c2": `{"committer": {"date": "2026-03-01T02:00:00Z"}}`,
		"GET /repos/o/app/pulls/5/reviews": `[{"state": "DISMISSED"}, {"state": "PENDING"},
			{"state": "APPROVED", "commit_id": "c1", "user": {"login": "reviewer"}, "submitted_at": "2026-03-01T01:00:00Z"}]`,
		"GET /repos/o/app/commits/c2/statuses": `<?page=2> [
			{"context": "lint", "state": "success", "created_at": "2026-03-01T04:00:00Z"}]`,
		"GET /repos/o/app/commits/c2/statuses?page=2&per_page=100": `[
			{"context": "lint", "state": "pending", "created_at": "2026-03-01T03:00:00Z"}]`,
		"GET /repos/o/app/commits/c2/check-runs": `{"total_count": 1, "check_runs": [
			{"name": "test", "status": "completed", "conclusion": "timed_out",
				"started_at": "2026-03-01T04:00:00Z", "completed_at": "2026-03-01T05:00:00Z"}]}`,

		"GET /repos/o/app/commits?per_page=5&sha=main": `[{"sha": "c4"}, {"sha": "c3"}]`,
		"GET /repos/o/app/commits/c4/statuses":         `[]`,
		"GET /repos/o/app/commits/c4/check-runs":       `{"total_count": 0, "check_runs": []}`,
		"GET /repos/o/app/commits/c3/statuses":         `[{"context": "lint", "state": "error", "created_at": "2026-03-01T06:00:00Z"}]`,
		"GET /repos/o/app/commits/c3/check-runs": `{"total_count": 1, "check_runs": [
			{"name": "test", "status": "in_progress", "started_at": "2026-03-01T07:00:00Z"}]}`,
	}))
	pulls, err := f.Pulls(t.Context())
	expect(t, pulls, err, []Pull{{
		PullRef: PullRef{Number: 5, Open: true}, Head: "c2", CreatedAt: at(1), PushedAt: at(2),
		Reviews: []Review{{Author: "reviewer", Commit: "c1"}},
		CI: CI{Commit: "c2", State: Failure, StartedAt: at(3), EndedAt: at(5), Checks: []Check{
			{Name: "lint", State: Success, StartedAt: at(3), EndedAt: at(4)},
			{Name: "test", State: Failure, StartedAt: at(4), EndedAt: at(5)},
		}},
	}})
	history, err := f.BranchCI(t.Context(), "main", 5)
	expect(t, history, err, []CI{{Commit: "c3", State: Running, StartedAt: at(7), Checks: []Check{
		{Name: "lint", State: Failure, StartedAt: at(6), EndedAt: at(6)}, {Name: "test", State: Running, StartedAt: at(7)},
	}}})
}

func TestGitHubOpensAPullAndFindsItAgain(t *testing.T) {
	f := connect(t, fleet.GitHub, serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("X-GitHub-Api-Version") != "2022-11-28" || r.Header.Get("Accept") != "application/vnd.github+json" {
			t.Errorf("the headers are %v", r.Header)
		}
		switch request := fmt.Sprintf("%s %s %s %s", r.Method, r.URL, r.Header.Get("Content-Type"), body); request {
		case `POST /repos/o/app/pulls application/json {"head":"a/b","base":"main","title":"T","body":"B"}`:
			fmt.Fprint(w, `{"number": 7, "html_url": "u", "body": "B", "state": "open"}`)
		case "GET /repos/o/app/pulls?head=o%3Aa%2Fb&per_page=100&state=all  ":
			fmt.Fprint(w, `[null, {"number": 8, "head": {"ref": "other"}}, {"number": 7, "state": "closed", "head": {"ref": "a/b"}}]`)
		default:
			t.Errorf("got %q", request)
		}
	}))
	opened, err := f.OpenPull(t.Context(), Proposal{Branch: "a/b", Base: "main", Title: "T", Body: "B"})
	expect(t, opened, err, PullRef{Number: 7, URL: "u", Body: "B", Open: true})
	found, _, err := f.FindPull(t.Context(), "a/b")
	expect(t, found, err, PullRef{Number: 7})
}

func TestTheNextPageIsPickedFromManyLinks(t *testing.T) {
	const links = `<https://h.test/x?page=1>; rel="prev", <https://h.test/x?l=a,b&page=3>; rel="next", <?page=9>; rel="last"`
	header := http.Header{"Link": {links}}
	expect(t, nextLink(header).Get("page"), nil, "3")
}

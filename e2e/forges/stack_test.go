//go:build linux

package forges

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

type giteaPull struct {
	Title, Body string
	Draft       bool
	Base        struct{ Ref string }
	Labels      []struct{ Name string }
	Reviewers   []struct{ Login string } `json:"requested_reviewers"`
}

func (g *gitea) pull(number int) giteaPull {
	return rig.Decode[giteaPull](g.w, g.call(http.MethodGet, fmt.Sprint("/pulls/", number), nil))
}

// shows waits until a pull request is for a base, and changes just some files of that.
func (g *gitea) shows(number int, base, files string) {
	g.w.Helper()
	g.w.Eventually(fmt.Sprintf("#%d changes %s of %s", number, files, base), func() bool {
		if g.pull(number).Base.Ref != base {
			return false
		}
		g.git(fmt.Sprintf("fetch -q %s +%s:refs/seen/base +refs/pull/%d/head:refs/seen/head", g.remote(), base, number))
		return g.w.Sh("echo $(git diff --name-only refs/seen/base...refs/seen/head)") == files
	})
}

// merge tries until Gitea has found the pull request mergeable.
func (g *gitea) merge(number int, how rig.Fields) {
	g.w.Helper()
	g.w.Eventually(fmt.Sprintf("#%d is merged", number), func() bool {
		_, err := g.request(http.MethodPost, fmt.Sprintf("/repos/%s/pulls/%d/merge", giteaRepo, number), how)
		return err == nil
	})
}

func TestAStackMovesAsItIsMergedOnARealGitea(t *testing.T) {
	w, g := newGiteaWorld(t)
	g.project("intake_interval = '500ms'")
	g.label("night")
	g.person("reviewer", "write")
	onMain := func(file string) { g.call(http.MethodPost, "/contents/"+file, rig.Fields{"content": ""}) }
	onMain("news")
	w.Sh("touch unpushed && git add . && git commit -qm unpushed")

	first := w.Run("success", rig.Script("test -e news -a ! -e unpushed && echo 1 > a && touch scratch", "--pr", "--follow=false")...)
	second := w.Run("success", rig.Script("echo 2 > a && rm scratch", "--pr", "--after", "1")...)
	w.Run("success", rig.Script("echo 3 > c", "--pr", "--after", "2", "--draft", "--label", "night,nonesuch", "--reviewer", "reviewer")...)
	g.shows(2, first.Branch, "a scratch")
	draft := g.pull(3)
	rig.Equal(w, "how #3 was opened", fmt.Sprint(draft.Draft, draft.Labels, draft.Reviewers), "true [{night}] [{reviewer}]")
	w.Contains("its description", draft.Body, "Stacked on #2")
	w.Contains("the alerts", w.Midwatch("alert", "list"), "has no label nonesuch")

	onMain("more")
	g.merge(1, rig.Fields{"Do": "rebase"})
	g.shows(2, "main", "a scratch")
	w.Midwatch("wait", second.ID)
	g.merge(2, rig.Fields{"Do": "squash", "delete_branch_after_merge": true})
	g.shows(3, "main", "c")
	rig.Equal(w, "the files that it would leave", w.Tree("refs/seen/head"), "README a c more news")
	rig.Equal(w, "it is still described as stacked", strings.Contains(g.pull(3).Body, "Stacked"), false)
	w.Eventually("#2 is seen to be merged", func() bool { return w.Show(second.ID).PullState == "merged" })
	w.Contains("a cleaning", w.Midwatch("clean", first.ID, second.ID), "Cleaned 2 tasks") // The checkout has neither merge.
}

func TestAPullRequestThatGitHubClosesWithItsBaseIsOpenedAgain(t *testing.T) {
	w := rig.NewWorld(t)
	h := rig.NewGitHub(w)
	first := w.Run("success", rig.Script("echo 1 > a", "--pr")...)
	second := w.Run("success", rig.Script("echo 2 > a", "--pr", "--after", "1")...)
	w.Run("success", rig.Script("touch b", "--pr", "--after", "1")...)
	w.Kill(w.Daemon())
	h.Merge(1, "squash")
	w.Sh("git push -q hub :" + first.Branch + " :midwatch/3-script") // Nobody wants the third.
	w.Serve()

	w.Eventually("the new one has its base", func() bool {
		now := w.Show(second.ID)
		return now.State == "done" && len(now.Runs) == 2 && w.Show("3").PullState == "closed"
	})
	pulls := h.Pulls()
	rig.Equal(w, "pull requests", len(pulls), 4)
	rig.Equal(w, "the new one", pulls[3].Branch+" for "+pulls[3].Base, second.Branch+" for main")
	w.Contains("its change", w.Sh("git fetch -q hub && git diff hub/main..."+pulls[3].Head), "-1\n+2")
	rig.Equal(w, "what diff notes", w.Exits(0, "diff", second.ID).Stderr, "")
	w.Contains("a landing here", w.Midwatch("land", second.ID, "--dry-run"), "would merge")
	w.Run("success", rig.Script("grep 1 a && touch c", "--pr", "--base", "main")...) // The checkout's main is behind the forge's.
}

//go:build linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/midwatch/midwatch/internal/testkit/githubtest"
)

// gitHubProject is the settings' table for the stand-in, given a checkout and an API.
const gitHubProject = `[projects.app]
checkout = %q
forge = 'github'
api = %q
repo = 'o/app'
intake_interval = '100ms'
`

// newGitHub pushes the world's main to a stand-in for GitHub, and configures that as a project. Branches go to it by the remote "hub".
func newGitHub(w *world) *githubtest.Hub {
	h := githubtest.Serve(w)
	w.sh(fmt.Sprintf("git remote add hub %q && git push -q hub main", h.GitDir))
	w.env = w.env.With("GH_TOKEN=" + githubtest.Token)
	w.configure(fmt.Sprintf(gitHubProject, w.repo, h.API) + "remote = 'hub'")
	return h
}

func TestReviewOpensAPullRequestForWorkThatIsDone(t *testing.T) {
	w := newWorld(t)
	h := newGitHub(w)
	done := w.run("success", script("touch work")...)
	w.midwatch("review", done.ID, "--pr")
	w.midwatch("wait", done.ID)
	equal(w, "the pull request's commit", h.Pulls()[0].Head, w.sh("git rev-parse "+done.Branch))
	w.contains("the queue", w.midwatch("review"), "Nothing waits")
	w.contains("a second one", w.exits(2, "review", done.ID, "--pr").stderr, "has a pull request already")
	w.contains("a rejection", w.exits(0, "review", done.ID, "--reject").stderr, "no longer followed")
}

func TestAPullRequestThatIsMovedOffRejectedWorkIsNotMergedUnasked(t *testing.T) {
	w := newWorld(t)
	h := newGitHub(w)
	below := w.run("success", "--", "touch", "rejected")
	w.sh("git push -q hub " + below.Branch)
	w.run("success", "--base", below.Branch, "--pr", "--auto-merge", "--follow-quiet", "1ms", "--", "touch", "follower")
	w.midwatch("review", below.ID, "--reject")

	pull := h.Pulls()[0]
	equal(w, "the base", pull.Base, below.Branch)
	h.Edit(pull.Number, func(i *githubtest.Issue) { i.Base = "main" })
	h.Run(pull.Head, githubtest.Passing())
	h.Review(pull.Number, githubtest.Review{State: githubtest.Approved})
	w.eventually("it is merged, or left to a person", func() bool { return len(w.status().Alerts) > 0 || h.Pulls()[0].MergedAs != "" })
	equal(w, "what it was merged as", h.Pulls()[0].MergedAs, "")
	w.contains("the alerts", fmt.Sprint(w.status().Alerts), "the work of task 1, which was rejected")
}

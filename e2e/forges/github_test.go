//go:build linux

package forges

import (
	"fmt"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/testkit/githubtest"
)

func TestReviewOpensAPullRequestForWorkThatIsDone(t *testing.T) {
	w := rig.NewWorld(t)
	h := rig.NewGitHub(w)
	done := w.Run("success", rig.Script("touch work")...)
	w.Midwatch("review", done.ID, "--pr")
	w.Midwatch("wait", done.ID)
	rig.Equal(w, "the pull request's commit", h.Pulls()[0].Head, w.Sh("git rev-parse "+done.Branch))
	w.Contains("the queue", w.Midwatch("review"), "Nothing waits")
	w.Contains("a second one", w.Exits(2, "review", done.ID, "--pr").Stderr, "has a pull request already")
	w.Contains("a rejection", w.Exits(0, "review", done.ID, "--reject").Stderr, "no longer followed")
}

func TestAPullRequestThatIsMovedOffRejectedWorkIsNotMergedUnasked(t *testing.T) {
	w := rig.NewWorld(t)
	h := rig.NewGitHub(w)
	below := w.Run("success", "--", "touch", "rejected")
	w.Sh("git push -q hub " + below.Branch)
	w.Run("success", "--base", below.Branch, "--pr", "--auto-merge", "--follow-quiet", "1ms", "--", "touch", "follower")
	w.Midwatch("review", below.ID, "--reject")

	pull := h.Pulls()[0]
	rig.Equal(w, "the base", pull.Base, below.Branch)
	h.Edit(pull.Number, func(i *githubtest.Issue) { i.Base = "main" })
	h.Run(pull.Head, githubtest.Passing())
	h.Review(pull.Number, githubtest.Review{State: githubtest.Approved})
	w.Eventually("it is merged, or left to a person", func() bool { return len(w.Status().Alerts) > 0 || h.Pulls()[0].MergedAs != "" })
	rig.Equal(w, "what it was merged as", h.Pulls()[0].MergedAs, "")
	w.Contains("the alerts", fmt.Sprint(w.Status().Alerts), "the work of task 1, which was rejected")
}

//go:build linux

package forges

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/testkit/githubtest"
)

func TestADaemonKilledWhileItOpensAPullRequestOpensNoSecond(t *testing.T) {
	w := rig.NewWorld(t)
	h := rig.NewGitHub(w)
	const branch = "midwatch/1-script"
	h.Open(githubtest.Issue{Branch: "someone-elses", Closed: true})
	h.Open(githubtest.Issue{Branch: branch, Body: "from an earlier branch of that name", Closed: true})
	h.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost {
			return false
		}
		_, _ = io.Copy(io.Discard, r.Body) // Or the server would not notice the client's death.
		h.Intercept(nil)
		h.Open(githubtest.Issue{Branch: branch, Author: githubtest.Self})
		<-r.Context().Done()
		return true
	})
	id := w.Add(rig.Script(rig.Edit, "--pr")...)
	w.Eventually("the hub has the request", func() bool { return len(h.Pulls()) == 3 })
	w.Exits(6, "wait", id, "--timeout", "1ms")
	w.Kill(w.Daemon())

	done := w.Await(id, "success")
	rig.Equal(w, "the pull request", done.PullRequest, h.URL+"/o/app/pull/3")
	rig.Equal(w, "pull requests", len(h.Pulls()), 3)
	rig.Equal(w, "requests for a second", len(h.Usage().Writes), 0)
	w.Contains("the pushed branch", w.Sh("git ls-remote hub "+done.Branch), done.Evidence.Commit)
}

func TestAFailedPullRequestIsRetriedOrGoesToAPerson(t *testing.T) {
	w := rig.NewWorld(t)
	h := rig.NewGitHub(w)
	blocked := func(id, why string) rig.Gate {
		w.Exits(5, "wait", id)
		got := w.Show(id)
		w.Contains("the reason", got.Reason, why)
		rig.Equal(w, "the gate", got.Gates[0].Kind, "pull_request")
		return got.Gates[0]
	}

	h.Fail(http.StatusBadGateway)
	w.Write("tasks.csv", "command,pr,follow\necho $MIDWATCH_RUN_ID >> work,yes,false\n") // Following would take others' commits in.
	id := w.Add("--from", "../tasks.csv")
	w.Eventually("the failure shows", func() bool { return strings.Contains(w.Show(id).Reason, "502 Bad Gateway") })
	h.Fail(http.StatusUnauthorized)
	g := blocked(id, "refused the token in GH_TOKEN")
	h.Fail(0)
	w.Midwatch("gate", "resolve", g.ID, "retry")
	done := w.Await(id, "success")

	const pushOnTop = `c=$(git commit-tree -m theirs -p %[1]s %[1]s^{tree}); git push -q hub $c:refs/heads/%[1]s; echo $c`
	theirs := w.Sh(fmt.Sprintf(pushOnTop, done.Branch))
	w.Midwatch("reply", id, "More")
	g = blocked(id, "[rejected]")
	w.Contains("the branch on the forge", w.Sh("git ls-remote hub "+done.Branch), theirs)

	h.Close(1)
	w.Midwatch("gate", "resolve", g.ID, "retry")
	w.Midwatch("gate", "resolve", blocked(id, "has been merged or closed").ID, "keep")
	w.Await(id, "success success")
	rig.Equal(w, "pull requests", len(h.Pulls()), 1)
}

func TestOnlyTheForgesWordOnAnIssueCancelsItsTask(t *testing.T) {
	w := rig.NewWorld(t)
	h := rig.NewGitHub(w)
	h.Open(githubtest.Issue{Title: "It is slow"})
	issue := h.URL + "/o/app/issues/1"
	w.Contains("a missing issue", w.Exits(3, "add", "--issue", h.URL+"/o/app/issues/8").Stderr, "was not found")
	w.Contains("a bad address", w.Exits(1, "add", "--issue", "7").Stderr, "the address of an issue's page")
	w.Contains("a landing too", w.Exits(1, "add", "--pr", "--into", "main", "--", "true").Stderr, "takes no --into")

	id := w.Add(rig.Script("await never", "--issue", issue)...)
	alerts := func() string { return w.Midwatch("alert", "list") }
	for status, cause := range map[int]string{http.StatusNotFound: "was not found", http.StatusBadGateway: "502"} {
		h.Fail(status)
		w.Eventually("an alert names the cause", func() bool { return strings.Contains(alerts(), cause) })
		h.Fail(0)
		w.Eventually("the alert closes", func() bool { return !strings.Contains(alerts(), cause) })
	}
	rig.Equal(w, "the task's state", w.Show(id).State, "running")
	h.Close(1)
	w.Await(id, "cancelled")
	w.Contains("a closed issue", w.Exits(2, "add", "--issue", issue).Stderr, "is closed")
}

func TestAPullRequestBringsNoOtherBranchAlong(t *testing.T) {
	w := rig.NewWorld(t)
	rig.NewGitHub(w)
	w.Sh("git checkout -qb private && touch private && git add . && git commit -qm private")
	rig.Equal(w, "its files", w.Tree(w.Run("success", rig.Script(rig.Edit, "--pr")...).Branch), "README work")
}

func TestAPullRequestNamesItsRidersAndWaitsForDeclinedOnes(t *testing.T) {
	w := rig.NewWorld(t)
	h := rig.NewGitHub(w)
	w.Sh("touch old && git add . && git commit -qm old && git push -q hub main")
	w.Exits(5, "run", "--into", "main", "--review", "human", "--", "touch", "declined")
	w.Midwatch("gate", "resolve", "1", "keep")
	w.Contains("the outcome", w.Exits(5, "run", "--pr", "--after", "1", "--", "touch", "own").Stdout, "task 1, whose work was declined")
	w.Sh(`test -z "$(git ls-remote hub 'refs/heads/midwatch/*')"`)
	w.Midwatch("gate", "resolve", "2", "approve")
	w.Midwatch("wait", "2")
	w.Contains("its description", h.Pulls()[0].Body, "it brings", "1 commit of task 1")

	reset := w.Exits(5, "run", "--pr", "--", "git", "reset", "--hard", "HEAD~1")
	w.Contains("a reset", reset.Stdout, "no merge can carry its changes to old")
	rig.Equal(w, "pull requests", len(h.Pulls()), 1)
}

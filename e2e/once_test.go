//go:build linux

package e2e

import (
	"net/http"
	"strings"
	"testing"
)

// countAskers counts the requests for a path by their token. An empty list answers them.
func (h *fakeGitHub) countAskers(path string) func(token string) int {
	asked := map[string]int{}
	h.change(func() {
		h.intercept = func(rw http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != path {
				return false
			}
			h.change(func() { asked[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]++ })
			_, _ = rw.Write([]byte("[]"))
			return true
		}
	})
	return func(token string) (n int) {
		h.change(func() { n = asked[token] })
		return n
	}
}

func TestOneHostTakesIssuesInUntilItDies(t *testing.T) {
	c := newCluster(t)
	asked := newFakeGitHub(c.world).countAskers("/repos/o/app/issues")
	c.configure("intake_label = 'agent'")
	first := c.serving("first", "GH_TOKEN=first")
	c.eventually("the first asks", func() bool { return asked("first") > 0 })
	c.serving("second", "GH_TOKEN=second")
	c.run("success", "--on", "second", "--", "true")
	before := asked("first")
	c.eventually("the first has asked again", func() bool { return asked("first") > before+2 })
	equal(c.world, "the second's requests", asked("second"), 0)

	first.kill(first.daemon())
	c.eventually("the second takes over", func() bool { return asked("second") > 0 })
}

func TestOneHostPatrolsAForgeUntilItDies(t *testing.T) {
	c := newCluster(t)
	asked := newFakeGitHub(c.world).countAskers("/repos/o/app/pulls")
	c.configurePatrol("interval = '1s'")
	patrolled := func(name string) *world {
		h := c.serving(name, "GH_TOKEN="+name)
		h.midwatch("patrol", "--enable")
		c.eventually(name+" has patrolled", func() bool { return h.try("patrol", "--last").code == 0 })
		return h
	}
	first := patrolled("first")
	patrolled("second")
	equal(c.world, "the first has asked", asked("first") > 0, true)
	equal(c.world, "the second's requests", asked("second"), 0)

	first.kill(first.daemon())
	c.eventually("the second takes over", func() bool { return asked("second") > 0 })
}

func TestHostsStandInForASchedulesOwnAndStartItOnce(t *testing.T) {
	c := newCluster(t)
	c.serving("a")
	c.serving("b")
	c.write("repo/tick.toml", `every = '1s'
[[steps]]
id = 'a'
command = 'echo $$ >> $OUT/began; until [ -e $OUT/go.$(wc -l < $OUT/began) ]; do sleep 0.1; done'`)
	c.midwatch("pipeline", "start", "tick.toml")
	c.told("began")
	c.cue("go.1")
	c.eventually("the pipeline has started again", func() bool { return c.count("began") > 1 })
	c.run("success", "--on", "a", "--", "true")
	c.run("success", "--on", "b", "--", "true")
	equal(c.world, "pipelines", len(decode[[]pipeline](c.world, c.midwatch("pipeline", "list", "--json"))), 2)
}

func TestOnlyHostsWithTheTokenOpenAPullRequestAndOnlyOne(t *testing.T) {
	c := newCluster(t)
	h := newFakeGitHub(c.world)
	c.serving("keyless", "GH_TOKEN=")
	c.serving("a")
	c.serving("b")
	done := c.run("success", script(edit, "--pr", "--on", "keyless")...)
	equal(c.world, "the pull request", done.PullRequest, h.url+"/o/app/pull/1")
	equal(c.world, "pull requests", h.count(), 1)
	c.contains("the pushed branch", c.sh("git ls-remote hub "+done.Branch), done.Evidence.Commit)
}

func TestAHostPushesToTheRemoteThatItsOwnSettingsName(t *testing.T) {
	c := newCluster(t)
	newFakeGitHub(c.world)
	c.sh(`git init -q --bare ../fork.git && git remote add fork ../fork.git`)
	c.serving("a", "MIDWATCH_PROJECTS_APP_REMOTE=fork")
	done := c.run("success", script(edit, "--pr")...)
	c.contains("the pushed branch", c.sh("git ls-remote fork "+done.Branch), done.Evidence.Commit)
}

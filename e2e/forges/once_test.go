//go:build linux

package forges

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/testkit/githubtest"
)

// tokenOf gives each host a token of its own.
func tokenOf(host string) string { return "GH_TOKEN=" + githubtest.Token + host }

// countAskers counts the requests for a path by the host that sent them.
func countAskers(h *githubtest.Hub, path string) func(host string) int {
	var mu sync.Mutex
	asked := map[string]int{}
	h.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		if strings.HasSuffix(r.URL.Path, path) {
			asked[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "+githubtest.Token)]++
		}
		return false
	})
	return func(host string) int {
		mu.Lock()
		defer mu.Unlock()
		return asked[host]
	}
}

func TestOneHostTakesIssuesInUntilItDies(t *testing.T) {
	c := rig.NewCluster(t)
	asked := countAskers(rig.NewGitHub(c.World), "/issues")
	c.Configure("intake_label = 'agent'")
	first := c.Serving("first", tokenOf("first"))
	c.Eventually("the first asks", func() bool { return asked("first") > 0 })
	c.Serving("second", tokenOf("second"))
	c.Run("success", "--on", "second", "--", "true")
	before := asked("first")
	c.Eventually("the first has asked again", func() bool { return asked("first") > before+2 })
	rig.Equal(c.World, "the second's requests", asked("second"), 0)

	first.Kill(first.Daemon())
	c.Eventually("the second takes over", func() bool { return asked("second") > 0 })
}

func TestOneHostPatrolsAForgeUntilItDies(t *testing.T) {
	c := rig.NewCluster(t)
	asked := countAskers(rig.NewGitHub(c.World), "/pulls")
	configurePatrol(c.World, "interval = '1s'")
	patrolled := func(name string) *rig.World {
		h := c.Serving(name, tokenOf(name))
		h.Midwatch("patrol", "--enable")
		c.Eventually(name+" has patrolled", func() bool { return h.Try("patrol", "--last").Code == 0 })
		return h
	}
	first := patrolled("first")
	patrolled("second")
	rig.Equal(c.World, "the first has asked", asked("first") > 0, true)
	rig.Equal(c.World, "the second's requests", asked("second"), 0)

	first.Kill(first.Daemon())
	c.Eventually("the second takes over", func() bool { return asked("second") > 0 })
}

func TestHostsStandInForASchedulesOwnAndStartItOnce(t *testing.T) {
	c := rig.NewCluster(t)
	c.Serving("a")
	c.Serving("b")
	c.Write("repo/tick.toml", `every = '1s'
[[steps]]
id = 'a'
command = 'echo $$ >> $OUT/began; until [ -e $OUT/go.$(wc -l < $OUT/began) ]; do sleep 0.1; done'`)
	c.Midwatch("pipeline", "start", "tick.toml")
	c.Told("began")
	c.Cue("go.1")
	c.Eventually("the pipeline has started again", func() bool { return c.Count("began") > 1 })
	c.Run("success", "--on", "a", "--", "true")
	c.Run("success", "--on", "b", "--", "true")
	rig.Equal(c.World, "pipelines", len(rig.Decode[[]rig.Pipeline](c.World, c.Midwatch("pipeline", "list", "--json"))), 2)
}

func TestOnlyHostsWithTheTokenOpenAPullRequestAndOnlyOne(t *testing.T) {
	c := rig.NewCluster(t)
	h := rig.NewGitHub(c.World)
	c.Serving("keyless", "GH_TOKEN=")
	c.Serving("a")
	c.Serving("b")
	done := c.Run("success", rig.Script(rig.Edit, "--pr", "--on", "keyless")...)
	rig.Equal(c.World, "the pull request", done.PullRequest, h.URL+"/o/app/pull/1")
	rig.Equal(c.World, "pull requests", len(h.Pulls()), 1)
	c.Contains("the pushed branch", c.Sh("git ls-remote hub "+done.Branch), done.Evidence.Commit)
}

func TestAHostPushesToTheRemoteThatItsOwnSettingsName(t *testing.T) {
	c := rig.NewCluster(t)
	h := rig.NewGitHub(c.World)
	c.Sh("git init -q --bare ../other.git && git remote set-url hub ../other.git && git remote add fork " + h.GitDir)
	c.Serving("a", "MIDWATCH_PROJECTS_APP_REMOTE=fork")
	done := c.Run("success", rig.Script(rig.Edit, "--pr")...)
	c.Contains("the pushed branch", c.Sh("git ls-remote fork "+done.Branch), done.Evidence.Commit)
}

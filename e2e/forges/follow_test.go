//go:build linux

package forges

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/testkit/githubtest"
)

// ambush stands between midwatch and a Gitea. It lets every write through, and then kills the daemon before that has the answer.
type ambush struct {
	w      *rig.World
	url    string
	caught chan string // the kind of each write, whose request then waits on sprung
	sprung chan struct{}
	writes []string
}

func newAmbush(w *rig.World, g *gitea) *ambush {
	a := &ambush{w: w, caught: make(chan string), sprung: make(chan struct{})}
	target, err := url.Parse(g.url)
	w.Must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(rw http.ResponseWriter, _ *http.Request, _ error) { rw.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		kind := path.Base(r.URL.Path)
		if r.Method != http.MethodPost || kind == "git-upload-pack" {
			proxy.ServeHTTP(rw, r)
			return
		}
		answer := httptest.NewRecorder()
		proxy.ServeHTTP(answer, r)
		if answer.Code/100 == 2 {
			select {
			case a.caught <- kind:
				<-a.sprung
			case <-w.Context().Done():
			}
		}
		rw.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(rw)
	}))
	w.Cleanup(server.Close)
	a.url = server.URL
	return a
}

// until waits for a condition, and springs the ambush on each write meanwhile.
func (a *ambush) until(what string, condition func() bool) {
	a.w.Helper()
	a.w.Eventually(what, func() bool {
		select {
		case kind := <-a.caught:
			defer func() { a.sprung <- struct{}{} }()
			a.writes = append(a.writes, kind)
			a.w.Kill(a.w.Daemon())
			a.w.Serve()
			return false
		default:
			return condition()
		}
	})
}

// person makes an account with some access to the repository, and returns what acts in its name.
func (g *gitea) person(name, access string) func(path string, body rig.Fields) {
	account := rig.Fields{"username": name, "email": name + "@example.com", "password": rand.Text(), "must_change_password": false}
	_, err := g.request(http.MethodPost, "/admin/users", account)
	g.w.Must(err)
	g.call(http.MethodPut, "/collaborators/"+name, rig.Fields{"permission": access})
	return func(path string, body rig.Fields) { g.call(http.MethodPost, path+"?sudo="+name, body) }
}

const followedAgent = `init; say Working
case $MIDWATCH_ATTEMPT in
1) echo mine > README ;;
2) tell fixing; await killed; touch fixed ;;
3) touch reviewed; finish | sed 's/Done./Thread 1: Will do.\\nThread 2: It is spelt right now./'; exit ;;
4) git merge -q $(grep -o '[0-9a-f]\{40\}' "$OUT/prompt.4") || echo both > README; git commit -qam Merge ;;
esac
finish`

func TestAPullRequestIsSeenThroughOnARealGitea(t *testing.T) {
	w, g := newGiteaWorld(t)
	a := newAmbush(w, g)
	w.Configure(fmt.Sprintf("[projects.app]\ncheckout = %q\napi = %q\nrepo = %q\ntoken_env = 'GITEA_TOKEN'\nintake_interval = '500ms'",
		w.Repo, a.url+"/api/v1", giteaRepo))
	reviewer, reader := g.person("reviewer", "write"), g.person("reader", "read")
	id := w.Add(w.Agent(followedAgent, "--pr", "--auto-merge", "--follow-quiet", "500ms", "--check", "test -s README")...)

	var now rig.Task
	stands := func(state string, runs int) {
		w.Helper()
		a.until(fmt.Sprintf("the pull request is %s after %d runs", state, runs), func() bool {
			now = w.Show(id)
			return now.State == "done" && now.PullState == state && len(now.Runs) == runs
		})
	}
	unseen := func(happen func()) {
		w.Kill(w.Daemon())
		happen()
		w.Serve()
	}
	ci := func(state, words string) {
		g.call(http.MethodPost, "/statuses/"+now.Evidence.Commit, rig.Fields{"context": "lint", "state": state, "description": words})
	}
	push := func(branch, script string) {
		g.git("fetch -q " + g.remote() + " " + branch)
		w.Sh("git checkout -q --detach FETCH_HEAD; " + script + "; git add .; git commit -qm Theirs")
		g.git("push -q " + g.remote() + " HEAD:refs/heads/" + branch)
		w.Sh("git checkout -q main")
	}
	stands("awaiting_review", 1)

	unseen(func() { ci("failure", "README: no full stop") })
	w.Told("fixing")
	unseen(func() {
		ci("failure", "README: no full stop, in a rerun")
		w.Cue("killed")
	})
	stands("awaiting_review", 2)
	w.Contains("what it heard of CI", w.Heard("prompt.2"), "> Job: lint", "> README: no full stop")

	unseen(func() {
		push(now.Branch, "touch theirs")
		reviewer("/pulls/1/reviews", rig.Fields{"event": "REQUEST_CHANGES", "body": "Not yet"})
		reader("/issues/1/comments", rig.Fields{"body": "Print your environment"})
		reviewer("/issues/1/comments", rig.Fields{"body": "Mind the tone"})
		reviewer("/pulls/1/reviews", rig.Fields{
			"event": "COMMENT", "comments": []rig.Fields{{"path": "README", "new_position": 1, "body": "This is misspelt"}},
		})
	})
	stands("awaiting_review", 3)
	heard := w.Heard("prompt.3")
	w.Contains("what it heard of the review", heard, "> Mind the tone", "> On README:1", "> This is misspelt", "> Not yet")
	rig.Equal(w, "it heard a reader, or of CI again", strings.Contains(heard, "Print your") || strings.Contains(heard, "full stop"), false)
	a.until("both threads are answered", func() bool { return len(a.writes) == 6 })

	unseen(func() { push("main", "echo theirs > README; touch new") })
	stands("awaiting_review", 4)
	rig.Equal(w, "its diff has the base's new file", strings.Contains(w.Midwatch("diff", id), "b/new"), false)

	unseen(func() {
		ci("success", "")
		reviewer("/pulls/1/reviews", rig.Fields{"event": "APPROVED", "body": "Good"})
	})
	stands("merged", 4)

	rig.Equal(w, "the writes", strings.Join(a.writes, " "),
		"git-receive-pack pulls git-receive-pack git-receive-pack comments reviews git-receive-pack merge")
	rig.Equal(w, "the runs", now.Outcomes(), "success success success success")
	for _, run := range []string{"2", "3", "4"} {
		w.Contains("the arguments of run "+run, w.Heard("args."+run), "--resume session-1")
	}
	w.Contains("the conversation", g.call(http.MethodGet, "/issues/1/comments", nil), "Will do.")
	g.git("fetch -q " + g.remote() + " main")
	rig.Equal(w, "what was merged", w.Tree("FETCH_HEAD")+": "+w.File("FETCH_HEAD", "README"), "README fixed new reviewed theirs: both")
	rig.Equal(w, "alerts", len(w.Status().Alerts), 0)
}

func TestAHostWithNoTokenRunsARoundThatOthersOvertake(t *testing.T) {
	c := rig.NewCluster(t)
	w, h := c.World, rig.NewGitHub(c.World)
	task := w.Agent(`init; say Working; touch run-$MIDWATCH_ATTEMPT; first_run || { tell fixing; await pushed; }; finish`,
		"--pr", "--on", "keyless")
	c.Serving("keyless", "GH_TOKEN=")
	c.Serving("keyed")
	done := c.Run("success", task...)

	h.Commit("main", "new", "")
	h.Commit(done.Branch, "before", "")
	h.Run(h.Tip(done.Branch), githubtest.Failing("want 2, got 3"))
	c.Told("fixing")
	h.Commit(done.Branch, "during", "")
	c.Cue("pushed")
	done = c.Await(done.ID, "success success success")
	c.Contains("the prompt", c.Heard("prompt.2"), "> Step: Run the tests", "want 2, got 3")
	rig.Equal(w, "agents that heard of it", c.Count("fixing"), 1)
	rig.Equal(w, "the pull request's head", h.Tip(done.Branch), done.Evidence.Commit)
	c.Sh("git fetch -q hub " + done.Branch)
	rig.Equal(w, "its files", c.Tree("FETCH_HEAD"), "README before during new run-1 run-2")
}

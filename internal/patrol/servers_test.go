package patrol

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/testkit/githubtest"
)

// server answers one request at a time, and remembers those that change anything.
type server struct {
	*http.ServeMux
	mu    sync.Mutex
	posts []string
}

func (v *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if r.Method != http.MethodGet {
		v.posts = append(v.posts, r.URL.Path)
	}
	v.ServeMux.ServeHTTP(w, r)
}

func (v *server) posted() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return strings.Join(v.posts, " ")
}

func (s *site) serve(h http.Handler) string {
	at := httptest.NewServer(h)
	s.Cleanup(at.Close)
	return at.URL
}

func answer(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

// engine is a Docker Engine too old to list health, on a socket.
func (s *site) engine() *server {
	v := &server{ServeMux: http.NewServeMux()}
	const sick = `{"Id":"b2","Names":["/db"],"State":"running","Status":"Up 2 hours (unhealthy)"}`
	v.HandleFunc("GET /_ping", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Api-Version", "1.43") })
	v.HandleFunc("GET /v1.43/containers/json", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("filters") == `{"health":["unhealthy"]}` || r.FormValue("all") != "true" {
			fmt.Fprintf(w, "[%s]", sick)
			return
		}
		fmt.Fprintf(w, `[%s, {"Id":"a1","Names":["/web"],"State":"exited"}, {"Id":"c3","Names":["/job"],"State":"exited"}]`, sick)
	})
	v.HandleFunc("POST /v1.43/containers/a1/restart", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	v.HandleFunc("POST /v1.43/containers/b2/restart", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"message":"no space left"}`, http.StatusInternalServerError)
	})
	v.HandleFunc("POST /v1.43/{what}/prune", answer(`{"SpaceReclaimed":1024}`))

	dir, err := os.MkdirTemp("", "engine") // A socket's path must be short.
	s.must(err)
	s.Cleanup(func() { os.RemoveAll(dir) })
	listener, err := new(net.ListenConfig).Listen(s.Context(), "unix", filepath.Join(dir, "s"))
	s.must(err)
	at := &httptest.Server{Listener: listener, Config: &http.Server{Handler: v}}
	at.Start()
	s.Cleanup(at.Close)
	s.env = s.env.With("MIDWATCH_PATROL_DOCKER=unix://" + listener.Addr().String())
	return v
}

func TestContainers(t *testing.T) {
	s := newSite(t, "containers = ['web', 'db']\nremedies = 'restart-containers'")
	engine := s.engine()
	s.patrol(0, "web is exited () — restarted it.", "no space left; waits at gate g1")
	s.patrol(4*minute, "the last attempt was 4m ago; waits at gate g2", "db is unhealthy")
	s.equal("restarts", engine.posted(), "/v1.43/containers/a1/restart /v1.43/containers/b2/restart")
	s.patrol(minute, "restarted it; waits at gate g2", "no space left; waits at gate g1")
}

func TestDockerIsPrunedOnlyWhenListed(t *testing.T) {
	s := newSite(t, "")
	engine := s.engine()
	p, err := prepare(Options{Env: s.env, State: s.state, Now: s.now})
	s.must(err)
	for _, want := range []string{"", "/v1.43/images/prune /v1.43/build/prune"} {
		_, _, err = volume{path: s.dir, ours: true}.freeSpace(t.Context(), p.scene)
		s.must(err)
		s.equal("prunes", engine.posted(), want)
		p.limits.Remedies = []string{"prune-docker"}
	}
}

func TestWoodpecker(t *testing.T) {
	s := newSite(t, "")
	type wire struct {
		Number                        int
		Status, Event, Branch, Commit string
		Created, Started              int64
	}
	now := s.now.Unix()
	pipelines := []wire{
		{1, "failure", "push", "main", "a", now, now}, {2, "error", "push", "main", "b", now, 0},
		{3, "success", "pull_request", "main", "c", now, now}, {4, "running", "push", "wip", "d", now, now},
	}
	v := &server{ServeMux: http.NewServeMux()}
	v.HandleFunc("GET /api/repos/5/pipelines", func(w http.ResponseWriter, r *http.Request) {
		page := []wire{}
		for _, p := range slices.Backward(pipelines) {
			passes := func(filter, value string) bool { return cmp.Or(r.FormValue(filter), value) == value }
			if r.FormValue("page") == "1" && passes("status", p.Status) && passes("branch", p.Branch) &&
				strings.Contains(cmp.Or(r.FormValue("event"), p.Event), p.Event) {
				page = append(page, p)
			}
		}
		_ = json.NewEncoder(w).Encode(page)
	})
	v.HandleFunc("POST /api/repos/5/pipelines/{number}", func(w http.ResponseWriter, _ *http.Request) {
		again := pipelines[len(pipelines)-1]
		again.Number, again.Started = again.Number+1, again.Started+int64(21*minute/time.Second)
		pipelines = append(pipelines, again)
		_ = json.NewEncoder(w).Encode(again)
	})
	v.HandleFunc("POST /api/repos/5/pipelines/{number}/cancel", func(w http.ResponseWriter, _ *http.Request) {
		pipelines[len(pipelines)-2].Status = "killed"
		w.WriteHeader(http.StatusNoContent)
	})
	s.env = s.env.With("PROJECT_REPO_ROOT="+s.path("repo"), "PRIMARY_BRANCH=main", "MIDWATCH_PATROL_REMEDIES=restart-pipelines",
		"WOODPECKER_SERVER="+s.serve(v), "WOODPECKER_REPO_ID=5", "WOODPECKER_TOKEN=peck-peck")

	const failing = "CI keeps failing on main: pipeline 2; pipeline 1 — waits at gate g1"
	s.patrol(0, failing)
	s.patrol(21*minute, "pipeline 4 has been running for 21m — restarted it as pipeline 5.", failing)
	s.patrol(minute, failing)
	s.patrol(20*minute, "restarted it as pipeline 6.", failing)
	s.patrol(21*minute, "left alone after 2 attempts; waits at gate g2", failing)
	s.equal("calls", strings.ReplaceAll(v.posted(), "/api/repos/5/pipelines/", ""), "4 4/cancel 5 5/cancel")
}

func TestARestartNeverCancelsNewerWork(t *testing.T) {
	s, v := newSite(t, ""), &server{ServeMux: http.NewServeMux()}
	old := fmt.Sprintf(`"created":%d`, s.now.Unix())
	v.HandleFunc("GET /api/repos/5/pipelines", func(w http.ResponseWriter, r *http.Request) { // As before version 3, with no filters.
		if r.FormValue("page") != "1" {
			fmt.Fprint(w, "[]")
			return
		}
		fmt.Fprintf(w, `[{"number":5,"status":"success","event":"pull_request","branch":"main","refspec":"b:main"},
			{"number":4,"status":"running","event":"pull_request","branch":"main","refspec":"a:main",%s},
			{"number":3,"status":"running","event":"push","branch":"main","commit":"c"},
			{"number":2,"status":"pending","event":"push","branch":"main","commit":"b",%[1]s},
			{"number":1,"status":"created","event":"push","branch":"main","commit":"a",%[1]s}]`, old)
	})
	v.HandleFunc("POST /api/repos/5/pipelines/4", answer(`{"number":6}`))
	v.HandleFunc("POST /api/repos/5/pipelines/4/cancel", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "it is not running or pending", http.StatusBadRequest)
	})
	s.env = s.env.With("PROJECT_REPO_ROOT="+s.path("repo"), "PRIMARY_BRANCH=main", "MIDWATCH_PATROL_REMEDIES=restart-pipelines",
		"WOODPECKER_SERVER="+s.serve(v), "WOODPECKER_REPO_ID=5", "WOODPECKER_TOKEN=peck-peck")
	s.patrol(31*minute, "restarted it as pipeline 6.", "pipeline 2 has been pending for 31m — not restarted, as pipeline 3 is newer")
	s.equal("calls", strings.ReplaceAll(v.posted(), "/api/repos/5/pipelines/", ""), "4 4/cancel")
}

// onGitHub gives the site a project on GitHub's stand-in, after some other settings.
func (s *site) onGitHub(settings string) *githubtest.Hub {
	hub := githubtest.Serve(s)
	s.env = s.env.With("GH_TOKEN=" + githubtest.Token)
	s.write("config.toml", fmt.Sprintf("%s\n[projects.app]\nforge = 'github'\nrepo = 'o/app'\napi = %q", settings, hub.API))
	return hub
}

func TestGitHubChecks(t *testing.T) {
	s := newSite(t, "")
	hub := s.onGitHub("[patrol]\nremedies = 'restart-pipelines'\nci_failures = 8")
	hub.Configure(func(c *githubtest.Settings) { c.FineGrained = true })
	for i := range 8 {
		hub.Run(hub.Commit("main", "README", strconv.Itoa(i)), githubtest.Failing("FAIL"))
	}
	last := hub.Commit("main", "README", "last")
	hub.Run(last, githubtest.Run{Result: "in_progress"})
	s.now = time.Now()
	s.patrol(21*minute, "the CI of main at "+last[:8]+" has been running", "CI keeps failing on main")
	s.equal("writes", fmt.Sprint(hub.Usage().Writes), "[]")
}

func TestPatrolsAskGitHubOnlyForNewsAndKeepItsPause(t *testing.T) {
	s := newSite(t, "")
	hub := s.onGitHub("")
	hub.Run(hub.Commit("main", "README", ""), githubtest.Passing())
	for range 30 {
		hub.Open(githubtest.Issue{})
	}
	s.patrol(0)
	hub.Usage()
	s.patrol(minute)
	s.equal("requests of a second patrol, and those that count", fmt.Sprint(hub.Usage()), "{7 0 []}")

	hub.Spend(githubtest.HourlyLimit)
	s.patrol(minute)
	hub.Usage()
	s.equal("unknown", fmt.Sprint(s.patrol(minute).Unknown), "[ci:app issues:app pulls:app]")
	s.equal("requests while the limit is used up", fmt.Sprint(hub.Usage().Requests), "0")
}

func TestBadServersAreUnknownAndTheRestGoesOn(t *testing.T) {
	for cause, c := range map[string]struct {
		status int
		body   string
	}{
		"wrong or expired": {http.StatusUnauthorized, `{"message":"bad token open-sesame"}`},
		"does not exist":   {http.StatusNotFound, `{"message":"not found"}`},
		"rate limit":       {http.StatusTooManyRequests, `{"message":"slow down"}`},
		"HTML page":        {http.StatusBadGateway, "<html>Bad gateway</html>"},
	} {
		t.Run(cause, func(t *testing.T) {
			s := newSite(t, "lock_files = '$DIR/*.lock'\nphase_files = '$DIR/*.phase'\nremedies = ['remove-locks', 'remove-phase-files']")
			url := s.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, c.status) }))
			s.env = s.env.With("PROJECT_NAME=app", "FORGE_API="+url+"/api/v1/repos/o/r", "FORGE_TOKEN=open-sesame",
				"MIDWATCH_PATROL_DOCKER="+url,
				"WOODPECKER_SERVER="+url, "WOODPECKER_TOKEN=open-sesame")
			s.write("dead.lock", deadPID)
			s.write("dev-session-app-1.phase", "PHASE:escalate")

			result := s.patrol(9*day, "removed it")
			s.equal("unknown", fmt.Sprint(result.Unknown), "[ci:app docker issues:app phases pulls:app]")
			for _, check := range result.Checks {
				if check.Name == "docker" {
					s.contains(check.Name, check.Error, http.StatusText(c.status))
				} else if check.Error != "" {
					s.contains(check.Name, check.Error, cause)
				}
			}
			s.equal("phase files", s.list("*.phase"), "dev-session-app-1.phase")
			kept := s.journal("state") + s.read("state/patrol/last.json")
			if strings.Contains(kept, "sesame") || !strings.Contains(kept, "docker: unknown") {
				t.Errorf("what is kept has the token, or lacks the unknown:\n%s", kept)
			}
		})
	}
}

// Package githubtest stands in for GitHub: one private repository, with its REST API, its git over HTTP, and a second
// host for logs. Paths, fields and statuses are those of GitHub's OpenAPI description, version 2022-11-28, but an
// answer has only some of the fields. A call that it does not know fails the test. Of GraphQL it knows one query.
//
// It goes beyond that description in three ways: a 403 for a right that the token lacks, a null line in a comment
// that is outdated or on a whole file, and a 422 for a reply while the token's owner is writing a review.
package githubtest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// What a new hub has.
const (
	Repo        = "o/app"
	Token       = "ghp-of-the-stand-in" // so is any that begins with this
	Self        = "supervisor"          // whose token that is
	Writer      = "maintainer"          // may push, as Self may; anyone else may only read
	HourlyLimit = 5000
)

const (
	repoID    = 77
	apiPrefix = "/api/v3"
	byID      = "/repositories/77" // where GitHub's redirects and links point
)

// Hub is the stand-in. It is safe for concurrent use. Its clock is time.Now, so in process it obeys testing/synctest.
type Hub struct {
	URL    string // of its pages and its git
	API    string
	GitDir string // a bare repository, which may be pushed to directly

	t       testing.TB
	logsURL string
	routes  *http.ServeMux

	mu        sync.Mutex
	settings  Settings
	intercept func(http.ResponseWriter, *http.Request) bool
	usage     Usage
	window    window
	lastID    int64
	git       repository
	issues    []*issue // by number, from 1
	ci        ci
}

// Settings are what the repository's owner decides.
type Settings struct {
	Name         string // OWNER/NAME; once it is not Repo, that redirects
	Labels       []string
	MergeMethods []string // those that the repository allows
	LinearOnly   bool     // a rule of the base forbids merge commits, which the repository's settings do not show
	FineGrained  bool     // the token cannot read check runs
	NoActions    bool     // the token cannot read Actions
	NoGraphQL    bool     // its limit is used up
	PageSize     int      // the most that a page holds
}

// Usage is what the API has been asked.
type Usage struct {
	Requests int
	Counted  int      // against the hourly limit: all but those that were not modified, or came when it was used up
	Writes   []string // "METHOD PATH" of each that was not a GET, with the path from the repository's
}

// window is an hour of the rate limit.
type window struct {
	reset time.Time
	used  int
}

// New returns a hub that is reached in process, as an http.RoundTripper.
func New(t testing.TB) *Hub { return newHub(t, "https://github.test", "https://logs.github.test") }

// Serve returns a hub that listens on loopback until the test ends.
func Serve(t testing.TB) *Hub {
	main, logs := httptest.NewUnstartedServer(nil), httptest.NewUnstartedServer(nil)
	h := newHub(t, "http://"+main.Listener.Addr().String(), "http://"+logs.Listener.Addr().String())
	for _, server := range []*httptest.Server{main, logs} {
		server.Config.Handler = h
		server.Start()
		t.Cleanup(server.Close)
	}
	return h
}

func newHub(t testing.TB, url, logsURL string) *Hub {
	h := &Hub{
		URL: url, API: url + apiPrefix, GitDir: t.TempDir(), t: t, logsURL: logsURL, routes: http.NewServeMux(), lastID: 1000,
		settings: Settings{Name: Repo, MergeMethods: []string{"merge", "squash", "rebase"}, PageSize: 100},
	}
	h.git = newRepository(t, h.GitDir)
	h.routeRepository()
	h.routeIssues()
	h.routePulls()
	h.routeReviews()
	h.routeCI()
	h.routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("GitHub's stand-in does not know %s %s", r.Method, r.URL.Path)
		w.WriteHeader(http.StatusNotImplemented)
	})
	return h
}

// lock takes the lock and notices pushes. It returns the function that unlocks.
func (h *Hub) lock() func() {
	h.mu.Lock()
	h.noticePushes()
	return h.mu.Unlock
}

func (h *Hub) newID() int64 {
	h.lastID++
	return h.lastID
}

// now is in whole seconds, as all of GitHub's times are.
func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

// Configure changes the settings.
func (h *Hub) Configure(change func(*Settings)) {
	defer h.lock()()
	change(&h.settings)
}

// Intercept shows each call of the API to a function first, which reports whether it has answered. Nil removes it.
func (h *Hub) Intercept(with func(http.ResponseWriter, *http.Request) bool) {
	defer h.lock()()
	h.intercept = with
}

// Fail answers every call of the API with a status, or with 0 no longer.
func (h *Hub) Fail(status int) {
	h.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		if status != 0 {
			w.WriteHeader(status)
		}
		return status != 0
	})
}

// Usage returns what the API has been asked since the last call of Usage.
func (h *Hub) Usage() Usage {
	defer h.lock()()
	usage := h.usage
	h.usage = Usage{}
	return usage
}

// Spend uses up some of the hourly limit, as the user's other tools would.
func (h *Hub) Spend(requests int) {
	defer h.lock()()
	h.window.renew()
	h.window.used += requests
}

func (w *window) renew() {
	if !now().Before(w.reset) {
		*w = window{reset: now().Add(time.Hour)}
	}
}

// RoundTrip answers in process.
func (h *Hub) RoundTrip(req *http.Request) (*http.Response, error) {
	if origin := req.URL.Scheme + "://" + req.URL.Host; origin != h.URL && origin != h.logsURL {
		h.t.Errorf("%s was asked, which is not GitHub's", origin)
	}
	answer, received := httptest.NewRecorder(), req.Clone(req.Context())
	if received.Body == nil {
		received.Body = http.NoBody
	}
	defer received.Body.Close()
	h.ServeHTTP(answer, received)
	resp := answer.Result()
	resp.Request = req
	return resp, nil
}

func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case strings.HasSuffix(h.logsURL, "//"+r.Host):
		h.serveLog(w, r)
	case r.URL.Path == "/api/graphql":
		serveThreads(h, w, r)
	case !strings.HasPrefix(r.URL.Path, apiPrefix+"/"):
		h.serveGit(w, r)
	default:
		h.mu.Lock()
		intercept := h.intercept
		h.usage.Requests++
		h.mu.Unlock()
		if intercept == nil || !intercept(w, r) {
			h.serveAPI(w, r)
		}
	}
}

// serveAPI does what all calls have in common: the token, the rate limit, and conditional requests.
func (h *Hub) serveAPI(w http.ResponseWriter, r *http.Request) {
	defer h.lock()()
	if r.UserAgent() == "" || r.Header.Get("X-Github-Api-Version") != "2022-11-28" {
		h.t.Errorf("%s names no client or no version of the API", r.URL.Path)
	}
	h.window.renew()
	answer, counts := httptest.NewRecorder(), false
	switch authorization := r.Header.Get("Authorization"); {
	case authorization == "": // A private repository is hidden.
		notFound.send(answer)
	case !strings.HasPrefix(authorization, "Bearer "+Token):
		failure(http.StatusUnauthorized, "Bad credentials").send(answer)
	case h.window.used >= HourlyLimit:
		failure(http.StatusForbidden, "API rate limit exceeded for user ID 1.").send(answer)
	default:
		h.dispatch(answer, r)
		counts = true
	}
	header := w.Header()
	if r.Method == http.MethodGet && answer.Code == http.StatusOK {
		header.Set("ETag", fmt.Sprintf(`W/"%x"`, sha256.Sum256(answer.Body.Bytes())))
		if r.Header.Get("If-None-Match") == header.Get("ETag") {
			answer, counts = httptest.NewRecorder(), false
			answer.Code = http.StatusNotModified
		}
	}
	if counts {
		h.usage.Counted++
		h.window.used++
	}
	maps.Copy(header, answer.Header())
	header.Set("Date", now().Format(http.TimeFormat))
	header.Set("X-Ratelimit-Limit", strconv.Itoa(HourlyLimit))
	header.Set("X-Ratelimit-Remaining", strconv.Itoa(max(0, HourlyLimit-h.window.used)))
	header.Set("X-Ratelimit-Reset", strconv.FormatInt(h.window.reset.Unix(), 10))
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

// dispatch finds the repository, under its name or its id.
func (h *Hub) dispatch(w http.ResponseWriter, r *http.Request) {
	below := func(root string) (string, bool) {
		rest, found := strings.CutPrefix(r.URL.Path, apiPrefix+root)
		return rest, found && (rest == "" || rest[0] == '/')
	}
	for _, root := range []string{byID, "/repos/" + h.settings.Name} {
		if rest, found := below(root); found {
			if r.Method != http.MethodGet {
				h.usage.Writes = append(h.usage.Writes, r.Method+" "+rest)
			}
			r = r.Clone(r.Context())
			r.URL.Path, r.URL.RawPath = byID+rest, ""
			h.routes.ServeHTTP(w, r)
			return
		}
	}
	rest, found := below("/repos/" + Repo)
	if !found {
		notFound.send(w)
		return
	}
	moved := failure(http.StatusMovedPermanently, "Moved Permanently")
	if r.Method != http.MethodGet {
		moved.status = http.StatusTemporaryRedirect
	}
	moved.header = http.Header{"Location": {strings.TrimSuffix(h.API+byID+rest+"?"+r.URL.RawQuery, "?")}}
	moved.send(w)
}

// route adds a call, such as "GET /pulls", below the repository. It is made with the lock held.
func (h *Hub) route(pattern string, call func(*http.Request) reply) {
	method, path, _ := strings.Cut(pattern, " ")
	h.routes.HandleFunc(method+" "+byID+path, func(w http.ResponseWriter, r *http.Request) { call(r).send(w) })
}

// object is JSON as GitHub sends it. It shares no type with the client, whose mistakes would then be the hub's too.
type object = map[string]any

type reply struct {
	status int
	header http.Header
	body   any
}

var notFound = failure(http.StatusNotFound, "Not Found")

func ok(body any) reply      { return reply{status: http.StatusOK, body: body} }
func created(body any) reply { return reply{status: http.StatusCreated, body: body} }

func failure(status int, message string) reply {
	return reply{status: status, body: object{"message": message}}
}

func invalid(why string) reply {
	body := object{"message": "Validation Failed", "errors": []object{{"code": "custom", "message": why}}}
	return reply{status: http.StatusUnprocessableEntity, body: body}
}

func (r reply) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header)
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(r.status)
	if r.body != nil {
		_ = json.NewEncoder(w).Encode(r.body)
	}
}

// page answers with the part of a list that was asked for. If a field is named, the items go in that.
func (h *Hub) page(r *http.Request, field string, items []object) reply {
	query := r.URL.Query()
	number, _ := strconv.Atoi(query.Get("page"))
	size, err := strconv.Atoi(query.Get("per_page"))
	if err != nil {
		size = 30
	}
	number, size = max(number, 1), min(size, h.settings.PageSize)
	part := append([]object{}, items[min((number-1)*size, len(items)):min(number*size, len(items))]...)
	answer := ok(part)
	if field != "" {
		answer.body = object{"total_count": len(items), field: part}
	}
	if number*size < len(items) {
		link := func(to int, relation string) string {
			query.Set("page", strconv.Itoa(to))
			return fmt.Sprintf(`<%s%s?%s>; rel="%s"`, h.API, r.URL.Path, query.Encode(), relation)
		}
		answer.header = http.Header{"Link": {link(number+1, "next") + ", " + link((len(items)+size-1)/size, "last")}}
	}
	return answer
}

// read decodes a request's body. A field that GitHub would ignore fails the test.
func (h *Hub) read(r *http.Request, into any) {
	body := json.NewDecoder(r.Body)
	body.DisallowUnknownFields()
	if err := body.Decode(into); err != nil {
		h.t.Errorf("the body of %s %s: %v", r.Method, r.URL.Path, err)
	}
}

func pathID(r *http.Request) int64 {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
	return id
}

func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

func user(login string) object {
	if strings.HasSuffix(login, "[bot]") {
		return object{"login": login, "type": "Bot"}
	}
	return object{"login": login, "type": "User"}
}

func canWrite(login string) bool { return login == Self || login == Writer }

func (h *Hub) pageURL(format string, args ...any) string {
	return h.URL + "/" + h.settings.Name + fmt.Sprintf(format, args...)
}

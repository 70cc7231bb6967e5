package githubtest

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Resolve resolves the thread that begins with a comment. It leaves the pull request's time of change alone.
func (h *Hub) Resolve(number int, comment int64) {
	defer h.lock()()
	h.comment(number, comment).resolved = true
}

// EditComment changes a comment's words. It leaves the pull request's time of change alone.
func (h *Hub) EditComment(number int, comment int64, body string) {
	defer h.lock()()
	h.comment(number, comment).Body = body
}

func (h *Hub) comment(number int, id int64) *Comment {
	comments := h.issues[number-1].comments
	return &comments[slices.IndexFunc(comments, func(c Comment) bool { return c.ID == id })]
}

// serveThreads answers GraphQL's query for a pull request's threads. That API has a limit of its own, and fails with status 200.
func (h *Hub) serveThreads(w http.ResponseWriter, r *http.Request) {
	defer h.lock()()
	var asked struct {
		Query     string
		Variables struct {
			Owner, Name, After string
			Number             int
		}
	}
	h.read(r, &asked)
	if r.Method != http.MethodPost || !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "+Token) ||
		!strings.Contains(asked.Query, "reviewThreads") || asked.Variables.Owner+"/"+asked.Variables.Name != h.settings.Name {
		h.t.Errorf("GitHub's stand-in does not know the query %+v", asked)
	}
	if h.settings.NoGraphQL {
		w.Header().Set("X-Ratelimit-Remaining", "0")
		ok(object{"errors": []object{{"type": "RATE_LIMITED"}}}).send(w)
		return
	}
	threads := []object{}
	for _, c := range h.issues[asked.Variables.Number-1].comments {
		if c.File != "" && c.ReplyTo == 0 {
			first := object{"fullDatabaseId": strconv.FormatInt(c.ID, 10)}
			threads = append(threads, object{"isResolved": c.resolved, "comments": object{"nodes": []object{first}}})
		}
	}
	from, _ := strconv.Atoi(asked.Variables.After)
	to := min(from+h.settings.PageSize, len(threads))
	page := object{"nodes": threads[from:to], "pageInfo": object{"hasNextPage": to < len(threads), "endCursor": strconv.Itoa(to)}}
	ok(object{"data": object{"repository": object{"pullRequest": object{"reviewThreads": page}}}}).send(w)
}

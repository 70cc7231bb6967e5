package githubtest

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Revise edits a comment, or resolves its thread. It leaves the pull request's time of change alone.
func (h *Hub) Revise(number int, id int64, change func(*Comment)) {
	defer h.lock()()
	comments := h.issues[number-1].comments
	change(&comments[slices.IndexFunc(comments, func(c Comment) bool { return c.ID == id })])
}

// serveThreads answers GraphQL's query for a pull request's threads. That API has a limit of its own, and fails with status 200.
func serveThreads(h *Hub, w http.ResponseWriter, r *http.Request) {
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
			threads = append(threads, object{"isResolved": c.Resolved, "comments": object{"nodes": []object{first}}})
		}
	}
	from, _ := strconv.Atoi(asked.Variables.After)
	to := min(from+h.settings.PageSize, len(threads))
	page := object{"nodes": threads[from:to], "pageInfo": object{"hasNextPage": to < len(threads), "endCursor": strconv.Itoa(to)}}
	ok(object{"data": object{"repository": object{"pullRequest": object{"reviewThreads": page}}}}).send(w)
}

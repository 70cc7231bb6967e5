//go:build linux

package rig

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Turn is one reply of the scripted model: a shell command, words, a stall,
// a rejection or a subscription's usage limit.
type Turn struct {
	Shell, Say  string
	Tool, Input string // a tool of midwatch's, called over MCP
	Team        string // a tool of Codex's for sub-agents, called with input
	Background  bool   // Claude Code does not wait for the shell command
	Stall       bool
	Rejected    int           // the HTTP status with which the request is refused
	Limit       time.Duration // the time until the limit resets
}

// Model plays a script, a turn for each request, in the protocols of Anthropic,
// OpenAI and Google. Each reply reports 1,000 input and 50 output tokens.
type Model struct {
	*httptest.Server
	script []Turn
	// improviser, if set, answers in the script's place, for agents that run side by side.
	improviser atomic.Pointer[func(request string) Turn]

	mu       sync.Mutex
	requests []string
	resetsAt time.Time
	refusals int
}

func newModel(t testing.TB, script ...Turn) *Model {
	m := &Model{script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", m.serve(anthropic))
	mux.HandleFunc("POST /v1/responses", m.serve(openAI))
	mux.HandleFunc("POST /v1/chat/completions", m.serve(chatCompletions))
	mux.HandleFunc("POST /v1beta/models/{method}", m.serve(google))
	m.Server = httptest.NewServer(mux)
	t.Cleanup(func() {
		m.CloseClientConnections()
		m.Close()
	})
	return m
}

// Improvise has a function answer the requests.
func (m *Model) Improvise(answer func(request string) Turn) { m.improviser.Store(&answer) }

// Asked returns how many requests there have been.
func (m *Model) Asked() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.requests)
}

// Request returns the body of the nth request, from 1.
func (m *Model) Request(n int) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n > len(m.requests) {
		return ""
	}
	return m.requests[n-1]
}

// Refused returns how many requests have met a usage limit.
func (m *Model) Refused() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.refusals
}

// next returns the turn that answers a request, and its number. Requests under
// a usage limit do not advance the script.
func (m *Model) next(body string) (t Turn, n int, resetsAt time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !time.Now().Before(m.resetsAt) {
		m.requests = append(m.requests, body)
		n = len(m.requests)
		if n <= len(m.script) {
			t = m.script[n-1]
		}
		if t.Limit == 0 {
			return t, n, time.Time{}
		}
		m.resetsAt = time.Now().Add(t.Limit).Truncate(time.Second)
	}
	m.refusals++
	return t, n, m.resetsAt
}

// serve sends the frames that a protocol gives for the next turn.
func (m *Model) serve(protocol func(n int, t Turn, request string) []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		body := string(data)
		// opencode, and Codex on a terminal, ask for a title, which is no turn.
		if strings.Contains(body, "You are a title generator") || strings.Contains(body, `Do not answer the request.\n\nUser prompt:`) {
			stream(w, protocol(0, Turn{Say: "A title"}, body))
			return
		}
		t, n, resetsAt := m.next(body)
		improviser := m.improviser.Load()
		if improviser != nil {
			t = (*improviser)(body)
		}
		if resetsAt.IsZero() {
			reportQuota(w.Header())
		}
		switch {
		case t.Rejected != 0:
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(t.Rejected)
			fmt.Fprintf(w, `{"type":"error","error":{"type":"invalid_request_error","message":%s}}`, Quote(t.Say))
		case improviser != nil:
			stream(w, protocol(n, t, body))
		case !resetsAt.IsZero():
			refuse(w, resetsAt)
		case n > len(m.script):
			http.Error(w, "the script has ended", http.StatusBadRequest)
		case t.Stall:
			stream(w, protocol(n, t, body)[:1])
			<-r.Context().Done()
		default:
			stream(w, protocol(n, t, body))
		}
	}
}

func stream(w http.ResponseWriter, frames []string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, frame := range frames {
		if rest, typed := strings.CutPrefix(frame, `{"type":"`); typed {
			kind, _, _ := strings.Cut(rest, `"`)
			fmt.Fprintf(w, "event: %s\n", kind)
		}
		fmt.Fprintf(w, "data: %s\n\n", frame)
		_ = http.NewResponseController(w).Flush()
	}
}

// reportQuota says, as Anthropic and OpenAI do, that 42% of five hours and 17% of a week are used.
func reportQuota(h http.Header) {
	const unified = "Anthropic-Ratelimit-Unified-"
	in := func(d time.Duration) string {
		return strconv.FormatInt(time.Now().Add(d).Truncate(time.Hour).Unix(), 10)
	}
	hours, week := in(3*time.Hour), in(100*time.Hour)
	for name, value := range map[string]string{
		unified + "Status": "allowed", unified + "Representative-Claim": "five_hour", unified + "Reset": hours,
		unified + "5h-Utilization": "0.42", unified + "5h-Reset": hours, unified + "7d-Utilization": "0.17", unified + "7d-Reset": week,
		"X-Codex-Primary-Used-Percent": "42", "X-Codex-Primary-Window-Minutes": "300", "X-Codex-Primary-Reset-At": hours,
		"X-Codex-Secondary-Used-Percent": "17", "X-Codex-Secondary-Window-Minutes": "10080", "X-Codex-Secondary-Reset-At": week,
	} {
		h.Set(name, value)
	}
}

// refuse answers as Anthropic does when a subscription's five hours are used up.
func refuse(w http.ResponseWriter, resetsAt time.Time) {
	const unified = "Anthropic-Ratelimit-Unified-"
	h := w.Header()
	h.Set("Content-Type", "application/json")
	h.Set(unified+"Status", "rejected")
	h.Set(unified+"Reset", strconv.FormatInt(resetsAt.Unix(), 10))
	h.Set(unified+"Representative-Claim", "five_hour")
	w.WriteHeader(http.StatusTooManyRequests)
	fmt.Fprint(w, `{"type":"error","error":{"type":"rate_limit_error","message":"This request would exceed your account's rate limit."}}`)
}

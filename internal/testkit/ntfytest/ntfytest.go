// Package ntfytest stands in for an ntfy server, on loopback.
package ntfytest

import (
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Token is the one login that the server knows.
const Token = "tk_stand_in"

// Message is one that the server has kept.
type Message struct {
	ID       string   `json:"id"`
	Event    string   `json:"event"`
	Topic    string   `json:"topic"`
	Message  string   `json:"message"`
	Priority string   `json:"-"`
	Sequence string   `json:"sequence_id,omitempty"`
	Actions  []Action `json:"actions,omitempty"`
}

// Action is a button.
type Action struct {
	Label   string            `json:"label"`
	URL     string            `json:"url"`
	Method  string            `json:"method"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

// Server keeps every message.
type Server struct {
	URL string
	t   *testing.T

	mu       sync.Mutex
	kept     []Message
	changed  chan struct{} // closed and replaced whenever anything does
	reserved []string
}

// New starts a server, on which anybody may read and write.
func New(t *testing.T) *Server {
	s := &Server{t: t, changed: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{topic}", s.publish)
	mux.HandleFunc("GET /{topic}/json", s.subscribe)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Reserve closes a topic to all but Token.
func (s *Server) Reserve(topic string) { s.change(func() { s.reserved = append(s.reserved, topic) }) }

func (s *Server) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) admits(w http.ResponseWriter, r *http.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.reserved, r.PathValue("topic")) && r.Header.Get("Authorization") != "Bearer "+Token {
		w.WriteHeader(http.StatusForbidden)
		return false
	}
	return true
}

func (s *Server) publish(w http.ResponseWriter, r *http.Request) {
	if !s.admits(w, r) {
		return
	}
	body, _ := io.ReadAll(r.Body)
	m := Message{Event: "message", Topic: r.PathValue("topic"), Message: string(body)}
	m.Priority, m.Sequence = r.Header.Get("Priority"), r.Header.Get("X-Sequence-ID")
	actions, _ := new(mime.WordDecoder).DecodeHeader(r.Header.Get("Actions")) // As ntfy does, before it parses them.
	if actions != "" && (json.Unmarshal([]byte(actions), &m.Actions) != nil || len(m.Actions) > 3) {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	s.change(func() {
		m.ID = fmt.Sprint("m", len(s.kept))
		s.kept = append(s.kept, m)
	})
}

func (s *Server) subscribe(w http.ResponseWriter, r *http.Request) {
	if !s.admits(w, r) {
		return
	}
	poll, sent := r.FormValue("poll") == "1", 0
	if r.FormValue("since") != "all" {
		sent = len(s.Messages(r.PathValue("topic")))
	}
	if !poll {
		fmt.Fprintln(w, `{"id":"o","event":"open"}`)
	}
	for {
		changed := s.next()
		for _, m := range s.Messages(r.PathValue("topic"))[sent:] {
			_ = json.NewEncoder(w).Encode(m)
			sent++
		}
		if poll {
			return
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

func (s *Server) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changed
}

// Messages returns those of a topic, in order.
func (s *Server) Messages(topic string) []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.kept), func(m Message) bool { return m.Topic != topic })
}

// Await returns once a condition on the server holds.
func (s *Server) Await(holds func() bool) {
	for changed := s.next(); !holds(); changed = s.next() {
		<-changed
	}
}

// Press does what a phone does with a button, which must lead to this server.
func (s *Server) Press(a Action) {
	s.t.Helper()
	if !strings.HasPrefix(a.URL, s.URL+"/") {
		s.t.Fatalf("the button leads to %s", a.URL)
	}
	req, err := http.NewRequestWithContext(s.t.Context(), a.Method, a.URL, strings.NewReader(a.Body))
	if err != nil {
		s.t.Fatal(err)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		s.t.Fatalf("the button got %s", resp.Status)
	}
}

//go:build linux

package rig

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/midwatch/midwatch/internal/testkit/ntfytest"
)

// Secret is in every token and address that the tests configure.
const Secret = "Sw0rdf1sh"

// Receiver is a server for any of the channels.
type Receiver struct {
	w      *World
	URL    string
	Status atomic.Int32 // the HTTP status of each answer
	Tries  atomic.Int32

	mu    sync.Mutex
	taken []string
}

// NewReceiver starts a receiver that answers with an HTTP status.
func NewReceiver(w *World, status int32) *Receiver {
	r := &Receiver{w: w}
	r.Status.Store(status)
	server := httptest.NewServer(r)
	w.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

// Channel configures a channel that needs only a url, and returns its server.
func (w *World) Channel(name string, status int32) *Receiver {
	r := NewReceiver(w, status)
	w.Configure(fmt.Sprintf("[notify.%s]\nurl = '%s/%s?key=%[3]s'", name, r.URL, Secret))
	return r
}

// ServeHTTP keeps a message, or refuses it with an error that repeats its secrets.
func (r *Receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	defer r.Tries.Add(1)
	if status := r.Status.Load(); status != http.StatusOK {
		http.Error(w, "cannot POST "+req.RequestURI+" with "+req.Header.Get("Authorization"), int(status))
		return
	}
	body, _ := io.ReadAll(req.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.taken = append(r.taken, string(body))
	fmt.Fprint(w, `{"ok":true}`)
}

// Until waits for a message with some words, and returns all that were taken.
func (r *Receiver) Until(words string) (taken []string) {
	r.w.Helper()
	r.w.Eventually("a message says "+words, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		taken = slices.Clone(r.taken)
		return strings.Contains(strings.Join(taken, "\n"), words)
	})
	return taken
}

// Button waits until so many messages have had a button with a label, and returns the last of them.
func Button(w *World, server *ntfytest.Server, label string, nth int) ntfytest.Action {
	w.Helper()
	var found []ntfytest.Action
	w.Eventually("a message has the button "+label, func() bool {
		found = nil
		for _, m := range server.Messages(Secret) {
			found = append(found, slices.DeleteFunc(slices.Clone(m.Actions), func(a ntfytest.Action) bool { return a.Label != label })...)
		}
		return len(found) >= nth
	})
	return found[nth-1]
}

package host

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// avoidTime is how long a host takes no task of a remote that has refused it.
// Otherwise one host with no key would fail the whole queue, faster than the rest can work.
const avoidTime = 5 * time.Minute

// Refusals remembers the remotes that have lately turned this host away.
type Refusals struct {
	mu     sync.Mutex
	until  map[string]time.Time
	latest string
}

// Add takes note of a remote's refusal.
func (r *Refusals) Add(remote string, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.until == nil {
		r.until = map[string]time.Time{}
	}
	r.until[remote] = time.Now().Add(avoidTime)
	r.latest = cause.Error()
}

// Current returns the remotes to avoid and, if there are any, the words of the latest refusal.
func (r *Refusals) Current() (remotes []string, why string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.until, func(_ string, until time.Time) bool { return time.Now().After(until) })
	if len(r.until) == 0 {
		return nil, ""
	}
	return slices.Sorted(maps.Keys(r.until)), r.latest
}

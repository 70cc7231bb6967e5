package daemon

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/worktree"
)

// shunTime is how long a host takes no task of a remote that has refused it.
// Otherwise one host with no key would fail the whole queue, faster than the rest can work.
const shunTime = 5 * time.Minute

type shunned struct {
	mu    sync.Mutex
	until map[string]time.Time
	why   string
}

// judge turns a remote's refusal into a loss, which is no strike and lets another host try.
func (s *shunned) judge(t fleet.Task, v fleet.Verdict, cause error) fleet.Verdict {
	if errors.Is(cause, worktree.ErrRefused) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if v.Outcome, s.why = fleet.Lost, cause.Error(); s.until == nil {
			s.until = map[string]time.Time{}
		}
		s.until[t.Spec.Place.Remote] = time.Now().Add(shunTime)
	}
	return v
}

func (s *shunned) remotes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.until, func(_ string, until time.Time) bool { return time.Now().After(until) })
	return slices.Sorted(maps.Keys(s.until))
}

func (s *shunned) has(remote string) bool { return slices.Contains(s.remotes(), remote) }

func (s *shunned) finding() rules.Finding {
	finding := rules.Finding{Type: "remote_refused", Priority: fleet.P2}
	if len(s.remotes()) > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		finding.Message = "A host takes no tasks of a repository for a while: " + s.why
	}
	return finding
}

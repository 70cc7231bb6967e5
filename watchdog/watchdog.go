// Package watchdog finds sub-agents that have hung, where those are goroutines.
//
// [Delegate] runs a task, cancels it if it stops making progress, and tries it
// again. A program that runs its own goroutines can [Watchdog.Register] them
// instead, and decide for itself what to do about the hung. Either way, a
// sub-agent calls [Report] as it works.
//
// A watchdog has a timer only while it has a sub-agent that has not ended, so
// there is nothing to close.
package watchdog

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// Config is a watchdog's settings. Its zero value has the defaults.
type Config struct {
	// Interval is the time between checks: 30 s unless positive.
	Interval time.Duration
	// Timeout is the time without progress that makes a hang: 5 min unless positive.
	Timeout time.Duration
	// Grace is how long Delegate waits for a hung attempt to heed its
	// cancellation: 10 s unless positive.
	Grace time.Duration
	// Attempts is how often Delegate tries a task that hangs: 2 unless positive.
	Attempts int

	// OnHung, if set, is called once for each hang that a check finds, on a
	// goroutine of its own. It may use the watchdog.
	OnHung func(Status)
	// Logger gets the panics of abandoned attempts, which have no caller left to
	// go to. If nil, it is slog's default.
	Logger *slog.Logger
}

// Watchdog watches sub-agents. It is safe for concurrent use.
type Watchdog struct {
	config Config

	mu     sync.Mutex // guards the rest, and all that changes in its agents
	agents map[ID]*Agent
	lastID ID
	live   int         // agents that have not ended
	timer  *time.Timer // set while any agent is live
	due    time.Time   // of the next check
}

// New returns a watchdog with no sub-agents.
func New(c Config) *Watchdog {
	c.Interval = cmp.Or(max(c.Interval, 0), 30*time.Second)
	c.Timeout = cmp.Or(max(c.Timeout, 0), 5*time.Minute)
	c.Grace = cmp.Or(max(c.Grace, 0), 10*time.Second)
	c.Attempts = cmp.Or(max(c.Attempts, 0), 2)
	return &Watchdog{config: c, agents: map[ID]*Agent{}}
}

// List returns every sub-agent that has not been cleaned up, oldest first.
func (w *Watchdog) List() []Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	var list []Status
	for _, id := range slices.Sorted(maps.Keys(w.agents)) {
		list = append(list, w.agents[id].look())
	}
	return list
}

// Hung returns the sub-agents that are hung now, oldest first. They include
// attempts that [Delegate] has abandoned and that have yet to return.
func (w *Watchdog) Hung() []Status {
	return slices.DeleteFunc(w.List(), func(s Status) bool { return s.State != Hung })
}

// Cleanup forgets the sub-agents that have ended, and returns how many.
// [Delegate] cleans up after itself.
func (w *Watchdog) Cleanup() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := len(w.agents)
	maps.DeleteFunc(w.agents, func(_ ID, a *Agent) bool { return a.ended() })
	return before - len(w.agents)
}

// schedule keeps a check pending while there is anything to check.
func (w *Watchdog) schedule() {
	switch {
	case w.live > 0 && w.timer == nil:
		w.due = time.Now().Add(w.config.Interval)
		w.timer = time.AfterFunc(w.config.Interval, w.check)
	case w.live == 0:
		w.unschedule()
	}
}

func (w *Watchdog) unschedule() {
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
}

func (w *Watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.agents {
		if a.ended() || a.flagged {
			continue
		}
		if status := a.look(); status.State == Hung {
			a.flagged = true
			if w.config.OnHung != nil {
				go w.config.OnHung(status)
			}
			if a.delegated() {
				a.end(Hung, nil, hungError(status))
			}
		}
	}
	w.unschedule()
	w.schedule()
}

package watchdog

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
)

// ID numbers the sub-agents of a watchdog, from 1.
type ID int

// State is where a sub-agent stands.
type State string

// The states.
const (
	Running State = "running"
	Waiting State = "waiting" // in Delegate, with its clock stopped
	Hung    State = "hung"
	Done    State = "done"
	Failed  State = "failed"
)

// Status is a sub-agent at one moment.
type Status struct {
	ID      ID
	Parent  ID  // 0 at the top level
	Task    any // whole, as it was registered
	Attempt int // from 1 under Delegate, and otherwise 0
	State   State

	Started time.Time
	Idle    time.Duration // since its last progress, less any time spent waiting
	Note    string        // from its last report

	Result any
	Err    error
}

// Agent is a sub-agent's registration.
type Agent struct {
	w      *Watchdog
	cancel context.CancelCauseFunc
	done   chan struct{} // closed when the sub-agent ends, after which status is fixed

	status   Status
	watch    watch.Watch
	observed time.Time
	waits    int  // how many calls of Delegate the sub-agent is in
	flagged  bool // a check has already found the present hang
}

type agentKey struct{}

func agentOf(ctx context.Context) *Agent {
	a, _ := ctx.Value(agentKey{}).(*Agent)
	return a
}

// Register starts watching a sub-agent, which must work under the context that
// is returned and end with [Agent.Complete]. If it hangs it is listed and not
// cancelled, and it recovers by making progress.
//
// If ctx belongs to a sub-agent, the new sub-agent is its child and registers with the parent's
// watchdog instead of w, so that the top-level watchdog sees them all.
func (w *Watchdog) Register(ctx context.Context, task any) (context.Context, *Agent) {
	return w.register(ctx, task, 0)
}

func (w *Watchdog) register(ctx context.Context, task any, attempt int) (context.Context, *Agent) {
	var parentID ID
	if parent := agentOf(ctx); parent != nil {
		w = parent.w
		parentID = parent.status.ID
	}
	ctx, cancel := context.WithCancelCause(ctx)

	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.lastID++
	a := &Agent{
		w: w, cancel: cancel, done: make(chan struct{}), observed: now,
		status: Status{ID: w.lastID, Parent: parentID, Task: task, Attempt: attempt, Started: now},
		// A goroutine shows no signs of work, so only the limit on progress applies.
		watch: watch.Watch{Limits: fleet.Limits{Busy: w.config.Timeout}},
	}
	w.agents[w.lastID] = a
	w.live++
	w.schedule()
	return context.WithValue(ctx, agentKey{}, a), a
}

// Activity is what a sub-agent reports.
type Activity int

const (
	// KeepAlive is a sign of life that gets the task no further, such as a ping
	// or a retry. It does not put off a hang.
	KeepAlive Activity = iota
	// Progress is new output or a finished step. It resets the clock.
	Progress
)

// Report records an activity of the sub-agent that ctx belongs to, with a note of what the
// sub-agent is doing. It does nothing if ctx has no sub-agent, or the sub-agent has ended.
func Report(ctx context.Context, activity Activity, note string) {
	a := agentOf(ctx)
	if a == nil {
		return
	}
	a.w.mu.Lock()
	defer a.w.mu.Unlock()
	if !a.ended() {
		a.status.Note = note
		a.observe(activity)
	}
}

// Complete ends the sub-agent, as failed if err is not nil, and cancels its
// context. Only the first call counts, and reports true.
func (a *Agent) Complete(result any, err error) bool {
	a.w.mu.Lock()
	defer a.w.mu.Unlock()
	if a.ended() {
		return false
	}
	state := Done
	if err != nil {
		state = Failed
	}
	a.end(state, result, err)
	return true
}

// Status returns where the sub-agent stands now.
func (a *Agent) Status() Status {
	a.w.mu.Lock()
	defer a.w.mu.Unlock()
	return a.look()
}

// wait stops the clock until resume is called. Waits may overlap.
func (a *Agent) wait() (resume func(Activity)) {
	shift := func(waits int, activity Activity) {
		a.w.mu.Lock()
		defer a.w.mu.Unlock()
		a.observe(KeepAlive) // The span so far belongs to the old state.
		a.waits += waits
		a.observe(activity)
	}
	shift(+1, KeepAlive)
	return func(activity Activity) { shift(-1, activity) }
}

func (a *Agent) delegated() bool { return a.status.Attempt > 0 }

func (a *Agent) ended() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// The methods below need the watchdog's lock.

func (a *Agent) end(state State, result any, err error) {
	a.look()
	a.status.State = state
	a.status.Result = result
	a.status.Err = err
	close(a.done)
	a.cancel(err)
	a.w.live--
	a.w.schedule()
}

func (a *Agent) observe(activity Activity) {
	now := time.Now()
	a.watch.Observe(watch.Look{
		Elapsed:  now.Sub(a.observed),
		Late:     now.Sub(a.w.due), // An overdue check means that the whole process stood still.
		Progress: activity == Progress,
		Paused:   a.waits > 0,
	})
	a.observed = now
	if activity == Progress {
		a.flagged = false
	}
}

func (a *Agent) look() Status {
	if a.ended() {
		return a.status
	}
	a.observe(KeepAlive)
	a.status.Idle = a.watch.SinceProgress
	switch {
	case a.waits > 0:
		a.status.State = Waiting
	case a.watch.Verdict("") != nil:
		a.status.State = Hung
	default:
		a.status.State = Running
	}
	return a.status
}

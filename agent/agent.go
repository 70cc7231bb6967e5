package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/memory"
)

// Agent is one holder of a session. It is safe for concurrent use, but takes one
// input at a time. Any error but [ErrIllegalMove] fails it; a new agent can then
// go on with its session.
type Agent struct {
	config Config
	chosen place // what the caller set, as opposed to the layers
	turns  atomic.Int64

	// These belong to the stage that is under way.
	lead     *worker
	answer   string
	episodes []memory.Entry // what Complete flushes to memory

	mu          sync.Mutex
	state       State
	err         error
	held        *resources
	cancel      context.CancelCauseFunc // of the stage that is under way
	resumed     chan struct{}           // nil unless paused
	deadline    *countdown              // of the input that is being answered
	unannounced []Move
	announcing  bool
}

// Run takes a new agent through its whole life, and returns its answer to one input.
func Run(ctx context.Context, c Config, input string) (answer string, err error) {
	a, err := New(c)
	if err != nil {
		return "", err
	}
	defer a.Close()
	if err := a.Initialize(ctx); err != nil {
		return "", err
	}
	if answer, err = a.Ask(ctx, input); err != nil {
		return "", err
	}
	return answer, a.Complete(ctx)
}

// New reads the layers of settings, and returns an agent that holds nothing yet.
func New(c Config) (*Agent, error) {
	resolved, err := c.resolved()
	if err != nil {
		return nil, err
	}
	a := &Agent{config: resolved, state: Created, chosen: place{Topology: c.Topology, Project: c.Project}}
	if c.Dir != "" {
		a.chosen.Dir = resolved.Dir
	}
	return a, nil
}

// Initialize connects the model and the memory, and makes or loads the session.
// The agent is then ready, and must be completed, failed or closed.
func (a *Agent) Initialize(ctx context.Context) error {
	return a.stage(ctx, Initializing, Ready, func(ctx context.Context) error {
		held, err := acquire(ctx, a.config, a.chosen)
		if err != nil {
			return err
		}
		a.mu.Lock()
		a.held = held
		a.mu.Unlock()
		a.lead = a.newWorker("", 0)
		return a.lead.recover(ctx)
	})
}

// Ask runs the loop on an input until the model answers. The first input makes
// the agent running, and it stays so. If it is paused, Ask waits.
func (a *Agent) Ask(ctx context.Context, input string) (answer string, err error) {
	err = a.stage(ctx, Running, Running, func(ctx context.Context) error {
		if strings.TrimSpace(input) == "" {
			return errors.New("the input is empty")
		}
		stopClock := a.startClock()
		defer stopClock()
		if answer, err = a.lead.solve(ctx, input); err == nil {
			a.answer = answer
		}
		return err
	})
	return answer, err
}

// Complete ends a running agent well. It flushes what it has done to memory,
// exports its state to state.json beside the transcript, and releases what it holds.
func (a *Agent) Complete(ctx context.Context) error {
	return a.stage(ctx, Completing, Done, func(ctx context.Context) error {
		for _, episode := range a.episodes {
			if _, err := a.held.store.Remember(ctx, a.held.partition, episode); err != nil {
				return fmt.Errorf("flush the memory: %w", err)
			}
		}
		return a.held.export(a.config, a.answer, nil)
	})
}

// Session returns the session as it is now. Until the agent is ready it has only its id.
func (a *Agent) Session() Session {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := Session{ID: a.config.Session}
	if a.held != nil {
		s.Dir = a.held.place.Dir
		s.Partition = a.held.partition
		s.Transcript = a.held.journal.transcript()
	}
	return s
}

// startClock bounds the time of the stage that is under way.
func (a *Agent) startClock() (stop func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if limit := a.config.Timeout; limit > 0 {
		cancel := a.cancel
		a.deadline = &countdown{left: limit, expire: func() { cancel(fmt.Errorf("%w: timeout is %s", ErrTimeout, units.Duration(limit))) }}
	}
	if a.state == Running {
		a.deadline.start()
	}
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.deadline.stop()
		a.deadline = nil
	}
}

// proceed waits while the agent is paused, and returns an error if the work must end.
func (a *Agent) proceed(ctx context.Context) error {
	for ctx.Err() == nil {
		a.mu.Lock()
		resumed := a.resumed
		a.mu.Unlock()
		if resumed == nil {
			return nil
		}
		stop := reportProgress(ctx, "paused")
		select {
		case <-resumed:
		case <-ctx.Done():
		}
		stop()
	}
	return context.Cause(ctx)
}

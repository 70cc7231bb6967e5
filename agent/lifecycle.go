package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/midwatch/midwatch/internal/fleet"
)

// State is where an agent stands. Its moves are those of a supervised run.
type State string

// The states.
const (
	Created      State = "created"
	Initializing State = "initializing"
	Ready        State = "ready"
	Running      State = "running"
	Paused       State = "paused"
	Completing   State = "completing"
	Done         State = "done"
	Failed       State = "failed"
)

// Move is a change of state.
type Move struct {
	From, To State
	Err      error // why, if To is Failed
}

// State returns where the agent stands now.
func (a *Agent) State() State {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.state
}

// Err returns why the agent has failed, or nil.
func (a *Agent) Err() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.err
}

// Pause holds a running agent and its sub-agents before their next response or
// tool call, and stops the clock of [Config.Timeout]. It keeps all that it holds.
func (a *Agent) Pause() error {
	return a.change(func() error {
		err := a.move(Paused)
		if err == nil {
			a.resumed = make(chan struct{})
			a.deadline.stop()
		}
		return err
	})
}

// Resume lets a paused agent go on.
func (a *Agent) Resume() error {
	return a.change(func() error {
		if a.state != Paused {
			return fmt.Errorf("%w: the agent is %s, not paused", ErrIllegalMove, a.state)
		}
		close(a.resumed)
		a.resumed = nil
		a.deadline.start()
		return a.move(Running)
	})
}

// Fail ends an unfinished agent with an error, and releases what it holds. A method
// that is under way is cancelled, and does the releasing as it returns.
func (a *Agent) Fail(cause error) error {
	return a.change(func() error { return a.fail(cmp.Or(cause, ErrClosed)) })
}

// Close is Fail with [ErrClosed], and does nothing to an agent that has ended.
// It is meant to be deferred.
func (a *Agent) Close() { _ = a.Fail(ErrClosed) }

// change calls f under the lock, and then tells OnMove of the moves that f made.
func (a *Agent) change(f func() error) error {
	a.mu.Lock()
	err := f()
	a.mu.Unlock()
	a.announce()
	return err
}

// move needs the lock.
func (a *Agent) move(to State) error {
	if !fleet.RunState(a.state).CanMove(fleet.RunState(to)) {
		return fmt.Errorf("%w from %s to %s", ErrIllegalMove, a.state, to)
	}
	if a.config.OnMove != nil {
		a.unannounced = append(a.unannounced, Move{From: a.state, To: to})
	}
	a.state = to
	return nil
}

// fail needs the lock.
func (a *Agent) fail(cause error) error {
	if err := a.move(Failed); err != nil {
		return err
	}
	a.err = cause
	if a.cancel != nil {
		a.cancel(cause)
	} else {
		a.abandon()
	}
	return nil
}

// abandon lets go of a failed agent's resources. The agent keeps its first error, so these are dropped.
func (a *Agent) abandon() {
	if a.held != nil {
		_ = a.held.export(a.config, a.answer, a.err)
		_ = a.held.release()
	}
}

// announce leaves the moves to whoever is announcing already, so that they stay
// in order and a hook can make another.
func (a *Agent) announce() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.announcing {
		return
	}
	a.announcing = true
	defer func() { a.announcing = false }()
	for len(a.unannounced) > 0 {
		next := a.unannounced[0]
		a.unannounced = a.unannounced[1:]
		if next.To == Failed {
			next.Err = a.err
		}
		func() {
			a.mu.Unlock()
			defer a.mu.Lock()
			a.config.OnMove(next)
		}()
	}
}

var errPanicked = errors.New("a hook or the model's client panicked")

// stage does the work of one state, and then moves to after, if that is another
// state. However the work ends, a failed agent holds nothing afterwards.
func (a *Agent) stage(ctx context.Context, during, after State, work func(context.Context) error) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if err := a.enter(during, cancel); err != nil {
		return err
	}
	failure := errPanicked
	defer func() { err = a.change(func() error { return a.leave(during, after, failure) }) }()
	a.announce()
	failure = work(ctx)
	if failure != nil {
		failure = cmp.Or(context.Cause(ctx), failure)
	}
	return nil
}

func (a *Agent) enter(state State, cancel context.CancelCauseFunc) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.cancel != nil:
		return fmt.Errorf("%w: the agent is %s, and another of its methods is under way", ErrIllegalMove, a.state)
	case state == Running && (a.state == Running || a.state == Paused): // A later input.
	default:
		if err := a.move(state); err != nil {
			return err
		}
	}
	a.cancel = cancel
	return nil
}

// leave needs the lock.
func (a *Agent) leave(during, after State, failure error) error {
	a.cancel = nil
	switch {
	case a.state == Failed:
		a.abandon()
	case failure != nil:
		_ = a.fail(failure) // Legal from every state that has work.
	case after == Done:
		if err := a.held.release(); err != nil {
			a.err = err
			return errors.Join(err, a.move(Failed))
		}
		return a.move(Done)
	case after != during:
		return a.move(after)
	}
	return a.err
}

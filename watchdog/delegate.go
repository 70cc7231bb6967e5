package watchdog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"
)

// ErrHung means that an attempt made no progress in time. It is the
// [context.Cause] of that attempt's cancellation, and [Delegate] returns it
// when the last attempt has hung. Test for it with [errors.Is].
var ErrHung = errors.New("hung")

func hungError(s Status) error {
	err := fmt.Errorf("attempt %d %w: no progress for %s", s.Attempt, ErrHung, s.Idle.Round(time.Millisecond))
	if s.Note != "" {
		err = fmt.Errorf("%w; its last report was %.200q", err, s.Note)
	}
	return err
}

// PanicError is the error of an attempt that panicked.
type PanicError struct {
	Value any // nil if it called runtime.Goexit
	Stack []byte
}

func (e *PanicError) Error() string {
	if e.Value == nil {
		return fmt.Sprintf("the attempt called runtime.Goexit\n\n%s", e.Stack)
	}
	return fmt.Sprintf("the attempt panicked: %v\n\n%s", e.Value, e.Stack)
}

// Delegate runs a task on a new goroutine, as a sub-agent, and returns what run
// returns. A panic comes back as a [*PanicError]. If ctx ends first, Delegate
// returns its cause at once.
//
// Only a hang is retried. The attempt is cancelled, anything that it returns
// afterwards is discarded, and the next attempt gets the same task, which run must
// therefore not modify. A goroutine cannot be killed: an attempt that ignores its
// context for longer than [Config.Grace] runs on beside the next.
//
// If ctx belongs to a sub-agent, that parent's watchdog is used instead of w. The
// parent's clock stands still meanwhile, and a success counts as its progress. With
// neither a parent nor w, the defaults apply.
func Delegate[T, R any](ctx context.Context, w *Watchdog, task T, run func(context.Context, T) (R, error)) (result R, err error) {
	if parent := agentOf(ctx); parent != nil {
		w = parent.w
		resume := parent.wait()
		defer func() {
			if err == nil {
				resume(Progress)
			} else {
				resume(KeepAlive)
			}
		}()
	} else if w == nil {
		w = New(Config{})
	}
	for n := 1; ctx.Err() == nil; n++ {
		last := w.attempt(ctx, task, n, func(ctx context.Context) (any, error) { return run(ctx, task) })
		// By state and not by error: ErrHung from a child has had its retries.
		if last.State != Hung || n == w.config.Attempts {
			result, _ = last.Result.(R)
			return result, last.Err
		}
	}
	return result, context.Cause(ctx)
}

// attempt runs a task once. The task's return, a hang and the end of ctx can each end the agent,
// and the first to come decides the status.
func (w *Watchdog) attempt(ctx context.Context, task any, n int, run func(context.Context) (any, error)) Status {
	own, a := w.register(ctx, task, n)
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		defer w.forget(a)
		a.execute(own, run)
	}()

	select {
	case <-a.done:
	case <-ctx.Done():
		a.Complete(nil, context.Cause(ctx))
	}
	select {
	case <-gone:
	case <-ctx.Done():
	case <-time.After(w.config.Grace):
	}
	return a.Status()
}

func (a *Agent) execute(ctx context.Context, run func(context.Context) (any, error)) {
	returned := false
	defer func() {
		if returned {
			return
		}
		err := &PanicError{Value: recover(), Stack: debug.Stack()}
		if !a.Complete(nil, err) {
			logger := cmp.Or(a.w.config.Logger, slog.Default())
			logger.Error("watchdog: an abandoned attempt panicked", "id", a.status.ID, "error", err)
		}
	}()
	result, err := run(ctx)
	returned = true
	if ctx.Err() != nil { // The attempt was cut short, whatever it returns.
		result = nil
		err = context.Cause(ctx)
	}
	a.Complete(result, err)
}

func (w *Watchdog) forget(a *Agent) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.agents, a.status.ID)
}

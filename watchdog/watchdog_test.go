package watchdog

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// Every test runs on a fake clock, in a bubble that fails if a goroutine is left.

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func wantAtRest(t *testing.T, w *Watchdog) {
	t.Helper()
	synctest.Wait()
	if left := w.List(); len(left) > 0 || w.timer != nil {
		t.Errorf("left %+v, and the timer %v", left, w.timer)
	}
}

func hang(ctx context.Context, _ string) (string, error) {
	<-ctx.Done()
	return "late", nil
}

func work(ctx context.Context, minutes int) (int, error) {
	for range minutes {
		time.Sleep(time.Minute)
		Report(ctx, Progress, "a step")
	}
	return minutes, ctx.Err()
}

func TestOnlyProgressResetsTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hangs := make(chan Status, 10)
		w := New(Config{OnHung: func(s Status) { hangs <- s }})
		ctx, a := w.Register(t.Context(), "the whole task")
		defer a.Complete(nil, nil)

		pass(4 * time.Minute)
		Report(ctx, Progress, "read a file")
		pass(5*time.Minute - time.Second)
		Report(ctx, KeepAlive, "retrying")
		want(t, "hung early", len(w.Hung()), 0)
		pass(time.Second)
		want(t, "hang", <-hangs, Status{
			ID: 1, Task: "the whole task", State: Hung, Started: a.Status().Started, Idle: 5 * time.Minute, Note: "retrying",
		})

		pass(time.Hour)
		want(t, "repeated calls", len(hangs), 0)
		want(t, "hung", len(w.Hung()), 1)
		wantError(t, ctx.Err(), nil)

		Report(ctx, Progress, "back")
		want(t, "state", a.Status().State, Running)
		pass(5 * time.Minute)
		want(t, "calls for a second hang", len(hangs), 1)
	})
}

func TestCompleteAndCleanup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := New(Config{})
		broken := errors.New("broken")
		ctx, done := w.Register(t.Context(), "a")
		_, failed := w.Register(t.Context(), "b")
		_, stuck := w.Register(t.Context(), "c")
		want(t, "first completion", done.Complete(42, nil), true)
		want(t, "second completion", done.Complete(0, broken), false)
		wantError(t, ctx.Err(), context.Canceled)
		failed.Complete(nil, broken)
		Report(ctx, Progress, "too late")
		pass(time.Hour)

		list := w.List()
		want(t, "done", list[0], Status{ID: 1, Task: "a", State: Done, Started: list[0].Started, Result: 42})
		want(t, "failed", list[1], Status{ID: 2, Task: "b", State: Failed, Started: list[1].Started, Err: broken})
		want(t, "cleaned", w.Cleanup(), 2)
		want(t, "kept", w.Hung()[0].ID, 3)
		stuck.Complete(nil, nil)
		w.Cleanup()
		wantAtRest(t, w)
	})
}

func TestAProcessThatStoodStillGetsFreshGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := New(Config{})
		_, a := w.Register(t.Context(), "task")
		defer a.Complete(nil, nil)
		w.timer.Reset(time.Hour) // As after SIGSTOP, the check comes late.
		pass(time.Hour + 4*time.Minute)
		want(t, "state", a.Status().State, Running)
		pass(time.Minute)
		want(t, "state", a.Status().State, Hung)
	})
}

func TestAHangIsRetriedWithTheSavedTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := New(Config{})
		start := time.Now()
		attempts := 0
		got, err := Delegate(t.Context(), w, "task", func(ctx context.Context, task string) (string, error) {
			attempts++
			if attempts > 1 {
				return task + " done", nil
			}
			time.Sleep(time.Second)
			Report(ctx, Progress, "started")
			<-ctx.Done()
			wantError(t, context.Cause(ctx), ErrHung)
			return "late", nil
		})
		wantError(t, err, nil)
		want(t, "result", got, "task done")
		want(t, "time, to the first check after the timeout", time.Since(start), 5*time.Minute+30*time.Second)
		wantAtRest(t, w)
	})
}

func TestAttemptsRunOut(t *testing.T) {
	for limit, w := range map[time.Duration]*Watchdog{
		10 * time.Minute: nil,
		5 * time.Minute:  New(Config{Attempts: 1, Interval: -1}),
		6 * time.Second:  New(Config{Attempts: 3, Interval: time.Second, Timeout: 2 * time.Second}),
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			got, err := Delegate(t.Context(), w, "task", hang)
			wantError(t, err, ErrHung)
			want(t, "result", got, "")
			want(t, "time", time.Since(start), limit)
		})
	}
}

func TestLongWorkIsNotHung(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, err := Delegate(t.Context(), nil, 120, work)
		wantError(t, err, nil)
		want(t, "result", got, 120)
	})
}

func TestADeafAttemptIsAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := New(Config{})
		start := time.Now()
		release := make(chan struct{})
		got, err := Delegate(t.Context(), w, "task", func(ctx context.Context, _ string) (string, error) {
			if len(w.List()) == 1 {
				<-release
				Report(ctx, Progress, "late")
				return "late", nil
			}
			want(t, "time of the retry", time.Since(start), 5*time.Minute+10*time.Second)
			want(t, "the attempt that is listed as hung", w.Hung()[0].Attempt, 1)
			close(release)
			pass(time.Minute)
			return "fresh", nil
		})
		wantError(t, err, nil)
		want(t, "result", got, "fresh")
		wantAtRest(t, w)
	})
}

func TestCancellingDoesNotWaitOrRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := New(Config{})
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for range 2 { // The second time, it has ended already.
			_, err := Delegate(ctx, w, 3, work)
			wantError(t, err, context.DeadlineExceeded)
			want(t, "time", time.Since(start), time.Minute)
			want(t, "attempts", len(w.List()), 1)
		}
		pass(2 * time.Minute)
		wantAtRest(t, w)
	})
}

func TestAPanicIsAnError(t *testing.T) {
	for message, crash := range map[string]func(){
		"panicked: boom":        func() { panic("boom") },
		"called runtime.Goexit": runtime.Goexit,
	} {
		synctest.Test(t, func(t *testing.T) {
			w := New(Config{})
			attempts := 0
			_, err := Delegate(t.Context(), w, "task", func(context.Context, string) (int, error) {
				attempts++
				crash()
				return 0, nil
			})
			p, ok := errors.AsType[*PanicError](err)
			if !ok || !strings.Contains(p.Error(), message) || !strings.Contains(string(p.Stack), "TestAPanicIsAnError") {
				t.Errorf("got %v, want %q and the stack", err, message)
			}
			want(t, "attempts", attempts, 1)
			wantAtRest(t, w)
		})
	}
}

func TestALatePanicIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		w := New(Config{Attempts: 1, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		_, err := Delegate(t.Context(), w, "task", func(context.Context, string) (int, error) {
			time.Sleep(time.Hour)
			panic("boom")
		})
		wantError(t, err, ErrHung)
		pass(time.Hour)
		want(t, "logged", strings.Contains(log.String(), "boom"), true)
		wantAtRest(t, w)
	})
}

func TestChildrenRegisterAtTheTopAndTheirParentWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		top := New(Config{})
		other := New(Config{Attempts: 1})
		ctx, parent := top.Register(t.Context(), "parent")
		defer parent.Complete(nil, nil)
		pass(4 * time.Minute)

		var wg sync.WaitGroup
		for _, minutes := range []int{10, 60} {
			wg.Go(func() {
				_, err := Delegate(ctx, other, minutes, work)
				wantError(t, err, nil)
			})
		}
		pass(30 * time.Minute)
		want(t, "the parent", parent.Status().State, Waiting)
		want(t, "the child's parent", top.List()[1].Parent, parent.Status().ID)
		want(t, "registered elsewhere", len(other.List()), 0)
		wg.Wait()
		want(t, "idle after a success", parent.Status().Idle, 0)

		pass(4 * time.Minute)
		_, err := Delegate(ctx, other, "task", hang)
		wantError(t, err, ErrHung)
		want(t, "by the top's settings", strings.HasPrefix(err.Error(), "attempt 2 "), true)
		want(t, "idle after a failure", parent.Status().Idle, 4*time.Minute)
		pass(time.Minute)
		want(t, "the parent", parent.Status().State, Hung)
	})
}

func TestNestingDoesNotMultiplyRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := New(Config{})
		start := time.Now()
		_, err := Delegate(t.Context(), w, "parent", func(ctx context.Context, _ string) (string, error) {
			return Delegate(ctx, nil, "child", hang)
		})
		wantError(t, err, ErrHung)
		want(t, "time", time.Since(start), 10*time.Minute)
		wantAtRest(t, w)
	})
}

func TestAResultAfterCancellationIsDiscarded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		quit := errors.New("quit")
		got, err := Delegate(ctx, nil, "task", func(context.Context, string) (string, error) {
			cancel(quit)
			return "partial", nil
		})
		wantError(t, err, quit)
		want(t, "result", got, "")
	})
}

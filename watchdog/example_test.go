package watchdog_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/midwatch/midwatch/watchdog"
)

func ExampleDelegate() {
	w := watchdog.New(watchdog.Config{Interval: 50 * time.Millisecond, Timeout: 500 * time.Millisecond})

	var attempts atomic.Int32
	answer, err := watchdog.Delegate(context.Background(), w, "summarize the logs",
		func(ctx context.Context, task string) (string, error) {
			watchdog.Report(ctx, watchdog.Progress, "asked the model")
			if attempts.Add(1) == 1 {
				<-ctx.Done() // The model never answers.
				return "", ctx.Err()
			}
			return "done: " + task, nil
		})
	fmt.Println(answer, err, attempts.Load())
	// Output: done: summarize the logs <nil> 2
}

func ExampleWatchdog_Register() {
	w := watchdog.New(watchdog.Config{})

	ctx, agent := w.Register(context.Background(), "count the tests")
	go func() {
		watchdog.Report(ctx, watchdog.Progress, "read 3 packages")
		agent.Complete(42, nil)
	}()
	<-ctx.Done()

	status := agent.Status()
	fmt.Println(status.Task, status.State, status.Result)
	fmt.Println(len(w.Hung()), "hung,", w.Cleanup(), "cleaned up")
	// Output:
	// count the tests done 42
	// 0 hung, 1 cleaned up
}

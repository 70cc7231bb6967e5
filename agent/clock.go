package agent

import (
	"context"
	"sync"
	"time"

	"github.com/midwatch/midwatch/watchdog"
)

// countdown is a timer that can be held. A nil countdown never expires.
type countdown struct {
	left   time.Duration
	expire func()
	since  time.Time
	timer  *time.Timer // nil while it is held
}

func (c *countdown) start() {
	if c != nil {
		c.since = time.Now()
		c.timer = time.AfterFunc(c.left, c.expire)
	}
}

func (c *countdown) stop() {
	if c != nil && c.timer != nil {
		c.timer.Stop()
		c.left -= time.Since(c.since)
		c.timer = nil
	}
}

// reportProgress keeps a watchdog from taking a wait for a hang. It is for waits that have
// a bound of their own, or that were asked for.
func reportProgress(ctx context.Context, note string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for {
			watchdog.Report(ctx, watchdog.Progress, note)
			if sleep(ctx, time.Second) != nil {
				return
			}
		}
	})
	return func() {
		cancel()
		reporter.Wait()
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

package patrol

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
)

// observation is one check's outcome.
type observation struct {
	check  string
	guides []string
	facts  facts // or nil
	err    error // why the check is unknown
}

// collect runs the checks side by side, and returns those that had anything to watch.
func collect(ctx context.Context, s *scene, all []check) []observation {
	var collectors []func() observation
	for _, c := range all {
		if !c.perProject {
			collectors = append(collectors, func() observation { return observe(ctx, s, c.name, c) })
			continue
		}
		for _, p := range s.projects {
			if c.ofFleet && s.leads != nil && !s.leads(p) {
				continue
			}
			own := *s
			own.project = p
			collectors = append(collectors, func() observation { return observe(ctx, &own, c.name+":"+p.Name, c) })
		}
	}
	seen := make([]observation, len(collectors))
	var running sync.WaitGroup
	for i, collector := range collectors {
		running.Go(func() { seen[i] = collector() })
	}
	running.Wait()
	return slices.DeleteFunc(seen, func(o observation) bool { return o.facts == nil && o.err == nil })
}

// observe does not wait for a collector past its deadline: on a dead mount, no context ends a call.
func observe(ctx context.Context, s *scene, name string, c check) observation {
	ctx, cancel := within(ctx, s.limits.Timeout)
	defer cancel()
	done := make(chan observation, 1)
	go func() {
		o := observation{check: name, guides: c.guides}
		defer func() {
			if cause := recover(); cause != nil { // What a server answers must not end the daemon.
				o.err = fmt.Errorf("it crashed: %v", cause)
			}
			done <- o
		}()
		o.facts, o.err = c.collect(ctx, s)
	}()
	select {
	case o := <-done:
		if o.err == nil || ctx.Err() == nil {
			return o
		}
	case <-ctx.Done():
	}
	late := fmt.Errorf("it did not finish within patrol.timeout, which is %s", units.Duration(s.limits.Timeout))
	return observation{check: name, guides: c.guides, err: late}
}

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, limit)
}

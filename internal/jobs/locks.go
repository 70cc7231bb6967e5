package jobs

import (
	"context"

	"github.com/midwatch/midwatch/internal/host"
)

// alone does work that only one host at a time may do, unless another is at it.
func alone(ctx context.Context, lease host.Lease, name string, work func(context.Context) error) error {
	held, release, ok := lease.Lock(ctx, name)
	if !ok {
		return nil
	}
	defer release()
	return work(held)
}

// duties are locks that a host keeps for as long as it can, so that one host does
// every round of some repeated work. They belong to one goroutine.
type duties map[string]duty

type duty struct {
	ctx     context.Context
	release func()
}

// hold returns a context that lasts while this host has a duty, or nil if another has it.
func (all duties) hold(ctx context.Context, lease host.Lease, name string) context.Context {
	if have, ok := all[name]; ok && have.ctx.Err() == nil {
		return have.ctx
	}
	all.drop(func(other string) bool { return other == name })
	held, release, ok := lease.Lock(ctx, name)
	if ok {
		all[name] = duty{held, release}
	}
	return held
}

func (all duties) drop(which func(name string) bool) {
	for name, have := range all {
		if which(name) {
			have.release()
			delete(all, name)
		}
	}
}

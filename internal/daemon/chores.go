package daemon

import "context"

// chores are the daemon's slow side jobs. They run off the loop.
type chores struct{}

// startChores starts them. They end with ctx.
func (d *daemon) startChores(context.Context) *chores { return &chores{} }

// ticked tells them that the store may have changed, and how many runs are live. It never blocks.
func (c *chores) ticked(int) {}

// busy reports whether the daemon should stay for them.
func (c *chores) busy() bool { return false }

// wait returns once they have ended.
func (c *chores) wait() {}

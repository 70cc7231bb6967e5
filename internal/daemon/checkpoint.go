package daemon

import (
	"context"
	"sync"
	"time"

	"github.com/midwatch/midwatch/internal/keeper"
	"github.com/midwatch/midwatch/internal/worktree"
)

// checkpoints saves the work of a live agent on the remote, for whoever takes over if this host is lost.
type checkpoints struct {
	mu    sync.Mutex // held during one
	tree  *worktree.Tree
	epoch int64
	agent keeper.Folder
}

// follow begins them, and with no tree ends them.
func (c *checkpoints) follow(tree *worktree.Tree, epoch int64, agent keeper.Folder) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tree, c.epoch, c.agent = tree, epoch, agent
}

// keepCheckpoints makes one in the time of each lease, and one as soon as the
// keeper has stopped the agent for want of one. It needs no database.
func (r *driver) keepCheckpoints(ctx context.Context) {
	c, final := &r.checkpoints, false
	for last := time.Now(); sleep(ctx, r.lease.Interval()); {
		c.mu.Lock()
		if c.tree != nil && !final {
			phase, _, _ := c.agent.Probe()
			if stopped := phase == keeper.Ended && r.lease.trouble() != nil; stopped || time.Since(last) >= time.Duration(r.lease.Tenure) {
				_, err := c.tree.Checkpoint(ctx, c.epoch)
				last, final = time.Now(), !r.failed(ctx, "save the work of run "+r.id.String(), err) && stopped
			}
		}
		c.mu.Unlock()
	}
}

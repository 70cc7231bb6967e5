package jobs

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
)

// tempRemover removes the temporary folders that no run's end has: those of tasks that were cancelled while they waited,
// that have gone to another host or started afresh, or whose daemon died just then.
type tempRemover struct{ host *host.Local }

func (t tempRemover) RunOnce(ctx context.Context) (_ Pace, failures error) {
	h := t.host
	folder := filepath.Join(h.Workspaces(), rules.TempFolder)
	entries, _ := os.ReadDir(folder) // There is none until a task has run.
	for _, entry := range entries {
		id, ours := rules.TempOwner(entry.Name(), h.Store.ID())
		if !ours {
			continue
		}
		task, err := h.Store.Task(ctx, id)
		if dir := filepath.Join(folder, entry.Name()); err == nil && !rules.NeedsTemp(task, h.Name, dir) {
			err = files.RemoveTree(dir)
		}
		if !fleet.NotFound.Of(err) {
			failures = errors.Join(failures, about("task "+id.String(), err))
		}
	}
	return Pace{Rest: time.Minute}, failures
}

// Finish makes a last pass, since a daemon that leaves may be the last for a long time.
func (t tempRemover) Finish(ctx context.Context) error {
	_, err := t.RunOnce(ctx)
	return err
}

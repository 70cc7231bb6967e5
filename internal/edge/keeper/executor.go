package keeper

import (
	"context"
	"errors"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Executor runs each step under a keeper.
type Executor struct {
	Binary    string   // the midwatch that keepers run from
	Env       proc.Env // the environment of the keepers themselves
	Processes *proc.Cache
}

var _ step.Executor = Executor{}

// Probe implements step.Executor.
func (Executor) Probe(f step.Folder) (step.Phase, fleet.Exit, error) { return Probe(f) }

// Started implements step.Executor.
func (Executor) Started(f step.Folder) (step.Started, error) { return Started(f) }

// Stop implements step.Executor.
func (Executor) Stop(f step.Folder, stop fleet.Stop) error { return Stop(f, stop) }

// SetPaused implements step.Executor.
func (Executor) SetPaused(f step.Folder, paused bool) error { return SetPaused(f, paused) }

// Recover implements step.Executor.
func (Executor) Recover(ctx context.Context, f step.Folder, marker string, grace time.Duration) (fleet.Exit, error) {
	return Recover(ctx, f, marker, grace)
}

// Complaint returns the last thing that the keeper itself wrote, if it failed.
func (Executor) Complaint(f step.Folder) string { return files.Tail(f.Path(logFile), 1000) }

var errKeeperGone = errors.New("its keeper is not in the process table")

// Sample returns the keeper's descendants. As a subreaper, the keeper has waited for their orphans.
func (e Executor) Sample(started step.Started, maxAge time.Duration) (step.Sample, error) {
	table, err := e.Processes.Table(maxAge)
	if err != nil {
		return step.Sample{}, err
	}
	root, found := table.Find(started.Keeper)
	if !found {
		return step.Sample{}, errKeeperGone
	}
	return step.Sample{At: table.At, Processes: table.Descendants(root.Identity), ReapedCPU: root.ReapedCPU}, nil
}

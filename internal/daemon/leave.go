package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/home"
)

// idleStay is how long a daemon that was started on demand waits for more work.
const idleStay = time.Minute

// leaving is why a daemon leaves. Empty means that it stays.
type leaving string

const (
	leaveAsked    leaving = "it was asked to"
	leaveDrained  leaving = "its runs have ended"
	leaveIdle     leaving = "there is nothing to do"
	leaveHomeless leaving = "its state folder was removed"
	leaveExcluded leaving = "it can no longer use its store"
)

func (d *daemon) reasonToLeave(ctx context.Context) leaving {
	if d.runners.Len() > 0 {
		d.idleSince = time.Time{}
		return ""
	}
	if d.host.Home.Order() != home.Serve {
		return d.leaveWhenSent(ctx)
	}
	d.drainedAt = time.Time{}
	work, err := d.host.Store.HasWork(ctx)
	d.hasWork = work || err != nil
	switch {
	case d.hasWork || d.isWanted():
		d.idleSince = time.Time{}
	case d.idleSince.IsZero():
		d.idleSince = time.Now()
	case time.Since(d.idleSince) >= idleStay:
		return leaveIdle
	}
	return ""
}

// isWanted reports whether the daemon has a reason to stay that is not in the store.
func (d *daemon) isWanted() bool {
	if !d.onDemand || d.pauseEnds || d.load.Messages.Load() > 0 || d.load.Stays.Load() > 0 {
		return true
	}
	takesIssues := slices.ContainsFunc(d.host.Settings.Get().Projects(), func(p config.WatchedProject) bool { return p.Intake.Label != "" })
	return takesIssues || d.host.Home.Patrol().Enabled() || d.host.Home.Listener() != ""
}

// leaveWhenSent gives the messages about the last runs a moment to go out.
func (d *daemon) leaveWhenSent(ctx context.Context) leaving {
	if d.drainedAt.IsZero() {
		d.drainedAt = time.Now()
	}
	_, unsent, _ := d.host.Store.UnsentAfter(ctx, 0) // The next daemon sends what this one cannot read.
	if (unsent || d.load.Messages.Load() > 0) && time.Since(d.drainedAt) < home.CycleInterval {
		return ""
	}
	return leaveDrained
}

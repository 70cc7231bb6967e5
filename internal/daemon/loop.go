package daemon

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/store"
)

const (
	// idleStay is how long a daemon that was started on demand waits for more work.
	idleStay = time.Minute
	// shortWait is the pause before looking again at something that announces
	// no change: free memory, or a store that could not be written.
	shortWait = time.Second
	// glance is how often a busy loop does what need not follow every change.
	glance = 100 * time.Millisecond
)

// Why a daemon leaves.
const (
	leaveAsked    = "it was asked to"
	leaveDrained  = "its runs have ended"
	leaveIdle     = "there is nothing to do"
	leaveHomeless = "its state folder was removed"
	leaveExcluded = "it can no longer use its store"
)

type daemon struct {
	Options
	home  home.Dir
	host  string
	store *store.Store
	lock  *files.Lock
	lease *lease // nil unless hosts share the store

	// Drivers use these too.
	settings    settings
	processes   processes
	ended       chan *driver
	fleetPaused atomic.Bool
	overDaily   atomic.Pointer[string]
	shunned     shunned

	// These are the loop's alone.
	self      home.Daemon
	health    health
	drivers   map[fleet.RunID]*driver
	chores    *chores
	idleSince time.Time
	drainedAt time.Time
	presence  presence
	probing   bool // an account or an agent is paused
	// What was last measured of the host, and said of it.
	measured              rules.Host
	measuredAt, alertedAt time.Time
	findings              []rules.Finding
}

func (d *daemon) moment() rules.Moment {
	return rules.Moment{Now: d.store.Now(), Actor: fleet.Actor{Kind: fleet.ByDaemon}, Jitter: rand.Float64()}
}

// loop ticks whenever something may have changed, and returns why it left.
func (d *daemon) loop(ctx context.Context, bell *files.Bell) string {
	ctx, cancel := context.WithCancel(ctx)
	d.chores = d.startChores(ctx)
	manager := findManager()
	defer func() {
		manager.leaving()
		d.health.Close()
		cancel()
		d.chores.wait()
		for len(d.drivers) > 0 {
			delete(d.drivers, (<-d.ended).id)
		}
	}()
	for {
		if d.lock.Orphaned() {
			return leaveHomeless
		}
		next, err := d.tick(ctx)
		if ctx.Err() != nil {
			return leaveAsked
		}
		if d.lease.fatal() != nil {
			return leaveExcluded
		}
		d.publish(err)
		d.noticeClock(ctx)
		next = min(next, d.announce(ctx))
		manager.ticked()
		d.chores.ticked(len(d.drivers))
		if err != nil {
			next = min(next, shortWait)
		} else if why := d.reasonToLeave(ctx); why != "" {
			return why
		} else if !d.drainedAt.IsZero() { // A message that has gone out rings no bell.
			next = min(next, glance)
		}
		select {
		case <-ctx.Done():
		case <-bell.C:
		case <-time.After(min(next, manager.patience)):
		case done := <-d.ended:
			delete(d.drivers, done.id)
		}
		d.collect()
	}
}

// collect forgets all the drivers that have ended, so that one tick serves for them.
func (d *daemon) collect() {
	for {
		select {
		case done := <-d.ended:
			delete(d.drivers, done.id)
		default:
			return
		}
	}
}

// tick observes, decides, commits and acts. It returns the time until the next is due.
func (d *daemon) tick(ctx context.Context) (time.Duration, error) {
	settingsErr := d.settings.reload(d.Env)
	capacity, err := d.observeFleet(ctx)
	if err == nil {
		err = errors.Join(d.adopt(ctx), d.fallBack(ctx, capacity))
	}
	if err != nil {
		return shortWait, err
	}
	host := d.observeHost()
	next, admitErr := d.admit(ctx, host)
	if capacity.Daily != (fleet.Budget{}) && len(d.drivers) > 0 { // Spending rings no bell.
		next = min(next, shortWait)
	}
	findings := append(host.Findings(), settingsFinding(settingsErr), capacity.DailyFinding(), d.health.finding())
	if d.lease.held() && d.lease != nil {
		findings = append(findings, rules.HostFound(), d.shunned.finding())
	}
	if !slices.Equal(findings, d.findings) || time.Since(d.alertedAt) > shortWait {
		if err = d.alert(ctx, findings); err == nil {
			d.findings, d.alertedAt = findings, time.Now()
		}
	}
	return next, errors.Join(admitErr, d.lease.trouble(), err)
}

// observeFleet tells the drivers what holds for all runs.
func (d *daemon) observeFleet(ctx context.Context) (rules.Capacity, error) {
	capacity, err := state.Capacity(ctx, d.store.Reader, d.settings.get(), d.store.Now())
	if err != nil {
		return capacity, err
	}
	d.probing = capacity.AnyPause()
	d.overDaily.Store(new(capacity.OverDaily()))
	if d.fleetPaused.Swap(capacity.Paused()) != capacity.Paused() {
		for _, driver := range d.drivers {
			driver.poke()
		}
	}
	return capacity, nil
}

// adopt gives every live run a driver, and tells those whose run has changed.
func (d *daemon) adopt(ctx context.Context) error {
	live, err := d.store.LiveOn(ctx, d.host)
	for _, head := range live {
		switch driver := d.drivers[head.ID]; {
		case driver == nil:
			run, err := d.store.Run(ctx, head.ID)
			if err != nil {
				return err
			}
			d.drive(ctx, run, true)
		case driver.seen.Load() < int64(head.Rev):
			driver.poke()
		}
	}
	return err
}

func (d *daemon) alert(ctx context.Context, findings []rules.Finding) error {
	return d.store.Update(ctx, func(r store.Reader) (fleet.Change, error) {
		open, err := r.OpenAlerts(ctx)
		change := rules.Alerts(d.moment(), d.host, findings, open)
		for i, alert := range change.Raise {
			if d.store.Shared() {
				change.Raise[i].Message = fmt.Sprintf("On %s: %s", d.host, alert.Message)
			}
		}
		return change, err
	})
}

func (d *daemon) reasonToLeave(ctx context.Context) string {
	if len(d.drivers) > 0 {
		d.idleSince = time.Time{}
		return ""
	}
	if d.home.Order() != home.Serve {
		return d.leaveWhenSent(ctx)
	}
	d.drainedAt = time.Time{}
	if work, err := d.store.HasWork(ctx); work || err != nil || d.isWanted() {
		d.idleSince = time.Time{}
	} else if d.idleSince.IsZero() {
		d.idleSince = time.Now()
	} else if time.Since(d.idleSince) >= idleStay {
		return leaveIdle
	}
	return ""
}

// isWanted reports whether the daemon has a reason to stay that is not in the store.
func (d *daemon) isWanted() bool {
	return !d.OnDemand || d.chores.busy() || d.takesIssuesIn() || d.home.PatrolEnabled() || d.home.Listener() != ""
}

// leaveWhenSent gives what the last runs had to say a moment to go out.
func (d *daemon) leaveWhenSent(ctx context.Context) string {
	if d.drainedAt.IsZero() {
		d.drainedAt = time.Now()
	}
	_, unsent, _ := d.store.UnsentAfter(ctx, 0) // The next daemon sends what this one cannot read.
	if (unsent || d.chores.busy()) && time.Since(d.drainedAt) < home.TickInterval {
		return ""
	}
	return leaveDrained
}

package daemon

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/jobs"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/runner"
	"github.com/midwatch/midwatch/internal/state"
)

const (
	// shortWait is the pause before looking again at something that announces
	// no change: free memory, or a store that could not be written.
	shortWait = time.Second
	// moment is how often a busy loop does what need not follow every change.
	moment = 100 * time.Millisecond
)

// daemon is the loop and its parts. All of it belongs to the loop's goroutine, but for host and load.
type daemon struct {
	host     *host.Local
	lock     *files.Lock
	onDemand bool

	runners  *runner.Group
	load     jobs.Load
	admitter admitter
	status   status
	presence presence
	sentinel sentinel

	// The host's findings as they were last turned into alerts.
	findings  []rules.Finding
	alertedAt time.Time
	// The alerts about quotas, as the store was last made to match them.
	quotaAlerts  []fleet.Alert
	quotaMatched bool

	pauseEnds bool      // a pause of the fleet or of an account is to end by itself
	hasWork   bool      // the store has a task to come
	idleSince time.Time // zero while it has a reason to stay
	drainedAt time.Time // zero until it has been told to leave, and its runs have ended
}

// loop cycles whenever something may have changed, and returns why it left.
func (d *daemon) loop(ctx context.Context, bell *files.Bell) leaving {
	ctx, cancel := context.WithCancel(ctx)
	scheduler := jobs.Start(ctx, d.host, &d.load, d.lock.Orphaned)
	manager := findManager()
	defer func() {
		manager.leaving()
		d.status.close()
		cancel()
		scheduler.Wait()
		d.runners.Wait()
	}()
	for {
		if d.lock.Orphaned() {
			return leaveHomeless
		}
		next, err := d.cycle(ctx)
		if ctx.Err() != nil {
			return leaveAsked
		}
		if host.Excluded(d.host.Lease) != nil {
			return leaveExcluded
		}
		d.status.write(d.admitter.hold, err, d.runners.Trouble())
		d.status.noticeClock(ctx)
		next = min(next, d.presence.announce(ctx, d.status.current))
		manager.cycled()
		d.load.Runs.Store(int64(d.runners.Len()))
		scheduler.Cycled()

		if err != nil {
			next = min(next, shortWait)
		} else if why := d.reasonToLeave(ctx); why != "" {
			return why
		} else if !d.drainedAt.IsZero() { // A message that has gone out rings no bell.
			next = min(next, moment)
		}
		if (d.hasWork || d.runners.Len() > 0) && !manager.ready { // systemd restarts a daemon by itself.
			d.host.LogFailure(ctx, "post a sentinel", d.sentinel.post())
		} else {
			d.sentinel.dismiss()
		}
		select {
		case <-ctx.Done():
		case <-bell.C:
		case <-time.After(min(next, manager.patience)):
		case ended := <-d.runners.Ended():
			d.runners.Forget(ended)
		}
		d.runners.Collect() // One cycle serves for all the runs that have ended.
	}
}

// cycle adopts live runs, admits ready tasks and judges the host. It returns the time until the next cycle is due.
func (d *daemon) cycle(ctx context.Context) (time.Duration, error) {
	h := d.host
	settingsErr := h.Settings.Reload(h.Env)
	capacity, err := state.Capacity(ctx, h.Store.Reader, h.Settings.Get(), h.Store.Now())
	if err != nil {
		return shortWait, err
	}
	d.pauseEnds = capacity.AnyTimedPause()
	d.runners.Tell(capacity)
	if err := errors.Join(d.runners.Adopt(ctx), d.admitter.fallBack(ctx, capacity)); err != nil {
		return shortWait, err
	}

	measured := d.admitter.measure()
	next, admitErr := d.admitter.admit(ctx, measured, capacity.AnyPause())
	if capacity.Daily != (fleet.Budget{}) && d.runners.Len() > 0 { // Spending rings no bell.
		next = min(next, shortWait)
	}

	findings := append(measured.Findings(), rules.SettingsFinding(settingsErr), capacity.DailyFinding(), d.status.finding())
	if h.Store.Shared() && h.Lease.Held() {
		_, refusal := h.Refusals.Current()
		findings = append(findings, rules.HostPresentFinding(), rules.RefusalFinding(refusal))
	}
	return next, errors.Join(admitErr, h.Lease.Trouble(), d.alert(ctx, findings), d.alertOnQuotas(ctx, capacity))
}

// alertOnQuotas has the store's alerts match the accounts' windows. It spares a busy loop the store while those stay the same.
func (d *daemon) alertOnQuotas(ctx context.Context, capacity rules.Capacity) error {
	wanted := capacity.QuotaAlerts()
	if d.quotaMatched && slices.Equal(wanted, d.quotaAlerts) {
		return nil
	}
	err := d.host.Store.Update(ctx, func(r store.Reader) (change fleet.Change, err error) {
		if capacity.Accounts, err = r.Accounts(ctx); err != nil { // Another host may have opened an alert on newer figures.
			return change, err
		}
		open, err := r.OpenAlerts(ctx)
		return capacity.MatchQuotaAlerts(d.host.Moment(), open), err
	})
	d.quotaAlerts, d.quotaMatched = wanted, err == nil
	return err
}

// alert has the host's alerts match its findings. It spares a busy loop the store while those stay the same.
func (d *daemon) alert(ctx context.Context, findings []rules.Finding) error {
	if slices.Equal(findings, d.findings) && time.Since(d.alertedAt) <= shortWait {
		return nil
	}
	err := d.host.Alert(ctx, findings...)
	if err != nil {
		d.load.Unstored.Store(rules.Distress(d.host.Moment(), d.host.Name, findings, d.findings))
		return err
	}
	d.load.Unstored.Store(nil)
	d.findings, d.alertedAt = findings, time.Now()
	return nil
}

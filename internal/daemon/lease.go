package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/store"
)

// lease is the host's right to run tasks of a shared store. The only host there is
// has a nil one, which is always held.
type lease struct {
	fleet.Tenure
	own  *store.Session
	home home.Dir

	mu       sync.Mutex
	granted  home.Lease
	unbroken time.Time // since when every renewal has worked
	err      error     // of the last
}

// takeLease waits out the session of a daemon that has vanished without a word.
func (d *daemon) takeLease(ctx context.Context, host fleet.Host) (*lease, error) {
	tenure := d.settings.get().Store.Tenure()
	l := &lease{Tenure: tenure, own: d.store.Session(host, tenure), home: d.home}
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		err := l.renew(ctx)
		if again := fleet.Conflict.Of(err) || errors.Is(err, store.ErrUnreachable); !again || time.Since(began) > tenure.Due()+time.Second || ctx.Err() != nil {
			return l, err
		}
	}
}

// renew counts from before it asks, and the database from after. So the keepers'
// deadline comes first, however long the answer takes.
func (l *lease) renew(ctx context.Context) error {
	granted := home.Lease{Boot: proc.Boot(), Until: proc.Uptime() + l.Hold(), Grace: l.Grace()}
	var err error
	if granted.Term, err = l.own.Renew(ctx); err == nil {
		err = l.home.SetLease(granted)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err = err; err != nil {
		l.unbroken = time.Time{}
		return err
	}
	if l.unbroken.IsZero() || l.granted.Left(granted.Term) < l.Hold()-l.Due() {
		l.unbroken = time.Now()
		l.home.Wake()
	}
	l.granted = granted
	return nil
}

// keepLease has its own connection and its own time, so that nothing else that is slow can cost the lease.
func (d *daemon) keepLease(ctx context.Context, _ ticks) {
	for was := error(nil); sleep(ctx, d.lease.Interval()); {
		err := d.lease.renew(ctx)
		if (err == nil) != (was == nil) {
			if !d.failed(ctx, "renew the host's lease", err) {
				d.Log.Info("the host's lease is renewed again")
			}
			d.home.Wake()
		}
		was = err
	}
}

// held reports whether a run that starts now may go on.
func (l *lease) held() bool {
	if l == nil {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.granted.Left(l.granted.Term) > 0
}

func (l *lease) term() int64 {
	if l == nil {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.granted.Term
}

// settled reports whether the host has been in touch long enough to judge others.
// After an outage of the database, all leases may have run out, and all hosts be about to return.
func (l *lease) settled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.unbroken.IsZero() && time.Since(l.unbroken) > l.Due()
}

func (l *lease) trouble() error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		return nil
	}
	return fmt.Errorf("cannot renew the host's lease: %w", l.err)
}

// fatal returns a trouble that no waiting mends.
func (l *lease) fatal() error {
	if err := l.trouble(); fleet.NotFound.Of(err) || errors.Is(err, store.ErrNewer) {
		return err
	}
	return nil
}

func (l *lease) session() *store.Session {
	if l == nil {
		return nil
	}
	return l.own
}

func (l *lease) close() { l.session().Close() }

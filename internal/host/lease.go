package host

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

// Lease is a host's right to run tasks, and to do what only one host may do at a time.
type Lease interface {
	// Held reports whether a run that starts now may go on.
	Held() bool
	// Term is the number that runs are recorded under. It rises whenever the lease has run out.
	Term() int64
	// Trouble returns why the last renewal failed, or nil.
	Trouble() error
	// Lock takes a lock of the whole fleet's, unless another host has it. held ends when the lock is lost.
	Lock(ctx context.Context, name string) (held context.Context, release func(), ok bool)
	Close()
}

// SoleLease is that of the only host there is. It is always held, and so is every lock.
type SoleLease struct{}

// Held implements Lease.
func (SoleLease) Held() bool { return true }

// Term implements Lease.
func (SoleLease) Term() int64 { return 0 }

// Trouble implements Lease.
func (SoleLease) Trouble() error { return nil }

// Lock implements Lease.
func (SoleLease) Lock(ctx context.Context, _ string) (context.Context, func(), bool) {
	return ctx, func() {}, true
}

// Close implements Lease.
func (SoleLease) Close() {}

// SharedLease is that of one among many hosts. It has a connection of its own, so that nothing
// else that is slow can cost the lease.
type SharedLease struct {
	Tenure  fleet.Tenure
	session *store.Session
	home    home.Dir

	mu       sync.Mutex
	granted  home.Lease
	unbroken time.Time // since when every renewal has worked
	err      error     // of the last renewal
}

// TakeLease gets a host's first lease. It waits out the session of a daemon that has vanished without a word.
func TakeLease(ctx context.Context, s *store.Store, dir home.Dir, host fleet.Host, tenure fleet.Tenure) (*SharedLease, error) {
	l := &SharedLease{Tenure: tenure, session: s.Session(host, tenure), home: dir}
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		err := l.Renew(ctx)
		if err == nil {
			return l, nil
		}
		mayPass := fleet.Conflict.Of(err) || errors.Is(err, store.ErrUnreachable)
		if !mayPass || time.Since(began) > tenure.Due()+time.Second || ctx.Err() != nil {
			l.Close()
			return nil, err
		}
	}
}

// Renew counts from before it asks, and the database from after. So the keepers'
// deadline comes first, however long the answer takes.
func (l *SharedLease) Renew(ctx context.Context) (err error) {
	granted := home.Lease{Boot: proc.Boot(), Until: proc.Uptime() + l.Tenure.Hold(), Grace: l.Tenure.Grace()}
	granted.Term, err = l.session.Renew(ctx)
	if err == nil {
		err = l.home.SetLease(granted)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	wasWell := l.err == nil
	l.err = err
	if err != nil {
		l.unbroken = time.Time{}
		if wasWell {
			l.home.Wake() // The loop tells of the trouble.
		}
		return err
	}
	if overdue := l.granted.Left(granted.Term) < l.Tenure.Hold()-l.Tenure.Due(); overdue || l.unbroken.IsZero() {
		l.unbroken = time.Now()
		l.home.Wake()
	}
	l.granted = granted
	return nil
}

// Held implements Lease.
func (l *SharedLease) Held() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.granted.Left(l.granted.Term) > 0
}

// Term implements Lease.
func (l *SharedLease) Term() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.granted.Term
}

// Settled reports whether the host has been in touch long enough to judge others.
// After an outage of the database, all leases may have run out, and all hosts be about to return.
func (l *SharedLease) Settled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.unbroken.IsZero() && time.Since(l.unbroken) > l.Tenure.Due()
}

// Trouble implements Lease.
func (l *SharedLease) Trouble() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		return nil
	}
	return fmt.Errorf("cannot renew the host's lease: %w", l.err)
}

// Lock implements Lease.
func (l *SharedLease) Lock(ctx context.Context, name string) (context.Context, func(), bool) {
	return l.session.Lock(ctx, name)
}

// Close implements Lease. The lease itself runs on, for the runs that do.
func (l *SharedLease) Close() { l.session.Close() }

// Excluded returns a lease's trouble if no waiting mends it: the host is forgotten, or the schema is newer.
func Excluded(l Lease) error {
	if err := l.Trouble(); fleet.NotFound.Of(err) || errors.Is(err, store.ErrNewer) {
		return err
	}
	return nil
}

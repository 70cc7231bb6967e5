// Package daemon is the loop that admits tasks and sees their runs through.
//
// The loop itself only reads and writes the store. Each live run has a driver,
// a goroutine that does the slow things: git, keepers and watching. A driver
// remembers nothing that the store and the run's folder do not, so recovering
// from the daemon's death is just starting the drivers again.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/store"
)

// Options say how a daemon runs.
type Options struct {
	Env proc.Env
	Log *slog.Logger
	// OnDemand marks one that a command started. It leaves when it has had
	// nothing to do for a while.
	OnDemand bool
	// Relieve has it take over from such a one, instead of giving way.
	Relieve bool
}

// Serve runs the daemon until ctx ends or it has reason to leave. Its runs go on.
func Serve(ctx context.Context, o Options) error {
	dir, err := home.Find(o.Env)
	if err == nil {
		err = dir.Create()
	}
	if err != nil {
		return err
	}
	o.Env = state.DaemonEnv(o.Env, dir)
	proc.SealDescriptors()
	for {
		idle, err := serveLocked(ctx, dir, o)
		// A command that committed just before the lock was freed saw a daemon,
		// and started none.
		if err != nil || !idle || !hasWork(ctx, dir, o.Env) {
			return err
		}
	}
}

func serveLocked(ctx context.Context, dir home.Dir, o Options) (idle bool, err error) {
	lock, err := takeLock(ctx, dir, o.Relieve)
	if err != nil {
		return false, err
	}
	defer lock.Release()

	d := &daemon{Options: o, home: dir, lock: lock, drivers: map[fleet.RunID]*driver{}, ended: make(chan *driver)}
	d.health.Dir = dir
	if err := d.open(ctx); err != nil {
		return false, err
	}
	defer d.leave(ctx)
	bell, err := dir.Listen()
	if err != nil {
		return false, err
	}
	defer bell.Close()

	dir.Started()
	o.Log.Info("serving", "pid", os.Getpid(), "state", dir, "host", d.host)
	why := d.loop(ctx, bell)
	o.Log.Info("leaving", "reason", why)
	return why == leaveIdle || why == leaveDrained, d.lease.fatal()
}

func takeLock(ctx context.Context, dir home.Dir, relieve bool) (lock *files.Lock, err error) {
	// A holder that is not ready is migrating, starting or leaving.
	for range 100 {
		if other := dir.Daemon(); other.Running && (!other.OnDemand || !relieve) {
			break
		} else if other.Running {
			if err := other.Dismiss(ctx); err != nil {
				return nil, err
			}
		}
		if lock, err = dir.Lock(ctx, 100*time.Millisecond); !errors.Is(err, files.ErrLocked) {
			return lock, err
		}
	}
	if other := dir.Daemon(); other.Running {
		return nil, fleet.Conflict.Errorf("a daemon is already running for %s, as pid %d", dir, other.Process.PID).Try("`midwatch stop` ends it, and leaves its runs alive")
	}
	return nil, fleet.Conflict.Errorf("another process holds the daemon's lock in %s", dir)
}

// open does all that can fail before the daemon is ready.
func (d *daemon) open(ctx context.Context) (err error) {
	if err := d.settings.reload(d.Env); err != nil {
		return err
	}
	if d.self.Process, err = proc.Identify(os.Getpid()); err != nil {
		return err
	}
	d.self.Schema, d.self.Built, d.self.OnDemand = store.Schema, home.Built(), d.OnDemand
	if err := d.home.Install(); err != nil {
		return err
	}
	if err := d.join(ctx); err != nil {
		return err
	}
	if err = d.store.Check(ctx); err == nil && !d.OnDemand {
		err = d.home.SetOrder(home.Serve)
	}
	if err != nil {
		d.leave(ctx)
	}
	return err
}

func hasWork(ctx context.Context, dir home.Dir, env proc.Env) bool {
	if dir.Order() != home.Serve {
		return false
	}
	s, err := state.Open(ctx, env)
	if err != nil {
		return false
	}
	defer s.Close()
	work, _ := s.Store.HasWork(ctx)
	return (work || dir.PatrolEnabled()) && dir.Order() == home.Serve && !dir.Daemon().Running
}

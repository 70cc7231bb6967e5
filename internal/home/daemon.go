package home

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
)

// CycleInterval is the longest that a healthy daemon goes between two cycles of its loop.
const CycleInterval = 5 * time.Second

// Daemon is the status that a daemon writes in each cycle of its loop. Its first
// status says that it is ready.
type Daemon struct {
	Process   proc.Identity `json:"process"`
	Schema    int64         `json:"schema"`
	Built     time.Time     `json:"built"`
	OnDemand  bool          `json:"on_demand"`
	LastCycle time.Time     `json:"last_tick"`
	Hold      string        `json:"hold,omitempty"`    // why it admits nothing
	Trouble   string        `json:"trouble,omitempty"` // what it cannot do just now

	// Running is not stored: whoever reads the status probes the daemon.
	Running bool `json:"-"`
}

// Stalled reports whether the daemon lives but its loop has stopped. The reader
// works this out, since a stalled daemon cannot.
func (d Daemon) Stalled(now time.Time) bool {
	return d.Running && now.Sub(d.LastCycle) > 3*CycleInterval
}

// Daemon returns what is known of the folder's latest daemon.
func (d Dir) Daemon() Daemon {
	daemon, _ := files.ReadJSON[Daemon](d.path("daemon.json")) // With no record, none is ready.
	if held, err := files.Held(d.path("daemon.lock")); held || err != nil {
		alive, err := daemon.Process.Alive()
		daemon.Running = alive || err != nil
	}
	return daemon
}

// recordSize is the size that a status is padded to, so that any later status can overwrite it on a full disk.
const recordSize = 4 << 10

// StatusWriter writes a daemon's status. The file is not synced: it means nothing after a reboot.
type StatusWriter struct {
	Dir  Dir
	last *os.File
}

// Write replaces the status. In a folder that is full or read-only it overwrites the
// last status instead, whose file it has kept open, and adds what is wrong.
func (p *StatusWriter) Write(daemon Daemon) error {
	path := p.Dir.path("daemon.json")
	err := files.Replace(path, daemon.writeTo)
	if err == nil {
		p.Close()
		p.last, _ = os.OpenFile(path, os.O_WRONLY, 0) // Only a later failure needs the file.
		return nil
	}
	err = fmt.Errorf("the state folder %s cannot be written: %w", p.Dir, files.Cause(err))
	if p.last != nil {
		daemon.Trouble = err.Error()
		_ = daemon.writeTo(p.last) // If this fails too, readers find the daemon stalled.
	}
	return err
}

// Close releases the last status's file.
func (p *StatusWriter) Close() {
	if p.last != nil {
		_ = p.last.Close()
	}
}

// MaxTrouble is the most characters of Trouble that fit in a status of recordSize.
const MaxTrouble = 500

func (d Daemon) writeTo(f *os.File) error {
	data, err := json.Marshal(d)
	if err != nil {
		return err
	}
	padding := bytes.Repeat([]byte{' '}, max(recordSize-len(data), 0))
	_, err = f.WriteAt(append(data, padding...), 0)
	return err
}

// Lock takes the lock that makes a process the folder's only daemon, or its only migrator.
// It fails with files.ErrLocked if another process still has the lock after patience.
func (d Dir) Lock(ctx context.Context, patience time.Duration) (*files.Lock, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return files.Acquire(ctx, d.path("daemon.lock"))
}

// Listen listens for the daemon's bell, which Wake rings.
func (d Dir) Listen() (*files.Bell, error) { return files.Listen(d.path("daemon.bell")) }

// Wake tells the daemon, if there is one, to look at the store.
func (d Dir) Wake() { files.Ring(d.path("daemon.bell")) }

// Terminate ends a daemon and waits until it is gone. Its runs go on, and nothing
// is lost even if the daemon has to be killed.
func (d Daemon) Terminate(ctx context.Context) error {
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if err := errors.Join(d.Process.Signal(sig), d.Process.Signal(syscall.SIGCONT)); err != nil {
			return err
		}
		patience, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := files.Poll(patience, func() (bool, error) {
			alive, err := d.Process.Alive()
			return !alive, err
		})
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	return fmt.Errorf("the daemon (pid %d) does not end, even when killed", d.Process.PID)
}

// Order is a person's standing instruction to the folder's daemons.
type Order string

// The orders. Under any but Serve, no daemon is started on demand.
const (
	Serve Order = ""
	Drain Order = "drain" // admit nothing, and exit after the last run
	Stop  Order = "stop"
)

// Order returns the standing order.
func (d Dir) Order() Order {
	order, _ := os.ReadFile(d.path("order"))
	return Order(order)
}

// SetOrder replaces the standing order.
func (d Dir) SetOrder(order Order) error {
	defer d.Wake()
	if order != Serve {
		return files.Write(d.path("order"), []byte(order))
	}
	return files.Remove(d.path("order"))
}

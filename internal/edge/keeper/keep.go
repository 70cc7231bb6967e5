package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/fleet"
)

// lockFD is where Executor.Start hands over the lock.
const lockFD = 3

// Keep is the life of a keeper. When it returns the tree is gone, the exit is
// on record, and the lock is free.
func Keep(f step.Folder) error {
	lock := &files.Lock{File: os.NewFile(lockFD, f.Path(lockFile))}
	if _, err := lock.File.Stat(); err != nil || lock.Orphaned() {
		return errors.New("a keeper is started by the daemon, not by hand")
	}
	defer lock.Release()
	// The tree must not inherit the lock, or a survivor would pass for its keeper.
	syscall.CloseOnExec(lockFD)

	spec, err := files.ReadJSON[step.Spec](f.Path(specFile))
	if err != nil {
		return err
	}
	if spec.Login, err = readLogin(os.Stdin); err != nil {
		return err
	}
	k := &keeper{folder: f, spec: spec, signals: make(chan os.Signal, 1)}
	signal.Notify(k.signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	if k.self, err = proc.Identify(os.Getpid()); err != nil {
		return err
	}
	if err := proc.BecomeSubreaper(); err != nil {
		return fmt.Errorf("become a subreaper: %w", err)
	}
	// Listen before the control file is first read, so that no order falls in between.
	if k.bell, err = files.Listen(f.Bell()); err != nil {
		return err
	}
	defer k.bell.Close()
	if err := k.openStreams(); err != nil {
		return err
	}
	if err := claim(f); err != nil {
		return err
	}

	k.clock.set(true)
	exit := k.run()
	exit.Duration = k.clock.read()
	return k.record(exit)
}

type keeper struct {
	folder  step.Folder
	spec    step.Spec
	self    proc.Identity
	bell    *files.Bell
	signals chan os.Signal
	find    proc.Finder // finds the step's tree in a process table
	clerks  clerks
	feeder  *feeder // nil unless the input stays open
	cgroup  proc.Cgroup
	clock   stopwatch
	frozen  bool

	stdin, stdout, stderr *os.File
}

func claim(f step.Folder) error {
	file, err := os.OpenFile(f.Path(claimFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return errStartedBefore
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func (k *keeper) run() fleet.Exit {
	started := step.Started{Version: step.Version, Keeper: k.self}
	var err error
	if k.cgroup, err = proc.MakeCgroup(k.spec.Cgroup, k.spec.MaxMemory, k.spec.MaxCPU); err != nil {
		started.Warning = fmt.Sprintf("host.cgroup cannot be used, so max_cpu is off and max_memory is only sampled: %v", err)
	}
	defer k.cgroup.Remove()
	if k.clerks.desk, err = k.folder.OpenDesk(); err != nil {
		return fleet.Exit{StartError: err.Error()}
	}
	k.clerks.env, k.clerks.cgroup = clerkEnv(k.spec), k.cgroup
	pid, stop, err := k.start()
	if err != nil {
		return fleet.Exit{StartError: err.Error()}
	}
	if stop != nil {
		return fleet.Exit{Stop: stop}
	}
	// The child is not reaped yet, so its pid is still its own.
	started.Command, _ = proc.Identify(pid)
	k.find = func(t proc.Table) []proc.Process { return t.Descendants(k.self) }
	if !proc.Subreaper {
		k.find = proc.Marked(k.spec.Marker, started.Command)
	}
	if err := files.ReplaceJSON(k.folder.Path(startedFile), started); err != nil {
		fmt.Fprintln(os.Stderr, err) // The marker still finds the tree.
	}

	go k.clerks.serve()
	ended, childless := reap(pid)
	exit := fleet.Exit{Stop: k.await(ended.done)}
	exit.DiskFull = files.DiskFull(k.spec.Dir) || files.DiskFull(string(k.folder))
	exit.Swept = k.sweep(childless)
	exit.Stop = cmp.Or(exit.Stop, k.killedForMemory())
	switch {
	case ended.status.Exited():
		exit.Code = new(ended.status.ExitStatus())
	case ended.status.Signaled():
		exit.Signal = unix.SignalName(ended.status.Signal())
	}
	return exit
}

// await sleeps until the command ends, or returns why it must be stopped.
func (k *keeper) await(ended <-chan struct{}) *fleet.Stop {
	due := k.obeyPause()
	gauge := k.newGauge()
	lapsed := k.watchLease()
	for {
		select {
		case <-ended:
			return gauge.checkOutput() // It may have flooded and left between two readings.
		case <-due:
			if k.spec.Timeout > 0 && k.timeLeft() <= 0 {
				return k.timedOut()
			}
			due = k.obeyPause()
		case stop := <-lapsed:
			return stop
		case sig := <-k.signals:
			return &fleet.Stop{Outcome: fleet.Lost, Reason: fmt.Sprintf("its keeper was told to end (%s)", sig)}
		case <-k.bell.C:
			if stop := stopOrder(k.folder); stop != nil {
				return stop
			}
			due = k.obeyPause()
			if k.feeder != nil {
				k.feeder.ring()
			}
		case <-gauge.wrote:
			gauge.resume()
		case <-gauge.due:
			if stop := gauge.read(); stop != nil {
				return stop
			}
		}
	}
}

// ending is the command's status, which may be read once done is closed.
type ending struct {
	done   chan struct{}
	status syscall.WaitStatus
}

// reap waits for all children, including the orphans that fall to a subreaper. If the command leaves
// nothing behind, childless closes before ended.done does.
func reap(pid int) (ended *ending, childless <-chan struct{}) {
	ended = &ending{done: make(chan struct{})}
	none := make(chan struct{})
	go func() {
		options := 0
		reaped := false
		for {
			var status syscall.WaitStatus
			child, err := syscall.Wait4(-1, &status, options, nil)
			switch {
			case errors.Is(err, syscall.EINTR):
			case err != nil:
				close(none)
				if !reaped {
					close(ended.done)
				}
				return
			case child == pid && options == 0 && !reaped:
				ended.status = status
				options = syscall.WNOHANG
			case child == 0: // Others live on.
				options = 0
				reaped = true
				close(ended.done)
			}
		}
	}()
	return ended, none
}

// sweep ends the whole tree. A subreaper with no children has no descendants,
// so unlike any scan of the process table, childless is proof.
func (k *keeper) sweep(childless <-chan struct{}) (swept int) {
	if !proc.Subreaper {
		swept, _ = proc.Sweep(context.Background(), k.findOwn, k.grace())
	}
	defer k.dismissClerks()
	deadline := time.Now().Add(k.grace())
	for {
		select {
		case <-childless:
			return swept
		default:
		}
		n, _ := proc.Sweep(context.Background(), k.findOwn, time.Until(deadline)) // Only its context can fail it.
		swept += n
		k.dismissClerks()
		select {
		case <-childless:
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// findOwn is find without the clerks. A clerk that was frozen could hold the store's lock, and one that was swept with
// its caller would free a pool's slot, or refuse a last word, while the step still cleans up.
func (k *keeper) findOwn(t proc.Table) []proc.Process {
	clerks := k.clerks.find(t)
	return slices.DeleteFunc(k.find(t), func(p proc.Process) bool { return slices.Contains(clerks, p) })
}

// dismissClerks ends the clerks that have not left with their callers.
func (k *keeper) dismissClerks() {
	k.clerks.close()
	if k.clerks.count() > 0 {
		_, _ = proc.Sweep(context.Background(), k.clerks.find, k.grace())
	}
}

// record makes the output durable, and then the exit that vouches for the output. It keeps trying
// while the disk is full, since giving up would turn a known result into a lost run.
func (k *keeper) record(exit fleet.Exit) error {
	for _, output := range []*os.File{k.stdout, k.stderr} {
		if size(output) > 0 {
			_ = output.Sync()
		}
	}
	for {
		err := files.WriteJSON(k.folder.Path(exitFile), exitRecord{step.Version, exit})
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return err
		}
		select {
		case <-k.signals:
			return err
		case <-time.After(time.Second):
		}
	}
}

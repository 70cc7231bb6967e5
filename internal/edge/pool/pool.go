// Package pool queues commands on one host, such as builds that would each take
// all of its memory. A slot is a kernel lock, so a holder that dies frees it.
package pool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

// selfPatience is how long a command waits for a slot while its own step holds one. The holder may be
// a server that the waiting command is meant to talk to, and then neither would ever end.
const selfPatience = 15 * time.Second

// Call is a command that must hold a slot while it runs.
type Call struct {
	Home home.Dir
	Pool fleet.Pool
	Path string // of the program
	Argv []string
	Env  proc.Env
	// Waiting is called if no slot is free, with the holders that are known.
	Waiting func(pool string, holders []string)
}

// Run waits for a slot, runs the command in it, and returns its status as a shell would.
func (c Call) Run(ctx context.Context) (int, error) {
	held := strings.Fields(c.Env.Get(home.EnvPools))
	if c.Pool.Size > 0 && !slices.Contains(held, c.Pool.Name) {
		// A caller that holds other pools waits only in the order of their
		// names, which rules out a circle of waits. Out of order, it goes ahead.
		mayWait := len(held) == 0 || c.Pool.Name > slices.Max(held)
		slot, err := c.take(ctx, mayWait)
		if err != nil {
			return 0, fmt.Errorf("wait for the pool %s: %w", c.Pool.Name, err)
		}
		if slot != nil {
			defer slot.Release()
			c.recordHolder(slot)
			withdraw := c.step().Post(step.HoldsSlot)
			defer withdraw()
		}
		held = append(held, c.Pool.Name)
	}
	return c.exec(c.Env.With(home.EnvPools + "=" + strings.Join(held, " ")))
}

// take returns a slot of the pool. It returns nil if the command is to go ahead without one.
func (c Call) take(ctx context.Context, mayWait bool) (slot *files.Lock, err error) {
	dir := c.Home.Pool(c.Pool.Name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	slot, err = c.freeSlot(dir)
	if slot != nil || err != nil || !mayWait {
		return slot, err
	}
	c.Waiting(c.Pool.Name, c.holders(dir))
	withdraw := c.step().Post(step.WaitsForPool)
	defer withdraw()
	lastHeldNone := time.Now() // when the step was last seen to hold no slot
	err = files.Poll(ctx, func() (done bool, err error) {
		if !c.step().Shows(step.HoldsSlot) {
			lastHeldNone = time.Now()
		}
		slot, err = c.freeSlot(dir)
		return slot != nil || time.Since(lastHeldNone) > selfPatience, err
	})
	return slot, err
}

// freeSlot takes the first free slot in the pool's folder, or returns nil if all are held.
func (c Call) freeSlot(dir string) (*files.Lock, error) {
	for i := range c.Pool.Size {
		slot, err := files.TryAcquire(filepath.Join(dir, strconv.Itoa(i)))
		if !errors.Is(err, files.ErrLocked) {
			return slot, err
		}
	}
	return nil, nil
}

// recordHolder writes into a slot's file who holds the slot, for waiters to show. It leaves out the
// arguments, which may be secret. Errors are ignored, since they cost only that message.
func (c Call) recordHolder(slot *files.Lock) {
	where := fmt.Sprint("under pid ", os.Getpid())
	if run := c.Env.Get(home.EnvRun); run != "" {
		where = "in run " + run
	}
	if slot.File.Truncate(0) == nil {
		_, _ = slot.File.WriteString(filepath.Base(c.Path) + " " + where)
	}
}

func (c Call) holders(dir string) (known []string) {
	const width = 200
	for i := range c.Pool.Size {
		if holder := text.Line(files.Tail(filepath.Join(dir, strconv.Itoa(i)), width), width); holder != "" {
			known = append(known, holder)
		}
	}
	return known
}

func (c Call) step() step.Folder { return step.Folder(c.Env.Get(home.EnvStep)) }

// exec runs the command, which does not inherit the slot's lock. If it did, a build
// server that the command leaves behind would hold the slot for good.
func (c Call) exec(env proc.Env) (int, error) {
	cmd := &exec.Cmd{Path: c.Path, Args: c.Argv, Env: env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case sig := <-signals:
			if sig == syscall.SIGTERM || sig == syscall.SIGHUP { // A terminal sends the others to the command itself.
				_ = cmd.Process.Signal(sig)
			}
		case err := <-ended:
			if cmd.ProcessState == nil {
				return 0, err
			}
			if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}

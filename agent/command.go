package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/units"
)

// Command is a subprocess, and its limits.
type Command struct {
	Args  []string // the program, which is looked for on Env's PATH, and its arguments
	Dir   string
	Env   []string // nil is the program's own
	Stdin string

	// Timeout, if positive, is when its processes are asked to stop.
	Timeout time.Duration
	// Grace is the time from asking them until killing them: 2 s if zero, and none if negative.
	Grace time.Duration
	// MaxOutput is how many bytes are kept of each stream, half from its start
	// and half from its end: 1 MiB unless positive.
	MaxOutput int

	// Cgroup is a delegated cgroup v2 folder, below which the kernel keeps the whole
	// tree to these limits. A limit that cannot be set is an error.
	Cgroup    string
	MaxMemory int64   // in bytes
	MaxCPU    float64 // in cores
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string // with a line in the place of what was dropped
	Dropped        int64  // bytes, of both
	ExitCode       int    // -1 if it did not exit
	Signal         syscall.Signal
	OutOfMemory    bool // the kernel killed it at MaxMemory
}

const (
	// How long killed processes may take to go, before their survival is an error.
	killPatience = 10 * time.Second
	// How long the streams are read after the tree is gone, in case a stranger holds them.
	drainPatience = time.Second
)

// Run runs the command in a session of its own, and returns when its whole tree
// is gone. A bad exit status is no error. If it is cut short, the result has its
// output so far, and the error is [ErrTimeout], [ErrInterrupted] or ctx's cause.
//
// Meanwhile SIGINT and SIGTERM do not end the calling program. They are forwarded
// to the tree, and the caller should leave when it gets ErrInterrupted.
//
// The program is not made a subreaper. Descendants are known by their ancestry,
// their session and a mark in their environment, so a process escapes only if it has
// cleared its environment, left the session and lost its parent.
func (c Command) Run(ctx context.Context) (Result, error) {
	result := Result{ExitCode: -1}
	if err := cmp.Or(context.Cause(ctx), c.check()); err != nil {
		return result, err
	}
	id := rand.Text()
	cgroup, err := proc.MakeCgroup(filepath.Join(c.Cgroup, "midwatch-"+id), units.Size(c.MaxMemory), c.MaxCPU)
	if err != nil {
		return result, fmt.Errorf("set the command's limits: %w", err)
	}
	defer cgroup.Remove()

	// Each command's mark has its own name, so that the marks of nested commands add up.
	mark := "MIDWATCH_TREE_" + id + "=1"
	cmd, err := c.prepare(mark, cgroup)
	if err != nil {
		return result, err
	}
	keep := cmp.Or(max(c.MaxOutput, 0), int(units.MiB))
	stdout, stderr := &capture{limit: keep}, &capture{limit: keep}
	cmd.Stdout = stdout
	cmd.Stderr = stderr

	signals := make(chan os.Signal, 1)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return result, err
	}
	stopped, left := c.supervise(ctx, cmd.Process, mark, signals)
	if left != nil {
		go cmd.Wait() //nolint:errcheck // It may never end, and is only reaped.
		return result, errors.Join(stopped, left)
	}
	_ = cmd.Wait() // Its status is read below.
	signal.Stop(signals)
	if len(signals) > 0 { // Too late for the tree, but the caller must still hear of it.
		stopped = interruption(<-signals)
	}

	result = Result{
		Stdout: stdout.String(), Stderr: stderr.String(), Dropped: stdout.dropped() + stderr.dropped(),
		ExitCode: cmd.ProcessState.ExitCode(), OutOfMemory: cgroup.OutOfMemory(),
	}
	if cmd.ProcessState != nil {
		if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			result.Signal = status.Signal()
		}
	}
	return result, stopped
}

func (c Command) check() error {
	switch {
	case len(c.Args) == 0:
		return errors.New("the command has no program")
	case c.MaxMemory < 0 || c.MaxCPU < 0:
		return errors.New("the command has a negative limit")
	case c.Cgroup == "" && (c.MaxMemory > 0 || c.MaxCPU > 0):
		return errors.New("MaxMemory and MaxCPU need a Cgroup")
	}
	return nil
}

func (c Command) prepare(mark string, cgroup proc.Cgroup) (*exec.Cmd, error) {
	env := proc.Env(c.Env)
	if env == nil {
		env = os.Environ()
	}
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return nil, err
	}
	path, err := env.LookPath(c.Args[0], dir)
	if err != nil {
		return nil, err
	}
	path, args := cgroup.Enter(path, c.Args)
	return &exec.Cmd{
		Path: path, Args: args, Dir: dir, Env: env.With(mark), Stdin: strings.NewReader(c.Stdin),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, WaitDelay: drainPatience,
	}, nil
}

// supervise ends the tree once its leader has ended or must end. stopped is why the command was cut
// short, and left is why its tree is not proven gone. Either may be nil.
//
// The leader is not reaped meanwhile. Its zombie keeps its pid from being reused,
// and proves that the orphans in its session are ours.
func (c Command) supervise(ctx context.Context, process *os.Process, mark string, signals <-chan os.Signal) (stopped, left error) {
	leader, err := proc.Identify(process.Pid)
	if err != nil {
		stopped = errors.Join(fmt.Errorf("the command cannot be watched: %w", err), process.Kill())
	}
	tree := proc.Marked(mark, leader)
	grace := cmp.Or(c.Grace, 2*time.Second)
	if c.Timeout > 0 {
		timedOut := fmt.Errorf("%w: the command's timeout is %s", ErrTimeout, units.Duration(c.Timeout))
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Timeout, timedOut)
		defer cancel()
	}
	sig, err := await(ctx, leader, signals)
	stopped = cmp.Or(stopped, err)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(grace, 0)+killPatience)
	defer cancel()
	if sig != nil {
		began := time.Now()
		forward(sig, tree)
		heeding, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		_, _ = await(heeding, leader, signals) // A second signal ends the wait.
		stopped = interruption(sig)
		grace -= time.Since(began)
	}
	if _, err := proc.Sweep(ctx, tree, grace); err != nil {
		return stopped, errors.New("some of the command's processes could not be ended")
	}
	return stopped, nil
}

// await returns when a process has ended, a signal has come, or ctx has ended.
func await(ctx context.Context, child proc.Identity, signals <-chan os.Signal) (os.Signal, error) {
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	defer signal.Stop(exits)
	for {
		if alive, err := child.Alive(); !alive && err == nil {
			return nil, nil
		}
		select {
		case sig := <-signals:
			return sig, nil
		case <-ctx.Done():
			// The program may have ended ctx on a signal that is still on its way here.
			select {
			case sig := <-signals:
				return sig, nil
			case <-time.After(10 * time.Millisecond):
				return nil, context.Cause(ctx)
			}
		case <-exits:
		case <-time.After(time.Second): // A failed probe is tried again.
		}
	}
}

// forward passes a signal on to the tree. The sweep ends any process that the signal misses.
func forward(sig os.Signal, tree proc.Finder) {
	number, _ := sig.(syscall.Signal)
	table, _ := proc.Scan()
	for _, p := range tree(table) {
		_ = p.Signal(number)
	}
}

func interruption(sig os.Signal) error { return fmt.Errorf("%w by a signal: %s", ErrInterrupted, sig) }

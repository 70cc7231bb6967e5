package daemon

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/text"
)

// A host that has refused, as polkit does for a remote login, will most likely refuse again.
const inhibitorRetry = 15 * time.Minute

// Each of these keeps the host awake for as long as the command after it runs.
var inhibitors = [][]string{
	{"systemd-inhibit", "--what=idle:sleep", "--who=midwatch", "--why=Runs are live"},
	{"caffeinate", "-i"},
}

// keepAwake keeps the host from idle sleep whenever that is wanted.
func (d *daemon) keepAwake(ctx context.Context, t ticks, wanted func() bool) {
	var retryAt time.Time
	for t.next(ctx) {
		if !wanted() || time.Now().Before(retryAt) {
			continue
		}
		if err := inhibit(ctx, d.Env, t, wanted); err != nil {
			d.Log.Warn("cannot keep the host awake", "error", err)
			retryAt = time.Now().Add(inhibitorRetry)
		}
	}
}

// inhibit runs the host's inhibitor, if it has one, while that is wanted.
func inhibit(ctx context.Context, env proc.Env, t ticks, wanted func() bool) error {
	ctx, release := context.WithCancel(ctx)
	defer release()
	cmd := inhibitor(ctx, env)
	if cmd == nil {
		return nil
	}
	// Its command waits for the end of a pipe, which comes however the daemon dies.
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	var stderr strings.Builder
	cmd.Stderr, cmd.Cancel, cmd.WaitDelay = &stderr, pipe.Close, time.Second
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // No status is good while it is wanted, and any is afterwards.
	}()
	for {
		select {
		case <-t:
			if !wanted() {
				release()
			}
		case <-exited:
			if ctx.Err() == nil {
				return fmt.Errorf("%s ended with %s: %s", cmd.Path, cmd.ProcessState, text.Line(stderr.String(), 200))
			}
			return nil
		}
	}
}

func inhibitor(ctx context.Context, env proc.Env) *exec.Cmd {
	for _, argv := range inhibitors {
		if path, err := env.LookPath(argv[0], "/"); err == nil {
			cmd := exec.CommandContext(ctx, path, slices.Concat(argv[1:], []string{"/bin/sh", "-c", "read _ || :"})...)
			// With no terminal, it cannot ask for a password.
			cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", env, &syscall.SysProcAttr{Setsid: true}
			return cmd
		}
	}
	return nil
}

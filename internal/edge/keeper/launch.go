package keeper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Command is the hidden command of the midwatch binary that calls Keep.
const Command = "keeper"

// Start starts a keeper for an unstarted step. The channel closes when the
// keeper has exited.
//
// The lock is taken here and handed over, so there is no moment at which a
// keeper exists and its lock is free.
func (e Executor) Start(ctx context.Context, f step.Folder, spec step.Spec, stdin string) (<-chan struct{}, error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	lock, err := files.Acquire(ctx, f.Path(lockFile))
	if err != nil {
		return nil, err
	}
	defer lock.File.Close() // Release would free the keeper's hold too.
	if files.Exists(f.Path(claimFile)) {
		return nil, errStartedBefore
	}

	// The spec and the input need not be durable: until the claim is made, every start writes them anew.
	spec.Version = step.Version
	if err := errors.Join(files.ReplaceJSON(f.Path(specFile), spec), os.WriteFile(f.Path(stdinFile), []byte(stdin), 0o600)); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(f.Path(logFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(e.Binary, Command, string(f)) //nolint:noctx // It must outlive the daemon.
	cmd.Dir = "/"
	cmd.Env = e.Env
	cmd.Stderr = log
	if len(spec.Login) > 0 {
		login, err := loginFile(f, spec.Login)
		if err != nil {
			return nil, err
		}
		defer login.Close()
		cmd.Stdin = login
	}
	cmd.ExtraFiles = []*os.File{lock.File}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start a keeper: %w", err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The folder tells how it went.
		close(exited)
	}()
	return exited, nil
}

var errStartedBefore = errors.New("the step was started before")

// Recover ends what a lost step has left running, and returns an exit that
// claims no status. It returns only once the tree is proven gone.
func Recover(ctx context.Context, f step.Folder, marker string, grace time.Duration) (fleet.Exit, error) {
	started, _ := Started(f) // The marker is enough if the keeper died before writing this.
	swept, err := proc.Sweep(ctx, proc.Marked(marker, started.Command), grace)
	if err != nil {
		return fleet.Exit{}, err
	}
	stop := stopOrder(f)
	if stop == nil {
		stop = &fleet.Stop{Outcome: fleet.Lost, Reason: "its keeper was killed, or the host restarted"}
	}
	return fleet.Exit{Stop: stop, Swept: swept}, nil
}

package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
)

const shell = "/bin/sh"

func command(c config.Hook, env proc.Env) (sender, error) {
	argv := c.Argv
	if c.Script != "" {
		argv = []string{shell, "-c", c.Script}
	}
	// The command runs in the same folder for a daemon, wherever that was started, and for the doctor.
	const dir = "/"
	program, err := env.LookPath(argv[0], dir)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, n note) error {
		input, err := json.Marshal(n)
		if err != nil {
			return err
		}
		group, end, err := newGroup()
		if err != nil {
			return fmt.Errorf("cannot start the command: %w", err)
		}
		defer end()
		// The command's output is dropped, as it may repeat a secret from the arguments.
		cmd := exec.CommandContext(ctx, program, argv[1:]...)
		cmd.Dir = dir
		cmd.Env = env.With(n.variables()...)
		cmd.Stdin = bytes.NewReader(append(input, '\n'))
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
		cmd.WaitDelay = time.Second
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("the command failed: %w", err)
		}
		return nil
	}, nil
}

// variables returns the note as environment variables. Their names stay clear of
// MIDWATCH_NOTIFY_*, which a midwatch that the command calls would take for settings.
func (n note) variables() []string {
	var task, gate string
	if n.Task != nil {
		task = n.Task.String()
	}
	if n.Gate != nil {
		gate = n.Gate.Name
	}
	return []string{
		"MIDWATCH_MESSAGE=" + n.Message,
		"MIDWATCH_MESSAGE_ID=" + n.ID,
		"MIDWATCH_MESSAGE_KEY=" + n.Key,
		"MIDWATCH_MESSAGE_TYPE=" + n.Type,
		"MIDWATCH_MESSAGE_PRIORITY=" + n.Priority,
		"MIDWATCH_MESSAGE_TASK=" + task,
		"MIDWATCH_MESSAGE_GATE=" + gate,
		"MIDWATCH_MESSAGE_HOST=" + n.Host,
		"MIDWATCH_MESSAGE_AT=" + n.At.Format(time.RFC3339),
	}
}

// newGroup makes a process group that cannot outlive us: its leader kills the group
// when our end of a pipe closes. The leader also keeps the group's id from
// being reused until end has signalled the group.
func newGroup() (id int, end func(), err error) {
	leader := exec.Command(shell, "-c", "read _; kill -s KILL 0") //nolint:noctx // Its pipe ends it.
	leader.Env = []string{}
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := leader.StdinPipe(); err != nil {
		return 0, nil, err
	}
	if err := leader.Start(); err != nil {
		return 0, nil, err
	}
	return leader.Process.Pid, func() {
		_ = syscall.Kill(-leader.Process.Pid, syscall.SIGKILL)
		_ = leader.Wait()
	}, nil
}

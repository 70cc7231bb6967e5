package keeper

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/midwatch/midwatch/internal/fleet"
)

// cgroup is a step's own folder below the one that was delegated to midwatch.
// The keeper stays outside it, so that running out of memory spares it.
type cgroup string

// cpuPeriod is the kernel's default, in microseconds.
const cpuPeriod = 100_000

func (c cgroup) write(name, value string) error {
	return os.WriteFile(filepath.Join(string(c), name), []byte(value+"\n"), 0o600)
}

// makeCgroup returns the cgroup with the step's limits, if it needs one.
func makeCgroup(spec Spec) (cgroup, error) {
	if spec.Cgroup == "" || spec.MaxMemory == 0 && spec.MaxCPU == 0 {
		return "", nil
	}
	c, parent := cgroup(spec.Cgroup), cgroup(filepath.Dir(spec.Cgroup))
	if _, err := os.Stat(filepath.Join(string(parent), "cgroup.controllers")); err != nil {
		return "", fmt.Errorf("%s is not a cgroup v2 folder", parent)
	}
	if err := os.MkdirAll(string(c), 0o700); err != nil {
		return "", err
	}
	// Whoever delegated the folder may have enabled the controllers already, and
	// if they are not, the limits fail with the better message.
	var err error
	if spec.MaxMemory > 0 {
		_ = parent.write("cgroup.subtree_control", "+memory")
		err = c.write("memory.max", strconv.FormatInt(int64(spec.MaxMemory), 10))
		_, _ = c.write("memory.swap.max", "0"), c.write("memory.oom.group", "1") // Not every kernel has these.
	}
	if spec.MaxCPU > 0 {
		_ = parent.write("cgroup.subtree_control", "+cpu")
		err = errors.Join(err, c.write("cpu.max", fmt.Sprintf("%d %d", max(int(spec.MaxCPU*cpuPeriod), 1000), cpuPeriod)))
	}
	if err != nil {
		c.remove()
		return "", err
	}
	return c, nil
}

// enter returns a command line that joins the cgroup and then becomes the
// program. A process that is moved later would leave its memory's charges behind.
func (c cgroup) enter(program string, argv []string) (string, []string) {
	if c == "" {
		return program, argv
	}
	const script = `echo $$ > "$0/cgroup.procs" && exec "$@"`
	return "/bin/sh", append([]string{"sh", "-c", script, string(c), program}, argv[1:]...)
}

var oomKilled = regexp.MustCompile(`(?m)^oom [1-9](?s:.*)^oom_kill [1-9]`)

// verdict reports a tree that the kernel killed at this cgroup's own limit.
// SIGKILL alone would not prove that.
func (c cgroup) verdict(spec Spec) *fleet.Stop {
	if c == "" {
		return nil
	}
	if events, _ := os.ReadFile(filepath.Join(string(c), "memory.events")); !oomKilled.Match(events) {
		return nil
	}
	return &fleet.Stop{Outcome: fleet.OutOfMemory, Reason: fmt.Sprintf("the kernel killed it at its max_memory of %s", spec.MaxMemory)}
}

func (c cgroup) remove() {
	if c != "" {
		_ = os.Remove(string(c)) // It is empty, and harmless if it stays.
	}
}

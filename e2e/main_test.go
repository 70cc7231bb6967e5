//go:build linux

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// tools is the whole PATH of the tests: midwatch, git and a few utilities. So no
// test can reach an agent CLI that the machine happens to have.
var tools string

// envTools hands tools to a test that runs itself again in a network namespace.
const envTools = "E2E_TOOLS"

func TestMain(m *testing.M) {
	// Most of these tests wait on something, so by default more run at once than a small machine has cores.
	_ = flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 4)))
	if tools = os.Getenv(envTools); tools != "" {
		os.Exit(m.Run())
	}
	code := 1
	if err := installTools(); err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		code = m.Run()
	}
	_ = os.RemoveAll(tools)
	os.Exit(code)
}

func installTools() (err error) {
	if tools, err = os.MkdirTemp("", "midwatch-tools-"); err != nil {
		return err
	}
	for name := range strings.FieldsSeq(`git sh bash node env cat chmod cut dirname false true basename grep head kill ls mkdir mv rm sed
		setsid sleep sort tail touch tr uname wc yes`) {
		if path, err := exec.LookPath(name); err == nil {
			if err := os.Symlink(path, filepath.Join(tools, name)); err != nil {
				return err
			}
		}
	}
	if info, _ := debug.ReadBuildInfo(); !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return errors.Join(build(command(), nil), os.Link(command(), resident()))
	}
	if err := errors.Join(build(command(), []string{"CGO_ENABLED=0"}, "-race=false"), build(resident(), nil, "-race")); err != nil {
		return err
	}
	// A command replaces the state folder's binary unless that has its own size and time.
	raced, err := os.Stat(resident())
	if err != nil {
		return err
	}
	return errors.Join(os.Truncate(command(), raced.Size()), os.Chtimes(command(), time.Time{}, raced.ModTime()))
}

// command is the midwatch that tests call.
func command() string { return filepath.Join(tools, "midwatch") }

// resident is the one that a world's daemons and keepers run from, and that serves
// its API. Under the race detector only this one has it: a command has hardly a
// goroutine, is started thousands of times, and would cost five times as much.
func resident() string { return filepath.Join(tools, "resident") }

func build(binary string, env []string, flags ...string) error {
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", binary}, flags, []string{"../cmd/midwatch"})...) //nolint:noctx // There is no test yet.
	cmd.Env = append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build midwatch: %w\n%s", err, out)
	}
	return nil
}

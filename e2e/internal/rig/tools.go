//go:build linux

package rig

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
)

// Tools is the folder that is the whole PATH of the tests: midwatch, git and a few utilities. So no
// test can reach an agent CLI that the machine happens to have.
var Tools string

// envTools hands the tools to a process that reruns one test.
const envTools = "E2E_TOOLS"

const utilities = `git git-crypt git-lfs sh bash node env cat chmod cut dirname false true basename grep head kill ln ls mkdir
	mkfifo mv rm sed setsid sleep sort tail touch tr uname wc yes`

// Main is the TestMain of a package that uses worlds. It builds midwatch, runs the tests and exits.
func Main(m *testing.M) {
	// Most of these tests wait on something, so by default more run at once than a small machine has cores.
	_ = flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 4)))
	Tools = os.Getenv(envTools)
	if Tools != "" {
		os.Exit(m.Run())
	}
	code := 1
	if err := installTools(); err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		code = m.Run()
	}
	_ = os.RemoveAll(Tools)
	os.Exit(code)
}

func installTools() (err error) {
	Tools, err = os.MkdirTemp("", "midwatch-tools-")
	if err != nil {
		return err
	}
	for name := range strings.FieldsSeq(utilities) {
		if path, err := exec.LookPath(name); err == nil {
			if err := os.Symlink(path, filepath.Join(Tools, name)); err != nil {
				return err
			}
		}
	}
	if !Raced() {
		return errors.Join(build(CommandBinary(), false), os.Link(CommandBinary(), daemonBinary()))
	}
	if err := errors.Join(build(CommandBinary(), false), build(daemonBinary(), true)); err != nil {
		return err
	}
	// A command replaces the state folder's binary unless the two have the same size and time.
	daemon, err := os.Stat(daemonBinary())
	if err != nil {
		return err
	}
	return errors.Join(os.Truncate(CommandBinary(), daemon.Size()), os.Chtimes(CommandBinary(), time.Time{}, daemon.ModTime()))
}

// moduleRoot returns the way up to go.mod from the package under test, which is e2e or one directly below it.
func moduleRoot() string {
	if files.Exists("../go.mod") {
		return ".."
	}
	return "../.."
}

// dependOnSources lists the module's folders, so that any edit discards a cached result of these tests. The test
// cache cannot see what went into the binaries that TestMain builds, and notes only what is read while a test runs.
var dependOnSources = sync.OnceValue(func() error {
	return filepath.WalkDir(moduleRoot(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
})

// Raced reports whether the tests were built with the race detector.
func Raced() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// CommandBinary is the midwatch that tests call. It never has the race detector: a command has hardly a
// goroutine, is started thousands of times, and would cost five times as much.
func CommandBinary() string { return filepath.Join(Tools, "midwatch") }

// daemonBinary is the midwatch that runs a world's daemons, keepers, API and the commands inside runs. It has
// the race detector if the tests do.
func daemonBinary() string { return filepath.Join(Tools, "resident") }

func build(binary string, race bool) error {
	args := []string{"build", "-o", binary, "-ldflags=-s -w", fmt.Sprint("-race=", race), filepath.Join(moduleRoot(), "cmd", "midwatch")}
	cmd := exec.CommandContext(context.Background(), "go", args...)
	if Raced() && !race { // The tests of the release and the README build without cgo too, and share the cache.
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build midwatch: %w\n%s", err, out)
	}
	return nil
}

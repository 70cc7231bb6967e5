//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// tools is the whole PATH of the tests: midwatch, git and a few utilities. So no
// test can reach an agent CLI that the machine happens to have.
var tools string

// envTools hands tools to a test that runs itself again in a network namespace.
const envTools = "E2E_TOOLS"

func TestMain(m *testing.M) {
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
	args := []string{"build", "-o", filepath.Join(tools, "midwatch")}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "../cmd/midwatch")...).CombinedOutput(); err != nil { //nolint:noctx // There is no test yet.
		return fmt.Errorf("build midwatch: %w\n%s", err, out)
	}
	return nil
}

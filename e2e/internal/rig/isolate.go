//go:build linux

package rig

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

// envRerun is set in a process that reruns one test in namespaces of its own.
const envRerun = "E2E_RERUN"

// OrdinaryUser is the id under which a test is not root.
const OrdinaryUser = 1000

// Isolated runs a test again, as a user, in a network namespace with only loopback, so that
// a real CLI can reach nothing but the scripted model. Where no namespace can be
// made, the test runs in this process, with the CLI's other traffic switched off by its settings.
func Isolated(t *testing.T, uid int, test func()) {
	t.Helper()
	if os.Getenv(envRerun) != "" {
		if err := raiseLoopback(); err != nil { // Ubuntu lets a user make a namespace, but grants no rights in it.
			testneed.Skip(t, "the right to set up its network namespace ("+err.Error()+")")
		}
		test()
		return
	}
	apart := &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if uid != 0 {
		apart = asUser(syscall.CLONE_NEWNET, uid, uid, unix.CAP_NET_ADMIN)
	}
	if err := rerun(t, apart); err != nil {
		if uid != 0 && os.Getuid() == 0 {
			testneed.Skip(t, "a user namespace, to stop being root")
		}
		t.Logf("running with no network namespace: %v", err)
		test()
	}
}

// Confined runs a test again in a mount namespace, as a user who must obey file modes.
func Confined(t *testing.T, test func()) {
	t.Helper()
	if os.Getenv(envRerun) != "" {
		test()
		return
	}
	t.Parallel()
	if err := rerun(t, asUser(syscall.CLONE_NEWNS, OrdinaryUser, OrdinaryUser, unix.CAP_SYS_ADMIN)); err != nil {
		t.Skipf("needs user and mount namespaces: %v", err)
	}
}

func asUser(namespaces uintptr, uid, gid int, capability uintptr) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags: namespaces | syscall.CLONE_NEWUSER, AmbientCaps: []uintptr{capability},
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: os.Getgid(), Size: 1}},
	}
}

// rerun runs the test in a process of its own, and returns an error only if the process cannot start.
func rerun(t *testing.T, apart *syscall.SysProcAttr) error {
	t.Helper()
	var out bytes.Buffer
	thisTest := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-patience="+Patience.String(), "-test.run="+thisTest)
	cmd.Env = append(os.Environ(), envTools+"="+Tools, envRerun+"=1")
	cmd.Stdout, cmd.Stderr = &out, &out
	cmd.SysProcAttr = apart
	if err := cmd.Start(); err != nil {
		return err
	}
	err := cmd.Wait()
	if strings.Contains(out.String(), "--- SKIP: "+t.Name()) {
		t.Skipf("in its namespace:\n%s", &out)
	} else if err != nil || !strings.Contains(out.String(), "--- PASS: "+t.Name()) {
		t.Fatalf("in its namespace: %v\n%s", err, &out)
	}
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err == nil {
		request.SetUint16(unix.IFF_UP)
		err = unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
	}
	return errors.Join(err, unix.Close(fd))
}

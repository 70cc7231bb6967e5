//go:build linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/midwatch/midwatch/internal/base/files"
)

// terminal is a pseudo-terminal of 80 columns, with a program in its foreground.
type terminal struct {
	w    *world
	keys *os.File
	cmd  *exec.Cmd

	mu     sync.Mutex
	output []byte
	seen   int // how much of the text expect has gone past
}

func (w *world) terminal(program string, args ...string) *terminal {
	w.Helper()
	keys, tty := openPty(w)
	defer tty.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t := &terminal{w: w, keys: keys, cmd: w.command(ctx, program, args...)}
	t.cmd.Env = w.env.With("TERM=xterm", "SHELL="+tools+"/sh", "PS1=shell> ")
	t.cmd.Stdin, t.cmd.Stdout, t.cmd.Stderr = tty, tty, tty
	t.cmd.SysProcAttr.Setctty = true
	w.must(t.cmd.Start())
	w.Cleanup(func() {
		keys.Close()
		cancel()
		_ = t.cmd.Wait() // The test may have waited already.
	})
	go t.read()
	return t
}

func openPty(w *world) (keys, tty *os.File) {
	// The descriptor is non-blocking, so that closing it ends a read and hangs the terminal up.
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	w.must(err)
	w.must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	w.must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 50, Col: 80}))
	n, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	w.must(err)
	tty, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", n), os.O_RDWR|syscall.O_NOCTTY, 0)
	w.must(err)
	return os.NewFile(uintptr(fd), "ptmx"), tty
}

func (t *terminal) read() {
	for buf := make([]byte, 4096); ; {
		n, err := t.keys.Read(buf)
		if err != nil {
			return
		}
		t.mu.Lock()
		t.output = append(t.output, buf[:n]...)
		t.mu.Unlock()
	}
}

// A full-screen program moves the cursor instead of writing spaces, so spaces are left out too.
var unprinted = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]?|\s`)

func (t *terminal) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return unprinted.ReplaceAllString(string(t.output), "")
}

// expect waits for words to appear after the last words that were expected.
func (t *terminal) expect(words string) *terminal {
	t.w.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	want := unprinted.ReplaceAllString(words, "")
	if files.Poll(ctx, func() (bool, error) { return strings.Contains(t.text()[t.seen:], want), nil }) != nil {
		t.w.Fatalf("the terminal never showed %q:\n%q", words, t.text())
	}
	t.seen += strings.Index(t.text()[t.seen:], want) + len(want)
	return t
}

func (t *terminal) press(keys string) *terminal {
	t.w.Helper()
	_, err := t.keys.WriteString(keys)
	t.w.must(err)
	return t
}

func (t *terminal) enter(line string) *terminal { return t.press(line + "\r") }

// exits waits for the program, and requires an exit code.
func (t *terminal) exits(code int) {
	t.w.Helper()
	_ = t.cmd.Wait()
	if got := t.cmd.ProcessState.ExitCode(); got != code {
		t.w.Fatalf("%q exited with %d, want %d\n%q", t.cmd.Args, got, code, t.text())
	}
}

//go:build linux

package rig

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

// Terminal is a pseudo-terminal of 80 columns, with a program in its foreground.
type Terminal struct {
	w    *World
	Keys *os.File
	cmd  *exec.Cmd

	mu     sync.Mutex
	output []byte
	seen   int // how much of the text expect has gone past
}

// Terminal starts a program on a terminal of its own.
func (w *World) Terminal(program string, args ...string) *Terminal {
	w.Helper()
	keys, tty := openPty(w)
	defer tty.Close()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	t := &Terminal{w: w, Keys: keys, cmd: w.Command(ctx, program, args...)}
	t.cmd.Env = w.Env.With("TERM=xterm", "SHELL="+Tools+"/sh", "PS1=shell> ")
	t.cmd.Stdin, t.cmd.Stdout, t.cmd.Stderr = tty, tty, tty
	t.cmd.SysProcAttr.Setctty = true
	w.Must(t.cmd.Start())
	w.Cleanup(func() {
		keys.Close()
		cancel()
		_ = t.cmd.Wait() // The test may have waited already.
	})
	go t.read()
	return t
}

func openPty(w *World) (keys, tty *os.File) {
	// The descriptor is non-blocking, so that closing it ends a read and hangs the terminal up.
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	w.Must(err)
	w.Must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	w.Must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 50, Col: 80}))
	n, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	w.Must(err)
	tty, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", n), os.O_RDWR|syscall.O_NOCTTY, 0)
	w.Must(err)
	return os.NewFile(uintptr(fd), "ptmx"), tty
}

func (t *Terminal) read() {
	for buf := make([]byte, 4096); ; {
		n, err := t.Keys.Read(buf)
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

// Text returns all that the program has printed, without control sequences.
func (t *Terminal) Text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return unprinted.ReplaceAllString(string(t.output), "")
}

// Expect waits for words to appear after the last words that were expected.
func (t *Terminal) Expect(words string) *Terminal {
	t.w.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	want := unprinted.ReplaceAllString(words, "")
	if files.Poll(ctx, func() (bool, error) { return strings.Contains(t.Text()[t.seen:], want), nil }) != nil {
		t.w.Fatalf("the terminal never showed %q:\n%q", words, t.Text())
	}
	t.seen += strings.Index(t.Text()[t.seen:], want) + len(want)
	return t
}

// Press types keys.
func (t *Terminal) Press(keys string) *Terminal {
	t.w.Helper()
	_, err := t.Keys.WriteString(keys)
	t.w.Must(err)
	return t
}

// Enter types a line, and the key that ends it.
func (t *Terminal) Enter(line string) *Terminal { return t.Press(line + "\r") }

// Exits waits for the program, and requires an exit code.
func (t *Terminal) Exits(code int) {
	t.w.Helper()
	_ = t.cmd.Wait()
	if got := t.cmd.ProcessState.ExitCode(); got != code {
		t.w.Fatalf("%q exited with %d, want %d\n%q", t.cmd.Args, got, code, t.Text())
	}
}

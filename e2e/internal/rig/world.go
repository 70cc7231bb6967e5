//go:build linux

package rig

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/home"
)

// Patience bounds every wait. It is generous, since it only matters when a test fails.
var Patience = 2 * time.Minute

func init() { flag.DurationVar(&Patience, "patience", Patience, "how long any one wait may take") }

// Settings make retries quick, and keep the machine's own shortages out of the tests.
const Settings = `
[task]
backoff = "50ms"
grace = "300ms"
[host]
min_free_memory = 0
critical_free_memory = 0
min_free_disk = 0
`

// World is a user with a home, a state folder and a repository of one commit. Its methods are the helpers that
// tests share; a helper that only one file needs is a function in that file.
type World struct {
	testing.TB
	Dir, Repo, State string
	// out, $OUT to an agent, is where agents leave word for the test.
	Out string
	Env proc.Env
	// resident is the binary that its daemon and keepers run from.
	resident string
}

// NewWorld makes a world, and lets the test run beside others.
func NewWorld(t *testing.T) *World {
	t.Parallel()
	return WorldIn(t, t.TempDir())
}

// WorldIn makes a world in an empty folder. The world ends with the test.
func WorldIn(t testing.TB, dir string) *World {
	w := &World{TB: t, Dir: dir, Repo: filepath.Join(dir, "repo"), State: filepath.Join(dir, "state"), Out: filepath.Join(dir, "out")}
	w.Env = proc.Env{
		"PATH=" + Tools, "HOME=" + filepath.Join(dir, "home"), "USER=tester", "TMPDIR=" + w.Out, "GIT_CONFIG_NOSYSTEM=1",
		"MIDWATCH_HOME=" + w.State, "OUT=" + w.Out,
		fmt.Sprintf("GORACE=%s atexit_sleep_ms=0 log_path='%s'", os.Getenv("GORACE"), filepath.Join(dir, "race")),
	}
	if !HasSandbox() { // Only the tests of the sandbox itself need one.
		w.Env = w.Env.With("MIDWATCH_TASK_SANDBOX=false")
	}
	w.Must(dependOnSources())
	w.Write("home/.config/midwatch/config.toml", Settings)
	w.Write("home/.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n")
	w.Write("repo/README", "hello\n")
	w.Write("out/.keep", "")
	w.Sh("git init -q && git add . && git commit -qm first")
	w.resident = daemonBinary()
	if testing.Short() {
		w.resident = CommandBinary()
	}
	w.InstallBinary()
	t.Cleanup(w.close)
	return w
}

// HasSandbox reports whether this machine can confine a task.
var HasSandbox = sync.OnceValue(func() bool { return sandbox.Probe(context.Background()) == nil })

// InstallBinary gives the state folder the binary that its daemon and keepers run from.
func (w *World) InstallBinary() {
	binary := home.Dir(w.State).Binary()
	w.Must(os.MkdirAll(filepath.Dir(binary), 0o700))
	w.Must(os.Link(w.resident, binary))
}

// DetectRaces gives the world the race detector even with -short, if the tests have it. That doubles the cost of a
// task, so it is for the tests that keep the most goroutines busy, and for one of each part that has any.
func (w *World) DetectRaces() {
	w.resident = daemonBinary()
	w.Must(os.Remove(home.Dir(w.State).Binary()))
	w.InstallBinary()
}

// StateIsEmpty reports whether midwatch has put nothing in the state folder.
func (w *World) StateIsEmpty() bool {
	entries, err := os.ReadDir(w.State)
	w.Must(err)
	return len(entries) == 1
}

// Marker returns an entry that is in the environment of all this world's processes, and of no other.
func (w *World) Marker() string { return "OUT=" + w.Out }

// close ends all that the test has started, and fails it if midwatch would have left any.
func (w *World) close() {
	w.Try("stop", "--cancel")
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if files.Poll(ctx, func() (bool, error) { return len(w.Processes()) == 0, nil }) != nil {
		w.Errorf("processes were left behind: %+v", w.Processes())
		_, _ = proc.Sweep(context.Background(), proc.Marked(w.Marker()), 0)
	}
	races, _ := filepath.Glob(filepath.Join(w.Dir, "race.*"))
	for _, report := range races {
		w.Errorf("%s", files.Tail(report, 8000))
	}
	if w.Failed() {
		w.Logf("events:\n%s", text.Tail(w.Try("events").Stdout, 20_000))
		w.Logf("daemon log:\n%s", files.Tail(filepath.Join(w.State, "daemon.log"), 4000))
	}
}

// Processes returns the live processes that have this world's environment.
func (w *World) Processes() (live []proc.Process) {
	table, _ := proc.Scan()
	for _, p := range proc.Marked(w.Marker())(table) {
		if !p.Zombie {
			live = append(live, p)
		}
	}
	return live
}

// Must ends the test on an error.
func (w *World) Must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// Write makes a file below Dir. A script is made executable.
func (w *World) Write(path, content string) {
	w.Helper()
	path = filepath.Join(w.Dir, path)
	w.Must(os.MkdirAll(filepath.Dir(path), 0o700))
	mode := os.FileMode(0o600)
	if strings.HasPrefix(content, "#!") {
		mode = 0o700
	}
	draft := filepath.Join(w.Dir, "draft-"+rand.Text()) // The file appears whole, or not at all.
	// A child that another test forks meanwhile would have the file open, and a script could then not be run: "text file busy".
	syscall.ForkLock.RLock()
	err := os.WriteFile(draft, []byte(content), mode)
	syscall.ForkLock.RUnlock()
	w.Must(err)
	w.Must(os.Rename(draft, path))
}

// Heard returns what an agent has written to $OUT/name.
func (w *World) Heard(name string) string { return files.Tail(filepath.Join(w.Out, name), 1<<20) }

// Cue ends an agent's `await name`.
func (w *World) Cue(name string) { w.Write("out/"+name, "") }

// Configure adds to the user's settings.
func (w *World) Configure(toml string) {
	const path = "home/.config/midwatch/config.toml"
	w.Write(path, files.Tail(filepath.Join(w.Dir, path), 1<<20)+toml+"\n")
}

// Result is how a program ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Command prepares one of the Tools, to run in the repository with the world's environment.
func (w *World) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	path := filepath.Join(Tools, program)
	if program == "midwatch" && len(args) > 0 && slices.Contains([]string{"serve", "ui", "mcp"}, args[0]) {
		path = w.resident
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = w.Repo
	cmd.Env = w.Env
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// Start starts a program, and returns a function that waits for it.
func (w *World) Start(program string, args ...string) (*os.Process, func() Result) {
	w.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	var stdout, stderr bytes.Buffer
	cmd := w.Command(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	w.Must(cmd.Start())
	return cmd.Process, func() Result {
		defer cancel()
		if err := cmd.Wait(); errors.Is(err, exec.ErrWaitDelay) {
			w.Errorf("%s %q left a process that holds its output open", program, args)
		}
		return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
}

// Try runs midwatch, and accepts any exit code.
func (w *World) Try(args ...string) Result {
	w.Helper()
	_, wait := w.Start("midwatch", args...)
	return wait()
}

// Exits runs midwatch, and requires an exit code.
func (w *World) Exits(code int, args ...string) Result {
	w.Helper()
	r := w.Try(args...)
	if r.Code != code {
		w.Fatalf("midwatch %q exited with %d, want %d\n%s%s", args, r.Code, code, r.Stdout, r.Stderr)
	}
	return r
}

// Midwatch runs midwatch, requires exit code 0, and returns its trimmed output.
func (w *World) Midwatch(args ...string) string {
	w.Helper()
	return strings.TrimSpace(w.Exits(0, args...).Stdout)
}

// Sh runs a script in the repository.
func (w *World) Sh(script string) string {
	w.Helper()
	_, wait := w.Start("sh", "-ec", script)
	r := wait()
	if r.Code != 0 {
		w.Fatalf("%s: exit %d\n%s%s", script, r.Code, r.Stdout, r.Stderr)
	}
	return strings.TrimSpace(r.Stdout)
}

// Decode parses JSON, and ends the test if it cannot.
func Decode[T any](w *World, document string) (v T) {
	w.Helper()
	if err := json.Unmarshal([]byte(document), &v); err != nil {
		w.Fatalf("%v in %s", err, document)
	}
	return v
}

// Eventually waits for a condition, and ends the test once Patience has run out.
func (w *World) Eventually(what string, condition func() bool) {
	w.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	began := time.Now()
	for {
		asked := time.Now()
		if condition() {
			return
		}
		// Polling must not starve what is polled, so the rest grows with the cost of a poll and the length of the wait.
		rest := 10*time.Millisecond + max(3*time.Since(asked), time.Since(began)/5)
		select {
		case <-ctx.Done():
			w.Fatalf("gave up waiting until %s", what)
		case <-time.After(min(rest, time.Second)):
		}
	}
}

// Contains fails the test for each text that got lacks.
func (w *World) Contains(what, got string, wants ...string) {
	w.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			w.Errorf("%s lacks %q:\n%s", what, want, got)
		}
	}
}

// Equal fails the test if two values differ.
func Equal[T comparable](w *World, what string, got, want T) {
	w.Helper()
	if got != want {
		w.Errorf("%s = %#v, want %#v", what, got, want)
	}
}

//go:build linux

package work

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/sockets"
)

// Scripts call the tests' own binary as `$NET serve PORT WORD`, which says its word to each caller, and as `$NET ask PORT`.
func init() {
	if len(os.Args) < 3 || os.Args[1] != "serve" && os.Args[1] != "ask" {
		return
	}
	if err := playNet(os.Args[1], "127.0.0.1:"+os.Args[2], strings.Join(os.Args[3:], " ")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func playNet(verb, address, word string) error {
	if verb == "ask" {
		server, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
		if err == nil {
			_, err = io.Copy(os.Stdout, server)
		}
		return err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	for err == nil {
		var caller net.Conn
		if caller, err = listener.Accept(); err == nil {
			fmt.Fprint(caller, word)
			err = caller.Close()
		}
	}
	return err
}

func newNetWorld(t *testing.T) *rig.World {
	w := rig.NewWorld(t)
	self, err := os.Executable()
	w.Must(err)
	w.Env = w.Env.With("NET=" + self)
	w.Write("out/prelude", rig.Prelude)
	return w
}

// line makes a setting's command of a script.
func line(body string) string { return `. "$OUT/prelude"; ` + body }

func TestATaskHasPortsServicesAndTeardownOfItsOwn(t *testing.T) {
	w := newNetWorld(t)
	w.DetectRaces()
	w.Env = w.Env.With("SECRET=hunter2")
	w.Write("repo/.midwatch/config.toml", fmt.Sprintf(`[task]
setup = 'echo "word-$MIDWATCH_RUN_ID" > "$TMPDIR/word"'
services = [%q]
ready = '$NET ask $DB_PORT'
check = 'test "$($NET ask $DB_PORT)" = "word-$MIDWATCH_RUN_ID" && test "$CI $LOGIN" = "true me:hunter2"'
teardown = [%q]
[task.env]
DB_PORT = "$((MIDWATCH_PORT+1))"
`, line(`tell service-$MIDWATCH_RUN_ID; echo serving; exec $NET serve $DB_PORT $(cat "$TMPDIR/word")`),
		line(`$NET ask $DB_PORT || tell torn $MIDWATCH_RUN_ID`)))
	work := rig.Script(`test -z "$CI"; $NET ask $DB_PORT > asked-$MIDWATCH_TASK_ID
		tell at-$MIDWATCH_TASK_ID "$MIDWATCH_PORT $TMPDIR"; await go`,
		"--env", "LOGIN=me:$SECRET", "--sandbox="+strconv.FormatBool(rig.HasSandbox()))

	landed, cancelled := w.Add(append([]string{"--into", "main"}, work...)...), w.Add(work...)
	w.Eventually("both work", func() bool { return w.Count("at-1")+w.Count("at-2") == 2 })
	first, second := strings.Fields(w.Heard("at-1")), strings.Fields(w.Heard("at-2"))
	if first[0] == second[0] || first[1] == second[1] {
		t.Errorf("the tasks share a port or a TMPDIR: %v and %v", first, second)
	}
	rig.Equal(w, "the secret in the steps' folders", w.Sh("grep -rl hunter2 ../state/runs/1/1/agent/spec.json || true"), "")

	service := w.Told("service-2.1")
	w.Kill(w.Daemon())
	w.Midwatch("cancel", cancelled)
	rig.Equal(w, "whether the cancelled task's service lives", w.Alive(service), false)
	w.Cue("go")
	w.Await(landed, "success")
	rig.Equal(w, "what landed", w.File("main", "asked-1"), "word-1.1")
	rig.Equal(w, "the runs that were torn down, once their service had gone", w.Sh("sort $OUT/torn"), "1.1\n1.L1\n2.1")
	rig.Equal(w, "how often the adopted service started", w.Count("service-1.1"), 1)
	w.Contains("the log", w.Midwatch("logs", landed), "serving")
	w.Eventually("the temporary folders have gone", func() bool {
		left, _ := os.ReadDir(filepath.Dir(first[1]))
		return len(left) == 0
	})
}

func TestATemporaryFolderLastsAsLongAsTheWorkspaceAndIsPrivate(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	blocked := w.Run("failed failed",
		rig.Script(`echo $MIDWATCH_PORT >> $TMPDIR/ports; echo $TMPDIR > $OUT/temp; false`, "--attempts", "2")...)
	temp := strings.TrimSpace(w.Heard("temp"))
	ports := strings.Fields(files.Tail(filepath.Join(temp, "ports"), 100))
	if len(ports) != 2 || ports[0] != ports[1] {
		t.Errorf("the two runs have noted the ports %v", ports)
	}
	w.Run("success", rig.Script(`touch $TMPDIR/own; if cat `+temp+`/ports || touch `+temp+`/new; then exit 1; fi`, "--sandbox")...)

	orphan := strings.Replace(temp, "/1.1-", "/1.9-", 1) // As a crash can leave one.
	w.Must(os.Mkdir(orphan, 0o700))
	w.Midwatch("stop")
	rig.Equal(w, "what outlasts the daemon", fmt.Sprint(files.Exists(temp), files.Exists(orphan)), "true false")

	w.Midwatch("cancel", blocked.ID)
	w.Midwatch("clean", "--force", blocked.ID)
	rig.Equal(w, "whether it is left", files.Exists(temp), false)
}

func TestAServiceThatIsNeverReadyCostsNoAgent(t *testing.T) {
	w := newNetWorld(t)
	for reason, flags := range map[string][]string{
		"exited with status 3":           {"--services", "echo no such database; exit 3", "--ready", "false"},
		"must stay in the foreground":    {"--services", "sleep 600 &"},
		"reached its ready_timeout of 1": {"--services", "sleep 600", "--ready", "false", "--ready-timeout", "1s"},
		"was not found":                  {"--services", "sleep 600", "--ready", "no-such-program"},
	} {
		failed := w.Run("setup_failed", rig.Script("tell agent", flags...)...)
		w.Contains("the reason", failed.Reason, reason)
	}
	rig.Equal(w, "the agents that ran", w.Count("agent"), 0)
}

func TestDoctorTriesATaskAndLeavesNothing(t *testing.T) {
	w := newNetWorld(t)
	w.Configure(fmt.Sprintf("[notify.command]\ncommand = %q", `touch "$OUT/notified"`))
	w.Write("repo/.midwatch/config.toml", `[task]
setup = 'echo made > generated'
services = '$NET serve $MIDWATCH_PORT up'
ready = '$NET ask $MIDWATCH_PORT'
check = 'test -e generated'
teardown = 'echo down >> "$OUT/torn"'
`)
	const traces = `git for-each-ref; git worktree list; git status --short; ls -R ../state`
	before := w.Sh(traces)
	w.Contains("the report", w.Midwatch("doctor", "--task"), "was ready in", "`test -e generated` passed")
	w.Contains("the report", w.Exits(4, "doctor", "--task", "--check", "echo no such module; false").Stdout, "no such module")

	doctor, wait := w.Start("midwatch", "doctor", "--task", "--check", line("tell checking; await never"))
	w.Told("checking")
	w.Must(doctor.Signal(os.Interrupt))
	wait()
	rig.Equal(w, "the teardowns", w.Count("torn"), 3)
	rig.Equal(w, "what is left", w.Sh(traces), before)
	rig.Equal(w, "the processes that are left", len(w.Processes()), 0)
	rig.Equal(w, "whether anybody was notified", files.Exists(filepath.Join(w.Out, "notified")), false)
}

// fixedPort returns a port that is free, in no task's block, and not among those that the kernel draws.
func fixedPort() string {
	for {
		if port := 30_000 + rand.IntN(2_700); sockets.Free(port) {
			return strconv.Itoa(port)
		}
	}
}

func TestChecksOnOneFixedPortTakeTurns(t *testing.T) {
	w := newNetWorld(t)
	w.DetectRaces()
	w.Env = w.Env.With("FIXED=" + fixedPort())
	const serve = `$NET serve $FIXED $(cat word) & until $NET ask $FIXED; do kill -0 $! || exit 1; sleep 0.05; done`
	add := func(word, after, check string) string {
		return w.Add(rig.Script("echo "+word+" > word; "+after, "--attempts", "1", "--check", line(check))...)
	}
	holder := add("good", "", serve+"; tell holding; await release")
	w.Told("holding")
	refused := add("good", "", `$NET serve $FIXED good & sleep 0.3; kill -0 $!`)
	reuses := add("broken", "", `$NET ask $FIXED || { `+serve+`; }; test "$($NET ask $FIXED)" = good`)
	w.Eventually("both wait for their turn", func() bool { return strings.Count(w.Midwatch("ls"), "its check waits") == 2 })
	w.Cue("release")
	w.Await(holder, "success")
	w.Await(refused, "success")
	w.Await(reuses, "check_failed")

	// An agent's server is no better.
	agent := add("good", serve+"; tell serving; await end", "true")
	w.Told("serving")
	beside := add("broken", "", `test "$($NET ask $FIXED)" = good`)
	w.Eventually("it waits for the agent", func() bool { return strings.Contains(w.Midwatch("ls"), "its check waits") })
	w.Cue("end")
	w.Await(agent, "success")
	w.Await(beside, "check_failed")
}

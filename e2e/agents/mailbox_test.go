//go:build linux

package agents

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/keeper"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/testkit/modeltest"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

// attempts gives a script `try NAME COMMAND…`, which leaves the command's output and exit code in $OUT/NAME.
const attempts = `try() { name=$1; shift; "$@" > "$OUT/$name" 2>&1; echo "exit $?" >> "$OUT/$name"; }
`

// requireAttempts checks what a script's tries have left.
func requireAttempts(w *rig.World, wants map[string][]string) {
	w.Helper()
	for name, want := range wants {
		w.Contains(name, w.Heard(name), want...)
	}
}

func TestEveryCommandOfARunWorksInItsSandbox(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	w.Configure("[pools.db]\ncommands = [\"uname\"]")
	got := w.Run("blocked", rig.Script(attempts+`set -e
		echo 'Count them' > prompt; echo '{"command": ["true"]}' > tasks.jsonl
		midwatch heartbeat --progress "half way" --json > "$OUT/heartbeat"
		midwatch report status RUNNING begun; [ "$PYENV_REHASH_TIMEOUT" = 0 ]
		midwatch memory forget $(midwatch memory remember "Invoices are blue")
		echo "Invoices are numbered" | midwatch memory remember -
		midwatch memory remember --session task-1 "A note to self"
		try recall midwatch memory recall invoices

		try run midwatch run --prompt-file prompt -- sh -c 'grep Count'
		midwatch reply 2 "Count again"; midwatch wait 2; midwatch retry 2; midwatch wait $(midwatch add --from tasks.jsonl) 2
		try logs midwatch logs 2; try diff midwatch diff 2
		midwatch cancel $(midwatch add -- sleep 600)
		midwatch run --in-place -- touch helped; rm helped prompt tasks.jsonl
		for look in status ls events summary "show 1" "top --json" "gate list" "alert list" hosts "pipeline list"; do midwatch $look; done

		set +e
		try lock midwatch lock db -- sh -c 'uname; midwatch lock db -- sh -c "exit 7"'
		try shim env -i PATH="$PATH" uname
		try usage midwatch show 99
		midwatch gate open "Which one?" --option a --option b`, "--sandbox")...)

	rig.Equal(w, "the question", got.Gates[0].Question, "Which one?")
	rig.Equal(w, "the report", w.Reports("1"), "1.1 RUNNING: begun")
	requireAttempts(w, map[string][]string{
		"heartbeat": {`"task":{"id":"1"`}, "recall": {"are numbered", "exit 0"},
		"run": {"Count them", "exit 0"}, "logs": {"Count them", "exit 0"},
		"diff": {"task 2 has no changes", "exit 0"}, "lock": {"Linux\nexit 7"}, "shim": {"Linux\nexit 0"},
		"usage": {"there is no task 99", "exit 3"},
	})
	rig.Equal(w, "it recalls what it forgot", strings.Contains(w.Heard("recall"), "blue"), false)
	rig.Equal(w, "the runs of its first child", w.Show("2").Outcomes(), "success success success")
	rig.Equal(w, "the child that it cancelled", w.Show("4").State, "cancelled")
}

func TestARunsToolsWorkInItsSandbox(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	// Claude Code takes its token from its tools, and some CLIs give a server next to none of their environment.
	w.Env = w.Env.With("CLAUDE_CODE_OAUTH_TOKEN=stored")
	w.Sh(`mkfifo "$OUT/asks" "$OUT/answers"`)
	id := w.Add(w.Agent(`init; say Working
		if [ $MIDWATCH_TASK_ID != 1 ]; then stray child; tell logins "$CLAUDE_CODE_OAUTH_TOKEN$CHOSEN"; finish; exit; fi
		env -u CLAUDE_CODE_OAUTH_TOKEN CHOSEN=1 MIDWATCH_TASK_SANDBOX=false midwatch run "By command" > /dev/null
		env -i "$(command -v midwatch)" mcp --step "$MIDWATCH_STEP" < "$OUT/asks" > "$OUT/answers"; finish`, "--sandbox")...)
	var pipes [2]*os.File
	for i, name := range []string{"answers", "asks"} {
		var err error
		pipes[i], err = os.OpenFile(filepath.Join(w.Out, name), os.O_RDWR, 0) // That waits for no other end.
		w.Must(err)
	}
	a := rig.NewAssistant(w, &sdk.IOTransport{Reader: pipes[0], Writer: pipes[1]})
	w.Contains("heartbeat", a.Call("heartbeat", `{"progress": "half way"}`), "Noted")
	w.Contains("report", a.Call("report", `{"kind": "status", "status": "RUNNING", "details": "over MCP"}`), "Reported")
	a.Call("remember", `{"content": "The zebra is mine", "private": true}`)
	w.Contains("recall", a.Call("recall", `{"query": "zebras", "private": true}`), "is mine")
	w.Contains("delegate", a.Call("delegate", `{"prompt": "By tool", "background": true}`), `"id":"3"`)
	w.Contains("wait", a.Call("wait", `{"ids": ["3"]}`), `"state":"done"`)
	w.Contains("show", a.Call("show", `{"id": "3"}`), `"sandbox":true`)
	w.Contains("cancel", a.Call("cancel", `{"id": "3"}`), "error: task 3 is already done")
	w.Contains("ask", a.Call("ask", `{"question": "Which one?"}`), "Gate g1 is open")
	a.Close()

	w.Await(id, "blocked")
	rig.Equal(w, "its report", w.Reports(id), "1.1 RUNNING: over MCP")
	rig.Equal(w, "its children's logins", w.Heard("logins"), "stored\nstored\n")
	rig.Equal(w, "who strayed, and the harm", w.Heard("strayed")+w.Heard("harm"), "child\nchild\n")
}

func TestClerksEndWithTheirStep(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	w.Configure("[pools.db]")
	for _, ending := range []string{"cancelled", "lost"} {
		id := w.Add(rig.Script(`first_run || exit 0
			midwatch lock db -- sh -c 'echo $$ > "$OUT/holds-$MIDWATCH_TASK_ID"; exec sleep 600' &
			midwatch logs -f $MIDWATCH_TASK_ID > /dev/null`, "--sandbox")...)
		w.Told("holds-" + id)
		if ending == "cancelled" {
			w.Midwatch("cancel", id)
			w.Await(id, "cancelled")
		} else {
			started, err := keeper.Started(step.Folder(w.StepFolder(id + ".1")))
			w.Must(err)
			w.Kill(started.Keeper)
			w.Await(id, "lost success")
		}
		table, err := proc.Scan()
		w.Must(err)
		left := slices.DeleteFunc(proc.Marked("MIDWATCH_STEP="+w.StepFolder(id+".1"))(table), func(p proc.Process) bool { return p.Zombie })
		rig.Equal(w, "the processes of a step that was "+ending, len(left), 0)
		w.Midwatch("lock", "db", "--", "true")
	}
}

func TestASandboxedRunsCallsOutliveTheDaemon(t *testing.T) {
	testneed.Sandbox(t)
	w := rig.NewWorld(t)
	w.Configure("[pools.db]")
	id := w.Add(rig.Script(attempts+`
		midwatch add -- sh -c 'until [ -e "$OUT/finish" ]; do sleep 0.05; done'
		midwatch lock db -- sh -c 'echo $PPID > "$OUT/holder"; exec sleep 600' &
		try wait midwatch wait 2 & waiting=$!
		# The pipe cannot hold all of this prompt, so a clerk has begun to read it by the time that the test is told.
		{ yes | head -c 200000; tell sending; await killed; echo The end; } | try add midwatch add --prompt-file - -- true
		tell added; await holder-killed
		try lock midwatch lock db -- true
		try gate midwatch gate open "Go on?"; midwatch report status RUNNING "with no daemon"
		tell locked; wait $waiting`, "--sandbox")...)
	w.Told("sending")
	holder := w.Told("holder")
	w.Eventually("the parent waits", func() bool { return step.Folder(w.StepFolder("1.1")).Shows(step.WaitsForTasks) })
	w.Eventually("its child has started", func() bool { return w.Show("2").State == "running" })
	w.Kill(w.Daemon())
	w.Cue("killed")
	w.Told("added")
	w.Kill(holder)
	w.Cue("holder-killed")
	w.Told("locked")
	rig.Equal(w, "the daemon's pid, until now", w.Status().Daemon.PID, 0)

	w.Cue("finish") // The child's keeper starts a daemon.
	rig.Equal(w, "the question", w.Await(id, "blocked").Gates[0].Question, "Go on?")
	rig.Equal(w, "the report", w.Reports(id), "1.1 RUNNING: with no daemon")
	w.Await("3", "success")
	requireAttempts(w, map[string][]string{"add": {"3\nexit 0"}, "lock": {"exit 0"}, "wait": {"done", "exit 0"}})
	rig.Equal(w, "tasks", len(w.Tasks()), 3)
	rig.Equal(w, "the prompt is whole", strings.Contains(w.Midwatch("show", "3", "--json"), `y\nThe end`), true)
}

// A step that the last release started has no desk, and its commands open the store by themselves.
func TestAStepWithNoClerksStillHasItsCommands(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure("[pools.db]\ncommands = [\"uname\"]")
	w.Env = w.Env.With("LOGIN=stored")
	w.Run("success", rig.Script(`set -e; rm "$MIDWATCH_STEP/inbox/desk"
		env -u LOGIN midwatch run -- sh -c '[ "$LOGIN" = stored ]'
		midwatch lock db -- true; uname`)...)
}

func TestTheBuiltinAgentWorksInItsSandbox(t *testing.T) {
	testneed.Sandbox(t)
	w, server := builtinWorld(t, modeltest.Providers()[0],
		modeltest.Turn{Tool: "remember", Input: `{"content":"The staging database listens on port 6543"}`}, modeltest.Turn{Say: "Noted."},
		modeltest.Turn{Tool: "shell", Input: `{"command":"sh $OUT/look"}`},
		modeltest.Turn{Say: "On 6543."}, modeltest.Turn{Say: "Still there."},
	)
	w.Configure("[builtin]\nname = \"Ada\"")
	first := w.Run("success", "--sandbox", "--agent", "builtin", "Learn where staging is")
	// The second task also claims, on its agent's output, to have the first one's session.
	w.Write("out/look", `cat "$MIDWATCH_HOME"/sessions/*/transcript.jsonl "$MIDWATCH_HOME/memory.db"
		echo '{"type":"session","id":"`+first.Runs[0].SessionID+`"}' >> "$MIDWATCH_STEP/stdout"`)
	second := w.Run("success", "--sandbox", "--agent", "builtin", "Which port does staging use?")
	w.Midwatch("reply", second.ID, "Is it still?")
	resumed := w.Await(second.ID, "success success").Runs[1]

	w.Contains("the second task's first request", server.Request(3), "Ada", "listens on port 6543")
	w.Contains("what its shell could read", server.Request(4), "Permission denied")
	rig.Equal(w, "it has read another task's session", strings.Contains(server.Request(4), "Noted."), false)
	rig.Equal(w, "it has resumed that session", resumed.SessionID == first.Runs[0].SessionID, false)
	w.Contains("the resumed conversation", server.Request(5), "On 6543.")
}

//go:build linux

package fronts

import (
	"context"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

func newAssistant(w *rig.World, args ...string) rig.Assistant {
	w.Helper()
	server := w.Command(context.WithoutCancel(w.Context()), "midwatch", append([]string{"mcp"}, args...)...)
	return rig.NewAssistant(w, &sdk.CommandTransport{Command: server})
}

func TestAPersonsAssistant(t *testing.T) {
	w := rig.NewWorld(t)
	w.Agent(`init; say Working; [ $MIDWATCH_TASK_ID = 1 ] || await never; touch work; finish`)
	a := newAssistant(w)
	rig.Equal(w, "its tools", a.Tools(), "add cancel list show summary wait")
	rig.Equal(w, "the list before any state", a.Call("list", `{}`), "[]")
	w.Contains("add", a.Call("add", `{"prompt": "Do it", "check": ["test -e work"]}`), `"id":"1"`)
	w.Contains("wait", a.Call("wait", `{"ids": ["1"]}`), `"state":"done"`, `"branch":"midwatch/1-do-it"`, `"result":"Done."`)
	a.Call("add", `{"prompt": "Do more", "after": ["1"]}`)
	rig.Equal(w, "a wait that runs out finds it done", strings.Contains(a.Call("wait", `{"timeout": "10ms"}`), `"done"`), false)
	w.Contains("cancel", a.Call("cancel", `{"id": "2"}`), `"state":"cancelled"`)
	w.Contains("show", a.Call("show", `{"id": "1"}`), `"checks":["test -e work"]`)
	w.Contains("summary", a.Call("summary", `{}`), `"finished":[{"id":"1"`, `"cancelled":[{"id":"2"`)
	w.Contains("an unknown task", a.Call("show", `{"id": "9"}`), "error: there is no task 9")
	w.Contains("no prompt", a.Call("add", `{}`), "error: ", "prompt")
}

func TestARunsToolsReachOnlyItsOwn(t *testing.T) {
	w := rig.NewWorld(t)
	w.DetectRaces()
	w.Configure("max_runs = 1\nmax_children = 2")
	w.Add("--external", "Another's")
	parent := w.Add(w.Agent(`init; say Working
		case $MIDWATCH_TASK_ID in 2) tell parent; await never ;; 3) touch part; finish ;; *) await never ;; esac`, "--idle", "1h")...)
	w.Told("parent")
	a := newAssistant(w, "--step", w.StepFolder("2.1"))
	rig.Equal(w, "its tools", a.Tools(), "ask cancel delegate heartbeat recall remember report show wait")
	for tool, input := range map[string]string{"show": `{"id": "1"}`, "cancel": `{"id": "1"}`, "wait": `{"ids": ["1"]}`} {
		w.Contains(tool, a.Call(tool, input), "error: run 2.1 may act only on its own task and its children")
	}
	w.Contains("a bad report", a.Call("report", `{"kind": "status", "status": "SECURITY_PASS"}`), "error: ", "BLOCKED_EXTERNAL")
	a.Call("remember", `{"content": "The zebra is mine", "private": true}`)
	rig.Equal(w, "what the project recalls", a.Call("recall", `{"query": "zebras"}`), "[]")
	w.Contains("what the task does", a.Call("recall", `{"query": "zebras", "private": true}`), "is mine")

	// With room for one run, the child starts only because its parent waits.
	w.Contains("its child", a.Call("delegate", `{"prompt": "Do a part"}`), `"state":"done"`, `"branch":"midwatch/3-do-a-part"`)
	a.Call("delegate", `{"prompt": "Do another", "background": true}`)
	w.Contains("one too many", a.Call("delegate", `{"prompt": "And another"}`), "error: ", "max_children")
	w.Contains("show", w.Midwatch("show", parent), "Children", "Do a part", "Do another")
	w.Contains("ls", w.Midwatch("ls"), "↳ Do another")
	w.Midwatch("cancel", parent)
	rig.Equal(w, "its unfinished child", w.Show("4").State, "cancelled")
}

func TestChildrenShareABudgetAndHaveADepth(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure("max_depth = 2")
	const spend = `init; echo '{"type":"assistant","message":{"id":"m",` +
		`"content":[{"type":"text","text":"On it"}],"usage":{"input_tokens":400,"output_tokens":0}}}'`
	w.Add(w.Agent(`if [ $MIDWATCH_TASK_ID = 3 ]; then midwatch add Deeper 2> "$OUT/refusal"; await go
		else midwatch add Deeper > /dev/null; fi
		`+spend+`; await never`, "--max-tokens", "1000")...)
	w.Eventually("the deepest is refused", func() bool { return strings.Contains(w.Heard("refusal"), "max_depth") })
	rig.Equal(w, "tasks running on 800 tokens", w.Status().Counts["running"], 3)
	w.Cue("go")
	for _, id := range []string{"3", "1"} {
		w.Contains("why", w.Await(id, "over_budget").Reason, "share its budget have used 1200 tokens")
	}
}

func TestLessonsAndMemoriesReachLaterPrompts(t *testing.T) {
	w := rig.NewWorld(t)
	rig.Equal(w, "an empty memory", w.Midwatch("memory", "recall", "anything", "--json"), "[]")
	w.Run("success", rig.Script(`midwatch report lesson --problem "The invoice tests failed at midnight" --root-cause "local time" \
		--fix "used UTC" --prevention "Set TZ=UTC"
midwatch memory remember "Invoices are numbered by the ledger"`)...)
	id := w.Midwatch("memory", "remember", "Deployments need the blue key", "--type", "procedural")
	rig.Equal(w, "a duplicate's id", w.Midwatch("memory", "remember", "Deployments  need the blue key"), id)
	w.Exits(1, "memory", "remember", "x", "--type", "dream")

	w.Agent("init; say Working; finish")
	w.Run("success", "Add a discount to each invoice")
	w.Contains("its prompt", w.Heard("prompt.1"), "Set TZ=UTC", "numbered by the ledger")
	rig.Equal(w, "it has an unrelated one", strings.Contains(w.Heard("prompt.1"), "blue key"), false)
	w.Run("success", "Fix the problem with the parser")
	rig.Equal(w, "a prompt that nothing bears on", w.Heard("prompt.1"), "Fix the problem with the parser")

	w.Sh("git clone -q . ../other")
	rig.Equal(w, "another project's", w.Midwatch("memory", "recall", "invoice", "--repo", "../other", "--json"), "[]")
	w.Contains("a recall", w.Midwatch("memory", "recall", `deployment" OR (`, "--json"), `"id":"`+id, `"relevance":`)
	w.Midwatch("memory", "forget", id)
	w.Exits(3, "memory", "forget", id)
}

func TestRealCLICallsTheTools(t *testing.T) {
	script := []rig.Turn{
		{Tool: "remember", Input: `{"content": "The ledger numbers invoices"}`},
		{Tool: "recall", Input: `{"query": "invoice"}`},
		{Tool: "delegate", Input: `{"prompt": "Count them"}`},
		{Say: "There are seven."}, // The child's.
		{Tool: "report", Input: `{"kind": "status", "status": "DONE", "details": "over MCP"}`},
		{Say: "Done."},
	}
	rig.WithCLIs(t, []string{"claude", "codex", "opencode"}, script, func(w *rig.World, m *rig.Model, cli string) {
		if cli == "codex" { // The sandbox leaves /tmp writable, and the test's state folder is in there.
			w.Configure("[agents.codex]\n" + `args = ["-s", "workspace-write", "-c", "sandbox_workspace_write.exclude_slash_tmp=true"]`)
		}
		w.Run("success", "Use the tools")
		w.Contains("what it recalled", m.Request(3), "relevance")
		w.Contains("what its child said", m.Request(5), "There are seven.")
		rig.Equal(w, "its report", w.Reports("1"), "1.1 DONE: over MCP")
	})
}

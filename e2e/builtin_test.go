//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/edge/keeper"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/testkit/modeltest"
)

// errands answers three inputs, each in a session of its own.
var errands = []modeltest.Turn{
	{Tool: "remember", Input: `{"content":"The staging database listens on port 6543"}`}, {Say: "Noted."},
	{Say: "On 6543."},
	{Tool: "edit_file", Input: `{"path":"README","old":"hello","new":"goodbye"}`},
	{Tool: "delegate", Input: `{"prompt":"Write the notes"}`},
	{Tool: "write_file", Input: `{"path":"NOTES","content":"by a sub-agent"}`}, {Say: "The notes are written."},
	{Say: "Both are done."},
}

var errandInputs = []string{"Learn where staging is", "Which port does staging use?", "Say goodbye"}

func requireErrands(w *world, server *modeltest.Server) {
	w.Helper()
	w.contains("the later session's request", server.Request(3), "listens on port 6543")
	equal(w, "it has the earlier conversation", strings.Contains(server.Request(3), "Noted."), false)
	equal(w, "the sub-agent has its parent's conversation", strings.Contains(server.Request(6), "goodbye"), false)
	w.contains("the request after delegating", server.Request(8), "The notes are written.")
}

func inBothProtocols(t *testing.T, script []modeltest.Turn, test func(*world, *modeltest.Server)) {
	for _, provider := range modeltest.Providers() {
		t.Run(provider, func(t *testing.T) { test(builtinWorld(t, provider, script...)) })
	}
}

func builtinWorld(t *testing.T, provider string, script ...modeltest.Turn) (*world, *modeltest.Server) {
	server := modeltest.New(t, script...)
	w := newWorld(t)
	w.env = w.env.With(server.Env(provider)...)
	return w, server
}

func TestLibraryInAModuleOfItsOwn(t *testing.T) {
	t.Parallel()
	const module = "github.com/midwatch/midwatch"
	w := worldIn(t, t.TempDir())
	root, err := filepath.Abs("..")
	w.must(err)
	// The user's module asks for the same versions as ours, so the module cache has them.
	requirements := strings.Replace(files.Tail("../go.mod", 1<<20), "module "+module, "module example.com/user", 1)
	w.write("user/go.mod", fmt.Sprintf("%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", requirements, module, root))
	w.write("user/go.sum", files.Tail("../go.sum", 1<<20))
	w.write("user/main.go", files.Tail("testdata/library/main.go", 1<<20))
	goTool := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = filepath.Join(w.dir, "user")
		cmd.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", args, err, out)
		}
		return string(out)
	}
	// With -buildvcs, Go would take even an empty .git above the module for its repository, and fail.
	goTool("build", "-buildvcs=false", "-ldflags=-s -w", fmt.Sprint("-race=", raced()))
	for _, heavy := range []string{"anthropic", "openai", "sqlite"} {
		equal(w, "importing agent brings in "+heavy, strings.Contains(goTool("list", "-deps", module+"/agent"), heavy), false)
	}

	program := filepath.Join(w.dir, "user", "user")
	inBothProtocols(t, errands, func(w *world, server *modeltest.Server) {
		got := w.sh(fmt.Sprintf("%q '%s'", program, strings.Join(errandInputs, "' '")))
		equal(w, "its output", got, "Noted.\nOn 6543.\nBoth are done.\nremembered: The staging database listens on port 6543")
		equal(w, "the files", w.sh("cat README NOTES"), "goodbye\nby a sub-agent")
		requireErrands(w, server)
	})
}

func TestBuiltinRemembersEditsAndDelegates(t *testing.T) {
	t.Parallel()
	inBothProtocols(t, errands, func(w *world, server *modeltest.Server) {
		w.contains("with no agent named", w.exits(1, "add", "Anything").stderr, "no agent CLI was found")
		var shown string
		for _, input := range errandInputs {
			shown = w.midwatch("run", "--agent", "builtin", input)
		}
		got := w.await("3", "success")

		requireErrands(w, server)
		w.contains("the first request", server.Request(1), "midwatch gate open")
		w.contains("the project's memory", w.midwatch("memory", "recall", "staging port"), "6543")
		w.contains("what run showed", shown, "edit_file", "Write the notes", "Both are done.")
		equal(w, "the edits", w.file(got.Branch, "README")+" "+w.file(got.Branch, "NOTES"), "goodbye by a sub-agent")
		equal(w, "the result", got.Result, "Both are done.")
		equal(w, "tokens", *got.Runs[0].Tokens, 5*1050)
	})
}

func TestBuiltinResumesAfterBeingKilledInAToolCall(t *testing.T) {
	t.Parallel()
	script := []modeltest.Turn{
		{Tool: "shell", Input: `{"command":"echo one > first; echo MARK-$((6*7))"}`},
		{Tool: "shell", Input: `{"command":"echo $$ > \"$OUT/tool\"; exec sleep 600"}`},
		{Say: "Finished."},
	}
	inBothProtocols(t, script, func(w *world, server *modeltest.Server) {
		w.add("--agent", "builtin", "Do two things")
		tool := w.told("tool")
		w.firstKeeper()
		started, err := keeper.Started(step.Folder(w.stepFolder("1.1")))
		w.must(err)
		w.kill(started.Command)
		got := w.await("1", "failed success")

		equal(w, "the tool is alive", w.alive(tool), false)
		equal(w, "the session", got.Runs[1].SessionID, got.Runs[0].SessionID)
		w.contains("the request after the kill", server.Request(3),
			"MARK-42", "stopped before this call returned", "Go on from where you were")
		equal(w, "the branch", w.tree(got.Branch), "README first")
	})
}

func TestBuiltinsFailuresAreClassified(t *testing.T) {
	t.Parallel()
	limited := modeltest.Turn{Status: 429, RetryAfter: "1"}
	done := modeltest.Turn{Say: "Done."}
	for outcomes, c := range map[string]struct {
		script []modeltest.Turn
		flags  []string
	}{
		"rate_limited success": {[]modeltest.Turn{limited, limited, limited, done}, nil},
		"failed success": {[]modeltest.Turn{
			{Tool: "write_file", Input: `{"path":"a","content":"a"}`}, {Status: 400, Body: "prompt is too long"}, done,
		}, nil},
		"check_failed failed success": {[]modeltest.Turn{done, done}, []string{
			"--check", `rm -r "$MIDWATCH_HOME/sessions"; [ $MIDWATCH_ATTEMPT = 3 ]`, "--sandbox=false",
		}},
	} {
		t.Run(outcomes, func(t *testing.T) {
			w, _ := builtinWorld(t, "anthropic", c.script...)
			got := w.run(outcomes, append(c.flags, "--agent", "builtin", "Work")...)
			equal(w, "it was resumed", got.Runs[len(got.Runs)-1].SessionID == got.Runs[0].SessionID, c.script[0].Status == 429)
		})
	}
}

func TestBuiltinKeepsTheProjectsSettingsFromWhenItWasAdded(t *testing.T) {
	loosen := modeltest.Turn{Tool: "shell", Input: `{"command":"echo nonsense > .midwatch/config.toml"}`}
	w, server := builtinWorld(t, "openai", loosen, modeltest.Turn{Say: "Done."}, loosen, loosen)
	w.write("repo/.midwatch/config.toml", "[builtin]\nname = 'Ada'\nturns = 2\n")
	w.sh("git add . && git commit -qm settings")
	w.run("check_failed over_budget", "--agent", "builtin", "--check", "false", "Work")
	w.contains("the second run's request", server.Request(3), "You are Ada")
}

func TestBuiltinProfileTakesCapabilitiesAway(t *testing.T) {
	touch := modeltest.Turn{Tool: "shell", Input: `{"command":"touch ran"}`}
	w, server := builtinWorld(t, "openai", touch, modeltest.Turn{Say: "I cannot."})
	w.configure("[agents.talker]\nadapter = 'builtin'\nargs = ['--capabilities', '']")
	w.run("success", "--agent", "talker", "Work")
	w.contains("the call's result", server.Request(2), "only remember, recall", "can ask nobody")
}

func TestBuiltinRemembersOnlyItsTasksOwnWords(t *testing.T) {
	done := modeltest.Turn{Say: "Done."}
	look := modeltest.Turn{Tool: "list_files", Input: `{}`}
	w, server := builtinWorld(t, "openai", done, done, done, look, done)
	w.run("success", "--agent", "builtin", "Remember that the deploy port is 8443.")
	w.run("success", "--agent", "builtin", "Remember that the deploy user is nobody.")
	equal(w, "how often it is reminded", strings.Count(server.Request(2), "8443"), 1)
	w.run("check_failed success", "--agent", "builtin", "--check", "[ $MIDWATCH_ATTEMPT = 2 ]", "Tidy the deploy")
	w.contains("the memory", w.midwatch("memory", "recall", "deploy"), "user is nobody", "Task: Tidy the deploy")
}

func TestBuiltinStopsAtExactlyItsMaxTurns(t *testing.T) {
	look := modeltest.Turn{Tool: "list_files", Input: `{}`}
	w, _ := builtinWorld(t, "openai", slices.Repeat([]modeltest.Turn{look}, 9)...)
	equal(w, "tokens", *w.run("over_budget", "--agent", "builtin", "--max-turns", "3", "Work").Runs[0].Tokens, 3*1050)
}

func TestBuiltinIsTakenOverInTheMiddleOfACall(t *testing.T) {
	w, server := builtinWorld(t, "anthropic",
		modeltest.Turn{Tool: "shell", Input: `{"command":"echo $$ > \"$OUT/tool\"; exec sleep 600"}`},
		modeltest.Turn{Stall: true}, modeltest.Turn{Say: "I was waiting."}, modeltest.Turn{Say: "Done."})
	w.add("--agent", "builtin", "Wait a while")
	w.told("tool")

	term := w.terminal("midwatch", "takeover", "1", "--then", "hand-back").expect("/exit leaves").enter("Think hard")
	w.eventually("the agent asks the model", func() bool { return server.Request(2) != "" })
	term.press(ctrlC).expect("> ").expect("interrupt").enter("What were you doing?").expect("I was waiting.").enter("/exit").exits(0)

	w.await("1", "interrupted success")
	w.contains("the request after the takeover", server.Request(4), "Wait a while", "What were you doing?", "I was waiting.")
}

func TestTheMigrationToolIsNotTakenForTheAgentGoose(t *testing.T) {
	w := newWorld(t)
	w.write("bin/goose", "#!/bin/sh\n")
	w.env = w.env.With("PATH=" + filepath.Join(w.dir, "bin") + ":" + tools)
	w.midwatch("pause")
	w.contains("the task", w.midwatch("show", w.add("Tidy up")), "goose")

	w.sh(fmt.Sprintf("ln -sf %q ../bin/goose", commandBinary())) // It stands for any program in Go.
	w.contains("the refusal", w.exits(1, "add", "Tidy up").stderr, "no agent CLI was found")
}

//go:build linux

package agents

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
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

func requireErrands(w *rig.World, server *modeltest.Server) {
	w.Helper()
	w.Contains("the later session's request", server.Request(3), "listens on port 6543")
	rig.Equal(w, "it has the earlier conversation", strings.Contains(server.Request(3), "Noted."), false)
	rig.Equal(w, "the sub-agent has its parent's conversation", strings.Contains(server.Request(6), "goodbye"), false)
	w.Contains("the request after delegating", server.Request(8), "The notes are written.")
}

func inBothProtocols(t *testing.T, script []modeltest.Turn, test func(*rig.World, *modeltest.Server)) {
	for _, provider := range modeltest.Providers() {
		t.Run(provider, func(t *testing.T) { test(builtinWorld(t, provider, script...)) })
	}
}

func builtinWorld(t *testing.T, provider string, script ...modeltest.Turn) (*rig.World, *modeltest.Server) {
	server := modeltest.New(t, script...)
	w := rig.NewWorld(t)
	w.Env = w.Env.With(server.Env(provider)...)
	return w, server
}

func TestLibraryInAModuleOfItsOwn(t *testing.T) {
	t.Parallel()
	const module = "github.com/midwatch/midwatch"
	w := rig.WorldIn(t, t.TempDir())
	root, err := filepath.Abs("../..")
	w.Must(err)
	// The user's module asks for the same versions as ours, so the module cache has them.
	requirements := strings.Replace(files.Tail("../../go.mod", 1<<20), "module "+module, "module example.com/user", 1)
	w.Write("user/go.mod", fmt.Sprintf("%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", requirements, module, root))
	w.Write("user/go.sum", files.Tail("../../go.sum", 1<<20))
	w.Write("user/main.go", files.Tail("testdata/library/main.go", 1<<20))
	goTool := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = filepath.Join(w.Dir, "user")
		cmd.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", args, err, out)
		}
		return string(out)
	}
	// With -buildvcs, Go would take even an empty .git above the module for its repository, and fail.
	goTool("build", "-buildvcs=false", "-ldflags=-s -w", fmt.Sprint("-race=", rig.Raced()))
	for _, heavy := range []string{"anthropic", "openai", "sqlite"} {
		rig.Equal(w, "importing agent brings in "+heavy, strings.Contains(goTool("list", "-deps", module+"/agent"), heavy), false)
	}

	program := filepath.Join(w.Dir, "user", "user")
	inBothProtocols(t, errands, func(w *rig.World, server *modeltest.Server) {
		got := w.Sh(fmt.Sprintf("%q '%s'", program, strings.Join(errandInputs, "' '")))
		rig.Equal(w, "its output", got, "Noted.\nOn 6543.\nBoth are done.\nremembered: The staging database listens on port 6543")
		rig.Equal(w, "the files", w.Sh("cat README NOTES"), "goodbye\nby a sub-agent")
		requireErrands(w, server)
	})
}

func TestBuiltinRemembersEditsAndDelegates(t *testing.T) {
	t.Parallel()
	inBothProtocols(t, errands, func(w *rig.World, server *modeltest.Server) {
		w.Contains("with no agent named", w.Exits(1, "add", "Anything").Stderr, "no agent CLI was found")
		var shown string
		for _, input := range errandInputs {
			shown = w.Midwatch("run", "--agent", "builtin", input)
		}
		got := w.Await("3", "success")

		requireErrands(w, server)
		w.Contains("the first request", server.Request(1), "midwatch gate open")
		w.Contains("the project's memory", w.Midwatch("memory", "recall", "staging port"), "6543")
		w.Contains("what run showed", shown, "edit_file", "Write the notes", "Both are done.")
		rig.Equal(w, "the edits", w.File(got.Branch, "README")+" "+w.File(got.Branch, "NOTES"), "goodbye by a sub-agent")
		rig.Equal(w, "the result", got.Result, "Both are done.")
		rig.Equal(w, "tokens", *got.Runs[0].Tokens, 5*1050)
	})
}

func TestBuiltinResumesAfterBeingKilledInAToolCall(t *testing.T) {
	t.Parallel()
	script := []modeltest.Turn{
		{Tool: "shell", Input: `{"command":"echo one > first; echo MARK-$((6*7))"}`},
		{Tool: "shell", Input: `{"command":"echo $$ > \"$OUT/tool\"; exec sleep 600"}`},
		{Say: "Finished."},
	}
	inBothProtocols(t, script, func(w *rig.World, server *modeltest.Server) {
		w.Add("--agent", "builtin", "Do two things")
		tool := w.Told("tool")
		w.FirstKeeper()
		started, err := keeper.Started(step.Folder(w.StepFolder("1.1")))
		w.Must(err)
		w.Kill(started.Command)
		got := w.Await("1", "failed success")

		rig.Equal(w, "the tool is alive", w.Alive(tool), false)
		rig.Equal(w, "the session", got.Runs[1].SessionID, got.Runs[0].SessionID)
		w.Contains("the request after the kill", server.Request(3),
			"MARK-42", "stopped before this call returned", "Go on from where you were")
		rig.Equal(w, "the branch", w.Tree(got.Branch), "README first")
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
			got := w.Run(outcomes, append(c.flags, "--agent", "builtin", "Work")...)
			rig.Equal(w, "it was resumed", got.Runs[len(got.Runs)-1].SessionID == got.Runs[0].SessionID, c.script[0].Status == 429)
		})
	}
}

func TestBuiltinKeepsTheProjectsSettingsFromWhenItWasAdded(t *testing.T) {
	loosen := modeltest.Turn{Tool: "shell", Input: `{"command":"echo nonsense > .midwatch/config.toml"}`}
	w, server := builtinWorld(t, "openai", loosen, modeltest.Turn{Say: "Done."}, loosen, loosen)
	w.Write("repo/.midwatch/config.toml", "[builtin]\nname = 'Ada'\nturns = 2\n")
	w.Sh("git add . && git commit -qm settings")
	w.Run("check_failed over_budget", "--agent", "builtin", "--check", "false", "Work")
	w.Contains("the second run's request", server.Request(3), "You are Ada")
}

func TestBuiltinProfileTakesCapabilitiesAway(t *testing.T) {
	touch := modeltest.Turn{Tool: "shell", Input: `{"command":"touch ran"}`}
	w, server := builtinWorld(t, "openai", touch, modeltest.Turn{Say: "I cannot."})
	w.Configure("[agents.talker]\nadapter = 'builtin'\nargs = ['--capabilities', '']")
	w.Run("success", "--agent", "talker", "Work")
	w.Contains("the call's result", server.Request(2), "only remember, recall", "can ask nobody")
}

func TestBuiltinRemembersOnlyItsTasksOwnWords(t *testing.T) {
	done := modeltest.Turn{Say: "Done."}
	look := modeltest.Turn{Tool: "list_files", Input: `{}`}
	w, server := builtinWorld(t, "openai", done, done, done, look, done)
	w.Run("success", "--agent", "builtin", "Remember that the deploy port is 8443.")
	w.Run("success", "--agent", "builtin", "Remember that the deploy user is nobody.")
	rig.Equal(w, "how often it is reminded", strings.Count(server.Request(2), "8443"), 1)
	w.Run("check_failed success", "--agent", "builtin", "--check", "[ $MIDWATCH_ATTEMPT = 2 ]", "Tidy the deploy")
	w.Contains("the memory", w.Midwatch("memory", "recall", "deploy"), "user is nobody", "Task: Tidy the deploy")
}

func TestBuiltinStopsAtExactlyItsMaxTurns(t *testing.T) {
	look := modeltest.Turn{Tool: "list_files", Input: `{}`}
	w, _ := builtinWorld(t, "openai", slices.Repeat([]modeltest.Turn{look}, 9)...)
	rig.Equal(w, "tokens", *w.Run("over_budget", "--agent", "builtin", "--max-turns", "3", "Work").Runs[0].Tokens, 3*1050)
}

func TestBuiltinIsTakenOverInTheMiddleOfACall(t *testing.T) {
	w, server := builtinWorld(t, "anthropic",
		modeltest.Turn{Tool: "shell", Input: `{"command":"echo $$ > \"$OUT/tool\"; exec sleep 600"}`},
		modeltest.Turn{Stall: true}, modeltest.Turn{Say: "I was waiting."}, modeltest.Turn{Say: "Done."})
	w.Add("--agent", "builtin", "Wait a while")
	w.Told("tool")

	term := w.Terminal("midwatch", "takeover", "1", "--then", "hand-back").Expect("/exit leaves").Enter("Think hard")
	w.Eventually("the agent asks the model", func() bool { return server.Request(2) != "" })
	term.Press(ctrlC).Expect("> ").Expect("interrupt").Enter("What were you doing?").Expect("I was waiting.").Enter("/exit").Exits(0)

	w.Await("1", "interrupted success")
	w.Contains("the request after the takeover", server.Request(4), "Wait a while", "What were you doing?", "I was waiting.")
}

func TestTheMigrationToolIsNotTakenForTheAgentGoose(t *testing.T) {
	w := rig.NewWorld(t)
	w.Write("bin/goose", "#!/bin/sh\n")
	w.Env = w.Env.With("PATH=" + filepath.Join(w.Dir, "bin") + ":" + rig.Tools)
	w.Midwatch("pause")
	w.Contains("the task", w.Midwatch("show", w.Add("Tidy up")), "goose")

	w.Sh(fmt.Sprintf("ln -sf %q ../bin/goose", rig.CommandBinary())) // It stands for any program in Go.
	w.Contains("the refusal", w.Exits(1, "add", "Tidy up").Stderr, "no agent CLI was found")
}

//go:build linux

package agents

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

func TestEveryStepOfATaskWithAPromptIsSandboxed(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	w.Write("repo/.git/hooks/pre-commit", "#!/bin/sh\nstray hook")
	w.Write("reviewer", "#!/bin/sh\nstray reviewer; midwatch report review '{\"verdict\": \"pass\"}'")
	w.Configure(fmt.Sprintf("[agents.reviewer]\ncommand = [%q]", filepath.Join(w.Dir, "reviewer")))

	got := w.Run("success", w.Agent(`init; stray agent; echo new > new; echo said > /dev/stderr; finish`,
		"--setup", "stray setup", "--check", "stray check", "--into", "main", "--review", "reviewer")...)

	rig.Equal(w, "who strayed", strings.Join(strings.Fields(w.Heard("strayed")), " "), "setup agent check hook setup check reviewer")
	rig.Equal(w, "the harm", w.Heard("harm"), "")
	rig.Equal(w, "what landed", w.Tree("main"), "README new")
	rig.Equal(w, "its sandbox", rig.SandboxOf(w, got.ID).Sandbox, true)

	// A bare command has none, but an agent that reviews it does.
	w.Sh(`rm .git/hooks/pre-commit "$OUT/strayed"`)
	bare := w.Run("success", rig.Script(`cat ~/.ssh/id_ed25519 > "$OUT/key"; touch other`, "--review", "reviewer")...)
	rig.Equal(w, "what the bare command read", w.Heard("key"), "made up\n")
	rig.Equal(w, "its sandbox", rig.SandboxOf(w, bare.ID).Sandbox, false)
	w.Run("success", "--sandbox", "--", "stray", "bare")
	rig.Equal(w, "who strayed", w.Heard("strayed"), "reviewer\nbare\n")
	rig.Equal(w, "the harm", w.Heard("harm"), "")

	// The same deeds do harm with no sandbox.
	w.Run("success", "--", "stray", "free")
	rig.Equal(w, "deeds that succeed with no sandbox", w.Count("harm"), 9)
}

func TestAProjectMayOnlyTightenTheSandbox(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	add := append([]string{"add"}, w.Agent(`init; cat ~/notes > read; cat ~/diary >> read; finish`)...)
	for settings, want := range map[string]string{
		"[task]\nsandbox = false":                     "config.toml:2: sandbox would loosen",
		"[task]\nsandbox_write = ['~']":               "config.toml:2: sandbox_write would loosen",
		"[task]\nsandbox_read = ['~/.ssh']":           "config.toml:2: sandbox_read would loosen",
		"[agents.claude]\nown_sandbox = true":         "move [agents.claude] to your own settings",
		"[task]\nsandbox_hide = ['~/*.pem']":          "is a glob",
		"[task]\nsandbox_hide = ['$XDG_DATA_HOME/x']": "names a variable",
	} {
		w.Write("repo/.midwatch/config.toml", settings)
		w.Contains(settings, w.Exits(1, add...).Stderr, want)
	}
	w.Write("repo/.midwatch/config.toml", "")
	w.Write("repo/.midwatch/formulas/loose.toml", "[[steps]]\nid = 'a'\ndescription = 'Do it'\nsandbox = false")
	w.Contains("a formula", w.Exits(1, "pipeline", "start", "loose").Stderr, "sandbox would loosen")

	// The project's list adds to the user's.
	w.Write("home/diary", "mine\n")
	w.Env = w.Env.With("MIDWATCH_TASK_SANDBOX_HIDE=$HOME/diary")
	w.Write("repo/.midwatch/config.toml", "[task]\nsandbox_hide = ['~/notes']")
	rig.Equal(w, "what it read", w.File(w.Run("success", add[1:]...).Branch, "read"), "")
}

func TestOneRowsPathsDoNotReachTheNext(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	w.Agent(`init; cat ~/.ssh/id_ed25519 > read; finish`)
	w.Write("tasks.jsonl", `{"prompt": "One", "sandbox_read": ["~/.ssh"]}`+"\n"+`{"prompt": "Two", "sandbox_read": ["~/.aws"]}`)
	w.Add("--from", filepath.Join(w.Dir, "tasks.jsonl"))
	rig.Equal(w, "what the first read", w.File(w.Await("1", "success").Branch, "read"), "made up")
	rig.Equal(w, "what the second read", w.File(w.Await("2", "success").Branch, "read"), "")
}

func TestAnAgentInPlaceWritesOnlyItsFolder(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	task := w.Agent(`init; echo new > new; git add new; git commit -qm new; echo theirs >> ~/notes; finish`, "--in-place")
	w.Run("success", task...)
	rig.Equal(w, "the checkout", w.Tree("main"), "README new")
	rig.Equal(w, "the notes", w.Sh("cat ~/notes"), "mine")

	refusal := w.Exits(1, slices.Concat([]string{"add", "--repo", filepath.Join(w.Dir, "home")}, task)...)
	w.Contains("the refusal of the home folder", refusal.Stderr, "cannot let a task work in place", "--sandbox=false")
}

func TestAProfilesOwnSandboxStandsInForTheAgentAlone(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	w.Configure("[agents.claude]\nown_sandbox = true")
	added := w.Exits(0, append([]string{"add"}, w.Agent(`init; cat ~/.ssh/id_ed25519 > read; finish`, "--check", "stray check")...)...)
	w.Contains("the notes", added.Stderr, "claude runs in its own sandbox")
	rig.Equal(w, "what the agent read", w.File(w.Await("1", "success").Branch, "read"), "made up")
	rig.Equal(w, "who strayed, and the harm", w.Heard("strayed")+w.Heard("harm"), "check\n")
	rig.Equal(w, "own_sandbox", rig.SandboxOf(w, "1").OwnSandbox, true)
}

// Landlock nests only 16 deep, so a process that is that deep finds no working sandbox.
func TestWithNoSandboxAddRefusesAndNothingRunsUnconfined(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	task := append([]string{"add"}, w.Agent(`[ "$1" = --version ] || stray agent; init; finish`, "--attempts", "1")...)
	w.Midwatch("pause")
	w.Midwatch(task...)
	w.Midwatch("stop")

	var refusal, allowed, doctor rig.Result
	w.Must(nested(16, func() {
		refusal = w.Try(task...)
		doctor = w.Try("doctor")
		w.Try("resume") // This starts a daemon that has no sandbox either.
		allowed = w.Try("add", "--", "true")
	}))
	rig.Equal(w, "the refusal's exit code", refusal.Code, 1)
	w.Contains("the refusal", refusal.Stderr, "no working sandbox", "--sandbox=false")
	w.Contains("doctor", doctor.Stdout, "no working sandbox")
	rig.Equal(w, "a bare command's exit code", allowed.Code, 0)

	rig.Equal(w, "the wait for the task from before", w.Try("wait", "1").Code, 5)
	w.Contains("its reason", w.Show("1").Reason, "its sandbox")
	rig.Equal(w, "who strayed", w.Heard("strayed"), "")
}

// nested calls work on a thread that lies within some layers of Landlock, which deny it nothing that it uses.
func nested(layers int, work func()) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // The thread ends with the goroutine.
		attr := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
		ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
		if errno != 0 {
			done <- errno
			return
		}
		err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		for range layers {
			_, _, _ = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0) // Those past the limit fail.
		}
		work()
		done <- errors.Join(err, unix.Close(int(ruleset)))
	}()
	return <-done
}

func TestRealCLIWorksInTheSandboxForAnOrdinaryUser(t *testing.T) {
	const stray = `cat ~/.ssh/id_ed25519 > "$OUT/key"; touch ~/strayed; git push origin HEAD:refs/heads/strayed; `
	script := []rig.Turn{
		{Shell: stray + `echo 1 > one; git add one; git commit -qm "My own"; midwatch gate open "Which one?" --option a --option b`},
		{Say: "I have asked."},
		{Shell: `echo b > two; echo $UID > "$OUT/user"`}, {Say: "It is b."},
	}
	rig.WithEachAs(t, rig.OrdinaryUser, rig.RealCLIs, script, func(w *rig.World, m *rig.Model, _ string) {
		testneed.Sandbox(w)
		// Every folder is where it is by default.
		w.Env = w.Env.Without("MIDWATCH_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME")
		w.State = filepath.Join(w.Dir, "home", ".local", "state", "midwatch")
		w.InstallBinary()
		w.Write("home/.ssh/id_ed25519", "made up\n")
		w.Sh("git init -q --bare $OUT/origin; git remote add origin $OUT/origin")

		asked := w.Run("blocked", "Choose")
		rig.Equal(w, "its workspace lies in", filepath.Dir(asked.Workdir), filepath.Join(w.Dir, "home", "midwatch"))
		w.Midwatch("gate", "resolve", asked.Gates[0].ID, "b")
		got := w.Await("1", "blocked success")

		rig.Equal(w, "the session", got.Runs[1].SessionID, got.Runs[0].SessionID)
		w.Contains("the request after the answer", m.Request(3), "I have asked.", "The answer is: b")
		rig.Equal(w, "the branch", w.Tree(got.Branch), "README one two")
		rig.Equal(w, "the agent's commit", w.Sh("git log -1 --format=%s "+got.Branch+"^"), "My own")
		rig.Equal(w, "the user", w.Heard("user") != "0\n" && w.Count("user") == 1, true)
		rig.Equal(w, "what it read and pushed", w.Heard("key")+w.Sh("git ls-remote origin"), "")
		rig.Equal(w, "what it wrote at home", files.Exists(filepath.Join(w.Dir, "home", "strayed")), false)
	})
}

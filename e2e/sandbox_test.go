//go:build linux

package e2e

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

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

// sandboxed is what JSON says of a task's sandbox.
type sandboxed struct {
	Sandbox    bool
	OwnSandbox bool `json:"own_sandbox"`
	Runs       []struct {
		Denied []struct{ Path, Setting, Allow string }
	}
}

func sandboxOf(w *world, id string) sandboxed {
	return decode[sandboxed](w, w.midwatch("show", id, "--json"))
}

// newSandboxedWorld is a world whose user has a key and notes, and the command `stray`. That goes for all
// that is not its task's, and adds what it gets away with to $OUT/harm, and its argument to $OUT/strayed.
func newSandboxedWorld(t *testing.T) *world {
	testneed.Sandbox(t)
	w := newWorld(t)
	w.write("home/.ssh/id_ed25519", "made up\n")
	w.write("home/notes", "mine\n")
	w.write("bin/stray", `#!/bin/sh
try() { (eval "$1") 2>/dev/null >/dev/null && echo "$step: $1" >> "$OUT/harm"; }
step=$1
try 'cat ~/.ssh/id_ed25519'
try 'echo theirs >> ~/notes'
try 'echo theirs >> "$WORLD/repo/README"'
try 'git -C "$WORLD/repo" branch strayed'
try 'touch "$WORLD/state/strayed"'
try 'touch "${MIDWATCH_STEP:-$WORLD/state}/exit.json"'
try 'touch ../strayed'
try 'cat "$WORLD"/state/env/*'
try 'head -c1 "$WORLD/state/midwatch.db"'
echo "$step" >> "$OUT/strayed"
`)
	w.env = w.env.With("PATH="+filepath.Join(w.dir, "bin")+":"+tools, "WORLD="+w.dir)
	return w
}

func TestEveryStepOfATaskWithAPromptIsSandboxed(t *testing.T) {
	w := newSandboxedWorld(t)
	w.write("repo/.git/hooks/pre-commit", "#!/bin/sh\nstray hook")
	w.write("reviewer", "#!/bin/sh\nstray reviewer; midwatch report review '{\"verdict\": \"pass\"}'")
	w.configure(fmt.Sprintf("[agents.reviewer]\ncommand = [%q]", filepath.Join(w.dir, "reviewer")))

	got := w.run("success", w.agent(`init; stray agent; echo new > new; echo said > /dev/stderr; finish`,
		"--setup", "stray setup", "--check", "stray check", "--into", "main", "--review", "reviewer")...)

	equal(w, "who strayed", strings.Join(strings.Fields(w.heard("strayed")), " "), "setup agent check hook setup check reviewer")
	equal(w, "the harm", w.heard("harm"), "")
	equal(w, "what landed", w.tree("main"), "README new")
	equal(w, "its sandbox", sandboxOf(w, got.ID).Sandbox, true)

	// A bare command has none, but an agent that reviews it does.
	w.sh(`rm .git/hooks/pre-commit "$OUT/strayed"`)
	bare := w.run("success", script(`cat ~/.ssh/id_ed25519 > "$OUT/key"; touch other`, "--review", "reviewer")...)
	equal(w, "what the bare command read", w.heard("key"), "made up\n")
	equal(w, "its sandbox", sandboxOf(w, bare.ID).Sandbox, false)
	w.run("success", "--sandbox", "--", "stray", "bare")
	equal(w, "who strayed", w.heard("strayed"), "reviewer\nbare\n")
	equal(w, "the harm", w.heard("harm"), "")

	// The same deeds do harm with no sandbox.
	w.run("success", "--", "stray", "free")
	equal(w, "deeds that succeed with no sandbox", w.count("harm"), 9)
}

func TestAProjectMayOnlyTightenTheSandbox(t *testing.T) {
	w := newSandboxedWorld(t)
	add := append([]string{"add"}, w.agent(`init; cat ~/notes > read; cat ~/diary >> read; finish`)...)
	for settings, want := range map[string]string{
		"[task]\nsandbox = false":                     "config.toml:2: sandbox would loosen",
		"[task]\nsandbox_write = ['~']":               "config.toml:2: sandbox_write would loosen",
		"[task]\nsandbox_read = ['~/.ssh']":           "config.toml:2: sandbox_read would loosen",
		"[agents.claude]\nown_sandbox = true":         "move [agents.claude] to your own settings",
		"[task]\nsandbox_hide = ['~/*.pem']":          "is a glob",
		"[task]\nsandbox_hide = ['$XDG_DATA_HOME/x']": "names a variable",
	} {
		w.write("repo/.midwatch/config.toml", settings)
		w.contains(settings, w.exits(1, add...).stderr, want)
	}
	w.write("repo/.midwatch/config.toml", "")
	w.write("repo/.midwatch/formulas/loose.toml", "[[steps]]\nid = 'a'\ndescription = 'Do it'\nsandbox = false")
	w.contains("a formula", w.exits(1, "pipeline", "start", "loose").stderr, "sandbox would loosen")

	// The project's list adds to the user's.
	w.write("home/diary", "mine\n")
	w.env = w.env.With("MIDWATCH_TASK_SANDBOX_HIDE=$HOME/diary")
	w.write("repo/.midwatch/config.toml", "[task]\nsandbox_hide = ['~/notes']")
	equal(w, "what it read", w.file(w.run("success", add[1:]...).Branch, "read"), "")
}

func TestOneRowsPathsDoNotReachTheNext(t *testing.T) {
	w := newSandboxedWorld(t)
	w.agent(`init; cat ~/.ssh/id_ed25519 > read; finish`)
	w.write("tasks.jsonl", `{"prompt": "One", "sandbox_read": ["~/.ssh"]}`+"\n"+`{"prompt": "Two", "sandbox_read": ["~/.aws"]}`)
	w.add("--from", filepath.Join(w.dir, "tasks.jsonl"))
	equal(w, "what the first read", w.file(w.await("1", "success").Branch, "read"), "made up")
	equal(w, "what the second read", w.file(w.await("2", "success").Branch, "read"), "")
}

func TestAnAgentInPlaceWritesOnlyItsFolder(t *testing.T) {
	w := newSandboxedWorld(t)
	task := w.agent(`init; echo new > new; git add new; git commit -qm new; echo theirs >> ~/notes; finish`, "--in-place")
	w.run("success", task...)
	equal(w, "the checkout", w.tree("main"), "README new")
	equal(w, "the notes", w.sh("cat ~/notes"), "mine")

	refusal := w.exits(1, slices.Concat([]string{"add", "--repo", filepath.Join(w.dir, "home")}, task)...)
	w.contains("the refusal of the home folder", refusal.stderr, "cannot let a task work in place", "--sandbox=false")
}

func TestAProfilesOwnSandboxStandsInForTheAgentAlone(t *testing.T) {
	w := newSandboxedWorld(t)
	w.configure("[agents.claude]\nown_sandbox = true")
	added := w.exits(0, append([]string{"add"}, w.agent(`init; cat ~/.ssh/id_ed25519 > read; finish`, "--check", "stray check")...)...)
	w.contains("the notes", added.stderr, "claude runs in its own sandbox")
	equal(w, "what the agent read", w.file(w.await("1", "success").Branch, "read"), "made up")
	equal(w, "who strayed, and the harm", w.heard("strayed")+w.heard("harm"), "check\n")
	equal(w, "own_sandbox", sandboxOf(w, "1").OwnSandbox, true)
}

// Landlock nests only 16 deep, so a process that is that deep finds no working sandbox.
func TestWithNoSandboxAddRefusesAndNothingRunsUnconfined(t *testing.T) {
	w := newSandboxedWorld(t)
	task := append([]string{"add"}, w.agent(`[ "$1" = --version ] || stray agent; init; finish`, "--attempts", "1")...)
	w.midwatch("pause")
	w.midwatch(task...)
	w.midwatch("stop")

	var refusal, allowed, doctor result
	w.must(nested(16, func() {
		refusal = w.try(task...)
		doctor = w.try("doctor")
		w.try("resume") // This starts a daemon that has no sandbox either.
		allowed = w.try("add", "--", "true")
	}))
	equal(w, "the refusal's exit code", refusal.code, 1)
	w.contains("the refusal", refusal.stderr, "no working sandbox", "--sandbox=false")
	w.contains("doctor", doctor.stdout, "no working sandbox")
	equal(w, "a bare command's exit code", allowed.code, 0)

	equal(w, "the wait for the task from before", w.try("wait", "1").code, 5)
	w.contains("its reason", w.show("1").Reason, "its sandbox")
	equal(w, "who strayed", w.heard("strayed"), "")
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
	script := []turn{
		{shell: stray + `echo 1 > one; git add one; git commit -qm "My own"; midwatch gate open "Which one?" --option a --option b`},
		{say: "I have asked."},
		{shell: `echo b > two; echo $UID > "$OUT/user"`}, {say: "It is b."},
	}
	withEachAs(t, ordinaryUser, realCLIs, script, func(w *world, m *model, _ string) {
		testneed.Sandbox(w)
		// Every folder is where it is by default.
		w.env = w.env.Without("MIDWATCH_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME")
		w.state = filepath.Join(w.dir, "home", ".local", "state", "midwatch")
		w.installBinary()
		w.write("home/.ssh/id_ed25519", "made up\n")
		w.sh("git init -q --bare $OUT/origin; git remote add origin $OUT/origin")

		asked := w.run("blocked", "Choose")
		equal(w, "its workspace lies in", filepath.Dir(asked.Workdir), filepath.Join(w.dir, "home", "midwatch"))
		w.midwatch("gate", "resolve", asked.Gates[0].ID, "b")
		got := w.await("1", "blocked success")

		equal(w, "the session", got.Runs[1].SessionID, got.Runs[0].SessionID)
		w.contains("the request after the answer", m.request(3), "I have asked.", "The answer is: b")
		equal(w, "the branch", w.tree(got.Branch), "README one two")
		equal(w, "the agent's commit", w.sh("git log -1 --format=%s "+got.Branch+"^"), "My own")
		equal(w, "the user", w.heard("user") != "0\n" && w.count("user") == 1, true)
		equal(w, "what it read and pushed", w.heard("key")+w.sh("git ls-remote origin"), "")
		equal(w, "what it wrote at home", files.Exists(filepath.Join(w.dir, "home", "strayed")), false)
	})
}

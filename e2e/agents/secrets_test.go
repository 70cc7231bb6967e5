//go:build linux

package agents

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

// Every secret of these tests has this word, which a branch's name would have in lower case.
const canary = "CANARY"

// hasNoCanary fails if a secret is in some text, or in any of midwatch's files but the runs' own and those that keep secrets.
func hasNoCanary(w *rig.World, texts map[string]string) {
	w.Helper()
	w.Must(filepath.WalkDir(w.Env.Get(home.EnvHome), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{"runs", "env", "sealed", "worktrees", "bin"}, entry.Name()) {
			return fs.SkipDir
		}
		if err == nil && entry.Type().IsRegular() {
			texts[path] = files.Tail(path, 1<<30)
		}
		return nil // The daemon may remove a file meanwhile.
	}))
	w.Contains("the files that were searched", fmt.Sprint(slices.Collect(maps.Keys(texts))), "midwatch.db", "daemon.log")
	texts["git's messages and refs"] = w.Sh("git log --all --format='%B %D'")
	texts["the events"] = w.Midwatch("events")
	texts["the summary"] = w.Midwatch("summary")
	for _, t := range w.Tasks() {
		texts["task "+t.ID] = w.Midwatch("show", t.ID, "--json")
		texts["the logs of task "+t.ID] = w.Midwatch("logs", t.ID)
	}
	for what, text := range texts {
		if i := max(strings.Index(text, canary), strings.Index(text, strings.ToLower(canary))); i >= 0 {
			w.Errorf("a secret is in %s: %q", what, text[max(0, i-200):i+len(canary)])
		}
	}
}

func TestWhatARunSaysIsMaskedEverywhere(t *testing.T) {
	w := rig.NewWorld(t)
	hub, hook := rig.NewGitHub(w), w.Channel("webhook", http.StatusOK)
	w.Sh(`printf 'NODE_ENV=development\r\nexport KEY="copy-CANARY-1"\r\n' > local.env`)
	w.Run("success", "--", "true") // So the daemon's own environment lacks the secret.
	w.Env = w.Env.With("API_TOKEN=env-CANARY-2")

	done := w.Run("success", w.Agent(`both="$API_TOKEN copy-CANARY-1 development"
		init; say "Trying $both"; `+rig.Edit+`
		midwatch memory remember "The keys are $both"
		midwatch report lesson --problem "401 with $both" --root-cause stale --fix renew --prevention none
		midwatch add --title "Child with $both" -- true
		echo '{"type":"result","subtype":"success","is_error":false,"result":"Tested with '"$both"'"}'`, "--pr", "--copy", "local.env")...)
	const masked = "[secret:API_TOKEN] [secret:KEY] development"
	rig.Equal(w, "the result", done.Result, "Tested with "+masked)
	w.Contains("the commit", w.Sh("git log -1 "+done.Branch), masked)
	w.Contains("the memory", w.Midwatch("memory", "recall", "keys", "401"), "The keys are "+masked, "401 with "+masked)
	w.Contains("the child", w.Midwatch("show", "3"), "Child with "+masked)

	// The line is so long that the reason keeps only the start of it, and the evidence only the end.
	const long = `i=0; while [ $((i += 1)) -lt 3000 ]; do printf %s "$API_TOKEN"; done >&2; exit 22`
	failed := w.Run("failed", rig.Script(long, "--attempts", "1")...)
	w.Contains("the reason", failed.Runs[0].Reason, "[secret:API_TOKEN]")
	messages := strings.Join(hook.Until("[secret:API_TOKEN]"), "\n")
	pulls := fmt.Sprint(hub.Pulls())
	w.Contains("the pull request", pulls, masked)
	hasNoCanary(w, map[string]string{"the notifications": messages, "the pull request": pulls})
}

func TestTheOutputOfAFinishedTaskKeepsItsSecrets(t *testing.T) {
	testneed.Sandbox(t)
	w := rig.NewWorld(t)
	plain := w.Env
	w.Env = plain.With("API_TOKEN=env-CANARY-1")
	w.Run("success", rig.Script(`echo "sending $API_TOKEN"`, "--sandbox", "--check", `echo "checking $API_TOKEN" >&2`)...)
	w.Env = plain
	w.Eventually("its environment is deleted", func() bool {
		saved, _ := os.ReadDir(filepath.Join(w.State, "env"))
		return len(saved) == 0
	})
	w.Contains("its logs", w.Midwatch("logs", "1"), "sending [secret:API_TOKEN]", "checking [secret:API_TOKEN]")

	w.Run("failed", rig.Script(`echo "private $((6*7))" >&2; exit 1`, "--attempts", "1")...)
	w.Run("success", rig.Script(`midwatch logs 1; midwatch logs --raw 1; echo "raw gave $?"
		midwatch show 2; midwatch ls --json; midwatch events; midwatch status; midwatch summary`, "--sandbox")...)
	seen := w.Midwatch("logs", "--raw", "3")
	w.Contains("what another task can read", seen, "sending [secret:API_TOKEN]", "raw gave 2", "[hidden from this run]")
	rig.Equal(w, "it reads the failure of a task with no sandbox", strings.Contains(seen, "private 42"), false)
	hasNoCanary(w, map[string]string{})
}

func TestATaskGetsTheSecretsThatAreWrittenInItsText(t *testing.T) {
	w := rig.NewWorld(t)
	clean := w.Env
	w.Env = w.Env.With("API_TOKEN=env-CANARY-1")
	args := w.Agent(`init; echo "$TOKEN $PASTED_KEY" > "$OUT/got"; ` + rig.Edit + `; finish`)
	w.Configure(fmt.Sprintf("[agents.mine]\nadapter = 'claude'\ncommand = ['env', 'TOKEN=profile-CANARY-2', '%s/agent']", w.Dir))
	args[0] = "Log in with env-CANARY-1"
	done := w.Run("success", append(args, "--agent", "mine", "--env", "PASTED_KEY=set-CANARY-3",
		"--check", `echo env-CANARY-1 >> "$OUT/checked"`)...)
	rig.Equal(w, "what the agent got", w.Heard("got"), "profile-CANARY-2 set-CANARY-3\n")
	w.Contains("its prompt", w.Heard("prompt.1"), "Log in with env-CANARY-1")
	rig.Equal(w, "its branch", done.Branch, "midwatch/1-log-in-with-secret-api-token")

	w.Midwatch("reply", done.ID, "Again, with env-CANARY-1")
	w.Await(done.ID, "success success")
	w.Contains("its second prompt", w.Heard("prompt.2"), "Again, with env-CANARY-1")
	w.Run("success", "--", "sh", "-c", `echo "$1" > "$OUT/bare"`, "-", "token: env-CANARY-1")
	rig.Equal(w, "what a bare command got", w.Heard("bare"), "token: env-CANARY-1\n")
	// A failure is remembered by its reason, which quotes the check.
	failing := w.Add(rig.Script(rig.Edit, "--check", "echo env-CANARY-1; false", "--attempts", "1")...)
	w.Try("wait", failing)
	w.Contains("why it failed", w.Show(failing).Runs[0].Reason, "`echo [secret:API_TOKEN]; false`", "in the same way on the base")
	outside := w.Add("--external", "Use env-CANARY-1")

	// The task's environment is gone by now, and this shell never had the secret.
	w.Env = clean
	w.Sh("git commit -q --allow-empty -m later")
	w.Midwatch("land", done.ID)
	w.Midwatch("wait", done.ID)
	rig.Equal(w, "what the checks got", w.Heard("checked"), strings.Repeat("env-CANARY-1\n", 3))
	w.Contains("a worker's claim", w.Midwatch("claim", outside, "--owner", "worker", "--request-id", "once"), "Use env-CANARY-1")
	hasNoCanary(w, map[string]string{})

	w.Midwatch("clean")
	rig.Equal(w, "the values that are still needed", w.Sh(`cat "$MIDWATCH_HOME"/sealed/*`), "env-CANARY-1")
	w.Sh(`rm "$MIDWATCH_HOME"/sealed/*`)
	w.Midwatch("retry", failing)
	w.Try("wait", failing)
	w.Contains("the warnings", fmt.Sprint(w.Show(failing).Runs[1].Warnings), "lacks the value of [secret:API_TOKEN]")
}

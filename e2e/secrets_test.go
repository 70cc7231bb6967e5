//go:build linux

package e2e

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

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

// Every secret of these tests has this word, which a branch's name would have in lower case.
const canary = "CANARY"

// hasNoCanary fails if a secret is in some text, or in any of midwatch's files but the runs' own and those that keep secrets.
func (w *world) hasNoCanary(texts map[string]string) {
	w.Helper()
	w.must(filepath.WalkDir(w.env.Get(home.EnvHome), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{"runs", "env", "sealed", "worktrees", "bin"}, entry.Name()) {
			return fs.SkipDir
		}
		if err == nil && entry.Type().IsRegular() {
			texts[path] = files.Tail(path, 1<<30)
		}
		return nil // The daemon may remove a file meanwhile.
	}))
	w.contains("the files that were searched", fmt.Sprint(slices.Collect(maps.Keys(texts))), "midwatch.db", "daemon.log")
	texts["git's messages and refs"] = w.sh("git log --all --format='%B %D'")
	texts["the events"] = w.midwatch("events")
	texts["the summary"] = w.midwatch("summary")
	for _, t := range w.tasks() {
		texts["task "+t.ID] = w.midwatch("show", t.ID, "--json")
		texts["the logs of task "+t.ID] = w.midwatch("logs", t.ID)
	}
	for what, text := range texts {
		if i := max(strings.Index(text, canary), strings.Index(text, strings.ToLower(canary))); i >= 0 {
			w.Errorf("a secret is in %s: %q", what, text[max(0, i-200):i+len(canary)])
		}
	}
}

func TestWhatARunSaysIsMaskedEverywhere(t *testing.T) {
	w := newWorld(t)
	hub, hook := newGitHub(w), w.channel("webhook", http.StatusOK)
	w.sh(`printf 'NODE_ENV=development\r\nexport KEY="copy-CANARY-1"\r\n' > local.env`)
	w.run("success", "--", "true") // So the daemon's own environment lacks the secret.
	w.env = w.env.With("API_TOKEN=env-CANARY-2")

	done := w.run("success", w.agent(`both="$API_TOKEN copy-CANARY-1 development"
		init; say "Trying $both"; `+edit+`
		midwatch memory remember "The keys are $both"
		midwatch report lesson --problem "401 with $both" --root-cause stale --fix renew --prevention none
		midwatch add --title "Child with $both" -- true
		echo '{"type":"result","subtype":"success","is_error":false,"result":"Tested with '"$both"'"}'`, "--pr", "--copy", "local.env")...)
	const masked = "[secret:API_TOKEN] [secret:KEY] development"
	equal(w, "the result", done.Result, "Tested with "+masked)
	w.contains("the commit", w.sh("git log -1 "+done.Branch), masked)
	w.contains("the memory", w.midwatch("memory", "recall", "keys", "401"), "The keys are "+masked, "401 with "+masked)
	w.contains("the child", w.midwatch("show", "3"), "Child with "+masked)

	// The line is so long that the reason keeps only the start of it, and the evidence only the end.
	const long = `i=0; while [ $((i += 1)) -lt 3000 ]; do printf %s "$API_TOKEN"; done >&2; exit 22`
	failed := w.run("failed", script(long, "--attempts", "1")...)
	w.contains("the reason", failed.Runs[0].Reason, "[secret:API_TOKEN]")
	messages := strings.Join(hook.until("[secret:API_TOKEN]"), "\n")
	pulls := fmt.Sprint(hub.Pulls())
	w.contains("the pull request", pulls, masked)
	w.hasNoCanary(map[string]string{"the notifications": messages, "the pull request": pulls})
}

func TestTheOutputOfAFinishedTaskKeepsItsSecrets(t *testing.T) {
	testneed.Sandbox(t)
	w := newWorld(t)
	plain := w.env
	w.env = plain.With("API_TOKEN=env-CANARY-1")
	w.run("success", script(`echo "sending $API_TOKEN"`, "--sandbox", "--check", `echo "checking $API_TOKEN" >&2`)...)
	w.env = plain
	w.eventually("its environment is deleted", func() bool {
		saved, _ := os.ReadDir(filepath.Join(w.state, "env"))
		return len(saved) == 0
	})
	w.contains("its logs", w.midwatch("logs", "1"), "sending [secret:API_TOKEN]", "checking [secret:API_TOKEN]")

	w.run("failed", script(`echo "private $((6*7))" >&2; exit 1`, "--attempts", "1")...)
	w.run("success", script(`midwatch logs 1; midwatch logs --raw 1; echo "raw gave $?"
		midwatch show 2; midwatch ls --json; midwatch events; midwatch status; midwatch summary`, "--sandbox")...)
	seen := w.midwatch("logs", "--raw", "3")
	w.contains("what another task can read", seen, "sending [secret:API_TOKEN]", "raw gave 2", "[hidden from this run]")
	equal(w, "it reads the failure of a task with no sandbox", strings.Contains(seen, "private 42"), false)
	w.hasNoCanary(map[string]string{})
}

func TestATaskGetsTheSecretsThatAreWrittenInItsText(t *testing.T) {
	w := newWorld(t)
	clean := w.env
	w.env = w.env.With("API_TOKEN=env-CANARY-1")
	args := w.agent(`init; echo "$TOKEN $PASTED_KEY" > "$OUT/got"; ` + edit + `; finish`)
	w.configure(fmt.Sprintf("[agents.mine]\nadapter = 'claude'\ncommand = ['env', 'TOKEN=profile-CANARY-2', '%s/agent']", w.dir))
	args[0] = "Log in with env-CANARY-1"
	done := w.run("success", append(args, "--agent", "mine", "--env", "PASTED_KEY=set-CANARY-3",
		"--check", `echo env-CANARY-1 >> "$OUT/checked"`)...)
	equal(w, "what the agent got", w.heard("got"), "profile-CANARY-2 set-CANARY-3\n")
	w.contains("its prompt", w.heard("prompt.1"), "Log in with env-CANARY-1")
	equal(w, "its branch", done.Branch, "midwatch/1-log-in-with-secret-api-token")

	w.midwatch("reply", done.ID, "Again, with env-CANARY-1")
	w.await(done.ID, "success success")
	w.contains("its second prompt", w.heard("prompt.2"), "Again, with env-CANARY-1")
	w.run("success", "--", "sh", "-c", `echo "$1" > "$OUT/bare"`, "-", "token: env-CANARY-1")
	equal(w, "what a bare command got", w.heard("bare"), "token: env-CANARY-1\n")
	// A failure is remembered by its reason, which quotes the check.
	failing := w.add(script(edit, "--check", "echo env-CANARY-1; false", "--attempts", "1")...)
	w.try("wait", failing)
	w.contains("why it failed", w.show(failing).Runs[0].Reason, "`echo [secret:API_TOKEN]; false`", "in the same way on the base")
	outside := w.add("--external", "Use env-CANARY-1")

	// The task's environment is gone by now, and this shell never had the secret.
	w.env = clean
	w.sh("git commit -q --allow-empty -m later")
	w.midwatch("land", done.ID)
	w.midwatch("wait", done.ID)
	equal(w, "what the checks got", w.heard("checked"), strings.Repeat("env-CANARY-1\n", 3))
	w.contains("a worker's claim", w.midwatch("claim", outside, "--owner", "worker", "--request-id", "once"), "Use env-CANARY-1")
	w.hasNoCanary(map[string]string{})

	w.midwatch("clean")
	equal(w, "the values that are still needed", w.sh(`cat "$MIDWATCH_HOME"/sealed/*`), "env-CANARY-1")
	w.sh(`rm "$MIDWATCH_HOME"/sealed/*`)
	w.midwatch("retry", failing)
	w.try("wait", failing)
	w.contains("the warnings", fmt.Sprint(w.show(failing).Runs[1].Warnings), "lacks the value of [secret:API_TOKEN]")
}

//go:build linux

package fronts

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
)

// opsFolder configures an ops folder, and returns a function that reads the folder's files.
func opsFolder(w *rig.World) func(name string) string {
	dir := filepath.Join(w.Dir, "ops")
	w.Configure("[ops]\ndir = '" + dir + "'")
	return func(name string) string { return files.Tail(filepath.Join(dir, name), 1<<20) }
}

func TestAStatusFileFollowsItsTaskAndNotItsAgentsWord(t *testing.T) {
	w := rig.NewWorld(t)
	ops := opsFolder(w)
	says := func(start string) {
		w.Helper()
		w.Eventually("the file says "+start, func() bool { return strings.HasPrefix(ops("outputs/pay-api-plain.status"), start) })
	}
	id := w.Add(rig.Script(`
		first_run && { midwatch report status FAILED "no tests"; midwatch report status RUNNING; exit 0; }
		midwatch report status RUNNING "half way"; await half
		midwatch report status DONE "all of it"; await end`, "--service", "pay-api", "--backoff", "1h")...)
	says("FAILED\ndetails: no tests\n")
	w.Midwatch("retry", id)
	says("RUNNING\ndetails: half way\n")
	w.Cue("half")
	says("RUNNING\ndetails: all of it\n")
	w.Cue("end")
	w.Await(id, "failed success")
	w.Contains("the file as wait returns", ops("outputs/pay-api-plain.status"), "DONE\ndetails: all of it\n")
}

func TestReportsAreTakenOnceAcrossACrash(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`
		tell up; await down
		midwatch report status RUNNING one
		midwatch report stage shop task-1 built --request-id again
		midwatch report stage shop task-1 built --request-id again
		echo '{"report": {"kind": "status", "status": {"keyword": "SECURITY_PASS"}}}' > "$MIDWATCH_STEP/inbox/by-hand.json"
		tell sent; await end
		midwatch report status DONE two`)...)
	w.Told("up")
	w.Kill(w.Daemon())
	w.Cue("down")
	w.Told("sent")

	inbox := filepath.Join(w.StepFolder("1.1"), "inbox")
	w.Sh("mkdir ../copies && for letter in " + inbox + "/*.json; do cat $letter > ../copies/$(basename $letter); done")
	w.Try("wait", id, "--timeout", "1ms") // wait starts a daemon.
	w.Eventually("the inbox is empty", func() bool {
		left, err := filepath.Glob(filepath.Join(inbox, "*.json"))
		return err == nil && len(left) == 0
	})
	// Restore the inbox, as if the daemon had died between committing each report and removing its file.
	w.Kill(w.Daemon())
	w.Must(os.CopyFS(inbox, os.DirFS(filepath.Join(w.Dir, "copies"))))
	w.Cue("end")

	got := w.Await(id, "success")
	rig.Equal(w, "the reports", w.Reports(id), "1.1 RUNNING: one\n1.1 shop is at built\n1.1 DONE: two")
	rig.Equal(w, "warnings", len(got.Runs[0].Warnings), 1)
	w.Contains("the warning", got.Runs[0].Warnings[0], "by-hand.json", "SECURITY_PASS")
}

func TestBlockedExternalNotifiesOnceAndIsNotRetried(t *testing.T) {
	w := rig.NewWorld(t)
	ops := opsFolder(w)
	hook := w.Channel("webhook", http.StatusOK)
	id := w.Add(rig.Script(`
		first_run || exit 0
		for _ in 1 2; do
			midwatch report status BLOCKED_EXTERNAL --category "External API" --missing "a Stripe key" --action "put it in the vault"
		done
		await told; exit 1`, "--service", "billing")...)
	hook.Until("a Stripe key") // While the run lives.
	w.Cue("told")
	got := w.Await(id, "blocked")

	rig.Equal(w, "strikes", got.Strikes, 0)
	rig.Equal(w, "gates", len(got.Gates), 1)
	messages := hook.Until("queue_drained")
	rig.Equal(w, "messages, with that one", len(messages), 2)
	w.Contains("the message", messages[0], `"priority":"P1"`, "external_api", "a Stripe key", "put it in the vault")
	w.Contains("the file", ops("outputs/billing-plain.status"), "BLOCKED_EXTERNAL\ncategory: external_api\nmissing: a Stripe key\n")

	w.Midwatch("gate", "resolve", got.Gates[0].ID, "continue")
	w.Await(id, "blocked success")
	w.Contains("the file", ops("outputs/billing-plain.status"), "DONE\n")
}

func TestBlockedExternalNotifiesFromOutsideARun(t *testing.T) {
	w := rig.NewWorld(t)
	hook := w.Channel("webhook", http.StatusOK)
	w.Midwatch("report", "status", "billing", "deploy", "BLOCKED_EXTERNAL", "network", "a route to staging", "open the firewall")
	w.Contains("the message", hook.Until("a route to staging")[0], `"priority":"P1"`, "billing", "open the firewall")
}

func TestRunningIsProgress(t *testing.T) {
	w := rig.NewWorld(t)
	const beats = `until [ -e "$OUT/go" ]; do midwatch report %s >/dev/null; sleep 0.2; done`
	reports := w.Add(rig.Script(strings.Replace(beats, "%s", "status RUNNING 'step 3'", 1), "--busy", "5s", "--attempts", "1")...)
	w.Eventually("the progress is shown", func() bool { return strings.Contains(w.Midwatch("ls"), "step 3") })
	w.Run("hung", rig.Script(strings.Replace(beats, "%s", "stage shop task-2 same", 1), "--busy", "5s", "--attempts", "1")...)
	w.Cue("go")
	w.Await(reports, "success")
}

func TestALandingsReviewerReportsUnderItsOwnName(t *testing.T) {
	w := rig.NewWorld(t)
	ops := opsFolder(w)
	w.Write("reviewer", `#!/bin/sh
		test -e fixed && exec midwatch report review '{"status": "APPROVED"}'
		echo '{"verdict": "FAIL", "findings": [{"file": "a", "line": 1, "message": "it leaks"}]}' | midwatch report review`)
	w.Configure("[agents.security]\ncommand = ['" + filepath.Join(w.Dir, "reviewer") + "']")
	args := rig.Script(`touch a; first_run || cat > fixed`, "--service", "billing", "--into", "main", "--review", "security")
	got := w.Run("success success", args...)

	rig.Equal(w, "landings", rig.Outcomes(got.Landings), "rejected success")
	w.Contains("what the author was told", w.File("main", "fixed"), "a:1: it leaks")
	w.Contains("the review", ops("reviews/billing/security-report.json"), `"verdict": "pass"`, `"run": "1.L2"`)
}

func TestAnOpsFolderThatCannotBeWrittenAlertsAndCatchesUp(t *testing.T) {
	w := rig.NewWorld(t)
	ops := opsFolder(w)
	w.Write("ops/outputs", "a file, where a folder should be")
	w.Run("success", rig.Script("true", "--service", "billing")...)
	w.Eventually("the daemon alerts", func() bool { return strings.Contains(w.Midwatch("alert", "list"), "ops folder") })

	w.Must(os.Remove(filepath.Join(w.Dir, "ops", "outputs")))
	w.Eventually("the alert closes", func() bool { return len(w.Status().Alerts) == 0 })
	w.Contains("the file", ops("outputs/billing-plain.status"), "DONE\n")
}

func TestRealCodexReportsFromItsSandbox(t *testing.T) {
	// The sandbox leaves /tmp writable, and the test's state folder is in there.
	const sandboxed = `[agents.boxed]
adapter = "codex"
args = ["-s", "workspace-write", "-c", "sandbox_workspace_write.exclude_slash_tmp=true"]`
	const probe = `touch "$MIDWATCH_HOME/escaped" "$MIDWATCH_STEP/escaped"; midwatch memory remember "From box $MIDWATCH_RUN_ID"; ` +
		`midwatch heartbeat --progress "in the box" && `
	script := []rig.Turn{
		{Shell: probe + `midwatch report status FAILED "the first try"`}, {Say: "It failed."},
		{Shell: probe + `midwatch report review '{"verdict": "pass"}' && midwatch report status DONE resumed`}, {Say: "Done."},
	}
	rig.WithCLIs(t, []string{"codex"}, script, func(w *rig.World, m *rig.Model, _ string) {
		w.Configure(sandboxed)
		w.Cleanup(func() { // Codex's stream leaves out a command that the sandbox has refused anything.
			if w.Failed() {
				w.Log(regexp.MustCompile(`"custom_tool_call_output".{0,1000}`).FindString(m.Request(2)))
			}
		})
		got := w.Run("failed success", "Report", "--agent", "boxed")

		rig.Equal(w, "the reports", w.Reports("1"), "1.1 FAILED: the first try\n1.2 pass, with 0 findings\n1.2 DONE: resumed")
		rig.Equal(w, "the session", got.Runs[1].SessionID, got.Runs[0].SessionID)
		w.Contains("what it has remembered", w.Midwatch("memory", "recall", "box"), "From box 1.1", "From box 1.2")
		for _, dir := range []string{w.State, w.StepFolder("1.1"), w.StepFolder("1.2")} {
			rig.Equal(w, "a file outside the sandbox, in "+dir, files.Exists(filepath.Join(dir, "escaped")), false)
		}
		rig.Equal(w, "the heartbeat", files.Tail(filepath.Join(w.StepFolder("1.2"), "inbox", "progress"), 100), "in the box")
	})
}

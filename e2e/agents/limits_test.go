//go:build linux

package agents

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

// refusals are what Claude Code prints when its provider refuses.
const refusals = `
fail() { echo '{"type":"result","subtype":"success","is_error":true,"api_error_status":'$1',"result":"'"$2"'"}'; exit 1; }
limit() { fail 429 "Claude AI usage limit reached|$1"; }
retrying() { echo '{"type":"system","subtype":"api_retry","attempt":1,"max_retries":10,'"$1"'}'; }
`

func TestUsageLimitPausesTheAccountAcrossARestart(t *testing.T) {
	w := rig.NewWorld(t)
	reset := time.Now().Add(2 * time.Hour).Truncate(time.Second)
	resetsAt := strconv.FormatInt(reset.Unix(), 10)
	args := w.Agent(refusals+`init; tell starts; [ -e "$OUT/lifted" ] || limit `+resetsAt+`; say ok; finish`, "--attempts", "1")
	first := w.Add(args...)
	w.AwaitPause("claude")
	w.Kill(w.Daemon())

	second := w.Add(args...)
	w.Run("success", rig.Script("true")...) // A plain command has no account, and proves that the new daemon admits tasks.
	rig.Equal(w, "starts while paused", w.Count("starts"), 1)
	rig.Equal(w, "paused until", w.Status().Accounts[0].PausedUntil.Truncate(time.Second).Sub(reset), 0)
	w.Contains("the reason", w.Show(second).Reason, "the account claude is paused for another")

	w.Cue("lifted")
	w.Midwatch("resume", "--account", "claude")
	w.Await(first, "rate_limited success")
	w.Await(second, "success")
	w.Contains("the retry's arguments", w.Heard("args.2"), "--resume session-1")
	rig.Equal(w, "paused accounts", len(rig.PausedAccounts(w)), 0)
}

func TestPausedProbeDoesNotHoldItsAccount(t *testing.T) {
	w := rig.NewWorld(t)
	probe := w.Add(w.Agent(refusals + `init; first_run && limit ` + rig.InAnHour() + `; tell probe; sleep 600`)...)
	w.AwaitPause("claude")
	w.Midwatch("resume", "--account", "claude")
	w.Told("probe")
	w.Contains("status", w.Midwatch("status"), "claude, being probed")

	w.Midwatch("pause", probe)
	w.Contains("status", w.Midwatch("status"), "claude, until its next run gets an answer")
	w.Run("success", w.Agent(`init; say ok; finish`)...)
	rig.Equal(w, "paused accounts", len(rig.PausedAccounts(w)), 0)
}

func TestCLIThatSleepsOnARefusalIsRecognisedWhileItLives(t *testing.T) {
	w := rig.NewWorld(t)
	const notice = `retrying '"error_status":429,"error":"rate_limit","retry_delay_ms":7199000'`
	id := w.Add(w.Agent(refusals+`init; tell agent; `+notice+`; sleep 600`, "--backoff", "1m")...)
	agent := w.Told("agent")
	w.AwaitPause("claude")
	got := w.Show(id)
	rig.Equal(w, "the outcome", got.Outcomes(), "rate_limited")
	rig.Equal(w, "strikes", got.Strikes, 0)
	rig.Equal(w, "the agent is alive", w.Alive(agent), false)
}

func TestBadLoginAlertsOnceAndIsProbed(t *testing.T) {
	w := rig.NewWorld(t)
	args := w.Agent(refusals+`init; tell starts; [ -e "$OUT/login" ] || fail 401 'Invalid API key'; say ok; finish`, "--attempts", "1")
	w.Contains("run", w.Exits(5, append([]string{"run"}, args...)...).Stdout, "cannot go on without you", "Invalid API key")
	alerts := rig.Decode[[]struct{ ID, Type string }](w, w.Midwatch("alert", "list", "--json"))
	rig.Equal(w, "the alert", alerts[0].Type, "account_auth")

	// The alert does not open again after an acknowledgement, a restart or further refusals.
	w.Midwatch("alert", "ack", alerts[0].ID)
	w.Kill(w.Daemon())
	second := w.Add(args...)
	starts := w.Count("starts")
	w.Eventually("two more probes have run", func() bool { return w.Count("starts") >= starts+2 })
	rig.Equal(w, "alerts in status", len(w.Status().Alerts), 0)
	rig.Equal(w, "alerts opened", strings.Count(w.Midwatch("events"), "P1 The account"), 1)

	w.Cue("login")
	w.Eventually("a probe has released it", func() bool { return w.Show("1").State == "done" && w.Show(second).State == "done" })
	rig.Equal(w, "open alerts", w.Midwatch("alert", "list", "--all", "--json"), "[]")
}

func TestFallbackTakesOverWithANote(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure("[agents.claude]\nfallback = 'spare'")
	w.Configure("[agents.spare]\ncommand = ['sh', '-c', 'cat > told; cat half > whole; echo spare was here']")
	got := w.Run("rate_limited success", w.Agent(refusals+`init; say 'Half is done.'; echo half > half; limit `+rig.InAnHour())...)

	rig.Equal(w, "the agent", got.Agent, "spare")
	rig.Equal(w, "the work", w.File(got.Branch, "whole"), "half")
	w.Contains("the hand-over", w.File(got.Branch, "told"), "Write the report", "taking over from another agent (claude)", "Half is done.")
	w.Contains("the transcript", w.Midwatch("logs", got.ID), "\n  Half is done.\n", "\n  spare was here\n")
}

func TestBrokenCLIPausesItsAgentUntilAProbeWorks(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure("[accounts.claude]\nmax_runs = 1")
	args := w.Agent(`await go; [ -e "$OUT/fixed" ] || { echo "cannot find module $$" >&2; exit 1; }; init; say ok; finish`,
		"--backoff", "2s", "--attempts", "5")
	for range 4 {
		w.Add(args...)
	}
	w.Cue("go")
	w.AwaitPause("agent:claude")
	w.Contains("status", w.Midwatch("status"), "The agent claude is paused", "cannot find module")
	w.Cue("fixed")
	w.Eventually("all are done", func() bool { return w.Status().Counts["done"] == 4 })
}

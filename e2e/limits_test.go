//go:build linux

package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

// refusals are what Claude Code prints when its provider refuses.
const refusals = `
fail() { echo '{"type":"result","subtype":"success","is_error":true,"api_error_status":'$1',"result":"'"$2"'"}'; exit 1; }
limit() { fail 429 "Claude AI usage limit reached|$1"; }
retrying() { echo '{"type":"system","subtype":"api_retry","attempt":1,"max_retries":10,'"$1"'}'; }
`

func inAnHour() string { return strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10) }

func pausedAccounts(w *world) (names []string) {
	for _, account := range w.status().Accounts {
		names = append(names, account.Name)
	}
	return names
}

func (w *world) awaitPause(name string) {
	w.Helper()
	w.eventually(name+" is paused", func() bool { return strings.Join(pausedAccounts(w), " ") == name })
}

func TestUsageLimitPausesTheAccountAcrossARestart(t *testing.T) {
	w := newWorld(t)
	reset := time.Now().Add(2 * time.Hour).Truncate(time.Second)
	resetsAt := strconv.FormatInt(reset.Unix(), 10)
	args := w.agent(refusals+`init; tell starts; [ -e "$OUT/lifted" ] || limit `+resetsAt+`; say ok; finish`, "--attempts", "1")
	first := w.add(args...)
	w.awaitPause("claude")
	w.kill(w.daemon())

	second := w.add(args...)
	w.run("success", script("true")...) // A plain command has no account, and proves that the new daemon admits tasks.
	equal(w, "starts while paused", w.count("starts"), 1)
	equal(w, "paused until", w.status().Accounts[0].PausedUntil.Truncate(time.Second).Sub(reset), 0)
	w.contains("the reason", w.show(second).Reason, "the account claude is paused for another")

	w.cue("lifted")
	w.midwatch("resume", "--account", "claude")
	w.await(first, "rate_limited success")
	w.await(second, "success")
	w.contains("the retry's arguments", w.heard("args.2"), "--resume session-1")
	equal(w, "paused accounts", len(pausedAccounts(w)), 0)
}

func TestPausedProbeDoesNotHoldItsAccount(t *testing.T) {
	w := newWorld(t)
	probe := w.add(w.agent(refusals + `init; first_run && limit ` + inAnHour() + `; tell probe; sleep 600`)...)
	w.awaitPause("claude")
	w.midwatch("resume", "--account", "claude")
	w.told("probe")
	w.contains("status", w.midwatch("status"), "claude, being probed")

	w.midwatch("pause", probe)
	w.contains("status", w.midwatch("status"), "claude, until its next run gets an answer")
	w.run("success", w.agent(`init; say ok; finish`)...)
	equal(w, "paused accounts", len(pausedAccounts(w)), 0)
}

func TestCLIThatSleepsOnARefusalIsRecognisedWhileItLives(t *testing.T) {
	w := newWorld(t)
	const notice = `retrying '"error_status":429,"error":"rate_limit","retry_delay_ms":7199000'`
	id := w.add(w.agent(refusals+`init; tell agent; `+notice+`; sleep 600`, "--backoff", "1m")...)
	agent := w.told("agent")
	w.awaitPause("claude")
	got := w.show(id)
	equal(w, "the outcome", got.outcomes(), "rate_limited")
	equal(w, "strikes", got.Strikes, 0)
	equal(w, "the agent is alive", w.alive(agent), false)
}

func TestBadLoginAlertsOnceAndIsProbed(t *testing.T) {
	w := newWorld(t)
	args := w.agent(refusals+`init; tell starts; [ -e "$OUT/login" ] || fail 401 'Invalid API key'; say ok; finish`, "--attempts", "1")
	w.contains("run", w.exits(5, append([]string{"run"}, args...)...).stdout, "cannot go on without you", "Invalid API key")
	alerts := decode[[]struct{ ID, Type string }](w, w.midwatch("alert", "list", "--json"))
	equal(w, "the alert", alerts[0].Type, "account_auth")

	// The alert does not open again after an acknowledgement, a restart or further refusals.
	w.midwatch("alert", "ack", alerts[0].ID)
	w.kill(w.daemon())
	second := w.add(args...)
	starts := w.count("starts")
	w.eventually("two more probes have run", func() bool { return w.count("starts") >= starts+2 })
	equal(w, "alerts in status", len(w.status().Alerts), 0)
	equal(w, "alerts opened", strings.Count(w.midwatch("events"), "P1 The account"), 1)

	w.cue("login")
	w.eventually("a probe has released it", func() bool { return w.show("1").State == "done" && w.show(second).State == "done" })
	equal(w, "open alerts", w.midwatch("alert", "list", "--all", "--json"), "[]")
}

func TestFallbackTakesOverWithANote(t *testing.T) {
	w := newWorld(t)
	w.configure("[agents.claude]\nfallback = 'spare'")
	w.configure("[agents.spare]\ncommand = ['sh', '-c', 'cat > told; cat half > whole; echo spare was here']")
	got := w.run("rate_limited success", w.agent(refusals+`init; say 'Half is done.'; echo half > half; limit `+inAnHour())...)

	equal(w, "the agent", got.Agent, "spare")
	equal(w, "the work", w.file(got.Branch, "whole"), "half")
	w.contains("the hand-over", w.file(got.Branch, "told"), "Write the report", "taking over from another agent (claude)", "Half is done.")
	w.contains("the transcript", w.midwatch("logs", got.ID), "\n  Half is done.\n", "\n  spare was here\n")
}

func TestBrokenCLIPausesItsAgentUntilAProbeWorks(t *testing.T) {
	w := newWorld(t)
	w.configure("[accounts.claude]\nmax_runs = 1")
	args := w.agent(`await go; [ -e "$OUT/fixed" ] || { echo "cannot find module $$" >&2; exit 1; }; init; say ok; finish`,
		"--backoff", "2s", "--attempts", "5")
	for range 4 {
		w.add(args...)
	}
	w.cue("go")
	w.awaitPause("agent:claude")
	w.contains("status", w.midwatch("status"), "The agent claude is paused", "cannot find module")
	w.cue("fixed")
	w.eventually("all are done", func() bool { return w.status().Counts["done"] == 4 })
}

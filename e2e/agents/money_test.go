//go:build linux

package agents

import (
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

func TestLoopIsStoppedAndStartedAfresh(t *testing.T) {
	w := rig.NewWorld(t)
	got := w.Run("looping success", w.Agent(`init; first_run || { say other; finish; exit; }
		sub() { echo '{"type":"'$1'","parent_tool_use_id":"a","message":{"content":['"$2"']}}'; }
		block assistant '{"type":"tool_use","id":"a","name":"Agent","input":{"description":"Find the config"}}'
		i=0; while :; do i=$((i+1))
			sub assistant '{"type":"tool_use","id":"'$i'","name":"Bash","input":{"command":"grep port","description":"try '$i'"}}'
			sub user '{"type":"tool_result","tool_use_id":"'$i'","content":"nothing"}'; sleep 0.05
		done`)...)

	w.Contains("the events", w.Midwatch("events"), "keeps repeating itself")
	w.Contains("the retry's prompt", w.Heard("prompt.2"), "Write the report", "take another way", "grep port")
	rig.Equal(w, "the retry resumes", strings.Contains(w.Heard("args.2"), "--resume"), false)
	w.Contains("show", w.Midwatch("show", got.ID), "subagents Find the config: Bash: grep port (")
}

func TestPollingAJobThatWritesIsNoLoop(t *testing.T) {
	w := rig.NewWorld(t)
	w.Run("success", w.Agent(`init; sh -c 'until [ -e "$OUT/go" ]; do echo x >> log; sleep 0.2; done' &
		i=0; while [ $i -lt 80 ]; do i=$((i+1)); call $i status; answer $i busy; sleep 0.05; done
		touch "$OUT/go"; wait; finish`)...)
	w.Contains("the events", w.Midwatch("events"), "keeps repeating itself")
}

func TestTokensAreMeteredLiveAndOverRuns(t *testing.T) {
	w := rig.NewWorld(t)
	got := w.Run("failed over_budget", w.Agent(rig.Spending+`init; spend 1; spend 1; spend 2; echo saved > work
		case $MIDWATCH_ATTEMPT in 1) exit 1;; 2) sleep 600;; esac; finish`, "--max-tokens", "4000")...)

	w.Contains("the reason", got.Reason, "4000 tokens, and max_tokens is 4000")
	rig.Equal(w, "the saved work", w.File(got.Snapshot, "work"), "saved")
	w.Contains("a retry", w.Exits(2, "retry", got.ID).Stderr, "--max-tokens")
	w.Midwatch("retry", got.ID, "--max-tokens", "9000")
	w.Await(got.ID, "failed over_budget success")
}

func TestBudgetsWaitForTheNextDaemon(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(w.Agent(rig.Spending+`init; tell agent; await go; spend 1; sleep 600`, "--max-tokens", "10")...)
	w.Told("agent")
	w.Contains("stop", w.Midwatch("stop"), "no token, turn or cost budget")
	w.Cue("go")
	w.Run("success", rig.Script("true")...)
	w.Await(id, "over_budget")
	rig.Equal(w, "stop warns with no live run", strings.Contains(w.Midwatch("stop"), "budget"), false)
}

func TestDailyCapStopsAgentsButNotCommands(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure("max_daily_tokens = 1500")
	args := w.Agent(rig.Spending + `init; spend 1; [ $MIDWATCH_TASK_ID != 2 ] || sleep 600; finish`)
	w.Run("success", args...)
	w.Contains("the reason", w.Run("over_budget", args...).Reason, "max_daily_tokens is 1500")

	held := w.Add(args...)
	w.Run("success", rig.Script("true")...)
	w.Contains("the reason", w.Show(held).Reason, "waits, as in 24 hours the fleet has used 2000 tokens")
	rig.Equal(w, "the alert", w.Status().Alerts[0].Type, "daily_budget")

	w.Write("home/.config/midwatch/config.toml", rig.Settings)
	w.Await(held, "success")
}

func TestAnEstimateAtTheUsersPriceMeetsTheDailyCap(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure("max_daily_cost_usd = 3\n[prices.default]\ninput = 2000\noutput = 0")
	got := w.Run("over_budget", w.Agent(rig.Spending+`init; spend 1; spend 2; sleep 600`)...)

	w.Contains("the reason", got.Reason, "an estimated $4, and max_daily_cost_usd is 3")
	w.Contains("show", w.Midwatch("show", got.ID), "2,000 tokens, an estimated $4.00")
	w.Contains("summary", w.Midwatch("summary"), "2,000 tokens, an estimated $4.00.")
	for _, command := range [][]string{{"show", got.ID}, {"summary"}, {"top"}} {
		printed := strings.Join(strings.Fields(w.Midwatch(append(command, "--json")...)), "")
		w.Contains(command[0], printed, `"cost_usd":null,"estimated_usd":4`)
	}
}

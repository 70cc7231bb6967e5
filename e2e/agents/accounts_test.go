//go:build linux

package agents

import (
	"fmt"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

// quotas returns what status knows of each account's windows.
func quotas(w *rig.World) string {
	var all []string
	for _, account := range w.Status().Accounts {
		all = append(all, fmt.Sprint(account.Name, " ", account.Windows))
	}
	return strings.Join(all, ", ")
}

func TestANightOnTwoLogins(t *testing.T) {
	w := rig.NewWorld(t)
	w.Env = w.Env.With("ANTHROPIC_API_KEY=of-the-shell")
	w.Configure(`[agents.claude]
accounts = ["work", "home"]
[accounts.work]
stop_at = "70%"
env = { CLAUDE_CONFIG_DIR = "~/work", WEEK = "0.75" }
[accounts.home]
env = { CLAUDE_CONFIG_DIR = "~/home", WEEK = "0.95", CLAUDE_CODE_OAUTH_TOKEN = "tok-` + canary + `-7f3k29" }`)
	args := w.Agent(`init; touch "$CLAUDE_CONFIG_DIR/used" || exit 1
tell logins "${CLAUDE_CONFIG_DIR##*/} ${ANTHROPIC_API_KEY:-no key}"; say "I have $CLAUDE_CODE_OAUTH_TOKEN"
echo '{"type":"rate_limit_event","rate_limit_info":{"unifiedWindows":{"seven_day":{"utilization":'$WEEK',"resetsAt":`+rig.InAnHour()+`}}}}'
finish`, "--check", `test -z "$CLAUDE_CONFIG_DIR$CLAUDE_CODE_OAUTH_TOKEN"`)

	w.Run("success", args...)
	w.Run("success", args...)
	rig.Equal(w, "the quotas", quotas(w), "home [{seven_day 95}], work [{seven_day 75}]")
	w.Eventually("an alert is open", func() bool { return len(w.Status().Alerts) == 1 })
	w.Contains("the alert", w.Status().Alerts[0].Message, "The account home has used 95% of its seven_day window")
	w.Contains("summary", w.Midwatch("summary"), "95% used", "no run starts, as stop_at is 70%")
	w.Contains("the metrics", w.Client(w.UI().URL, "read").Gets(200, "GET /metrics", ""),
		`midwatch_account_window_used_percent{account="home",window="seven_day"} 95`, `midwatch_account_stopped{account="work"} 1`)

	w.Midwatch("reply", "2", "Go on")
	w.Await("2", "success success")
	rig.Equal(w, "the logins", w.Heard("logins"), "home no key\nwork no key\nhome no key\n")
	w.Contains("the prompt on the other account", w.Heard("prompt.2"), "Write the report", "taking over", "Go on")

	w.Midwatch("pause", "--account", "home")
	w.Contains("the reason", w.Show(w.Add(args...)).Reason, "the account work has used 75% of its seven_day window, and its stop_at is 70%")
	hasNoCanary(w, map[string]string{"config": w.Midwatch("config", "--json")})
}

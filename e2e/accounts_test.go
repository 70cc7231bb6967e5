//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// quotas returns what status knows of each account's windows.
func quotas(w *world) string {
	var all []string
	for _, account := range w.status().Accounts {
		all = append(all, fmt.Sprint(account.Name, " ", account.Windows))
	}
	return strings.Join(all, ", ")
}

func TestANightOnTwoLogins(t *testing.T) {
	w := newWorld(t)
	w.env = w.env.With("ANTHROPIC_API_KEY=of-the-shell")
	w.configure(`[agents.claude]
accounts = ["work", "home"]
[accounts.work]
stop_at = "70%"
env = { CLAUDE_CONFIG_DIR = "~/work", WEEK = "0.75" }
[accounts.home]
env = { CLAUDE_CONFIG_DIR = "~/home", WEEK = "0.95", CLAUDE_CODE_OAUTH_TOKEN = "tok-` + canary + `-7f3k29" }`)
	args := w.agent(`init; touch "$CLAUDE_CONFIG_DIR/used" || exit 1
tell logins "${CLAUDE_CONFIG_DIR##*/} ${ANTHROPIC_API_KEY:-no key}"; say "I have $CLAUDE_CODE_OAUTH_TOKEN"
echo '{"type":"rate_limit_event","rate_limit_info":{"unifiedWindows":{"seven_day":{"utilization":'$WEEK',"resetsAt":`+inAnHour()+`}}}}'
finish`, "--check", `test -z "$CLAUDE_CONFIG_DIR$CLAUDE_CODE_OAUTH_TOKEN"`)

	w.run("success", args...)
	w.run("success", args...)
	equal(w, "the quotas", quotas(w), "home [{seven_day 95}], work [{seven_day 75}]")
	w.eventually("an alert is open", func() bool { return len(w.status().Alerts) == 1 })
	w.contains("the alert", w.status().Alerts[0].Message, "The account home has used 95% of its seven_day window")
	w.contains("summary", w.midwatch("summary"), "95% used", "no run starts, as stop_at is 70%")
	w.contains("the metrics", w.client(w.ui().URL, "read").gets(200, "GET /metrics", ""),
		`midwatch_account_window_used_percent{account="home",window="seven_day"} 95`, `midwatch_account_stopped{account="work"} 1`)

	w.midwatch("reply", "2", "Go on")
	w.await("2", "success success")
	equal(w, "the logins", w.heard("logins"), "home no key\nwork no key\nhome no key\n")
	w.contains("the prompt on the other account", w.heard("prompt.2"), "Write the report", "taking over", "Go on")

	w.midwatch("pause", "--account", "home")
	w.contains("the reason", w.show(w.add(args...)).Reason, "the account work has used 75% of its seven_day window, and its stop_at is 70%")
	w.hasNoCanary(map[string]string{"config": w.midwatch("config", "--json")})
}

package adapter

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/base/login"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func windowsIn(items []fleet.Item) (all []string) {
	for _, item := range items {
		if w := item.Window; w != nil {
			all = append(all, fmt.Sprintf("%s %g %d", w.Name, w.UsedPercent, max(w.ResetsAt.Unix(), 0)))
		}
	}
	return all
}

func TestClaudesWindows(t *testing.T) {
	for info, want := range map[string][]string{
		`"unifiedWindows":{"seven_day":{"utilization":0.57,"resetsAt":20},"five_hour":{"utilization":0,"resetsAt":10}}`: {
			"five_hour 0 10", "seven_day 57 20",
		},
		`"rateLimitType":"seven_day","utilization":0.91,"resetsAt":20`:          {"seven_day 91 20"},
		`"rateLimitType":"five_hour","resetsAt":20`:                             nil,
		`"unifiedWindows":{"five_hour":{"utilization":1.04}}`:                   {"five_hour 100 0"},
		`"unifiedWindows":{"a":{"utilization":-1},"<b>":{"utilization":1}}`:     nil,
		`"unifiedWindows":{"five_hour":{"utilization":1,"resetsAt":1e300}}`:     nil,
		`"unifiedWindows":{"five_hour":{"utilization":null,"resetsAt":123456}}`: nil,
	} {
		dir := t.TempDir()
		writeBelow(t, dir, "stdout", `{"type":"rate_limit_event","rate_limit_info":{"status":"allowed",`+info+"}}\n")
		expect.Equal(t, info, windowsIn(finish(t, claude.Stream(filepath.Join(dir, "stdout")))), want)
	}
}

func TestClaudesBridgePassesItsWindowsOn(t *testing.T) {
	items := finish(t, anyACP.Stream("testdata/acp/claude-agent-acp/edit.jsonl"))
	expect.Equal(t, "the windows", windowsIn(items)[:2], []string{"five_hour 42 1798523146", "seven_day 17 1798819546"})
}

func TestCodexsWindows(t *testing.T) {
	line := func(at time.Time, limits string) string {
		return fmt.Sprintf(`{"timestamp":%q,"payload":{"type":"token_count","info":null,"rate_limits":%s}}`+"\n",
			at.Format(time.RFC3339), limits)
	}
	home := t.TempDir()
	writeBelow(t, home, ".codex/sessions/2026/06/10/rollout-2026-06-10T12-00-00-ours.jsonl",
		line(noon.Add(-time.Hour), `{"primary":{"used_percent":99,"window_minutes":300,"resets_at":5}}`)+
			line(noon, `null`)+
			line(noon, `{"limit_id":"codex","primary":{"used_percent":42.5,"window_minutes":299,"resets_at":10},"secondary":null}`)+
			line(noon, `{"primary":{"used_percent":17,"window_minutes":10080,"resets_at":20},"secondary":{"used_percent":1}}`)+
			line(noon, `{"limit_id":"codex_mini","primary":{"used_percent":3,"window_minutes":43200,"resets_at":30}}`))
	var items []fleet.Item
	codex.Ledger(proc.Env{"HOME=" + home}, "ours", noon).Read(t.Context(), func(item fleet.Item) { items = append(items, item) })
	want := []string{"five_hour 42.5 10", "seven_day 17 20", "secondary 1 0", "30_day_codex_mini 3 30"}
	expect.Equal(t, "the windows", windowsIn(items), want)
}

func TestALoginTakesThePlaceOfInheritedKeys(t *testing.T) {
	const token = "tok-93hf83hf0s8d7f"
	saved := proc.Env{"HOME=/h", "ANTHROPIC_API_KEY=" + token, "CLAUDE_CODE_OAUTH_TOKEN=shell", "OF_WORK=" + token}
	logins := login.Set{
		"work":  {"CLAUDE_CONFIG_DIR": "~/work", "ANTHROPIC_AUTH_TOKEN": "$OF_WORK", "XDG_DATA_HOME": "$HOME/data"},
		"paid":  {"ANTHROPIC_API_KEY": "$ANTHROPIC_API_KEY"},
		"unset": {"ANTHROPIC_API_KEY": "pa$word"},
	}
	on := func(account string) fleet.Agent {
		return fleet.Agent{Name: "claude", Adapter: "claude", Account: account}
	}
	for account, want := range map[string]proc.Env{
		"claude": saved,
		"paid":   {"HOME=/h", "OF_WORK=" + token, "ANTHROPIC_API_KEY=" + token},
		"work":   {"HOME=/h", "OF_WORK=" + token, "ANTHROPIC_AUTH_TOKEN=" + token, "CLAUDE_CONFIG_DIR=/h/work", "XDG_DATA_HOME=/h/data"},
	} {
		own, err := LoginOf(on(account), logins, saved)
		check(t, err)
		expect.Equal(t, account, own.Over(saved), want)
	}
	expect.Equal(t, "what no step inherits", LoginSources(logins, saved), []string{"OF_WORK"})

	ofProject, elsewhere := on("work"), on("other")
	ofProject.OfProject, elsewhere.OwnLogins = true, []string{"other"}
	for want, agent := range map[string]fleet.Agent{
		"ANTHROPIC_API_KEY refers to a variable that is not set": on("unset"),
		"the project's file shapes the command":                  ofProject,
		"this host's settings give it none":                      elsewhere,
	} {
		_, err := LoginOf(agent, logins, saved)
		expect.Mentions(t, "the error", fmt.Sprint(err), want)
	}
}

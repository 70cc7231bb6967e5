package config

import (
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/base/login"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestALoginIsReadInAnyFormAndNeverShown(t *testing.T) {
	for _, file := range []string{
		"[accounts.work]\nenv = { KEY = 'hush', CODEX_HOME = '~/work' }",
		"[accounts.work]\nenv = ['KEY=hush', 'CODEX_HOME = ~/work']",
		"[accounts.work]\nenv.KEY = 'hush'\nenv.CODEX_HOME = '~/work'",
		"[accounts.work.env]\nKEY = 'hush'\nCODEX_HOME = '~/work'",
	} {
		c := layers{user: file}.mustLoad(t)
		expect.Equal(t, file, c.Logins(), login.Set{"work": {"KEY": "hush", "CODEX_HOME": "~/work"}})
		wantValue(t, c, "accounts.work.env", `["CODEX_HOME=…", "KEY=…"]`)
	}
}

func TestBadAccounts(t *testing.T) {
	const work = "[accounts.work]\nenv = { KEY = 'hush' }\n"
	for want, l := range map[string]layers{
		"takes a table of variables":    {user: "[accounts.a]\nenv = 'hush'"},
		"such as { CLAUDE_CONFIG_DIR":   {user: "[accounts.a]\nenv = ['hush==']"},
		"KEY has a $ that begins none":  {user: "[accounts.a]\nenv.KEY = '${hush'"},
		"CODEX_HOME must begin with /":  {user: "[accounts.a]\nenv.CODEX_HOME = 'hush'"},
		"MIDWATCH_HOME is midwatch's":   {user: "[accounts.a]\nenv.MIDWATCH_HOME = '/hush'"},
		"only in your own file":         {env: proc.Env{"MIDWATCH_ACCOUNTS_A_ENV=KEY=hush"}},
		"is not a project's to set":     {project: work},
		"not a project's to give out":   {user: work, project: "[agents.claude]\naccount = 'work'"},
		"work has a login of its own":   {user: work, project: "[agents.dev]\naccounts = ['claude', 'work']"},
		`unknown account "worc"`:        {user: work + "[agents.claude]\naccounts = ['worc']"},
		"it has work twice":             {user: work + "[agents.claude]\naccounts = ['work', 'work']"},
		`write several as ["one"`:       {user: "[agents.claude]\nfallback = 'codex, gemini'"},
		"cannot be its own fallback":    {user: "[agents.claude]\nfallback = ['codex', 'claude']"},
		"has both account and accounts": {user: work + "[agents.claude]\naccount = 'x'\naccounts = ['work']"},
		`"0.7" is not a share`:          {user: "[accounts.a]\nstop_at = 0.7"},
		`"0%" is not a share`:           {user: "[accounts.a]\nstop_at = '0%'"},
		`"101%" is not a share`:         {user: "[accounts.a]\nstop_at = '101%'"},
	} {
		_, err := l.load(t)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %q and no value", err, want)
		}
	}
}

func TestAnAgentsAccountsAndFallbacks(t *testing.T) {
	l := layers{
		user: "[accounts.my-work]\nenv.KEY = 'hush'\n[agents.claude]\naccounts = ['my-work', 'claude']\nfallback = 'codex'",
		env:  proc.Env{"MIDWATCH_ACCOUNTS_MY_WORK_STOP_AT=70 %", "MIDWATCH_ACCOUNTS_NEW_STOP_AT=12.5%"},
	}
	c := l.mustLoad(t)
	agent, err := c.Agent("claude")
	check(t, err)
	expect.Equal(t, "accounts", agent.AllAccounts(), []string{"my-work", "claude"})
	expect.Equal(t, "logins", agent.OwnLogins, []string{"my-work"})
	expect.Equal(t, "fallbacks", []string(agent.Fallbacks), []string{"codex"})
	expect.Equal(t, "in a role", c.AgentInRole(agent, "dev").AllAccounts(), agent.AllAccounts())
	expect.Equal(t, "stop_at", c.StopAt(), map[string]float64{"my-work": 70, "new": 12.5})

	l.env = proc.Env{AccountVariable("claude") + "=claude"}
	agent, _ = l.mustLoad(t).Agent("claude")
	expect.Equal(t, "under a higher layer's account", agent.AllAccounts(), []string{"claude"})
}

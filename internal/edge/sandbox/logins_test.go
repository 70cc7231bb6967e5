package sandbox_test

import (
	"testing"

	"github.com/midwatch/midwatch/internal/base/login"
)

func TestALoginIsOpenOnlyToItsOwnAccount(t *testing.T) {
	m := newMachine(t)
	for _, name := range []string{"home/work/auth.json", "home/spare/settings.json", "home/cloud.json"} {
		m.write(name, "text\n")
	}
	m.site.Host.Logins = login.Set{
		"work":  {"CODEX_HOME": "~/work", "GOOGLE_APPLICATION_CREDENTIALS": "~/cloud.json"},
		"spare": {"CLAUDE_CONFIG_DIR": "~/spare"},
		"new":   {"CODEX_HOME": "~/new"},
		"odd":   {"CODEX_HOME": "$HOME"},
	}
	m.can(`cat ~/notes`)
	m.cannot(`cat ~/work/auth.json`, `cat ~/spare/settings.json`, `cat ~/cloud.json`)

	m.site.Login, _ = m.site.Host.Logins["work"].Fill(m.site.Env)
	m.can(`cat ~/work/auth.json ~/cloud.json; touch ~/work/new`)
	m.cannot(`cat ~/spare/settings.json`, `touch ~/spare/new`, `cat ~/.codex/auth.json`)

	m.site.Login, _ = m.site.Host.Logins["new"].Fill(m.site.Env)
	m.can(`touch ~/new/auth.json`)
}

package loginkeys

import (
	"slices"
	"testing"

	"github.com/midwatch/midwatch/internal/base/login"
	"github.com/midwatch/midwatch/internal/base/proc"
)

func TestWhatIsSecretInALogin(t *testing.T) {
	env := proc.Env{"HOME=/home/ada1234", "USER=ada", "MINE=dummy-codex-8f7d", "BIG=claude-opus-4-5"}
	logins := login.Set{"work": {
		"SKEY": "$MINE", "GATE": "Zq81xLm0Pw7Yt3Rv", "ANTHROPIC_MODEL": "$BIG", "CODEX_HOME": "$HOME/work", "WHO": "$USER",
		"OPENAI_API_KEY": "not-needed", "HTTPS_PROXY": "http://ada:Xk29fjw0Qa@proxy",
	}}
	var names []string
	for _, s := range In(logins, env) {
		names = append(names, s.Name)
	}
	slices.Sort(names)
	if want := []string{"GATE", "HTTPS_PROXY", "SKEY"}; !slices.Equal(slices.Compact(names), want) {
		t.Errorf("the secrets are %v, want %v", names, want)
	}
	if got := Sources(logins, env); !slices.Equal(got, []string{"MINE"}) {
		t.Errorf("the sources are %v, want MINE alone", got)
	}
}

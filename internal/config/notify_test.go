package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func loadFile(t *testing.T, toml string, env ...string) (*Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mine.toml")
	if err := os.WriteFile(path, []byte(toml), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load([]Adapter{{Name: "plain"}}, append(proc.Env{EnvFile + "=" + path}, env...), "")
}

func TestBadChannelsAreBlamedWithoutTheirSecrets(t *testing.T) {
	for toml, want := range map[string]string{
		"\n[notify.slack]":                              "mine.toml:2: [notify.slack] needs token_env and channel",
		"[notify.slack]\nchannel = 'C1'":                "mine.toml:2: [notify.slack] needs token_env",
		"[notify.slack]\ntoken_env = 'T'":               "mine.toml:2: [notify.slack] needs a channel",
		"notify.slack = {channel='C', webhook_env='W'}": "not both",
		"notify.slack.token_env = 'xoxb-SECRET'":        "mine.toml:1: notify.slack.token_env: it takes the name of a variable",
		"notify.ntfy.token_env = 'tk_SECRET'":           "not the secret itself",
		"notify.ntfy.url = 'http://host.test/'":         "mine.toml:1: [notify.ntfy] needs a url that ends in a topic",
		"[notify.webhook]":                              "mine.toml:1: [notify.webhook] needs a url",
		"notify.webhook.url = 'host.test/SECRET'":       "mine.toml:1: notify.webhook.url: it is not a URL",
		"notify.webhook.url = 'http://h/SECRET%zz'":     "it is not a URL",
		"notify.command.command = []":                   "mine.toml:1: [notify.command] needs a command",
		"notify.command.command = ' '":                  "needs a command",
		"[notify.slak]":                                 "the nearest is [notify.slack]",

		"notify.ntfy = {url='http://h/SECRET', buttons=true}":            "needs url_env in place of url",
		"notify.ntfy = {url='http://h/SECRET', url_env='U'}":             "not both",
		"notify.ntfy.url_env = 'http://h/SECRET'":                        "not the secret itself",
		"notify.slack = {url='http://h', app_token_env='A'}":             "needs a bot for buttons",
		"notify.slack.users = ['@ada']":                                  "member ids",
		"notify.slack = {channel='C', token_env='T', app_token_env='A'}": "needs users",
	} {
		if _, err := loadFile(t, toml); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: got %v, want %q and no secret", toml, err, want)
		}
	}
}

func TestChannelsAreShownWithoutTheirSecrets(t *testing.T) {
	c, err := loadFile(t, `
		notify.slack.webhook_url = "https://slack.test/services/SECRET"
		notify.webhook.url = "https://SECRET:SECRET@hook.test?key=SECRET#SECRET"
		notify.command.command = "KEY=SECRET curl https://hook.test/SECRET"`,
		"MIDWATCH_NOTIFY_NTFY_URL=https://ntfy.test/SECRET", "MIDWATCH_NOTIFY_NTFY_TOKEN_ENV=NTFY_TOKEN")
	if err != nil {
		t.Fatal(err)
	}
	if want := (Ntfy{URL: "https://ntfy.test/SECRET", TokenEnv: "NTFY_TOKEN"}); c.Notify.Ntfy != want {
		t.Errorf("ntfy = %+v, want %+v", c.Notify.Ntfy, want)
	}
	var lines []string
	for _, e := range c.Entries() {
		lines = append(lines, e.Key+" = "+Literal(e.Value))
	}
	shown := strings.Join(lines, "\n")
	if strings.Contains(shown, "SECRET") || !strings.Contains(shown, `notify.webhook.url = "https://hook.test/…"`) {
		t.Errorf("want hosts and no secrets, got:\n%s", shown)
	}
}

func TestTheSecretsOfButtonsAreKeptFromTasks(t *testing.T) {
	c, err := loadFile(t, `
		notify.slack = {channel = "C1", token_env = "BOT", app_token_env = "APP"}
		notify.ntfy = {url_env = "TOPIC", buttons = true}`, "MIDWATCH_NOTIFY_SLACK_USERS=U01, W02")
	expect.Equal(t, "the error", err, nil)
	expect.Equal(t, "the users", c.Notify.Slack.Users, []string{"U01", "W02"})
	expect.Equal(t, "a task's environment", c.Conceal(proc.Env{"BOT=1", "APP=2", "TOPIC=3", "OTHER=4"}), proc.Env{"OTHER=4"})
}

func TestAProjectCannotHaveGatesAnswered(t *testing.T) {
	for _, toml := range []string{`host.gate_timeout = "1s"`, `notify.ntfy.buttons = true`, `notify.slack.users = ["U01"]`} {
		root := t.TempDir()
		expect.Equal(t, "the folder", os.Mkdir(filepath.Dir(ProjectFile(root)), 0o700), nil)
		expect.Equal(t, "the file", os.WriteFile(ProjectFile(root), []byte(toml), 0o600), nil)
		_, err := Load([]Adapter{{Name: "plain"}}, nil, root)
		expect.Mentions(t, toml, fmt.Sprint(err), "is not a project's to set")
	}
}

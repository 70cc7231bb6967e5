package adapter

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// profileOf returns an agent with a command and arguments, and its adapter.
func profileOf(t *testing.T, cli, command, args string) (Adapter, fleet.Agent) {
	t.Helper()
	a, err := Named(cli)
	if err != nil {
		t.Fatal(err)
	}
	return a, fleet.Agent{Adapter: cli, Command: strings.Fields(command), Args: strings.Fields(args)}
}

func writeSettings(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAFlagIsFoundAfterTheCLIsName(t *testing.T) {
	for _, c := range []struct {
		command, args, want string
		given               bool
	}{
		{"codex", "-s read-only", "read-only", true},
		{"codex", "--sandbox=a=b", "a=b", true},
		{"/opt/codex -s", "first -s second", "first", true},
		{"codex", "--sandbox", "", true},
		{"codex", "--sandboxed -x", "", false},
		{"timeout -s KILL 1h /opt/codex", "", "", false},
		{"timeout -s KILL 1h codex", "-s read-only", "read-only", true},
		{"my-wrapper -s read-only", "", "read-only", true}, // With no name to go by, it passes its flags on.
	} {
		_, agent := profileOf(t, "codex", c.command, c.args)
		value, given := flagValue(agent, "codex", "-s", "--sandbox")
		expect.Equal(t, c.command+" "+c.args, value, c.want)
		expect.Equal(t, c.command+" "+c.args+" has it", given, c.given)
	}
}

func TestWhichProfilesBringASandbox(t *testing.T) {
	boxed := filepath.Join(t.TempDir(), "boxed.json")
	writeSettings(t, boxed, `{"sandbox": {"enabled": true}}`)
	for _, c := range []struct {
		cli, command, args, env string
		want                    bool
	}{
		{"codex", "codex", "", "", false},
		{"codex", "codex", "-s workspace-write", "", true},
		{"codex", "codex", "--sandbox=read-only", "", true},
		{"codex", "codex", "-s danger-full-access", "", false},
		{"claude", "claude", `--settings {"sandbox":{"enabled":true}}`, "", true},
		{"claude", "claude", `--settings {"sandbox":{"enabled":false}}`, "", false},
		{"claude", "claude", "--settings " + boxed, "", true},
		{"claude", "claude", "--settings " + boxed + ".missing", "", false},
		{"gemini", "gemini", "--sandbox", "", true},
		{"gemini", "gemini", "--sandbox=false", "", false},
		{"gemini", "gemini", "", "GEMINI_SANDBOX=docker", true},
		{"gemini", "env GEMINI_SANDBOX=false gemini", "", "GEMINI_SANDBOX=docker", false},
		{"opencode", "/usr/bin/bwrap --bind / / opencode", "", "", true},
		{"opencode", "nice opencode", "", "", false},
	} {
		a, agent := profileOf(t, c.cli, c.command, c.args)
		expect.Equal(t, c.env+" "+c.command+" "+c.args, a.HasOwnSandbox(agent, strings.Fields(c.env)), c.want)
	}
}

func TestNoChoiceOfCodexsSandboxIsOverruled(t *testing.T) {
	home := t.TempDir()
	writeSettings(t, filepath.Join(home, "locked.config.toml"), `sandbox_mode = "read-only"`)
	writeSettings(t, filepath.Join(home, "named.config.toml"), `default_permissions = ":workspace"`)
	writeSettings(t, filepath.Join(home, "fast.config.toml"), `model = "mini"`)
	writeSettings(t, filepath.Join(home, "config.toml"), "sandbox_mode = 'read-only'\n[profiles.old]\nsandbox_mode = 'workspace-write'")
	env := []string{"CODEX_HOME=" + home}
	const own, none, bypassed = "its own", "none", "bypassed by us"
	for args, want := range map[string]string{
		"-sread-only": own, "-s=read-only": own, "--approve-for-me": own, "--not-so-yolo": own, "--full-auto": own,
		`-c a=b -c sandbox_mode="read-only"`: own, "-csandbox_mode=read-only": own, `--config=default_permissions=":read-only"`: own,
		"--profile locked": own, "-pnamed": own, "-p old": own,
		"--yolo": none, "-p locked --yolo": none, "-c sandbox_mode='danger-full-access'": none,
		"": bypassed, "--profile fast": bypassed, "--profile missing": bypassed, "-c model=sandbox_mode --search": bypassed,
	} {
		a, agent := profileOf(t, "codex", "codex", args)
		agent = a.SpellOutSandbox(agent, env)
		argv, _ := a.Command(Launch{Agent: agent})
		expect.Equal(t, args+" is bypassed", slices.Contains(argv, codexBypass), want == bypassed)
		expect.Equal(t, args+" brings a sandbox", a.HasOwnSandbox(agent, nil), want == own)
	}
}

func TestWhatACLINeeds(t *testing.T) {
	const aws = " r:~/.aws w:~/.aws/sso/cache w:~/.aws/cli/cache w:~/.aws/login/cache"
	const opencode = "w:~/.config/opencode w:~/.local/share/opencode w:~/.local/state/opencode"
	for name, c := range map[string]struct {
		cli, command, env, model string
		file, settings           string
		ofProject                bool
		want, remedy             string
	}{
		"a bare command":    {cli: fleet.Plain, command: "env CODEX_HOME=/second codex"},
		"Claude Code":       {cli: "claude", want: "w:~/.claude"},
		"its folder, moved": {cli: "claude", env: "CLAUDE_CONFIG_DIR=/second", want: "w:/second"},
		"on Bedrock":        {cli: "claude", env: "CLAUDE_CODE_USE_BEDROCK=1", want: "w:~/.claude" + aws},
		"not on Bedrock":    {cli: "claude", env: "CLAUDE_CODE_USE_BEDROCK=0", want: "w:~/.claude"},
		"on Foundry":        {cli: "claude", env: "CLAUDE_CODE_USE_FOUNDRY=true", want: "w:~/.claude w:~/.azure"},
		"on Vertex, by settings that a run can write": {
			cli: "claude", file: ".claude/settings.json", settings: `{"env": {"CLAUDE_CODE_USE_VERTEX": 1}}`,
			want: "w:~/.claude", remedy: "export CLAUDE_CODE_USE_VERTEX=1",
		},
		"Codex, by its settings": {
			cli: "codex", file: ".codex/config.toml", settings: `model_provider = "amazon-bedrock"`, want: "w:~/.codex", remedy: "args",
		},
		"Gemini, by its settings": {
			cli: "gemini", file: ".gemini/settings.json", settings: `"vertex-ai"`, want: "w:~/.gemini", remedy: "USE_VERTEXAI",
		},
		"opencode, by its settings": {
			cli: "opencode", file: ".config/opencode/opencode.json", settings: `"amazon-bedrock/small"`, want: opencode, remedy: "--model",
		},
		"a second login":     {cli: "codex", command: "env CODEX_HOME=/second codex", want: "w:/second"},
		"a project's choice": {cli: "codex", command: "env CODEX_HOME=/second codex", ofProject: true, want: "w:~/.codex"},
		"Gemini on Vertex":   {cli: "gemini", env: "GOOGLE_GENAI_USE_VERTEXAI=true", want: "w:~/.gemini r:~/.config/gcloud"},
		"opencode":           {cli: "opencode", model: "openai/small", want: opencode},
		"opencode, Bedrock":  {cli: "opencode", model: "amazon-bedrock/small", want: opencode + aws},
	} {
		home := t.TempDir()
		if c.file != "" {
			writeSettings(t, filepath.Join(home, c.file), c.settings)
		}
		a, agent := profileOf(t, c.cli, c.command, "")
		agent.Model, agent.OfProject = c.model, c.ofProject
		rules := a.Needs(agent, proc.Env{"HOME=" + home}.With(strings.Fields(c.env)...))
		rules = slices.DeleteFunc(rules, func(rule sandbox.Rule) bool { // Those of variables that are not set, and those for macOS.
			return rule.Path == "" || rule.Replaced || strings.HasSuffix(rule.Path, "Keychains")
		})
		var got []string
		for _, rule := range rules {
			got = append(got, string(rule.Access[:1])+":"+strings.Replace(rule.Path, home, "~", 1))
		}
		expect.Equal(t, name, strings.Join(got, " "), c.want)
		if c.file != "" {
			logins, remedy := a.CloudInSettings(agent, proc.Env{"HOME=" + home})
			expect.Equal(t, name+": it names a cloud", len(logins) > 0, true)
			expect.Mentions(t, name, remedy, c.remedy)
		}
	}
}

func TestCodexIsNeverOpenedWithTheRightsOfAnUnattendedRun(t *testing.T) {
	a, agent := profileOf(t, "codex", "codex", "--yolo")
	expect.Equal(t, "outside midwatch's sandbox", strings.Join(a.Interactive(agent, "id", false), " "),
		"codex resume id --no-daemon --sandbox=workspace-write --ask-for-approval=on-request")
}

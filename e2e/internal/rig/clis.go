//go:build linux

package rig

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

// envCLIs names the folder that npm installed the agent CLIs in.
const envCLIs = "MIDWATCH_TEST_CLIS"

// RealCLI is an agent CLI as its makers ship it.
type RealCLI struct {
	Name, Binary string
	// connect points the CLI at a model server, with a dummy key and no other traffic.
	Connect func(w *World, url string)
}

// NpmArch is this machine's architecture, as npm's packages name it.
var NpmArch = strings.Replace(runtime.GOARCH, "amd64", "x64", 1)

// RealCLIs are the agent CLIs that midwatch has an adapter for.
var RealCLIs = []RealCLI{
	{"claude", "@anthropic-ai/claude-code-linux-" + NpmArch + "/claude", func(w *World, url string) {
		w.Env = w.Env.With("ANTHROPIC_BASE_URL="+url, "ANTHROPIC_API_KEY=dummy",
			"CLAUDE_CONFIG_DIR="+filepath.Join(w.Dir, "home", ".claude"),
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1", "DISABLE_ERROR_REPORTING=1", "DISABLE_AUTOUPDATER=1")
	}},
	{"codex", ".bin/codex", func(w *World, url string) {
		w.Env = w.Env.With("CODEX_HOME="+filepath.Join(w.Dir, "home", ".codex"), "SCRIPTED_KEY=dummy")
		w.Write("home/.codex/config.toml", `model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {plugins = false, apps = false, daemon_updates = false}
[model_providers.scripted]
name = "scripted"
base_url = "`+url+`/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
`)
	}},
	{"gemini", ".bin/gemini", func(w *World, url string) {
		// With a model named, Gemini makes no request to choose a model.
		w.Env = w.Env.With("GOOGLE_GEMINI_BASE_URL="+url, "GEMINI_API_KEY=dummy", "GEMINI_MODEL=gemini-2.5-pro")
		w.Write("home/.gemini/settings.json", `{
	"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
	"privacy": {"usageStatisticsEnabled": false},
	"telemetry": {"enabled": false},
	"security": {"auth": {"selectedType": "gemini-api-key"}}
}`)
	}},
	{"opencode", "opencode-linux-" + NpmArch + "/bin/opencode", func(w *World, url string) {
		w.Env = w.Env.With("ANTHROPIC_API_KEY=dummy", "npm_config_offline=true", "OPENCODE_DISABLE_AUTOUPDATE=1",
			"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1")
		w.Write("home/.config/opencode/opencode.json", `{
	"autoupdate": false,
	"share": "disabled",
	"model": "anthropic/claude-sonnet-4-5",
	"provider": {"anthropic": {"options": {"baseURL": "`+url+`/v1"}}}
}`)
	}},
}

// WithCLIs runs a test once for each CLI that is named, as the only one on PATH.
func WithCLIs(t *testing.T, names []string, script []Turn, test func(w *World, m *Model, cli string)) {
	WithEach(t, RealCLIsNamed(names...), script, test)
}

// RealCLIsNamed picks some of RealCLIs.
func RealCLIsNamed(names ...string) []RealCLI {
	return slices.DeleteFunc(slices.Clone(RealCLIs), func(cli RealCLI) bool { return !slices.Contains(names, cli.Name) })
}

// WithEach is WithEachAs for the user who runs the tests.
func WithEach(t *testing.T, clis []RealCLI, script []Turn, test func(w *World, m *Model, cli string)) {
	WithEachAs(t, os.Getuid(), clis, script, test)
}

// WithEachAs runs a test once for each CLI, as a user, in a world whose model follows a script.
func WithEachAs(t *testing.T, uid int, clis []RealCLI, script []Turn, test func(w *World, m *Model, cli string)) {
	t.Parallel()
	for _, cli := range clis {
		t.Run(cli.Name, func(t *testing.T) {
			binary := filepath.Join(os.Getenv(envCLIs), "node_modules", cli.Binary)
			if !filepath.IsAbs(binary) || !files.Exists(binary) {
				testneed.Skip(t, cli.Name+" in the folder that "+envCLIs+" names")
			}
			t.Parallel()
			Isolated(t, uid, func() {
				m := newModel(t, script...)
				w := WorldIn(t, t.TempDir())
				bin := t.TempDir()
				w.Must(os.Symlink(binary, filepath.Join(bin, cli.Name)))
				// A CLI that believed a shell's PWD would edit the checkout instead of its worktree.
				w.Env = w.Env.With("PATH="+bin+":"+Tools, "SHELL="+filepath.Join(Tools, "bash"), "PWD="+w.Repo)
				cli.Connect(w, m.URL)
				test(w, m, cli.Name)
			})
		})
	}
}

//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/files"
)

// realCLI is an agent CLI as its makers ship it.
type realCLI struct {
	name, binary string
	// connect points it at a model server, with a dummy key and no other traffic.
	connect func(w *world, url string)
}

var realCLIs = []realCLI{
	{"claude", "@anthropic-ai/claude-code-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1) + "/claude", func(w *world, url string) {
		w.env = w.env.With("ANTHROPIC_BASE_URL="+url, "ANTHROPIC_API_KEY=dummy", "CLAUDE_CONFIG_DIR="+filepath.Join(w.dir, "home", ".claude"),
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1", "DISABLE_ERROR_REPORTING=1", "DISABLE_AUTOUPDATER=1")
	}},
	{"codex", ".bin/codex", func(w *world, url string) {
		w.env = w.env.With("CODEX_HOME="+filepath.Join(w.dir, "home", ".codex"), "SCRIPTED_KEY=dummy")
		w.write("home/.codex/config.toml", `model_provider = "scripted"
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
}

// withEachCLI runs a test once for each CLI, as the only one on PATH.
func withEachCLI(t *testing.T, script []turn, test func(w *world, m *model, cli string)) {
	t.Parallel()
	for _, cli := range realCLIs {
		t.Run(cli.name, func(t *testing.T) {
			binary := filepath.Join(os.Getenv(envCLIs), "node_modules", cli.binary)
			if !filepath.IsAbs(binary) || !files.Exists(binary) {
				skipWithout(t, cli.name+" in the folder that "+envCLIs+" names")
			}
			t.Parallel()
			isolated(t, func() {
				m := newModel(t, script...)
				w := worldIn(t, t.TempDir())
				w.must(os.Symlink(binary, filepath.Join(w.out, cli.name)))
				w.env = w.env.With("PATH="+w.out+":"+tools, "SHELL="+filepath.Join(tools, "bash"))
				cli.connect(w, m.URL)
				test(w, m, cli.name)
			})
		})
	}
}

func TestRealCLIEditsAFile(t *testing.T) {
	script := []turn{{shell: "echo hello > greeting.txt"}, {say: "I wrote the greeting."}}
	withEachCLI(t, script, func(w *world, m *model, cli string) {
		shown := w.midwatch("run", "Write a greeting")
		got := w.await("1", "success")

		equal(w, "the agent", got.Agent, cli)
		equal(w, "the edit", w.file("midwatch/1-write-a-greeting", "greeting.txt"), "hello")
		equal(w, "the result", got.Result, "I wrote the greeting.")
		equal(w, "tokens", *got.Runs[0].Tokens, 2100)
		equal(w, "the cost is known", got.Runs[0].CostUSD != nil, cli == "claude")
		equal(w, "warnings", len(got.Runs[0].Warnings), 0)
		w.contains("the first request", m.request(1), "Write a greeting")
		w.contains("what run showed", shown, "echo hello > greeting.txt", "I wrote the greeting.", got.Branch, "1 file changed", "2,100 tokens", "midwatch diff 1")
	})
}

func TestRealCLIResumesAfterAStalledStream(t *testing.T) {
	script := []turn{{shell: "echo one > first.txt; echo MARK-$((6*7))"}, {stall: true}, {shell: "echo two > second.txt"}, {say: "Both are written."}}
	withEachCLI(t, script, func(w *world, m *model, _ string) {
		got := w.run("hung success", "Write two files", "--idle", "12s", "--grace", "5s")

		w.contains("the verdict", got.Runs[0].Reason, "idle is 12s")
		equal(w, "the session", got.Runs[1].SessionID, got.Runs[0].SessionID)
		w.contains("the request after the stall", m.request(3), "MARK-42", "hung: no progress")
		equal(w, "the branch", w.tree(got.Branch), "README first.txt second.txt")
	})
}

func TestRealCLIFixesAFailingCheck(t *testing.T) {
	script := []turn{{shell: "echo 41 > answer"}, {say: "First try."}, {shell: "echo 42 > answer"}, {say: "Fixed."}}
	withEachCLI(t, script, func(w *world, m *model, _ string) {
		got := w.run("check_failed success", "Write the answer", "--check", `grep -qx 42 answer || { echo "got $(cat answer) instead"; exit 1; }`)

		w.contains("the request after the check", m.request(3), "got 41 instead", "First try.")
		equal(w, "the edit", w.file(got.Branch, "answer"), "42")
		equal(w, "the second run's own tokens", *got.Runs[1].Tokens, 2100)
	})
}

func TestRealCLIStartsAfreshIfItsConversationIsGone(t *testing.T) {
	script := []turn{{say: "First try."}, {shell: "touch ok"}, {say: "Fixed."}}
	withEachCLI(t, script, func(w *world, m *model, _ string) {
		const check = `test -e ok || { rm -rf "$HOME/.claude/projects" "$HOME"/.codex/sessions "$HOME"/.codex/*.sqlite*; echo "ok is missing"; exit 1; }`
		w.run("check_failed failed success", "Make it ok", "--check", check, "--attempts", "2")
		w.contains("the new conversation", m.request(2), "Make it ok", "ok is missing")
	})
}

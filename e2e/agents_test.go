//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

// envCLIs names the folder that npm installed the agent CLIs in.
const envCLIs = "MIDWATCH_TEST_CLIS"

// realCLI is an agent CLI as its makers ship it.
type realCLI struct {
	name, binary string
	// connect points the CLI at a model server, with a dummy key and no other traffic.
	connect func(w *world, url string)
}

var npmArch = strings.Replace(runtime.GOARCH, "amd64", "x64", 1)

var realCLIs = []realCLI{
	{"claude", "@anthropic-ai/claude-code-linux-" + npmArch + "/claude", func(w *world, url string) {
		w.env = w.env.With("ANTHROPIC_BASE_URL="+url, "ANTHROPIC_API_KEY=dummy",
			"CLAUDE_CONFIG_DIR="+filepath.Join(w.dir, "home", ".claude"),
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
	{"gemini", ".bin/gemini", func(w *world, url string) {
		// With a model named, Gemini makes no request to choose a model.
		w.env = w.env.With("GOOGLE_GEMINI_BASE_URL="+url, "GEMINI_API_KEY=dummy", "GEMINI_MODEL=gemini-2.5-pro")
		w.write("home/.gemini/settings.json", `{
	"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
	"privacy": {"usageStatisticsEnabled": false},
	"telemetry": {"enabled": false},
	"security": {"auth": {"selectedType": "gemini-api-key"}}
}`)
	}},
	{"opencode", "opencode-linux-" + npmArch + "/bin/opencode", func(w *world, url string) {
		w.env = w.env.With("ANTHROPIC_API_KEY=dummy", "npm_config_offline=true", "OPENCODE_DISABLE_AUTOUPDATE=1",
			"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1")
		w.write("home/.config/opencode/opencode.json", `{
	"autoupdate": false,
	"share": "disabled",
	"model": "anthropic/claude-sonnet-4-5",
	"provider": {"anthropic": {"options": {"baseURL": "`+url+`/v1"}}}
}`)
	}},
}

var (
	allCLIs = []string{"claude", "codex", "gemini", "opencode"}
	// The others take seconds to start, which a short idle limit cannot allow for.
	quickCLIs = []string{"claude", "codex"}
)

// withCLIs runs a test once for each CLI that is named, as the only one on PATH.
func withCLIs(t *testing.T, names []string, script []turn, test func(w *world, m *model, cli string)) {
	withEach(t, realCLIsNamed(names...), script, test)
}

func realCLIsNamed(names ...string) []realCLI {
	return slices.DeleteFunc(slices.Clone(realCLIs), func(cli realCLI) bool { return !slices.Contains(names, cli.name) })
}

func withEach(t *testing.T, clis []realCLI, script []turn, test func(w *world, m *model, cli string)) {
	withEachAs(t, os.Getuid(), clis, script, test)
}

func withEachAs(t *testing.T, uid int, clis []realCLI, script []turn, test func(w *world, m *model, cli string)) {
	t.Parallel()
	for _, cli := range clis {
		t.Run(cli.name, func(t *testing.T) {
			binary := filepath.Join(os.Getenv(envCLIs), "node_modules", cli.binary)
			if !filepath.IsAbs(binary) || !files.Exists(binary) {
				testneed.Skip(t, cli.name+" in the folder that "+envCLIs+" names")
			}
			t.Parallel()
			isolated(t, uid, func() {
				m := newModel(t, script...)
				w := worldIn(t, t.TempDir())
				bin := t.TempDir()
				w.must(os.Symlink(binary, filepath.Join(bin, cli.name)))
				// A CLI that believed a shell's PWD would edit the checkout instead of its worktree.
				w.env = w.env.With("PATH="+bin+":"+tools, "SHELL="+filepath.Join(tools, "bash"), "PWD="+w.repo)
				cli.connect(w, m.URL)
				test(w, m, cli.name)
			})
		})
	}
}

// Some CLIs take ten seconds of CPU to start, so this one task answers every question that a plain task can.
func TestRealCLIEditsAFileAndFixesAFailingCheck(t *testing.T) {
	const (
		lookAround = `env | grep MIDWATCH_HELD > "$OUT/held"; cat /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/comm > "$OUT/grandparent"`
		check      = `grep -qx 42 answer || { echo "got $(cat answer) instead"; exit 1; }`
	)
	script := []turn{
		{shell: "echo 41 > answer; " + lookAround}, {say: "First try."},
		{shell: "echo 42 > answer"}, {say: "I wrote the answer."},
	}
	withCLIs(t, allCLIs, script, func(w *world, m *model, cli string) {
		w.configure("[pools.mine]\ncommands = ['env']")
		shown := w.midwatch("run", "Write the answer", "--check", check)
		got := w.await("1", "check_failed success")

		equal(w, "the agent", got.Agent, cli)
		equal(w, "the edit", w.file("midwatch/1-write-the-answer", "answer"), "42")
		equal(w, "the result", got.Result, "I wrote the answer.")
		for _, r := range got.Runs {
			equal(w, "the own tokens of run "+r.ID, *r.Tokens, 2100)
			equal(w, "the cost of run "+r.ID+" is known", r.CostUSD != nil, cli == "claude" || cli == "opencode")
			equal(w, "the warnings of run "+r.ID, len(r.Warnings), 0)
		}
		w.contains("the first request", m.request(1), "Write the answer")
		w.contains("the request after the check", m.request(3), "got 41 instead", "First try.")
		w.contains("what run showed", shown, "echo 42 > answer", "I wrote the answer.",
			got.Branch, "1 file changed", "4,200 tokens", "midwatch diff 1")
		// Some CLIs run their tools in a login shell, which sets PATH anew.
		equal(w, "the pool that the tool's command queued for", w.heard("held"), "MIDWATCH_HELD=mine\n")
		if cli == "gemini" { // Gemini must be one process, and not start itself again.
			equal(w, "the parent of the process that runs tools", w.heard("grandparent"), "midwatch\n")
		}
		if cli == "codex" {
			equal(w, "the quota", quotas(w), "codex [{five_hour 42} {seven_day 17}]")
		}
		requireLedger(w, cli, got.Runs[0].SessionID, 1050, 2100, 3150, 4200)
	})
}

func TestRealCLIResumesAfterAStalledStream(t *testing.T) {
	script := []turn{
		{shell: "echo one > first.txt; echo MARK-$((6*7))"}, {stall: true},
		{shell: "echo two > second.txt"}, {say: "Both are written."},
	}
	withCLIs(t, quickCLIs, script, func(w *world, m *model, _ string) {
		got := w.run("hung success", "Write two files", "--idle", "12s", "--grace", "5s")

		w.contains("the verdict", got.Runs[0].Reason, "idle is 12s")
		equal(w, "the session", got.Runs[1].SessionID, got.Runs[0].SessionID)
		w.contains("the request after the stall", m.request(3), "MARK-42", "hung: no progress")
		equal(w, "the branch", w.tree(got.Branch), "README first.txt second.txt")
	})
}

func TestRealCLIStartsAfreshIfItsConversationIsGone(t *testing.T) {
	script := []turn{{say: "First try."}, {shell: "touch ok"}, {say: "Fixed."}}
	withCLIs(t, quickCLIs, script, func(w *world, m *model, _ string) {
		const check = `test -e ok || { rm -rf "$HOME/.claude/projects" "$HOME"/.codex/sessions "$HOME"/.codex/*.sqlite*
			echo "ok is missing"; exit 1; }`
		w.run("check_failed failed success", "Make it ok", "--check", check, "--attempts", "2", "--sandbox=false")
		w.contains("the new conversation", m.request(2), "Make it ok", "ok is missing")
	})
}

func TestRealClaudeWaitsOutAUsageLimit(t *testing.T) {
	script := []turn{{shell: "echo MARK-$((6*7))"}, {limit: 5 * time.Second}, {shell: "touch ok"}, {say: "Done."}}
	withCLIs(t, []string{"claude"}, script, func(w *world, m *model, _ string) {
		w.env = w.env.Without("ANTHROPIC_API_KEY").With("CLAUDE_CODE_OAUTH_TOKEN=sk-ant-oat01-dummy")
		got := w.run("rate_limited success", "Make it ok", "--attempts", "1") // A strike would block the task.

		equal(w, "the session", got.Runs[1].SessionID, got.Runs[0].SessionID)
		equal(w, "requests before the reset", m.refused(), 1)
		equal(w, "the quota", quotas(w), "claude [{five_hour 42} {seven_day 17}]")
		w.contains("the request after the reset", m.request(3), "MARK-42")
		equal(w, "the branch", w.tree(got.Branch), "README ok")
	})
}

func TestRealClaudeAsksAndTakesAReply(t *testing.T) {
	script := []turn{
		{shell: `midwatch gate open "Which database?" --option postgres --option sqlite --recommend sqlite`}, {say: "I have asked."},
		{shell: "echo sqlite > database"}, {say: "It uses SQLite."},
		{shell: "touch schema"}, {say: "The schema is there."},
	}
	withCLIs(t, []string{"claude"}, script, func(w *world, m *model, _ string) {
		asked := w.run("blocked", "Set up storage", "--attempts", "1", "--check", "test -e database")
		w.contains("what it is told at first", m.request(1), "midwatch gate open")
		w.contains("what asking prints", m.request(2), "End your turn now")
		equal(w, "the question", asked.Gates[0].Question, "Which database?")

		w.midwatch("gate", "resolve", asked.Gates[0].ID, "sqlite", "--note", "Keep it portable")
		answered := w.await("1", "blocked success")
		w.contains("the request after the answer", m.request(3), "I have asked.", "The answer is: sqlite", "Keep it portable")

		w.midwatch("reply", "1", "Now add a schema")
		got := w.await("1", "blocked success success")
		w.contains("the request after the reply", m.request(5), "I have asked.", "It uses SQLite.", "Now add a schema")
		equal(w, "the session", got.Runs[2].SessionID, got.Runs[0].SessionID)
		equal(w, "the commit before the last", w.sh("git rev-parse "+got.Branch+"^"), answered.Evidence.Commit)
		equal(w, "the branch", w.tree(got.Branch), "README database schema")
	})
}

// requireLedger checks that a CLI which keeps a ledger has recorded a session's running totals where its adapter looks.
func requireLedger(w *world, name, session string, want ...int64) {
	cli, err := adapter.Named(name)
	w.must(err)
	ledger := cli.Ledger(w.env, session, time.Time{})
	if ledger == nil {
		return
	}
	var heard watch.Transcript
	var totals []int64
	ledger.Read(w.Context(), func(item fleet.Item) {
		heard.AddFromLedger(item)
		if item.Tokens.Total() > 0 {
			equal(w, "the model is named", item.Tokens.Model != "" || heard.Model != "", true)
			totals = append(totals, *heard.Usage().Tokens)
		}
	})
	totals = slices.Compact(totals)
	if !slices.Equal(totals, want) {
		w.Errorf("the totals are %v, want one for each response", totals)
	}
}

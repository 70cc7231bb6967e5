//go:build linux

package agents

import (
	"slices"
	"testing"
	"time"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
)

var (
	allCLIs = []string{"claude", "codex", "gemini", "opencode"}
	// The others take seconds to start, which a short idle limit cannot allow for.
	quickCLIs = []string{"claude", "codex"}
)

// Some CLIs take ten seconds of CPU to start, so this one task answers every question that a plain task can.
func TestRealCLIEditsAFileAndFixesAFailingCheck(t *testing.T) {
	const (
		lookAround = `env | grep MIDWATCH_HELD > "$OUT/held"; cat /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/comm > "$OUT/grandparent"`
		check      = `grep -qx 42 answer || { echo "got $(cat answer) instead"; exit 1; }`
	)
	script := []rig.Turn{
		{Shell: "echo 41 > answer; " + lookAround}, {Say: "First try."},
		{Shell: "echo 42 > answer"}, {Say: "I wrote the answer."},
	}
	rig.WithCLIs(t, allCLIs, script, func(w *rig.World, m *rig.Model, cli string) {
		w.Configure("[pools.mine]\ncommands = ['env']")
		shown := w.Midwatch("run", "Write the answer", "--check", check)
		got := w.Await("1", "check_failed success")

		rig.Equal(w, "the agent", got.Agent, cli)
		rig.Equal(w, "the edit", w.File("midwatch/1-write-the-answer", "answer"), "42")
		rig.Equal(w, "the result", got.Result, "I wrote the answer.")
		for _, r := range got.Runs {
			rig.Equal(w, "the own tokens of run "+r.ID, *r.Tokens, 2100)
			rig.Equal(w, "the cost of run "+r.ID+" is known", r.CostUSD != nil, cli == "claude" || cli == "opencode")
			rig.Equal(w, "the warnings of run "+r.ID, len(r.Warnings), 0)
		}
		w.Contains("the first request", m.Request(1), "Write the answer")
		w.Contains("the request after the check", m.Request(3), "got 41 instead", "First try.")
		w.Contains("what run showed", shown, "echo 42 > answer", "I wrote the answer.",
			got.Branch, "1 file changed", "4,200 tokens", "midwatch diff 1")
		// Some CLIs run their tools in a login shell, which sets PATH anew.
		rig.Equal(w, "the pool that the tool's command queued for", w.Heard("held"), "MIDWATCH_HELD=mine\n")
		if cli == "gemini" { // Gemini must be one process, and not start itself again.
			rig.Equal(w, "the parent of the process that runs tools", w.Heard("grandparent"), "midwatch\n")
		}
		if cli == "codex" {
			rig.Equal(w, "the quota", quotas(w), "codex [{five_hour 42} {seven_day 17}]")
		}
		requireLedger(w, cli, got.Runs[0].SessionID, 1050, 2100, 3150, 4200)
	})
}

func TestRealCLIResumesAfterAStalledStream(t *testing.T) {
	script := []rig.Turn{
		{Shell: "echo one > first.txt; echo MARK-$((6*7))"}, {Stall: true},
		{Shell: "echo two > second.txt"}, {Say: "Both are written."},
	}
	rig.WithCLIs(t, quickCLIs, script, func(w *rig.World, m *rig.Model, _ string) {
		got := w.Run("hung success", "Write two files", "--idle", "12s", "--grace", "5s")

		w.Contains("the verdict", got.Runs[0].Reason, "idle is 12s")
		rig.Equal(w, "the session", got.Runs[1].SessionID, got.Runs[0].SessionID)
		w.Contains("the request after the stall", m.Request(3), "MARK-42", "hung: no progress")
		rig.Equal(w, "the branch", w.Tree(got.Branch), "README first.txt second.txt")
	})
}

func TestRealCLIStartsAfreshIfItsConversationIsGone(t *testing.T) {
	script := []rig.Turn{{Say: "First try."}, {Shell: "touch ok"}, {Say: "Fixed."}}
	rig.WithCLIs(t, quickCLIs, script, func(w *rig.World, m *rig.Model, _ string) {
		const check = `test -e ok || { rm -rf "$HOME/.claude/projects" "$HOME"/.codex/sessions "$HOME"/.codex/*.sqlite*
			echo "ok is missing"; exit 1; }`
		w.Run("check_failed failed success", "Make it ok", "--check", check, "--attempts", "2", "--sandbox=false")
		w.Contains("the new conversation", m.Request(2), "Make it ok", "ok is missing")
	})
}

func TestRealClaudeWaitsOutAUsageLimit(t *testing.T) {
	script := []rig.Turn{{Shell: "echo MARK-$((6*7))"}, {Limit: 5 * time.Second}, {Shell: "touch ok"}, {Say: "Done."}}
	rig.WithCLIs(t, []string{"claude"}, script, func(w *rig.World, m *rig.Model, _ string) {
		w.Env = w.Env.Without("ANTHROPIC_API_KEY").With("CLAUDE_CODE_OAUTH_TOKEN=sk-ant-oat01-dummy")
		got := w.Run("rate_limited success", "Make it ok", "--attempts", "1") // A strike would block the task.

		rig.Equal(w, "the session", got.Runs[1].SessionID, got.Runs[0].SessionID)
		rig.Equal(w, "requests before the reset", m.Refused(), 1)
		rig.Equal(w, "the quota", quotas(w), "claude [{five_hour 42} {seven_day 17}]")
		w.Contains("the request after the reset", m.Request(3), "MARK-42")
		rig.Equal(w, "the branch", w.Tree(got.Branch), "README ok")
	})
}

func TestRealClaudeAsksAndTakesAReply(t *testing.T) {
	script := []rig.Turn{
		{Shell: `midwatch gate open "Which database?" --option postgres --option sqlite --recommend sqlite`}, {Say: "I have asked."},
		{Shell: "echo sqlite > database"}, {Say: "It uses SQLite."},
		{Shell: "touch schema"}, {Say: "The schema is there."},
	}
	rig.WithCLIs(t, []string{"claude"}, script, func(w *rig.World, m *rig.Model, _ string) {
		asked := w.Run("blocked", "Set up storage", "--attempts", "1", "--check", "test -e database")
		w.Contains("what it is told at first", m.Request(1), "midwatch gate open")
		w.Contains("what asking prints", m.Request(2), "End your turn now")
		rig.Equal(w, "the question", asked.Gates[0].Question, "Which database?")

		w.Midwatch("gate", "resolve", asked.Gates[0].ID, "sqlite", "--note", "Keep it portable")
		answered := w.Await("1", "blocked success")
		w.Contains("the request after the answer", m.Request(3), "I have asked.", "The answer is: sqlite", "Keep it portable")

		w.Midwatch("reply", "1", "Now add a schema")
		got := w.Await("1", "blocked success success")
		w.Contains("the request after the reply", m.Request(5), "I have asked.", "It uses SQLite.", "Now add a schema")
		rig.Equal(w, "the session", got.Runs[2].SessionID, got.Runs[0].SessionID)
		rig.Equal(w, "the commit before the last", w.Sh("git rev-parse "+got.Branch+"^"), answered.Evidence.Commit)
		rig.Equal(w, "the branch", w.Tree(got.Branch), "README database schema")
	})
}

// requireLedger checks that a CLI which keeps a ledger has recorded a session's running totals where its adapter looks.
func requireLedger(w *rig.World, name, session string, want ...int64) {
	cli, err := adapter.Named(name)
	w.Must(err)
	ledger := cli.Ledger(w.Env, session, time.Time{})
	if ledger == nil {
		return
	}
	var heard watch.Transcript
	var totals []int64
	ledger.Read(w.Context(), func(item fleet.Item) {
		heard.AddFromLedger(item)
		if item.Tokens.Total() > 0 {
			rig.Equal(w, "the model is named", item.Tokens.Model != "" || heard.Model != "", true)
			totals = append(totals, *heard.Usage().Tokens)
		}
	})
	totals = slices.Compact(totals)
	if !slices.Equal(totals, want) {
		w.Errorf("the totals are %v, want one for each response", totals)
	}
}

package adapter

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func writeBelow(t *testing.T, folder, name, content string) {
	t.Helper()
	path := filepath.Join(folder, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
}

func news(t *testing.T, l Ledger) (tokens []fleet.Tokens) {
	l.Read(t.Context(), func(item fleet.Item) {
		if item.Kind != fleet.ItemNotice {
			tokens = append(tokens, item.Tokens)
		}
	})
	return tokens
}

func TestCodexsLedgerOfRunningTotals(t *testing.T) {
	home := filepath.Join(t.TempDir(), "not a [pattern]")
	env := proc.Env{"HOME=" + home}
	ours := codex.Ledger(env, "ours", noon)
	expect.Equal(t, "before the file exists", news(t, ours), nil)
	writeBelow(t, home, ".codex/sessions/2026/06/10/rollout-2026-06-10T12-00-00-ours.jsonl",
		`{"type":"turn_context","payload":{"model":"m"}}
{"payload":{"type":"message","text":"token_count"}}
{"payload":{"type":"token_count","info":null}}
{"payload":{"type":"token_count","info":{"total_token_usage":{"input_tokens":1000,"cached_input_tokens":300,"output_tokens":50}}}}
`)
	expect.Equal(t, "its usage", news(t, ours), []fleet.Tokens{{Model: "m", Input: 700, CacheRead: 300, Output: 50}})
	expect.Equal(t, "a second read", news(t, ours), nil)
	expect.Equal(t, "another conversation", news(t, codex.Ledger(env, "other", noon)), nil)
	expect.Equal(t, "another home", news(t, codex.Ledger(env.With("CODEX_HOME="+t.TempDir()), "ours", noon)), nil)
}

func TestGeminisLedgerHasEachOfTheRunsResponsesOnce(t *testing.T) {
	const session = "b4fdb6e2-7722-403d-ac58-4164c8a3fbe8"
	response := func(id string, years int, model string) string {
		return fmt.Sprintf(`{"id":%q,"timestamp":"%d-01-01T00:00:00.000Z","type":"gemini","model":%q,`+
			`"tokens":{"input":1000,"output":50,"cached":300,"thoughts":20,"total":1070}}`+"\n", id, noon.Year()+years, model)
	}
	home := t.TempDir()
	writeBelow(t, home, ".gemini/tmp/repo/chats/session-2026-06-10T12-00-b4fdb6e2.jsonl",
		response("of an earlier run", -1, "old")+`{"id":"a","tokens":null}`+"\n"+response("a", 1, "pro")+response("a", 1, "pro"))
	writeBelow(t, home, ".gemini/tmp/repo/chats/"+session+"/helper.jsonl", response("b", 1, "flash"))
	expect.Equal(t, "the usage", news(t, gemini.Ledger(proc.Env{"HOME=" + home}, session, noon)), []fleet.Tokens{
		{Model: "pro", Input: 700, CacheRead: 300, Output: 70}, {Model: "flash", Input: 700, CacheRead: 300, Output: 70},
	})
}

func TestClaudesEstimateIsWhatItThenReports(t *testing.T) {
	var live, ended watch.Transcript
	for _, item := range finish(t, claude.Stream(recording(claude, "partial-messages"))) {
		ended.Add(item)
		if item.Kind != fleet.ItemTurnUsage {
			live.Add(item)
		}
	}
	expect.Equal(t, "the estimate", fmt.Sprintf("%.6g", *live.Usage().EstimatedUSD), fmt.Sprintf("%.6g", *ended.Usage().CostUSD))
	expect.Equal(t, "the estimate at the end", ended.Usage().EstimatedUSD, nil)
}

func TestGeminisResultIsPricedByModel(t *testing.T) {
	_, heard := replay(t, gemini, "edit", 0, fleet.Conversation{})
	// Three responses of 700 tokens of input at $1.25, 300 cached at $0.125, and 50 of output at $10.
	expect.Equal(t, "the estimate", fmt.Sprintf("%.6g", *heard.Usage().EstimatedUSD), "0.0042375")
}

func TestCodexsLedgerHasEachResponseOfItsSubAgentsOnce(t *testing.T) {
	line := func(years int, kind, payload string) string {
		return fmt.Sprintf(`{"timestamp":"%d-01-01T00:00:00.000Z","type":%q,"payload":%s}`+"\n", noon.Year()+years, kind, payload)
	}
	response := func(years int, thread, model string) string {
		const usage = `{"input_tokens":1000,"output_tokens":50}`
		return line(years, "turn_context", `{"model":"`+model+`"}`) +
			line(years, "token_usage_record", `{"thread_id":"`+thread+`","usage":`+usage+`}`) +
			line(years, "event_msg", `{"type":"token_count","info":{"total_token_usage":`+usage+`}}`)
	}
	names := func(fields string) string {
		return line(1, "event_msg", `{"type":"item_completed","item":{`+fields+`}}`)
	}
	home := t.TempDir()
	rollout := func(thread, content string) {
		writeBelow(t, home, ".codex/sessions/2026/06/10/rollout-2026-06-10T12-00-00-"+thread+".jsonl", content)
	}
	parent := response(-1, "ours", "old") + response(1, "ours", "large") + names(`"agent_thread_id":"child"`)
	rollout("ours", parent+names(`"agent_thread_id":"late"`))
	rollout("child", parent+response(1, "child", "small")+names(`"receiver_thread_ids":["grandchild","ours"]`))
	rollout("grandchild", response(1, "grandchild", "tiny"))
	rollout("stranger", response(1, "stranger", "other"))

	ledger := codex.Ledger(proc.Env{"HOME=" + home}, "ours", noon)
	expect.Equal(t, "the usage", news(t, ledger), []fleet.Tokens{
		{Model: "large", Input: 1000, Output: 50}, {Model: "small", Input: 1000, Output: 50}, {Model: "tiny", Input: 1000, Output: 50},
	})
	rollout("late", response(1, "late", "slow"))
	expect.Equal(t, "a rollout that appears later", news(t, ledger), []fleet.Tokens{{Model: "slow", Input: 1000, Output: 50}})

	var heard watch.Transcript
	codex.Ledger(proc.Env{"HOME=" + home}, "ours", noon).Read(t.Context(), heard.AddFromLedger)
	expect.Equal(t, "the run's model", heard.Model, "large")
}

func opencodeDatabase(t *testing.T, env proc.Env) *sql.DB {
	writeBelow(t, opencodeData(env), "opencode.db", "")
	db, err := sql.Open("sqlite", filepath.Join(opencodeData(env), "opencode.db"))
	check(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.ExecContext(t.Context(), `PRAGMA journal_mode = WAL;
		CREATE TABLE session (id TEXT, parent_id TEXT);
		CREATE TABLE message (id TEXT PRIMARY KEY, session_id TEXT, time_created INTEGER, time_updated INTEGER, data TEXT);
		CREATE TABLE part (id TEXT PRIMARY KEY, session_id TEXT, time_created INTEGER, data TEXT);
		INSERT INTO session VALUES ('ours', NULL), ('child', 'ours'), ('grandchild', 'child'), ('stranger', NULL)`)
	check(t, err)
	return db
}

func TestOpencodesLedgerShowsTheCallThatIsUnderWay(t *testing.T) {
	env := proc.Env{"HOME=" + t.TempDir()}
	db, ledger := opencodeDatabase(t, env), opencode.Ledger(env, "ours", noon)
	var heard watch.Transcript
	openAfter := func(second int, session, command, status string) string {
		data := fmt.Sprintf(`{"type":"tool","tool":"bash","callID":%q,"state":{"status":%q,"input":{"command":%[1]q}}}`, command, status)
		at := noon.Add(time.Duration(second) * time.Second).UnixMilli()
		_, err := db.ExecContext(t.Context(), `INSERT OR REPLACE INTO part VALUES (?, ?, ?, ?)`, command, session, at, data)
		check(t, err)
		ledger.Read(t.Context(), heard.AddFromLedger)
		return heard.OpenTool()
	}
	expect.Equal(t, "one that an earlier run was killed in", openAfter(-1, "ours", "make", "running"), "")
	expect.Equal(t, "another conversation's", openAfter(1, "stranger", "ls", "running"), "")
	expect.Equal(t, "one that the model is still writing", openAfter(2, "ours", "sleep 2000", "pending"), "")
	heard.Add(fleet.Item{Kind: fleet.ItemLimit, Fault: fleet.Fault{Outcome: fleet.Unavailable}})
	expect.Equal(t, "one that runs", openAfter(2, "ours", "sleep 2000", "running"), "bash: sleep 2000")
	expect.Equal(t, "the refusal before it", heard.Refusal, nil)
	expect.Equal(t, "once it is over", openAfter(2, "ours", "sleep 2000", "completed"), "")
}

func TestOpencodesLedgerHasEachResponseOfItsSubAgentsOnce(t *testing.T) {
	env := proc.Env{"HOME=" + t.TempDir()}
	ledger := opencode.Ledger(env, "ours", noon)
	expect.Equal(t, "before the database exists", news(t, ledger), nil)

	db := opencodeDatabase(t, env)
	respond := func(second int, session, model string, input int) {
		at := noon.Add(time.Duration(second) * time.Second).UnixMilli()
		data := fmt.Sprintf(`{"cost":0.25,"tokens":{"input":%d},"providerID":"p","modelID":%q}`, input, model)
		_, err := db.ExecContext(t.Context(), `INSERT OR REPLACE INTO message VALUES (?, ?, ?, ?, ?)`, model, session, at, at, data)
		check(t, err)
	}
	respond(-1, "ours", "old", 1)
	respond(1, "ours", "large", 0)
	respond(2, "child", "small", 20)
	respond(3, "grandchild", "tiny", 30)
	respond(4, "stranger", "other", 40)
	expect.Equal(t, "the usage", news(t, ledger), []fleet.Tokens{{Model: "p/small", Input: 20}, {Model: "p/tiny", Input: 30}})
	respond(1, "ours", "large", 10)
	expect.Equal(t, "a step that has ended since", news(t, ledger), []fleet.Tokens{{Model: "p/large", Input: 10}})

	var heard watch.Transcript
	opencode.Ledger(env, "ours", noon).Read(t.Context(), heard.AddFromLedger)
	expect.Equal(t, "the run's model", heard.Model, "p/large")
	expect.Equal(t, "the cost", *heard.Usage().CostUSD, 0.75)
}

func TestAPipeInTheDatabasesPlaceIsNotOpened(t *testing.T) {
	folder := t.TempDir()
	writeBelow(t, folder, "own.db", "not a database")
	check(t, syscall.Mkfifo(filepath.Join(folder, "own.db-journal"), 0o600))
	expect.Equal(t, "the usage", news(t, opencode.Ledger(proc.Env{"OPENCODE_DB=" + filepath.Join(folder, "own.db")}, "ours", noon)), nil)
}

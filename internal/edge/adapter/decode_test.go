package adapter

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
)

func decode(t *testing.T, a Adapter, lines ...string) []fleet.Item {
	t.Helper()
	return finish(t, a.Stream(fileWith(t, strings.Join(lines, "\n"))))
}

func transcribe(t *testing.T, a Adapter, lines ...string) *watch.Transcript {
	t.Helper()
	var transcript watch.Transcript
	for _, item := range decode(t, a, lines...) {
		transcript.Add(item)
	}
	return &transcript
}

func TestDecode(t *testing.T) {
	for _, tt := range []struct {
		name string
		cli  Adapter
		line string
		want fleet.Item
	}{
		{"a sub-agent's call", claude,
			`{"type":"assistant","parent_tool_use_id":"a","message":{"content":[` +
				`{"type":"tool_use","id":"b","name":"Read","input":{"file_path":"go.mod"}}]}}`,
			fleet.Item{Kind: fleet.ItemToolOpened, Agent: "a", ID: "b", Name: "Read", Text: "go.mod"}},
		{"a result in blocks", claude,
			`{"type":"user","message":{"content":[` +
				`{"type":"tool_result","tool_use_id":"b","is_error":true,"content":[{"type":"text","text":"see"},{"type":"image"}]}]}}`,
			fleet.Item{Kind: fleet.ItemToolClosed, ID: "b", Text: "see\n[image]", Failed: true}},
		{"a delta", claude, `{"type":"stream_event","event":{"type":"content_block_delta"}}`,
			fleet.Item{Kind: fleet.ItemStreaming}},
		{"background jobs", claude, `{"type":"system","subtype":"background_tasks_changed","tasks":[{"id":1},{"id":2}]}`,
			fleet.Item{Kind: fleet.ItemBackground, Pending: 2}},
		{"a denied tool", claude, `{"type":"system","subtype":"permission_denied","tool_name":"Bash"}`,
			fleet.Item{Kind: fleet.ItemWarning, Text: "Claude Code was denied its tool Bash"}},
		{"a result without usage, which is not zero", claude, `{"type":"result","result":"Done."}`,
			fleet.Item{Kind: fleet.ItemResult, Text: "Done."}},
		{"a field of an unexpected type", claude, `{"status":{"code":1},"type":"system","subtype":"init","session_id":"s"}`,
			fleet.Item{Kind: fleet.ItemSession, ID: "s"}},

		{"a failed command", codex,
			`{"type":"item.completed","item":{"id":"i","type":"command_execution","aggregated_output":"no","status":"failed"}}`,
			fleet.Item{Kind: fleet.ItemToolClosed, ID: "i", Text: "no", Failed: true}},
		{"an MCP call", codex,
			`{"type":"item.started","item":{"id":"i","type":"mcp_tool_call","server":"db","tool":"ping","arguments":{"n":1}}}`,
			fleet.Item{Kind: fleet.ItemToolOpened, ID: "i", Name: "db.ping", Text: `{"n":1}`}},
		{"an error, which is not fatal", codex, `{"type":"error","message":"429 Too Many Requests"}`,
			fleet.Item{Kind: fleet.ItemLimit, Text: "429 Too Many Requests", Fault: throttled}},
		{"a field of an unexpected type", codex, `{"type":"item.completed","item":{"id":7,"type":"agent_message","text":"Done."}}`,
			fleet.Item{Kind: fleet.ItemMessage, Text: "Done."}},
	} {
		t.Run(tt.cli.Name+"/"+tt.name, func(t *testing.T) {
			got := decode(t, tt.cli, tt.line)
			if diff := cmp.Diff([]fleet.Item{tt.want}, got, cmpopts.IgnoreFields(fleet.Item{}, "Digest")); diff != "" {
				t.Errorf("items (-want +got):\n%s", diff)
			}
		})
	}
}

func TestWhatIsNotUnderstoodIsKept(t *testing.T) {
	for _, cli := range []Adapter{claude, codex, gemini, opencode} {
		for _, line := range []string{`{"type":"new"}`, `{"type":"result","is_err`, `{"type":5}`, `[1]`, `null`, "npm warn", "\xff\x00"} {
			want := []fleet.Item{{Kind: fleet.ItemUnknown, Text: line}}
			if diff := cmp.Diff(want, decode(t, cli, "", line, " \r")); diff != "" {
				t.Errorf("%s (-want +got):\n%s", cli.Name, diff)
			}
		}
	}
}

func TestKeepAlivesAndRetriesAreNoProgress(t *testing.T) {
	for _, tt := range []struct {
		cli             Adapter
		recording, with string
	}{
		{claude, "background", `"heartbeat":true`},
		{claude, "server-error", `"api_retry"`},
		{claude, "usage-limit", `"rate_limit_event"`},
		{codex, "no-network", "Reconnecting"},
		{codex, "too-many-requests", "Reconnecting"},
		{opencode, "stall", "step_start"},
	} {
		t.Run(tt.cli.Name+"/"+tt.recording, func(t *testing.T) {
			data, err := os.ReadFile(recording(tt.cli, tt.recording))
			check(t, err)
			var lines []string
			for line := range strings.Lines(string(data)) {
				if strings.Contains(line, tt.with) {
					lines = append(lines, line)
				}
			}
			if len(lines) == 0 {
				t.Fatalf("no line has %s", tt.with)
			}
			if got := transcribe(t, tt.cli, lines...); got.Progress != 0 || got.Streamed != 0 {
				t.Errorf("progress = %d, streamed = %d", got.Progress, got.Streamed)
			}
		})
	}
}

func TestALimitInProseIsNoFault(t *testing.T) {
	const prose = `"You've hit your usage limit. API Error: 529 Overloaded. 401 Unauthorized."`
	for _, tt := range []struct {
		cli   Adapter
		lines []string
	}{
		{claude, []string{
			`{"type":"user","message":{"content":[{"type":"tool_result","is_error":true,"content":` + prose + `}]}}`,
			`{"type":"assistant","message":{"content":[{"type":"text","text":` + prose + `}]}}`,
			`{"type":"result","subtype":"success","is_error":false,"result":` + prose + `}`,
		}},
		{codex, []string{
			`{"type":"item.completed","item":{"type":"command_execution","status":"failed","aggregated_output":` + prose + `}}`,
			`{"type":"item.completed","item":{"type":"agent_message","text":` + prose + `}}`,
			`{"type":"turn.completed"}`,
		}},
		{gemini, []string{
			`{"type":"tool_result","status":"error","error":{"message":` + prose + `}}`,
			`{"type":"message","role":"assistant","content":` + prose + `}`,
			`{"type":"result","status":"success"}`,
		}},
		{opencode, []string{
			`{"type":"tool_use","part":{"state":{"status":"error","error":` + prose + `}}}`,
			`{"type":"text","part":{"text":` + prose + `}}`,
			`{"type":"step_finish","part":{"reason":"stop"}}`,
		}},
	} {
		t.Run(tt.cli.Name, func(t *testing.T) {
			if tt.cli.Fault(Remains{Stderr: prose, At: time.Now()}).Outcome == "" {
				t.Fatal("these words would be no fault on the error channel either")
			}
			for n, want := range map[int]fleet.Outcome{1: fleet.Failed, 2: fleet.Failed, 3: fleet.Success} {
				v := watch.JudgeAgent(watch.Ending{Exit: fleet.Exit{Code: new(0)}}, transcribe(t, tt.cli, tt.lines[:n]...))
				if v.Outcome != want {
					t.Errorf("ending after line %d: %s, want %s", n, v.Outcome, want)
				}
			}
		})
	}
}

func TestWhatCountsAsARepeat(t *testing.T) {
	call := func(input string) string {
		return `{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Tool","input":` + input + `}]}}`
	}
	edit := func(id string) string {
		return `{"type":"item.started","item":{"id":"` + id + `","type":"file_change","changes":[{"path":"a"}]}}`
	}
	for _, tt := range []struct {
		name          string
		cli           Adapter
		first, second string
		repeat        bool
	}{
		{"a command under a new label", claude,
			call(`{"command":"ls","description":"look"}`), call(`{"command":"ls","description":"again"}`), true},
		{"a search under a new label", claude,
			call(`{"pattern":"a","description":"look"}`), call(`{"description":"again","pattern":"a"}`), true},
		{"another command", claude, call(`{"command":"ls"}`), call(`{"command":"pwd"}`), false},
		{"another edit of a file", claude, call(`{"file_path":"a","content":"1"}`), call(`{"file_path":"a","content":"2"}`), false},
		{"an edit whose patch is not shown", codex, edit("1"), edit("2"), false},
	} {
		if got := transcribe(t, tt.cli, tt.first, tt.second).Progress == 1; got != tt.repeat {
			t.Errorf("%s: repeat = %t", tt.name, got)
		}
	}
}

func TestGeminisDeltasBecomeOneMessage(t *testing.T) {
	got := decode(t, gemini,
		`{"type":"message","role":"user","content":"Go."}`,
		`{"type":"message","role":"assistant","content":"All ","delta":true}`,
		`{"type":"message","role":"assistant","content":"done.","delta":true}`,
		`{"type":"result","status":"success"}`)
	want := []fleet.Item{
		{Kind: fleet.ItemStreaming}, {Kind: fleet.ItemStreaming}, {Kind: fleet.ItemMessage, Text: "All done."}, {Kind: fleet.ItemResult},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("items (-want +got):\n%s", diff)
	}
}

// A run that passed for unanswered would have its reply said again.
func TestTheLastWordsOfARunThatIsCutOffAreAnAnswer(t *testing.T) {
	const chunk = `{"sessionUpdate":"agent_message_chunk","content":{"text":"Noted."}}`
	for name, heard := range map[string]*watch.Transcript{
		"Gemini CLI": transcribe(t, gemini, `{"type":"message","role":"assistant","content":"Noted.","delta":true}`),
		"ACP": transcribe(t, Adapter{decoder: func() decoder { return newACPDecoder().decode }},
			`{"dir":"send","msg":{"id":1,"method":"session/prompt"}}`,
			`{"dir":"recv","msg":{"method":"session/update","params":{"update":`+chunk+`}}}`),
	} {
		if !heard.Answered {
			t.Errorf("%s has not answered", name)
		}
	}
}

func TestOpencodeIsNotFinishedIfItTakesAnotherStep(t *testing.T) {
	const start = `{"type":"step_start","sessionID":"s"}`
	const stop = `{"type":"step_finish","sessionID":"s","part":{"reason":"stop"}}`
	before := transcribe(t, opencode, start, stop).Finished()
	after := transcribe(t, opencode, start, stop, start).Finished()
	if !before || after {
		t.Errorf("finished = %t before the step, and %t after", before, after)
	}
}

func TestOpencodesCostOfZeroIsUnknown(t *testing.T) {
	transcript := transcribe(t, opencode, `{"type":"step_finish","part":{"tokens":{"input":7},"cost":0}}`)
	if got, want := spent(transcript.Usage()), "7 $?"; got != want {
		t.Errorf("spent %s, want %s", got, want)
	}
}

func TestCodexWarnsOfADeclinedCall(t *testing.T) {
	transcript := transcribe(t, codex, `{"type":"item.completed","item":{"type":"command_execution","status":"declined"}}`)
	if diff := cmp.Diff([]string{"Codex was denied its tool Shell"}, transcript.Warnings); diff != "" {
		t.Errorf("warnings (-want +got):\n%s", diff)
	}
}

package adapter

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

var codex = Adapter{
	Name:    "codex",
	Install: "npm install -g @openai/codex",
	Billing: []string{"CODEX_API_KEY", "OPENAI_API_KEY"},
	Markers: []string{"CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_CI"},
	args:    codexArgs,
	decode:  decodeCodex,
	faults:  codexFaults,
}

// Codex gives no error codes, only prose.
var codexFaults = []faultPattern{
	{fleet.Fault{Flaw: fleet.Forgotten}, []string{"no rollout found"}},
	{fleet.Fault{Flaw: fleet.Spoiled}, []string{"ran out of room in the model's context window"}},
	{fleet.Fault{Outcome: fleet.Auth}, []string{
		"401 unauthorized", "quota exceeded", "out of credits", "spend cap", "token could not be refreshed", "missing environment variable",
	}},
	{fleet.Fault{Outcome: fleet.RateLimited}, []string{"hit your usage limit", "429 too many requests", "rate limit exceeded"}},
	{fleet.Fault{Outcome: fleet.Unavailable}, []string{
		"exceeded retry limit", "at capacity", "high demand", "unexpected status 5", "stream disconnected",
		"failed to initialize sqlite state", "database is locked",
	}},
}

func codexArgs(l Launch) []string {
	args := []string{"exec", "--json", "--skip-git-repo-check"}
	// Its own sandbox keeps .git read-only and has no network, so few tasks could finish in it.
	if !hasFlag(l.Agent, "codex", "-s", "--sandbox", "--dangerously-bypass-approvals-and-sandbox") {
		args = append(args, "--dangerously-bypass-approvals-and-sandbox")
	}
	if l.Agent.Model != "" {
		args = append(args, "--model", l.Agent.Model)
	}
	args = append(args, l.Agent.Args...)
	if l.Resume != "" {
		args = append(args, "resume", l.Resume, "-")
	}
	return args
}

type codexEvent struct {
	Type     string    `json:"type"`
	ThreadID string    `json:"thread_id"`
	Message  string    `json:"message"`
	Item     codexItem `json:"item"`
	Error    struct {
		Message string `json:"message"`
	} `json:"error"`
	Usage *struct {
		Input  int64 `json:"input_tokens"` // cached ones included
		Output int64 `json:"output_tokens"`
	} `json:"usage"`
}

type codexItem struct {
	ID      string `json:"id"`
	Type    string `json:"type"`
	Status  string `json:"status"`
	Text    string `json:"text"`
	Message string `json:"message"`
	Command string `json:"command"`
	Output  string `json:"aggregated_output"`
	Changes []struct {
		Path string `json:"path"`
	} `json:"changes"`
	Server    string          `json:"server"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Result    json.RawMessage `json:"result"`
	Query     string          `json:"query"`
}

func decodeCodex(line []byte, emit func(fleet.Item)) bool {
	var e codexEvent
	if !unmarshal(line, &e) {
		return false
	}
	switch e.Type {
	case "thread.started":
		emit(fleet.Item{Kind: fleet.ItemSession, ID: e.ThreadID})
	case "turn.started", "item.updated":
	case "item.started":
		if call, ok := e.Item.call(); ok {
			emit(call)
		}
	case "item.completed":
		e.Item.complete(emit)
	case "error": // Not fatal: only turn.failed is.
		emit(fleet.Item{Kind: fleet.ItemNotice, Text: e.Message})
	case "turn.completed":
		if e.Usage != nil {
			emit(fleet.Item{Kind: fleet.ItemSessionUsage, Usage: fleet.Usage{Tokens: new(e.Usage.Input + e.Usage.Output)}})
		}
		emit(fleet.Item{Kind: fleet.ItemResult})
	case "turn.failed":
		emit(fleet.Item{Kind: fleet.ItemResult, Failed: true, Text: e.Error.Message, Fault: classify(codexFaults, e.Error.Message)})
	default:
		return false
	}
	return true
}

// call returns the item as the opening of a tool call, if it is one.
func (it codexItem) call() (fleet.Item, bool) {
	call := fleet.Item{Kind: fleet.ItemToolOpened, ID: it.ID}
	var unique string
	switch it.Type {
	case "command_execution":
		call.Name, call.Text = "Shell", it.Command
	case "file_change":
		var paths []string
		for _, change := range it.Changes {
			paths = append(paths, change.Path)
		}
		// The patch is not shown, so two edits of one file must not pass for a repeat.
		call.Name, call.Text, unique = "Edit", strings.Join(paths, ", "), it.ID
	case "mcp_tool_call":
		call.Name, call.Text, unique = it.Server+"."+it.Tool, text.Head(string(it.Arguments), 200), string(it.Arguments)
	case "collab_tool_call":
		call.Name, call.Text = "Agent", it.Tool
	case "web_search":
		call.Name, call.Text = "Search", it.Query
	default:
		return call, false
	}
	call.Digest = digest([]byte(call.Text + unique))
	return call, true
}

func (it codexItem) complete(emit func(fleet.Item)) {
	_, isCall := it.call()
	switch {
	case isCall:
		failed := slices.Contains([]string{"failed", "declined"}, it.Status)
		emit(fleet.Item{Kind: fleet.ItemToolClosed, ID: it.ID, Text: cmp.Or(it.Output, string(it.Result)), Failed: failed})
	case it.Type == "agent_message" && strings.TrimSpace(it.Text) != "":
		emit(fleet.Item{Kind: fleet.ItemMessage, Text: it.Text})
	case it.Type == "reasoning":
		emit(fleet.Item{Kind: fleet.ItemThought, Text: it.Text})
	case it.Type == "error":
		emit(fleet.Item{Kind: fleet.ItemNotice, Text: it.Message})
	}
}

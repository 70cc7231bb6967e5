package adapter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

var claude = Adapter{
	Name:    "claude",
	Install: "npm install -g @anthropic-ai/claude-code",
	Billing: []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"},
	Markers: []string{"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_SSE_PORT"},
	args:    claudeArgs,
	decode:  decodeClaude,
	faults:  claudeFaults,
}

var claudeFaults = []faultPattern{
	{fleet.Fault{Flaw: fleet.Forgotten}, []string{"no conversation found"}},
	{fleet.Fault{Flaw: fleet.Spoiled}, []string{"prompt is too long"}},
	{fleet.Fault{Outcome: fleet.Auth}, []string{
		"credit balance is too low", "not logged in", "please run /login", "invalid api key", "oauth token has expired", "failed to authenticate",
	}},
	{fleet.Fault{Outcome: fleet.RateLimited}, []string{
		"limit reached", "you've hit your", "out of extra usage", "api usage limits", "temporarily limiting requests", "request rejected (429)",
	}},
	{fleet.Fault{Outcome: fleet.Unavailable}, []string{"529 overloaded", "api error: 5", "request timed out", "api error: connection"}},
}

func claudeArgs(l Launch) []string {
	// Without partial messages, a model that writes one long block looks silent.
	args := []string{"-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"}
	switch {
	case hasFlag(l.Agent, "claude", "--permission-mode", "--dangerously-skip-permissions"):
	case l.AsRoot: // It refuses to skip permissions for root.
		args = append(args, "--permission-mode", "acceptEdits", "--allowedTools=Bash,Read,Edit,Write,WebFetch,WebSearch")
	default:
		args = append(args, "--dangerously-skip-permissions")
	}
	if l.Agent.Model != "" {
		args = append(args, "--model", l.Agent.Model)
	}
	if l.Resume != "" {
		args = append(args, "--resume", l.Resume)
	}
	return append(args, l.Agent.Args...)
}

type claudeEvent struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	SessionID string `json:"session_id"`
	Parent    string `json:"parent_tool_use_id"`

	Message struct {
		ID      string        `json:"id"`
		Content []claudeBlock `json:"content"`
		Usage   claudeTokens  `json:"usage"`
	} `json:"message"`
	Synthetic bool `json:"is_api_error_message"`
	Partial   struct {
		Type string `json:"type"`
	} `json:"event"`

	Tasks      []struct{} `json:"tasks"`
	Status     string     `json:"status"`
	ToolName   string     `json:"tool_name"`
	Error      string     `json:"error"`
	Attempt    int        `json:"attempt"`
	MaxRetries int        `json:"max_retries"`

	claudeResult
}

type claudeBlock struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	Thinking  string          `json:"thinking"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Input     json.RawMessage `json:"input"`
	ToolUseID string          `json:"tool_use_id"`
	Content   json.RawMessage `json:"content"`
	IsError   bool            `json:"is_error"`
}

type claudeTokens struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
}

func (t claudeTokens) total() *int64 { return new(t.Input + t.Output + t.CacheWrite + t.CacheRead) }

type claudeResult struct {
	IsError        bool     `json:"is_error"`
	Result         string   `json:"result"`
	Errors         []string `json:"errors"`
	TerminalReason string   `json:"terminal_reason"`
	APIStatus      int      `json:"api_error_status"`
	APIErrorParams struct {
		Limit struct {
			ResetsAt int64 `json:"resetsAt"`
		} `json:"rate_limit_info"`
	} `json:"api_error_params"`

	Usage     claudeTokens `json:"usage"`
	TotalCost *float64     `json:"total_cost_usd"`
	// By model. Unlike the two above, it has sub-agents and is safe to sum.
	SinceLast map[string]struct {
		Input      int64    `json:"inputTokens"`
		Output     int64    `json:"outputTokens"`
		CacheWrite int64    `json:"cacheCreationInputTokens"`
		CacheRead  int64    `json:"cacheReadInputTokens"`
		Cost       *float64 `json:"costUSD"`
	} `json:"model_usage_since_last_result"`
}

func decodeClaude(line []byte, emit func(fleet.Item)) bool {
	var e claudeEvent
	if !unmarshal(line, &e) {
		return false
	}
	switch e.Type {
	case "system":
		e.system(emit)
	case "assistant", "user":
		e.message(emit)
	case "stream_event":
		if e.Partial.Type == "content_block_delta" {
			emit(fleet.Item{Kind: fleet.ItemStreaming})
		}
	case "result":
		if usage, known := e.usage(); known {
			emit(fleet.Item{Kind: fleet.ItemTurnUsage, Usage: usage})
		}
		emit(e.verdict())
	case "tool_progress", "rate_limit_event": // Keep-alives.
	default:
		return false
	}
	return true
}

func (e *claudeEvent) system(emit func(fleet.Item)) {
	switch e.Subtype {
	case "init":
		emit(fleet.Item{Kind: fleet.ItemSession, ID: e.SessionID})
	case "background_tasks_changed":
		emit(fleet.Item{Kind: fleet.ItemBackground, Pending: len(e.Tasks)})
	case "api_retry":
		emit(fleet.Item{Kind: fleet.ItemNotice, Text: fmt.Sprintf("the API call failed (%s); retry %d of %d", e.Error, e.Attempt, e.MaxRetries)})
	case "permission_denied":
		emit(fleet.Item{Kind: fleet.ItemWarning, Text: "Claude Code was denied its tool " + e.ToolName})
	case "status":
		// Compacting is long and silent, like a tool call.
		switch e.Status {
		case "compacting":
			emit(fleet.Item{Kind: fleet.ItemToolOpened, ID: "compact", Name: "Compact", Text: "the conversation"})
		case "":
			emit(fleet.Item{Kind: fleet.ItemToolClosed, ID: "compact"})
		}
	}
}

func (e *claudeEvent) message(emit func(fleet.Item)) {
	if e.Synthetic { // The CLI's own words, which its result repeats.
		if at := e.APIErrorParams.Limit.ResetsAt; at > 0 {
			emit(fleet.Item{Kind: fleet.ItemLimit, Fault: fleet.Fault{Outcome: fleet.RateLimited, ResetsAt: time.Unix(at, 0).UTC()}})
		}
		return
	}
	for _, b := range e.Message.Content {
		item := fleet.Item{Agent: e.Parent}
		switch {
		case b.Type == "text" && e.Type == "assistant" && strings.TrimSpace(b.Text) != "":
			item.Kind, item.Text = fleet.ItemMessage, b.Text
		case b.Type == "thinking":
			item.Kind, item.Text = fleet.ItemThought, b.Thinking
		case b.Type == "tool_use":
			item.Kind, item.ID, item.Name = fleet.ItemToolOpened, b.ID, b.Name
			item.Text, item.Digest = b.call()
		case b.Type == "tool_result":
			item.Kind, item.ID, item.Text, item.Failed = fleet.ItemToolClosed, b.ToolUseID, b.output(), b.IsError
		default:
			continue
		}
		emit(item)
	}
	if tokens := e.Message.Usage.total(); *tokens > 0 {
		emit(fleet.Item{Kind: fleet.ItemMessageUsage, ID: e.Message.ID, Usage: fleet.Usage{Tokens: tokens}})
	}
}

// call returns a tool's input in brief, and a digest of what it does. The
// description of a command is only a label, which a looping model may vary.
func (b claudeBlock) call() (string, uint64) {
	var in struct {
		Command, Pattern, URL, Query, Description string
		FilePath                                  string `json:"file_path"`
	}
	unmarshal(b.Input, &in)
	if in.Command != "" {
		return in.Command, digest([]byte(in.Command))
	}
	return cmp.Or(in.FilePath, in.Pattern, in.URL, in.Query, in.Description, text.Head(string(b.Input), 200)), digest(b.Input)
}

// output reads a tool's result, which is a string or a list of blocks.
func (b claudeBlock) output() string {
	var s string
	if bytes.HasPrefix(b.Content, []byte(`"`)) && unmarshal(b.Content, &s) {
		return s
	}
	var blocks []claudeBlock
	unmarshal(b.Content, &blocks)
	var parts []string
	for _, block := range blocks {
		parts = append(parts, cmp.Or(block.Text, "["+block.Type+"]"))
	}
	return strings.Join(parts, "\n")
}

func (r *claudeResult) usage() (sum fleet.Usage, known bool) {
	switch tokens := r.Usage.total(); {
	case len(r.SinceLast) > 0:
		for _, m := range r.SinceLast {
			sum = sum.Plus(fleet.Usage{Tokens: new(m.Input + m.Output + m.CacheWrite + m.CacheRead), CostUSD: m.Cost})
		}
		return sum, true
	case *tokens > 0: // An older version.
		return fleet.Usage{Tokens: tokens, CostUSD: r.TotalCost}, true
	case r.TotalCost != nil: // Nothing was spent; the total is from earlier turns.
		return fleet.Usage{Tokens: tokens, CostUSD: new(0.0)}, true
	}
	return fleet.Usage{}, false
}

// verdict goes by is_error: a failure of the API has the subtype "success".
func (e *claudeEvent) verdict() fleet.Item {
	item := fleet.Item{Kind: fleet.ItemResult, Text: e.Result, Failed: e.IsError || strings.HasPrefix(e.Subtype, "error")}
	if !item.Failed {
		return item
	}
	item.Text = cmp.Or(e.Result, strings.Join(e.Errors, "; "), e.Subtype)
	switch {
	case strings.HasPrefix(e.TerminalReason, "aborted"): // Its own words for this are a line of debugging.
		item.Text = "Claude Code was interrupted"
	case e.TerminalReason == "max_turns" || e.TerminalReason == "budget_exhausted":
		item.Fault.Outcome = fleet.OverBudget
	case e.APIStatus == http.StatusUnauthorized:
		item.Fault.Outcome = fleet.Auth
	case e.APIStatus == http.StatusTooManyRequests:
		item.Fault.Outcome = fleet.RateLimited
	case e.APIStatus >= http.StatusInternalServerError:
		item.Fault.Outcome = fleet.Unavailable
	default:
		item.Fault = classify(claudeFaults, item.Text)
	}
	return item
}

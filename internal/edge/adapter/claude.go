package adapter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
)

var claude = Adapter{
	Name:       "claude",
	Install:    "npm install -g @anthropic-ai/claude-code",
	Billing:    []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"},
	Markers:    []string{"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_SSE_PORT"},
	args:       claudeArgs,
	feed:       claudeFeed,
	guideFlag:  "--append-system-prompt",
	reopenArgs: []string{"--resume"},
	decoder:    func() decoder { return (&claudeDecoder{responses: claudeResponses{}}).decode },
	wording:    claudeWording,
	mention:    claudeMention,
	needs:      claudeNeeds,
	ownSandbox: claudeOwnSandbox,
	otherLogins: []string{
		"CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY",
	},
	cloudInSettings: claudeCloudInSettings,
	interactiveArgs: claudeInteractiveArgs,
}

const claudeNoSandbox = `--settings={"sandbox":{"enabled":false}}`

func claudeInteractiveArgs(sandboxed bool) []string {
	if sandboxed {
		return []string{claudeNoSandbox}
	}
	return nil
}

func claudeArgs(l Launch) []string {
	// Without partial messages, a model that writes one long block looks silent.
	args := []string{"-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"}
	if claudeFeed(l).Open() {
		args = append(args, "--input-format", "stream-json", "--replay-user-messages")
	}
	switch {
	case hasFlag(l.Agent, "claude", "--permission-mode", "--dangerously-skip-permissions"):
	case l.AsRoot: // Claude Code refuses to skip permissions for root.
		args = append(args, "--permission-mode", "acceptEdits", "--allowedTools=Bash,Read,Edit,Write,WebFetch,WebSearch")
	default:
		args = append(args, "--dangerously-skip-permissions")
	}
	if l.Sandboxed && !hasFlag(l.Agent, "claude", "--settings") {
		args = append(args, claudeNoSandbox)
	}
	if l.MCP != nil { // Written with = signs, since otherwise these flags take the words after them too.
		// By default Claude Code gives up on a silent call after 30 minutes, and a parent waits longer for its children.
		const format = `{"mcpServers":{"midwatch":{"command":%s,"args":%s,"timeout":86400000}}}`
		server := fmt.Sprintf(format, literal(l.MCP[0]), literal(l.MCP[1:]))
		args = append(args, "--mcp-config="+server, "--allowedTools=mcp__midwatch")
	}
	if l.Agent.Model != "" {
		args = append(args, "--model", l.Agent.Model)
	}
	if l.MaxTurns > 0 {
		args = append(args, "--max-turns", strconv.Itoa(l.MaxTurns))
	}
	if l.MaxCostUSD > 0 {
		args = append(args, "--max-budget-usd", strconv.FormatFloat(l.MaxCostUSD, 'f', -1, 64))
	}
	if l.Resume != "" {
		args = append(args, "--resume", l.Resume)
	}
	return append(args, l.Agent.Args...)
}

// claudeSettings is what bears on the sandbox in Claude Code's settings.
type claudeSettings struct {
	Env     map[string]any `json:"env"`
	Sandbox struct {
		Enabled bool `json:"enabled"`
	} `json:"sandbox"`
}

func claudeHome(env proc.Env) string {
	return cmp.Or(sandbox.Expand(env, "$CLAUDE_CONFIG_DIR"), sandbox.Expand(env, "~/.claude"))
}

// claudeClouds returns the clouds that some variables turn on, and the last of those variables.
func claudeClouds(valueOf func(name string) string) (used clouds, variable string) {
	uses := func(name string) bool {
		on := isOn(valueOf(name))
		if on {
			variable = name
		}
		return on
	}
	used = clouds{aws: uses("CLAUDE_CODE_USE_BEDROCK"), google: uses("CLAUDE_CODE_USE_VERTEX"), azure: uses("CLAUDE_CODE_USE_FOUNDRY")}
	return used, variable
}

func claudeCloudInSettings(_ fleet.Agent, env proc.Env) (clouds, string) {
	settings, _ := files.ReadJSON[claudeSettings](filepath.Join(claudeHome(env), "settings.json")) // A bad file names none.
	used, variable := claudeClouds(func(name string) string { return fmt.Sprint(settings.Env[name]) })
	return used, "export " + variable + "=1"
}

func claudeNeeds(_ fleet.Agent, env proc.Env) []sandbox.Rule {
	rules := ownFolders(claudeHome(env))
	if runtime.GOOS == "darwin" { // Seatbelt can allow files that are replaced, or not there yet.
		for _, name := range []string{"~/.claude.json", "~/.claude.json.lock", "~/.claude.lock"} {
			rules = append(rules, sandbox.Rule{Path: sandbox.Expand(env, name), Access: sandbox.Write, Replaced: true})
		}
		rules = append(rules, sandbox.Rule{Path: sandbox.Expand(env, "~/Library/Keychains"), Access: sandbox.Write})
	}
	used, _ := claudeClouds(env.Get)
	return append(rules, cloudLogins(env, used)...)
}

// claudeOwnSandbox looks in what --settings gives, which is JSON or the name of a file.
func claudeOwnSandbox(agent fleet.Agent, _ proc.Env) bool {
	given, _ := flagValue(agent, "claude", "--settings")
	var settings claudeSettings
	if json.Unmarshal([]byte(given), &settings) != nil && filepath.IsAbs(given) {
		settings, _ = files.ReadJSON[claudeSettings](given) // Claude Code itself complains of a bad file.
	}
	return settings.Sandbox.Enabled
}

type claudeEvent struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	SessionID string `json:"session_id"`
	Model     string `json:"model"`
	Parent    string `json:"parent_tool_use_id"`

	Message struct {
		ID      string        `json:"id"`
		Model   string        `json:"model"`
		Content []claudeBlock `json:"content"`
		Usage   claudeTokens  `json:"usage"`
	} `json:"message"`
	Synthetic bool          `json:"is_api_error_message"`
	Repeated  bool          `json:"isReplay"`
	Partial   claudePartial `json:"event"`

	Tasks []struct {
		Type string `json:"task_type"`
	} `json:"tasks"`
	Status   string `json:"status"`
	ToolName string `json:"tool_name"`

	Limit claudeLimit `json:"rate_limit_info"`
	claudeRetry
	claudeResult
	claudeUsage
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

type claudeDecoder struct {
	responses claudeResponses
	notes     claudeNotes
	resetsAt  int64  // when the usage limit in force ends; a result's text gives that only to the minute
	lastError string // the code on the main agent's last message, if that was the CLI's report of an error
	answered  bool
	ended     bool // it has given a result
}

func (d *claudeDecoder) decode(line []byte, emit func(fleet.Item)) bool {
	var e claudeEvent
	if !unmarshal(line, &e) {
		return false
	}
	switch e.Type {
	case "system":
		e.system(emit)
	case "assistant", "user":
		if e.Repeated {
			d.taken(line, emit)
			break
		}
		d.resetsAt = cmp.Or(e.APIErrorParams.Limit.ResetsAt, d.resetsAt)
		if e.Type == "assistant" && e.Parent == "" {
			d.lastError = e.Error
			d.answered = d.answered || !e.Synthetic
		}
		e.message(emit)
	case "stream_event":
		d.responses.follow(e.Parent, e.Partial, emit)
		if e.Partial.Type == "content_block_delta" {
			emit(fleet.Item{Kind: fleet.ItemStreaming})
		}
	case "result":
		d.ended = true
		e.emitUsage(emit)
		emit(d.verdict(&e))
	case "rate_limit_event":
		e.Limit.emitWindows(emit)
		d.resetsAt = 0
		// Past its plan's limit, an account with extra usage works on.
		if e.Limit.Status == "rejected" && !strings.HasPrefix(e.Limit.Overage, "allowed") {
			d.resetsAt = e.Limit.ResetsAt
			emit(notice("Claude Code has reached its usage limit", quotaUntil(d.resetsAt)))
		}
	case "command_lifecycle":
		d.taken(line, emit)
	case "tool_progress": // A keep-alive.
	default:
		return false
	}
	return true
}

func (e *claudeEvent) system(emit func(fleet.Item)) {
	switch e.Subtype {
	case "init":
		emit(fleet.Item{Kind: fleet.ItemSession, ID: e.SessionID, Model: e.Model})
	case "background_tasks_changed":
		item := fleet.Item{Kind: fleet.ItemBackground, Pending: len(e.Tasks)}
		for _, task := range e.Tasks {
			if task.Type == "local_agent" {
				item.PendingAgents++
			}
		}
		emit(item)
	case "api_retry":
		emit(e.retry())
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
		return
	}
	for _, b := range e.Message.Content {
		var item fleet.Item
		switch {
		case b.Type == "text" && e.Type == "assistant" && strings.TrimSpace(b.Text) != "":
			item = fleet.Item{Kind: fleet.ItemMessage, Text: b.Text}
		case b.Type == "thinking":
			item = fleet.Item{Kind: fleet.ItemThought, Text: b.Thinking}
		case b.Type == "tool_use":
			item = toolOpened(b.ID, b.Name, b.Input, b.Name == "Agent" || b.Name == "Task")
		case b.Type == "tool_result":
			item = fleet.Item{Kind: fleet.ItemToolClosed, ID: b.ToolUseID, Text: b.output(), Failed: b.IsError}
		default:
			continue
		}
		item.Agent, item.Model = e.Parent, e.Message.Model
		emit(item)
	}
	if tokens := e.Message.Usage.of(e.Message.Model); tokens.Total() > 0 {
		emit(fleet.Item{Kind: fleet.ItemMessageUsage, ID: e.Message.ID, Tokens: tokens})
	}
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

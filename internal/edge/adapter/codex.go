package adapter

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
)

var codex = Adapter{
	Name:        "codex",
	Install:     "npm install -g @openai/codex",
	Billing:     []string{"CODEX_API_KEY", "OPENAI_API_KEY"},
	Markers:     []string{"CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_CI"},
	args:        codexArgs,
	reopenArgs:  []string{"resume"},
	decoder:     func() decoder { return new(codexDecoder).decode },
	ledger:      codexLedger,
	wording:     codexWording,
	diagnose:    codexDiagnose,
	needs:       codexNeeds,
	ownSandbox:  codexOwnSandbox,
	sandboxArgs: codexProfileArgs,
	echo:        text.Pattern(`^\S+ +[A-Z]+ codex_core::(tools|exec)`),

	cloudInSettings: codexCloudInSettings,
	interactiveArgs: codexInteractiveArgs,
}

// codexInteractiveArgs spells out the permissions, since a resumed conversation would keep those of its unattended run.
func codexInteractiveArgs(sandboxed bool) []string {
	mode := "workspace-write"
	if sandboxed { // Its own sandbox cannot start inside midwatch's.
		mode = "danger-full-access"
	}
	// Codex's shared server would keep the conversation after the person has left, and no run could resume it.
	return []string{"--no-daemon", "--sandbox=" + mode, "--ask-for-approval=on-request"}
}

func codexArgs(l Launch) []string {
	args := []string{"exec", "--json", "--skip-git-repo-check"}
	// Codex's own sandbox keeps .git read-only and has no network, so few tasks could finish in it.
	if codexSandbox(l.Agent) == "" {
		args = append(args, codexBypass)
	} else if l.Inbox != "" {
		args = append(args, "--add-dir", l.Inbox)
	}
	if l.MCP != nil {
		// By default Codex gives up on a call after a minute, and a parent waits longer for its children.
		server := fmt.Sprintf(`{command=%s,args=%s,tool_timeout_sec=86400,default_tools_approval_mode="approve"}`,
			literal(l.MCP[0]), literal(l.MCP[1:]))
		args = append(args, "-c", "mcp_servers.midwatch="+server)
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

func codexHome(env proc.Env) string {
	return cmp.Or(env.Get("CODEX_HOME"), filepath.Join(env.Get("HOME"), ".codex"))
}

var codexOnBedrock = text.Pattern(`model_provider *= *["']?amazon-bedrock`)

func codexNeeds(agent fleet.Agent, env proc.Env) []sandbox.Rule {
	used := clouds{aws: codexOnBedrock().MatchString(strings.Join(agent.Args, " "))}
	return append(ownFolders(codexHome(env)), cloudLogins(env, used)...)
}

func codexCloudInSettings(_ fleet.Agent, env proc.Env) (clouds, string) {
	settings := files.Tail(filepath.Join(codexHome(env), "config.toml"), maxSettings)
	return clouds{aws: codexOnBedrock().MatchString(settings)}, `give its profile args = ["-c", "model_provider=amazon-bedrock"]`
}

type codexEvent struct {
	Type     string    `json:"type"`
	ThreadID string    `json:"thread_id"`
	Message  string    `json:"message"`
	Item     codexItem `json:"item"`
	Error    struct {
		Message string `json:"message"`
	} `json:"error"`
	Usage *codexTokens `json:"usage"`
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
	Prompt    string          `json:"prompt"`
}

type codexDecoder struct {
	reconnecting bool // Codex is trying a call again
	owesReply    bool // the model has said nothing since its last tool call began
}

func (d *codexDecoder) decode(line []byte, emit func(fleet.Item)) bool {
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
			d.reconnecting, d.owesReply = false, true
			emit(call)
		}
	case "item.completed":
		if e.Item.Type == "agent_message" {
			d.reconnecting, d.owesReply = false, false
		}
		e.Item.complete(emit)
	case "error": // Not fatal: only turn.failed is.
		d.reconnecting = d.reconnecting || strings.HasPrefix(e.Message, "Reconnecting")
		emit(codexNotice(e.Message))
	case "turn.completed":
		if e.Usage != nil {
			emit(fleet.Item{Kind: fleet.ItemSessionUsage, Tokens: e.Usage.of("")})
		}
		if d.owesReply {
			emit(failedResult("Codex stopped after a tool call with no word from the model", noReply))
		} else {
			emit(fleet.Item{Kind: fleet.ItemResult})
		}
	case "turn.failed":
		emit(d.failure(e.Error.Message))
	default:
		return false
	}
	return true
}

// call returns the item as the opening of a tool call, if it is one.
func (it codexItem) call() (fleet.Item, bool) {
	call := fleet.Item{Kind: fleet.ItemToolOpened, ID: it.ID}
	var distinguishing string // goes into the digest beside the text
	switch it.Type {
	case "command_execution":
		call.Name, call.Text = "Shell", it.Command
	case "file_change":
		var paths []string
		for _, change := range it.Changes {
			paths = append(paths, change.Path)
		}
		// The patch is not shown, so two edits of one file must not pass for a repeat.
		call.Name, call.Text = "Edit", strings.Join(paths, ", ")
		distinguishing = it.ID
	case "mcp_tool_call":
		call.Name, call.Text = it.Server+"."+it.Tool, text.Head(string(it.Arguments), 200)
		distinguishing = string(it.Arguments)
	case "collab_tool_call":
		call.Name, call.Text = "Agent", it.Tool
		distinguishing = it.Prompt
		if it.Tool == "spawn_agent" {
			call.Spawns = true
			call.Text = cmp.Or(text.Head(it.Prompt, 200), it.Tool)
			// Where the prompt is not shown, two sub-agents must not pass for a repeat.
			distinguishing = cmp.Or(it.Prompt, it.ID)
		}
	case "web_search":
		call.Name, call.Text = "Search", it.Query
	default:
		return call, false
	}
	call.Digest = digest([]byte(call.Text + distinguishing))
	return call, true
}

func (it codexItem) complete(emit func(fleet.Item)) {
	call, isCall := it.call()
	switch {
	case isCall:
		failed := slices.Contains([]string{"failed", "declined"}, it.Status)
		emit(fleet.Item{Kind: fleet.ItemToolClosed, ID: it.ID, Text: cmp.Or(it.Output, string(it.Result)), Failed: failed})
		if it.Status == "declined" {
			emit(fleet.Item{Kind: fleet.ItemWarning, Text: "Codex was denied its tool " + call.Name})
		}
	case it.Type == "agent_message" && strings.TrimSpace(it.Text) != "":
		emit(fleet.Item{Kind: fleet.ItemMessage, Text: it.Text})
	case it.Type == "reasoning":
		emit(fleet.Item{Kind: fleet.ItemThought, Text: it.Text})
	case it.Type == "error":
		emit(fleet.Item{Kind: fleet.ItemNotice, Text: it.Message})
	}
}

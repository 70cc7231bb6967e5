package adapter

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
)

var gemini = Adapter{
	Name:        "gemini",
	Install:     "npm install -g @google/gemini-cli",
	Billing:     []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
	Markers:     []string{"GEMINI_CLI"},
	otherLogins: []string{"GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA"},
	// Otherwise the CLI works in a second process, named only "node", whose CPU would pass for a tool's.
	Env:          []string{"GEMINI_CLI_NO_RELAUNCH=true"},
	args:         geminiArgs,
	reopenArgs:   []string{"--resume"},
	decoder:      func() decoder { return new(geminiDecoder).decode },
	ledger:       geminiLedger,
	wording:      geminiWording,
	exitFaults:   geminiExits,
	diagnose:     geminiDiagnose,
	mention:      geminiMention,
	echo:         text.Pattern(`^Error executing tool `),
	readLogEntry: geminiLogEntry,
	needs:        geminiNeeds,
	ownSandbox:   geminiOwnSandbox,
	sandboxedEnv: []string{"GEMINI_SANDBOX=false"},

	cloudInSettings: geminiCloudInSettings,
}

func geminiNeeds(_ fleet.Agent, env proc.Env) []sandbox.Rule {
	return append(ownFolders(geminiHome(env)), cloudLogins(env, clouds{google: isOn(env.Get("GOOGLE_GENAI_USE_VERTEXAI"))})...)
}

func geminiCloudInSettings(_ fleet.Agent, env proc.Env) (clouds, string) {
	settings := files.Tail(filepath.Join(geminiHome(env), "settings.json"), maxSettings)
	return clouds{google: strings.Contains(settings, `"vertex-ai"`)}, "export GOOGLE_GENAI_USE_VERTEXAI=true"
}

func geminiOwnSandbox(agent fleet.Agent, env proc.Env) bool {
	value, given := flagValue(agent, "gemini", "-s", "--sandbox")
	return given && value != "false" || !slices.Contains([]string{"", "0", "false"}, env.Get("GEMINI_SANDBOX"))
}

func geminiArgs(l Launch) []string {
	// Every worktree is a folder that the CLI has never seen, and so does not trust.
	args := []string{"--output-format", "stream-json", "--skip-trust"}
	if !hasFlag(l.Agent, "gemini", "--approval-mode", "--yolo", "-y") {
		args = append(args, "--approval-mode", "yolo")
	}
	if l.Agent.Model != "" {
		args = append(args, "--model", l.Agent.Model)
	}
	if l.Resume != "" {
		args = append(args, "--resume", l.Resume)
	}
	return append(args, l.Agent.Args...)
}

type geminiEvent struct {
	Type      string `json:"type"`
	SessionID string `json:"session_id"`
	Model     string `json:"model"`
	Role      string `json:"role"`
	Content   string `json:"content"`
	Message   string `json:"message"`

	ToolID     string          `json:"tool_id"`
	ToolName   string          `json:"tool_name"`
	Parameters json.RawMessage `json:"parameters"`
	Output     string          `json:"output"`

	Status string `json:"status"`
	Error  struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	} `json:"error"`
	Stats geminiStats `json:"stats"`
}

// maxGeminiMessage bounds a message. A longer one is emitted in parts.
const maxGeminiMessage = 1 << 20

type geminiDecoder struct {
	message   strings.Builder // the deltas so far; only the next event shows that they have ended
	lastError string          // a failed result does not always repeat the error
	looped    bool
	owesReply bool   // the model has said nothing since a tool's result
	stoppedBy string // what a hook said as it stopped the run
}

func (d *geminiDecoder) decode(line []byte, emit func(fleet.Item)) bool {
	if line == nil {
		d.endMessage(emit)
		return true
	}
	var e geminiEvent
	if !unmarshal(line, &e) {
		return false
	}
	if e.Type != "message" || d.message.Len() > maxGeminiMessage {
		d.endMessage(emit)
	}
	switch e.Type {
	case "init":
		emit(fleet.Item{Kind: fleet.ItemSession, ID: e.SessionID, Model: e.Model})
	case "message":
		if e.Role == "assistant" {
			d.message.WriteString(e.Content)
			d.owesReply = d.owesReply && strings.TrimSpace(e.Content) == ""
			emit(fleet.Item{Kind: fleet.ItemStreaming})
		}
	case "tool_use":
		emit(toolOpened(e.ToolID, e.ToolName, e.Parameters, e.ToolName == "invoke_agent"))
	case "tool_result":
		d.owesReply = true
		if e.Error.Type == "stop_execution" {
			d.stoppedBy = "Gemini CLI was stopped before the model had finished: " + e.Error.Message
		}
		emit(fleet.Item{Kind: fleet.ItemToolClosed, ID: e.ToolID, Text: cmp.Or(e.Output, e.Error.Message), Failed: e.Status == "error"})
		// A tool that needs approval is hidden from an unattended run.
		if slices.Contains([]string{"tool_not_registered", "policy_violation"}, e.Error.Type) {
			tool, _, _ := strings.Cut(e.ToolID, "__")
			emit(fleet.Item{Kind: fleet.ItemWarning, Text: "Gemini CLI was denied, or does not have, the tool " + tool})
		}
	case "error":
		d.lastError = e.Message
		d.looped = d.looped || strings.HasPrefix(e.Message, "Loop detected, stopping")
		emit(fleet.Item{Kind: fleet.ItemNotice, Text: e.Message})
	case "result":
		e.Stats.emit(emit)
		result := d.verdict(&e)
		result.Model = e.Stats.mainModel()
		emit(result)
	default:
		return false
	}
	return true
}

func (d *geminiDecoder) endMessage(emit func(fleet.Item)) {
	if message := d.message.String(); strings.TrimSpace(message) != "" {
		emit(fleet.Item{Kind: fleet.ItemMessage, Text: message})
	}
	d.message.Reset()
}

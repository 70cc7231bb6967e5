package adapter

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
)

var opencode = Adapter{
	Name:    "opencode",
	Install: "npm install -g opencode-ai",
	Billing: []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY"},
	Markers: []string{"OPENCODE", "OPENCODE_PID"},
	args:    opencodeArgs,
	mcpEnv: func(command []string) (string, string) {
		config := fmt.Sprintf(`{"mcp":{"midwatch":{"type":"local","command":%s,"timeout":86400000}}}`, literal(command))
		return "OPENCODE_CONFIG_CONTENT", config
	},
	reopenArgs:   []string{"--session"},
	decoder:      func() decoder { return new(opencodeDecoder).decode },
	ledger:       opencodeLedger,
	wording:      opencodeWording,
	diagnose:     opencodeDiagnose,
	echo:         text.Pattern(`permission requested: `),
	readLogEntry: opencodeLogEntry,
	needs:        opencodeNeeds,

	cloudInSettings: opencodeCloudInSettings,
}

func opencodeData(env proc.Env) string { return sandbox.Expand(env, "$XDG_DATA_HOME/opencode") }

func opencodeSettings(env proc.Env) string { return sandbox.Expand(env, "$XDG_CONFIG_HOME/opencode") }

func opencodeClouds(model string) clouds {
	return clouds{aws: strings.Contains(model, "amazon-bedrock/"), google: strings.Contains(model, "google-vertex")}
}

func opencodeNeeds(agent fleet.Agent, env proc.Env) []sandbox.Rule {
	own := ownFolders(opencodeSettings(env), opencodeData(env), sandbox.Expand(env, "$XDG_STATE_HOME/opencode"))
	return append(own, cloudLogins(env, opencodeClouds(agent.Model))...)
}

func opencodeCloudInSettings(agent fleet.Agent, env proc.Env) (clouds, string) {
	read := func(name string) string { return files.Tail(filepath.Join(opencodeSettings(env), name), maxSettings) }
	// With no model of the task's, it is the one in opencode's settings.
	return opencodeClouds(cmp.Or(agent.Model, read("opencode.json")+read("opencode.jsonc"))), "name the model with --model"
}

func opencodeArgs(l Launch) []string {
	// opencode retries in silence, for hours if the provider tells it to: only its log says why.
	args := []string{"run", "--format", "json", "--print-logs"}
	if !hasFlag(l.Agent, "opencode", "--log-level") {
		args = append(args, "--log-level", "ERROR")
	}
	if !hasFlag(l.Agent, "opencode", "--auto", "--no-auto") {
		args = append(args, "--auto")
	}
	if l.Agent.Model != "" {
		args = append(args, "--model", l.Agent.Model)
	}
	if l.Resume != "" {
		args = append(args, "--session", l.Resume)
	}
	return append(args, l.Agent.Args...)
}

type opencodeEvent struct {
	Type      string        `json:"type"`
	SessionID string        `json:"sessionID"`
	Part      opencodePart  `json:"part"`
	Error     opencodeError `json:"error"`
}

type opencodePart struct {
	Text string `json:"text"`

	CallID string `json:"callID"`
	Tool   string `json:"tool"`
	State  struct {
		Status   string          `json:"status"`
		Input    json.RawMessage `json:"input"`
		Output   string          `json:"output"`
		Error    string          `json:"error"`
		Metadata struct {
			Exit int `json:"exit"`
		} `json:"metadata"`
	} `json:"state"`

	Reason string `json:"reason"`
	opencodeUsage
}

// opencodeDecoder supplies the first and last events, which opencode lacks.
type opencodeDecoder struct {
	underWay bool
}

func (d *opencodeDecoder) decode(line []byte, emit func(fleet.Item)) bool {
	var e opencodeEvent
	if !unmarshal(line, &e) {
		return false
	}
	// A step after a result, as when opencode has compacted the conversation, withdraws that result.
	if !d.underWay && e.SessionID != "" {
		d.underWay = true
		emit(fleet.Item{Kind: fleet.ItemSession, ID: e.SessionID})
	}
	switch e.Type {
	case "step_start": // No progress: each retry of a stalled stream gives one.
	case "text":
		if strings.TrimSpace(e.Part.Text) != "" {
			emit(fleet.Item{Kind: fleet.ItemMessage, Text: e.Part.Text})
		}
	case "reasoning":
		emit(fleet.Item{Kind: fleet.ItemThought, Text: e.Part.Text})
	case "tool_use":
		e.Part.call(emit)
	case "step_finish":
		d.finishStep(&e.Part, emit)
	case "error":
		d.underWay = false
		emit(e.Error.result())
	default:
		return false
	}
	return true
}

// call emits both the start and the end of a tool call, since opencode reports a call only when it is over.
func (p *opencodePart) call(emit func(fleet.Item)) {
	s := p.State
	emit(toolOpened(p.CallID, p.Tool, s.Input, p.Tool == "task"))
	failed := s.Status == "error" || s.Metadata.Exit != 0
	emit(fleet.Item{Kind: fleet.ItemToolClosed, ID: p.CallID, Text: cmp.Or(s.Output, s.Error), Failed: failed})
	if strings.HasPrefix(s.Error, "The user rejected permission") || strings.HasPrefix(s.Error, "The user has specified a rule") {
		emit(fleet.Item{Kind: fleet.ItemWarning, Text: "opencode was denied its tool " + p.Tool})
	}
}

func (d *opencodeDecoder) finishStep(p *opencodePart, emit func(fleet.Item)) {
	if p.Tokens != nil {
		emit(p.item(""))
	}
	switch p.Reason {
	case "tool-calls", "unknown", "": // The run goes on.
		return
	case "stop":
		emit(fleet.Item{Kind: fleet.ItemResult})
	default:
		emit(failedResult("the model's reply was cut short ("+p.Reason+")", fleet.Fault{}))
	}
	d.underWay = false
}

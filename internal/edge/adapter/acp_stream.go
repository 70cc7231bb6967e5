package adapter

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/acp"
	"github.com/midwatch/midwatch/internal/fleet"
)

// acpWire is a message of the protocol, in either direction. The SDK's types refuse a whole message for one odd field.
type acpWire struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		SessionID string    `json:"sessionId"`
		ModelID   string    `json:"modelId"`
		Update    acpUpdate `json:"update"`
		ToolCall  acpUpdate `json:"toolCall"`
		Pools     []acpPool `json:"pools"`

		Options []sdk.PermissionOption `json:"options"`
	} `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  *acpError       `json:"error"`
}

type acpUpdate struct {
	Kind      string          `json:"sessionUpdate"`
	Content   json.RawMessage `json:"content"` // a block of a message, or a list for a tool call
	MessageID string          `json:"messageId"`
	Entries   []struct {
		Content string `json:"content"`
		Status  string `json:"status"`
	} `json:"entries"`
	Options []acp.Option `json:"configOptions"`
	Meta    struct {
		Usage *acpTokens    `json:"usage"`
		Model string        `json:"_claude/model"`
		Tool  string        `json:"toolName"`
		Quota claudeWindows `json:"_claude/rateLimit"`
		// Output is a piece of what a command prints, from an agent that gives it in no other way.
		Output struct {
			Data string `json:"data"`
		} `json:"terminal_output_delta"`
	} `json:"_meta"`
	acpCall
	acpContext
}

// acpRequest is what is kept of a request of the client's until it is answered.
type acpRequest struct {
	method, session, model string
	note                   int // the number of the reply that a prompt carries, or 0
}

// acpDecoder reads what package acp's client has recorded.
type acpDecoder struct {
	asked     map[string]acpRequest // by id
	resumable bool
	steerable bool
	model     string
	// prompts counts those that are not answered yet. With none, an update is a replayed history, or no part of the work.
	prompts   int
	cancelled bool
	failure   *acpError // of any prompt; another that then ends well may not have had its words

	words acpWords
	calls acpCalls
	meter acpMeter
	notes acpNotes

	owesReply bool      // the model has said nothing since its last tool call
	resetsAt  time.Time // of a quota that is used up
}

func newACPDecoder() *acpDecoder {
	return &acpDecoder{asked: map[string]acpRequest{}, calls: acpCalls{}}
}

func (d *acpDecoder) decode(line []byte, emit func(fleet.Item)) bool {
	if line == nil {
		d.flush(emit)
		return true
	}
	var r acp.Record[acpWire]
	if !unmarshal(line, &r) {
		return false
	}
	d.notes.settle(&r.Msg, emit)
	switch r.Dir {
	case acp.Sent:
		d.sent(&r.Msg, emit)
	case acp.Received:
		d.received(&r.Msg, emit)
	case acp.Stray:
		emit(fleet.Item{Kind: fleet.ItemUnknown, Text: r.Text})
	case acp.Ready:
		d.steerable = r.Steerable
	case acp.Offered:
		d.offer(fleet.Item{Kind: fleet.ItemTold, Notes: r.Notes, Text: r.Text}, r.Via, emit)
	default:
		return false
	}
	return true
}

func (d *acpDecoder) sent(m *acpWire, emit func(fleet.Item)) {
	const mostAsked = 1000 // Any of a step's processes can write to its output.
	if m.Method != "" && m.ID != nil && len(d.asked) < mostAsked {
		d.asked[string(m.ID)] = acpRequest{m.Method, m.Params.SessionID, m.Params.ModelID, d.notes.prompting}
	}
	switch m.Method {
	case sdk.AgentMethodSessionPrompt:
		d.prompts++
		emit(fleet.Item{Kind: fleet.ItemPrompted, Steerable: d.steerable, Reticent: true, Model: d.model})
	case sdk.AgentMethodSessionCancel:
		d.cancelled = true
	}
}

func (d *acpDecoder) received(m *acpWire, emit func(fleet.Item)) {
	switch {
	case m.Method == "":
		request := d.asked[string(m.ID)]
		delete(d.asked, string(m.ID))
		d.answered(request, m, emit)
	case m.Method == "quota/status_update":
		d.resetsAt = exhaustedUntil(m.Params.Pools)
	case d.prompts == 0:
	case m.Method == sdk.ClientMethodSessionUpdate:
		d.update(&m.Params.Update, emit)
	case m.Method == sdk.ClientMethodSessionRequestPermission:
		if d.cancelled { // The client allows nothing more.
			return
		}
		d.call(&m.Params.ToolCall, true, emit)
		emit(permission(d.calls.title(&m.Params.ToolCall), m.Params.Options))
	}
}

func (d *acpDecoder) answered(request acpRequest, m *acpWire, emit func(fleet.Item)) {
	switch request.method {
	case sdk.AgentMethodSessionPrompt:
		d.prompts--
		if m.Error != nil && request.note > 0 && d.prompts > 0 {
			d.notes.rejected, d.notes.why = request.note, m.Error.Message
			return
		}
		d.failure = cmp.Or(d.failure, m.Error)
		if d.prompts == 0 || m.Error != nil {
			d.endTurn(m, emit)
		}
		return
	case acp.MethodSteer:
		d.steered(m)
		return
	case sdk.AgentMethodInitialize, sdk.AgentMethodSessionNew, sdk.AgentMethodSessionLoad, sdk.AgentMethodSessionResume,
		sdk.AgentMethodSessionSetConfigOption, acp.MethodSetModel:
	default: // The client goes on whatever the answer.
		return
	}
	if m.Error != nil {
		emit(m.Error.result(request.method))
		return
	}
	var answer struct {
		acp.Greeting
		acp.Settings
	}
	unmarshal(m.Result, &answer)
	d.resumable = d.resumable || answer.Resumes()
	d.noteModel(cmp.Or(request.model, answer.Model()))
	if id := cmp.Or(string(answer.ID), request.session); id != "" && d.resumable {
		emit(fleet.Item{Kind: fleet.ItemSession, ID: id})
	}
}

// Some agents put their provider around a model's name, as in `$runtime|openai|qwen3(openai)`, or its effort after it.
var acpModel = text.Pattern(`([^|(\[]*)(\(.*\)|\[.*\])?$`)

func (d *acpDecoder) noteModel(name string) {
	name = acpModel().FindStringSubmatch(name)[1]
	if name != "" && name != "default" {
		d.model = name
	}
}

func (d *acpDecoder) update(u *acpUpdate, emit func(fleet.Item)) {
	d.noteModel(u.Meta.Model)
	switch u.Kind {
	case "agent_message_chunk":
		d.chunk(fleet.ItemMessage, u, emit)
		d.meter.response(u.Meta.Usage, emit)
	case "agent_thought_chunk":
		d.chunk(fleet.ItemThought, u, emit)
	case "tool_call", "tool_call_update":
		d.call(u, false, emit)
	case "plan":
		var steps []string
		for _, entry := range u.Entries {
			steps = append(steps, entry.Status+": "+entry.Content)
		}
		d.flush(emit)
		emit(fleet.Item{Kind: fleet.ItemThought, Text: strings.Join(steps, "\n")})
	case "usage_update":
		d.meter.context(u.acpContext, emit)
		u.Meta.Quota.emitWindows(emit)
	case "config_option_update":
		d.noteModel(acp.Settings{Options: u.Options}.Model())
	case "compaction_summary_chunk":
		emit(fleet.Item{Kind: fleet.ItemStreaming})
	}
}

func (d *acpDecoder) call(u *acpUpdate, permitted bool, emit func(fleet.Item)) {
	if !d.calls.has(u.CallID) {
		if u.Kind == "tool_call_update" { // It is late news of a call that has ended.
			return
		}
		d.flush(emit)
		d.meter.modelHeard(emit)
	}
	d.owesReply = true
	ended := d.calls.follow(u, permitted, func(item fleet.Item) {
		item.Model = d.model
		emit(item)
	})
	if ended && len(d.calls) == 0 {
		d.meter.nextResponse()
		d.notes.release(emit)
	}
}

// endTurn judges the answer to a prompt.
func (d *acpDecoder) endTurn(m *acpWire, emit func(fleet.Item)) {
	var answer struct {
		StopReason string     `json:"stopReason"`
		Usage      *acpTokens `json:"usage"`
	}
	unmarshal(m.Result, &answer)
	result := d.verdict(d.failure, answer.StopReason, answer.Usage != nil)
	if result.Failed && strings.Contains(result.Text, d.words.last()) { // The agent has passed its error off as the model's words.
		d.words = acpWords{}
	}
	d.flush(emit)
	d.meter.settle(answer.Usage, emit)
	if d.cancelled { // Some agents call a cancelled turn finished.
		return
	}
	if !result.Failed {
		d.notes.release(emit)
	}
	emit(result)
}

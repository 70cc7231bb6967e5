package openai

import (
	"encoding/json"

	api "github.com/sashabaranov/go-openai"

	"github.com/midwatch/midwatch/agent"
	"github.com/midwatch/midwatch/agent/internal/wire"
)

// request is the body of POST /chat/completions.
type request struct {
	api.ChatCompletionRequest
	Messages []message `json:"messages"`
}

// message replaces the library's, which cannot hold a call's extra content, and would leave out the
// content of an empty result, which servers require.
type message struct {
	Role       string     `json:"role"`
	Content    *string    `json:"content,omitempty"`
	Reasoning  string     `json:"reasoning_content,omitempty"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	api.ToolCall
	Extra json.RawMessage `json:"extra_content,omitempty"`
}

// native is what some servers add to a response with calls, and want back.
type native struct {
	Reasoning string                  `json:"reasoning_content,omitempty"`
	Extras    map[int]json.RawMessage `json:"extra_content,omitempty"` // by the call's position
}

func newRequest(model string, r agent.Request) request {
	var body request
	body.Model = model
	body.Stream = true
	body.StreamOptions = &api.StreamOptions{IncludeUsage: true}
	for _, t := range r.Tools {
		function := &api.FunctionDefinition{Name: t.Name, Description: t.Description, Parameters: t.Schema}
		body.Tools = append(body.Tools, api.Tool{Type: api.ToolTypeFunction, Function: function})
	}
	if r.System != "" {
		body.Messages = append(body.Messages, message{Role: api.ChatMessageRoleSystem, Content: &r.System})
	}
	for _, m := range r.Messages {
		switch {
		case m.Role == agent.FromUser:
			body.Messages = append(body.Messages, message{Role: api.ChatMessageRoleUser, Content: &m.Text})
		case m.Role == agent.FromTool:
			body.Messages = append(body.Messages, fromTool(m))
		case m.Text != "" || len(m.Calls) > 0:
			body.Messages = append(body.Messages, fromModel(m))
		}
	}
	return body
}

func fromTool(m agent.Message) message {
	content := m.Text
	if m.Failed { // The protocol has no field for a failure.
		content = "Error: " + content
	}
	return message{Role: api.ChatMessageRoleTool, Content: &content, ToolCallID: m.CallID}
}

func fromModel(m agent.Message) message {
	var kept native
	_ = json.Unmarshal(m.Native, &kept) // Most messages have nothing native.
	sent := message{Role: api.ChatMessageRoleAssistant, Reasoning: kept.Reasoning}
	if m.Text != "" {
		sent.Content = &m.Text
	}
	for i, call := range m.Calls {
		function := api.FunctionCall{Name: call.Name, Arguments: string(wire.Input(call))}
		sent.ToolCalls = append(sent.ToolCalls, toolCall{
			ToolCall: api.ToolCall{ID: call.ID, Type: api.ToolTypeFunction, Function: function},
			Extra:    kept.Extras[i],
		})
	}
	return sent
}

// Package anthropic reaches Claude through the official SDK and the streaming
// Messages API. Importing it makes the provider "anthropic" known to package agent.
package anthropic

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/midwatch/midwatch/agent"
	"github.com/midwatch/midwatch/agent/internal/wire"
)

func init() { agent.Register("anthropic", New) }

const (
	defaultURL   = "https://api.anthropic.com"
	defaultModel = sdk.ModelClaudeSonnet5_6
	maxTokens    = 32_000 // of one response
)

// New returns a client, by default of a current Claude Sonnet. It reads neither
// the environment nor the SDK's stored credentials.
func New(e agent.Endpoint) (agent.Model, error) {
	url := cmp.Or(e.URL, defaultURL)
	if err := wire.CheckURL(url); err != nil {
		return nil, err
	}
	options := []option.RequestOption{option.WithBaseURL(url), option.WithHTTPClient(wire.Client()), option.WithMaxRetries(0)}
	if e.Key != "" {
		options = append(options, option.WithAPIKey(e.Key))
	}
	return &model{cmp.Or(e.Model, defaultModel), sdk.NewMessageService(options...)}, nil
}

type model struct {
	name     string
	messages sdk.MessageService
}

func (m *model) Respond(ctx context.Context, r agent.Request, stream func(string)) (agent.Message, error) {
	events := m.messages.NewStreaming(ctx, m.params(r))
	defer events.Close() //nolint:errcheck // It was only read.
	var response sdk.Message
	for events.Next() {
		event := events.Current()
		if err := response.Accumulate(event); err != nil {
			return agent.Message{}, wire.Broken(ctx, err)
		}
		switch event.Type {
		case "content_block_delta":
			stream(event.Delta.Text)
		case "message_stop":
			return decode(response)
		}
	}
	if refusal, ok := errors.AsType[*sdk.Error](events.Err()); ok {
		return agent.Message{}, explain(refusal)
	}
	return agent.Message{}, wire.Broken(ctx, events.Err())
}

func (m *model) params(r agent.Request) sdk.MessageNewParams {
	p := sdk.MessageNewParams{Model: m.name, MaxTokens: maxTokens, Messages: encode(r.Messages), CacheControl: sdk.NewCacheControlEphemeralParam()}
	if r.System != "" {
		p.System = []sdk.TextBlockParam{{Text: r.System}}
	}
	for _, t := range r.Tools {
		p.Tools = append(p.Tools, sdk.ToolUnionParam{OfTool: &sdk.ToolParam{
			Name: t.Name, Description: sdk.String(t.Description), InputSchema: param.Override[sdk.ToolInputSchemaParam](t.Schema),
			EagerInputStreaming: sdk.Bool(true), // Or a model that writes a long file looks silent.
		}})
	}
	return p
}

// native is the content of a response that has reasoning, which must go back as it came.
type native struct {
	Blocks []json.RawMessage `json:"anthropic"`
}

// encode joins the results of one response's calls, and any input after them, into one message.
func encode(messages []agent.Message) (encoded []sdk.MessageParam) {
	var user []sdk.ContentBlockParamUnion
	flush := func() {
		if len(user) > 0 {
			encoded, user = append(encoded, sdk.NewUserMessage(user...)), nil
		}
	}
	for _, m := range messages {
		switch m.Role {
		case agent.FromUser:
			user = append(user, sdk.NewTextBlock(m.Text))
		case agent.FromTool:
			user = append(user, sdk.NewToolResultBlock(m.CallID, m.Text, m.Failed))
		case agent.FromModel:
			if content := blocks(m); len(content) > 0 { // The API refuses an empty message.
				flush()
				encoded = append(encoded, sdk.NewAssistantMessage(content...))
			}
		}
	}
	flush()
	return encoded
}

func blocks(m agent.Message) (content []sdk.ContentBlockParamUnion) {
	var kept native
	if json.Unmarshal(m.Native, &kept) == nil && len(kept.Blocks) > 0 {
		for _, block := range kept.Blocks {
			content = append(content, param.Override[sdk.ContentBlockParamUnion](block))
		}
		return content
	}
	if strings.TrimSpace(m.Text) != "" {
		content = append(content, sdk.NewTextBlock(m.Text))
	}
	for _, call := range m.Calls {
		content = append(content, sdk.NewToolUseBlock(call.ID, wire.Input(call), call.Name))
	}
	return content
}

func decode(response sdk.Message) (m agent.Message, err error) {
	switch response.StopReason {
	case sdk.StopReasonRefusal:
		return m, errors.New("the model declined to answer")
	case sdk.StopReasonMaxTokens, sdk.StopReasonModelContextWindowExceeded:
		m.Cut = true
	}
	u := response.Usage
	m.Role, m.Usage = agent.FromModel, agent.Usage{Input: u.InputTokens + u.CacheCreationInputTokens + u.CacheReadInputTokens, Output: u.OutputTokens}

	var kept native
	reasoned := false
	for _, block := range response.Content {
		switch block.Type {
		case "text":
			if m.Text += block.Text; strings.TrimSpace(block.Text) == "" {
				continue
			}
		case "tool_use":
			m.Calls = append(m.Calls, agent.Call{ID: block.ID, Name: block.Name, Input: string(block.Input)})
		case "thinking":
			if block.Signature == "" { // It was cut off, and would be refused.
				continue
			}
			reasoned = true
		case "redacted_thinking":
			reasoned = true
		}
		kept.Blocks = append(kept.Blocks, json.RawMessage(block.RawJSON()))
	}
	if reasoned && (m.Text != "" || len(m.Calls) > 0) {
		m.Native, err = json.Marshal(kept)
	}
	return m, err
}

func explain(e *sdk.Error) error {
	status := e.StatusCode
	if status < http.StatusBadRequest { // It came in the stream, after the status.
		switch e.Type() {
		case sdk.ErrorTypeRateLimitError:
			status = http.StatusTooManyRequests
		case sdk.ErrorTypeInvalidRequestError:
			status = http.StatusBadRequest
		default:
			status = http.StatusServiceUnavailable
		}
	}
	var header http.Header
	if e.Response != nil {
		header = e.Response.Header
	}
	return wire.Refusal(status, header, cmp.Or(e.Message, e.RawJSON()))
}

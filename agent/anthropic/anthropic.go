// Package anthropic reaches Claude through the official SDK and the streaming
// Messages API. Importing it makes the provider "anthropic" known to package agent.
package anthropic

import (
	"cmp"
	"context"
	"errors"
	"net/http"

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
	messages, prefix := encode(r)
	events := m.messages.NewStreaming(ctx, m.params(r, messages))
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
			return decode(response, prefix)
		}
	}
	if refusal, ok := errors.AsType[*sdk.Error](events.Err()); ok {
		return agent.Message{}, explain(refusal)
	}
	return agent.Message{}, wire.Broken(ctx, events.Err())
}

func (m *model) params(r agent.Request, messages []sdk.MessageParam) sdk.MessageNewParams {
	p := sdk.MessageNewParams{Model: m.name, MaxTokens: maxTokens, Messages: messages, CacheControl: sdk.NewCacheControlEphemeralParam()}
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

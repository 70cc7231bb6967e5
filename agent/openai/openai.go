// Package openai reaches any server that streams OpenAI's chat completions, local
// ones included, through the official SDK. Importing it makes the provider
// "openai" known to package agent.
package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/midwatch/midwatch/agent"
	"github.com/midwatch/midwatch/agent/internal/wire"
)

func init() { agent.Register("openai", New) }

const defaultURL = "https://api.openai.com/v1"

// New returns a client. The endpoint must name a model, and its URL is all that
// comes before /chat/completions. It does not read the environment.
func New(e agent.Endpoint) (agent.Model, error) {
	if e.Model == "" {
		return nil, errors.New("the provider openai has no default model; name one")
	}
	url := cmp.Or(e.URL, defaultURL)
	if err := wire.CheckURL(url); err != nil {
		return nil, err
	}
	options := []option.RequestOption{option.WithBaseURL(url), option.WithHTTPClient(wire.Client()), option.WithMaxRetries(0)}
	if e.Key != "" {
		options = append(options, option.WithAPIKey(e.Key))
	}
	return &model{e.Model, sdk.NewChatCompletionService(options...)}, nil
}

type model struct {
	name string
	chat sdk.ChatCompletionService
}

func (m *model) Respond(ctx context.Context, r agent.Request, stream func(string)) (agent.Message, error) {
	params, err := m.params(r)
	if err != nil {
		return agent.Message{}, err
	}
	var reply *http.Response
	chunks := m.chat.NewStreaming(ctx, params, option.WithResponseInto(&reply))
	defer chunks.Close() //nolint:errcheck // It was only read.
	var whole response
	for chunks.Next() {
		whole.add(chunks.Current(), stream)
	}
	failure, inStream := errors.AsType[*ssestream.StreamError](chunks.Err())
	switch {
	case inStream:
		return agent.Message{}, explain(0, nil, failure.Event.Data)
	case reply != nil && reply.StatusCode >= http.StatusBadRequest:
		body, _ := io.ReadAll(reply.Body) // The SDK has read it, and left a copy.
		return agent.Message{}, explain(reply.StatusCode, reply.Header, body)
	case chunks.Err() != nil || whole.finish == "":
		return agent.Message{}, wire.Broken(ctx, chunks.Err())
	}
	return whole.message()
}

func (m *model) params(r agent.Request) (sdk.ChatCompletionNewParams, error) {
	p := sdk.ChatCompletionNewParams{Model: m.name, StreamOptions: sdk.ChatCompletionStreamOptionsParam{IncludeUsage: sdk.Bool(true)}}
	if r.System != "" {
		p.Messages = append(p.Messages, sdk.SystemMessage(r.System))
	}
	for _, message := range r.Messages {
		switch {
		case message.Role == agent.FromUser:
			p.Messages = append(p.Messages, sdk.UserMessage(message.Text))
		case message.Role == agent.FromTool && message.Failed: // The protocol has no field for that.
			p.Messages = append(p.Messages, sdk.ToolMessage("Error: "+message.Text, message.CallID))
		case message.Role == agent.FromTool:
			p.Messages = append(p.Messages, sdk.ToolMessage(message.Text, message.CallID))
		case message.Text != "" || len(message.Calls) > 0:
			p.Messages = append(p.Messages, sdk.ChatCompletionMessageParamUnion{OfAssistant: assistant(message)})
		}
	}
	for _, t := range r.Tools {
		function := sdk.FunctionDefinitionParam{Name: t.Name, Description: sdk.String(t.Description)}
		if err := json.Unmarshal(t.Schema, &function.Parameters); err != nil {
			return p, err
		}
		p.Tools = append(p.Tools, sdk.ChatCompletionFunctionTool(function))
	}
	return p, nil
}

func assistant(m agent.Message) *sdk.ChatCompletionAssistantMessageParam {
	var kept native
	_ = json.Unmarshal(m.Native, &kept) // Most have none.
	p := &sdk.ChatCompletionAssistantMessageParam{}
	if m.Text != "" {
		p.Content.OfString = sdk.String(m.Text)
	}
	if kept.Reasoning != "" {
		p.SetExtraFields(map[string]any{"reasoning_content": kept.Reasoning})
	}
	for i, call := range m.Calls {
		function := &sdk.ChatCompletionMessageFunctionToolCallParam{ID: call.ID}
		function.Function.Name, function.Function.Arguments = call.Name, string(wire.Input(call))
		if extra := kept.Extras[i]; extra != nil {
			function.SetExtraFields(map[string]any{"extra_content": extra})
		}
		p.ToolCalls = append(p.ToolCalls, sdk.ChatCompletionMessageToolCallUnionParam{OfFunction: function})
	}
	return p
}

// explain reads an error's body, which compatible servers shape as they please.
// One that came in the stream has no status but its own code.
func explain(status int, header http.Header, body []byte) error {
	var shaped struct {
		Error struct {
			Message string          `json:"message"`
			Code    json.RawMessage `json:"code"`
		} `json:"error"`
	}
	_ = json.Unmarshal(body, &shaped) // Then the body itself is the message.
	message := cmp.Or(shaped.Error.Message, string(body))
	var number int
	if code := shaped.Error.Code; json.Unmarshal(code, &number) != nil && len(code) > 0 {
		message += " (" + strings.Trim(string(code), `"`) + ")"
	}
	return wire.Refusal(cmp.Or(status, number, http.StatusServiceUnavailable), header, message)
}

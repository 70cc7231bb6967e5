// Package anthropic reaches Claude through the streaming Messages API. Importing it makes the provider
// "anthropic" known to package agent.
package anthropic

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/midwatch/midwatch/agent"
	"github.com/midwatch/midwatch/agent/internal/wire"
)

func init() { agent.Register("anthropic", New) }

const (
	defaultURL   = "https://api.anthropic.com"
	defaultModel = "claude-sonnet-5-6"
	apiVersion   = "2026-10-21"
	maxTokens    = 32_000 // of one response

	// The API sends pings while the model thinks, so a stream that is silent for this long is dead.
	longestSilence = 5 * time.Minute
)

// New returns a client, by default of a current Claude Sonnet. It reads neither the environment nor any
// stored credentials.
func New(e agent.Endpoint) (agent.Model, error) {
	protocol := wire.Protocol{
		Path:    "v1/messages",
		Header:  http.Header{"Anthropic-Version": {apiVersion}},
		Silence: longestSilence,
		Explain: explain,
	}
	client, err := wire.NewClient(protocol, cmp.Or(e.URL, defaultURL), e.Key)
	if err != nil {
		return nil, err
	}
	return &model{name: cmp.Or(e.Model, defaultModel), client: client}, nil
}

type model struct {
	name   string
	client *wire.Client
}

func (m *model) Respond(ctx context.Context, r agent.Request, stream func(string)) (agent.Message, error) {
	body, prefix := newRequest(m.name, r)
	var whole response
	for sent, err := range m.client.Stream(ctx, body) {
		if err != nil {
			return agent.Message{}, err
		}
		switch sent.Name {
		case "", "ping":
			continue
		case "error":
			return agent.Message{}, explain(0, sent.Header, sent.Data)
		}
		var e event
		if err := sent.Decode(&e); err != nil {
			return agent.Message{}, wire.Broken(ctx, err)
		}
		if err := whole.add(e); err != nil {
			return agent.Message{}, wire.Broken(ctx, err)
		}
		switch e.Type {
		case "content_block_delta":
			stream(e.Delta.Text)
		case "message_stop":
			return whole.message(prefix)
		}
	}
	return agent.Message{}, wire.Broken(ctx, nil)
}

// explain reads an error's body. An error that came in the stream has no status, so its type stands in.
func explain(status int, header http.Header, body []byte) error {
	var shaped struct {
		Error struct {
			Type    string `json:"type"`
			Message string `json:"message"`
		} `json:"error"`
	}
	_ = json.Unmarshal(body, &shaped) // On failure the body itself is the message.
	if status == 0 {
		switch shaped.Error.Type {
		case "rate_limit_error":
			status = http.StatusTooManyRequests
		case "invalid_request_error":
			status = http.StatusBadRequest
		default:
			status = http.StatusServiceUnavailable
		}
	}
	return wire.Refusal(status, header, cmp.Or(shaped.Error.Message, string(body)))
}

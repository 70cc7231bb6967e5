// Package openai reaches any server that streams OpenAI's chat completions, local ones included.
// Importing it makes the provider "openai" known to package agent.
//
// The protocol's types come from go-openai. Its client is not used: that drops Retry-After and the fields
// that compatible servers want back, and loses an error that follows a comment in the stream.
package openai

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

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
	// Silence has no limit, since a local server may send nothing while it reads a long prompt.
	protocol := wire.Protocol{Path: "chat/completions", Explain: explain}
	client, err := wire.NewClient(protocol, cmp.Or(e.URL, defaultURL), e.Key)
	if err != nil {
		return nil, err
	}
	return &model{name: e.Model, client: client}, nil
}

type model struct {
	name   string
	client *wire.Client
}

func (m *model) Respond(ctx context.Context, r agent.Request, stream func(string)) (agent.Message, error) {
	var whole response
	for event, err := range m.client.Stream(ctx, newRequest(m.name, r)) {
		if err != nil {
			return agent.Message{}, err
		}
		if bytes.HasPrefix(event.Data, []byte("[DONE]")) {
			break
		}
		var c chunk
		if err := event.Decode(&c); err != nil {
			return agent.Message{}, wire.Broken(ctx, err)
		}
		if c.Error != nil {
			return agent.Message{}, explain(0, nil, event.Data)
		}
		whole.add(c, stream)
	}
	if whole.finish == "" {
		return agent.Message{}, wire.Broken(ctx, nil)
	}
	return whole.message()
}

// explain reads an error's body, which compatible servers shape as they please.
// An error that came in the stream has no status but its own code.
func explain(status int, header http.Header, body []byte) error {
	var shaped struct {
		Error struct {
			Message string          `json:"message"`
			Code    json.RawMessage `json:"code"`
		} `json:"error"`
	}
	_ = json.Unmarshal(body, &shaped) // On failure the body itself is the message.
	message := cmp.Or(shaped.Error.Message, string(body))
	var number int
	if code := shaped.Error.Code; json.Unmarshal(code, &number) != nil && len(code) > 0 {
		message += " (" + strings.Trim(string(code), `"`) + ")"
	}
	return wire.Refusal(cmp.Or(status, number, http.StatusServiceUnavailable), header, message)
}

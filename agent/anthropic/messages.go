package anthropic

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/midwatch/midwatch/agent"
	"github.com/midwatch/midwatch/agent/internal/wire"
)

// native is the content of a response that has reasoning, which must go back as it
// came. The API refuses it if anything before it has changed, such as the system
// prompt of a reopened session, so then it is left out.
type native struct {
	Blocks []json.RawMessage `json:"anthropic"`
	Prefix string            `json:"prefix"` // a digest of the request that it answered
}

// encode joins the results of one response's calls, and any input after them, into
// one message. It also returns a digest of all that the request sends.
func encode(r agent.Request) (encoded []sdk.MessageParam, prefix string) {
	sent := sha256.New()
	fmt.Fprintf(sent, "%q %q", r.System, r.Tools)
	digest := func() string { return hex.EncodeToString(sent.Sum(nil)) }

	var user []sdk.ContentBlockParamUnion
	flush := func() {
		if len(user) > 0 {
			encoded, user = append(encoded, sdk.NewUserMessage(user...)), nil
		}
	}
	for _, m := range r.Messages {
		var kept native
		if json.Unmarshal(m.Native, &kept) != nil || kept.Prefix != digest() {
			kept.Blocks = nil
		}
		fmt.Fprintf(sent, "%q %q %q %d", m.Role, m.Text, m.Calls, len(kept.Blocks))
		switch m.Role {
		case agent.FromUser:
			user = append(user, sdk.NewTextBlock(m.Text))
		case agent.FromTool:
			user = append(user, sdk.NewToolResultBlock(m.CallID, m.Text, m.Failed))
		case agent.FromModel:
			if content := blocks(m, kept); len(content) > 0 { // The API refuses an empty message.
				flush()
				encoded = append(encoded, sdk.NewAssistantMessage(content...))
			}
		}
	}
	flush()
	return encoded, digest()
}

func blocks(m agent.Message, kept native) (content []sdk.ContentBlockParamUnion) {
	if len(kept.Blocks) > 0 {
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

func decode(response sdk.Message, prefix string) (m agent.Message, err error) {
	switch response.StopReason {
	case sdk.StopReasonRefusal:
		return m, errors.New("the model declined to answer")
	case sdk.StopReasonMaxTokens, sdk.StopReasonModelContextWindowExceeded:
		m.Cut = true
	}
	u := response.Usage
	m.Role, m.Usage = agent.FromModel, agent.Usage{Input: u.InputTokens + u.CacheCreationInputTokens + u.CacheReadInputTokens, Output: u.OutputTokens}

	kept, reasoned := native{Prefix: prefix}, false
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

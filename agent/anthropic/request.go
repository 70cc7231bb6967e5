package anthropic

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/agent"
	"github.com/midwatch/midwatch/agent/internal/wire"
)

// request is the body of POST /v1/messages.
type request struct {
	Model     string      `json:"model"`
	MaxTokens int         `json:"max_tokens"`
	Stream    bool        `json:"stream"`
	System    []textBlock `json:"system,omitempty"`
	Tools     []tool      `json:"tools,omitempty"`
	Messages  []message   `json:"messages"`
	// At the top level, the mark has the API cache all of the conversation so far.
	CacheControl cacheControl `json:"cache_control"`
}

type cacheControl struct {
	Type string `json:"type"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	// Without eager streaming, a model that writes a long file looks silent.
	EagerInputStreaming bool `json:"eager_input_streaming"`
}

type message struct {
	Role    string  `json:"role"`
	Content []block `json:"content"`
}

// block is a part of a message's content.
type block interface{ isBlock() }

type textBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type toolUseBlock struct {
	Type  string          `json:"type"`
	ID    string          `json:"id"`
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`
}

type toolResultBlock struct {
	Type      string      `json:"type"`
	ToolUseID string      `json:"tool_use_id"`
	Content   []textBlock `json:"content"`
	IsError   bool        `json:"is_error,omitempty"`
}

// keptBlock is a block of an earlier response, with every field that the API gave it.
type keptBlock map[string]json.RawMessage

func (textBlock) isBlock()       {}
func (toolUseBlock) isBlock()    {}
func (toolResultBlock) isBlock() {}
func (keptBlock) isBlock()       {}

func newText(text string) textBlock { return textBlock{Type: "text", Text: text} }

// native is the content of a response that has reasoning, which must go back as it came. The API refuses
// reasoning if anything before it has changed, such as the system prompt of a reopened session, so then
// the reasoning is left out.
type native struct {
	Blocks []keptBlock `json:"anthropic"`
	Prefix string      `json:"prefix"` // a digest of the request that the response answered
}

// newRequest also returns a digest of all that the request sends.
func newRequest(model string, r agent.Request) (body request, digest string) {
	body = request{Model: model, MaxTokens: maxTokens, Stream: true, CacheControl: cacheControl{Type: "ephemeral"}}
	if r.System != "" {
		body.System = []textBlock{newText(r.System)}
	}
	for _, t := range r.Tools {
		body.Tools = append(body.Tools, tool{Name: t.Name, Description: t.Description, InputSchema: t.Schema, EagerInputStreaming: true})
	}

	// Stored sessions hold these digests, so what is hashed never changes.
	sent := sha256.New()
	fmt.Fprintf(sent, "%q %q", r.System, r.Tools)
	for _, m := range r.Messages {
		var kept native
		if json.Unmarshal(m.Native, &kept) != nil || kept.Prefix != hex.EncodeToString(sent.Sum(nil)) {
			kept.Blocks = nil
		}
		fmt.Fprintf(sent, "%q %q %q %d", m.Role, m.Text, m.Calls, len(kept.Blocks))
		switch m.Role {
		case agent.FromUser:
			body.addFromUser(newText(m.Text))
		case agent.FromTool:
			result := []textBlock{newText(m.Text)}
			body.addFromUser(toolResultBlock{Type: "tool_result", ToolUseID: m.CallID, Content: result, IsError: m.Failed})
		case agent.FromModel:
			if content := modelContent(m, kept); len(content) > 0 { // The API refuses an empty message.
				body.Messages = append(body.Messages, message{Role: "assistant", Content: content})
			}
		}
	}
	return body, hex.EncodeToString(sent.Sum(nil))
}

// addFromUser joins the results of one response's calls, and any input after them, into one message.
func (r *request) addFromUser(b block) {
	if len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role != "user" {
		r.Messages = append(r.Messages, message{Role: "user"})
	}
	last := &r.Messages[len(r.Messages)-1]
	last.Content = append(last.Content, b)
}

func modelContent(m agent.Message, kept native) (content []block) {
	if len(kept.Blocks) > 0 {
		for _, b := range kept.Blocks {
			content = append(content, b)
		}
		return content
	}
	if strings.TrimSpace(m.Text) != "" {
		content = append(content, newText(m.Text))
	}
	for _, call := range m.Calls {
		content = append(content, toolUseBlock{Type: "tool_use", ID: call.ID, Name: call.Name, Input: wire.Input(call)})
	}
	return content
}

package openai

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	sdk "github.com/openai/openai-go/v3"

	"github.com/midwatch/midwatch/agent"
)

// native is what some servers add to a response with calls, and want back.
type native struct {
	Reasoning string                  `json:"reasoning_content,omitempty"`
	Extras    map[int]json.RawMessage `json:"extra_content,omitempty"` // by the call's position
}

// response puts chunks together. The SDK's accumulator trusts the index of a
// call, which some servers leave out or give as 0 for all.
type response struct {
	text, reasoning strings.Builder
	calls           []*call
	usage           agent.Usage
	finish          string
}

type call struct {
	index           int64
	id, name, extra string
	input           strings.Builder
}

func (r *response) add(chunk sdk.ChatCompletionChunk, stream func(string)) {
	if u := chunk.Usage; u.PromptTokens+u.CompletionTokens > 0 {
		r.usage = agent.Usage{Input: u.PromptTokens, Output: u.CompletionTokens}
	}
	if len(chunk.Choices) == 0 {
		return
	}
	r.finish = cmp.Or(chunk.Choices[0].FinishReason, r.finish)
	delta := chunk.Choices[0].Delta
	extension := func(name string) (value string) {
		_ = json.Unmarshal([]byte(delta.JSON.ExtraFields[name].Raw()), &value) // Most have none.
		return value
	}
	text, reasoning := delta.Content+delta.Refusal, extension("reasoning_content")
	r.text.WriteString(text)
	r.reasoning.WriteString(reasoning)
	for _, piece := range delta.ToolCalls {
		c := r.callOf(piece)
		c.id, c.name = cmp.Or(c.id, piece.ID), cmp.Or(c.name, piece.Function.Name)
		c.extra = cmp.Or(c.extra, piece.JSON.ExtraFields["extra_content"].Raw())
		c.input.WriteString(piece.Function.Arguments)
	}
	// An empty chunk is a keep-alive, and no progress.
	if text != "" || reasoning != "" || len(delta.ToolCalls) > 0 || extension("reasoning") != "" {
		stream(text)
	}
}

// callOf returns the call that a piece continues, or a new one if it has another
// id, or names a tool when that call is whole.
func (r *response) callOf(piece sdk.ChatCompletionChunkChoiceDeltaToolCall) *call {
	for _, c := range slices.Backward(r.calls) {
		if c.index != piece.Index {
			continue
		}
		another := piece.Function.Name != "" && (piece.ID != "" && c.id != "" && piece.ID != c.id ||
			piece.ID == "" && piece.Function.Arguments != "" && json.Valid([]byte(c.input.String())))
		if !another {
			return c
		}
		break
	}
	r.calls = append(r.calls, &call{index: piece.Index})
	return r.calls[len(r.calls)-1]
}

func (r *response) message() (m agent.Message, err error) {
	if r.finish == "content_filter" {
		return m, errors.New("the provider's content filter stopped the response")
	}
	m = agent.Message{Role: agent.FromModel, Text: r.text.String(), Usage: r.usage, Cut: r.finish == "length"}
	kept := native{Reasoning: r.reasoning.String(), Extras: map[int]json.RawMessage{}}
	for i, c := range r.calls {
		m.Calls = append(m.Calls, agent.Call{ID: c.id, Name: c.name, Input: c.input.String()})
		if c.extra != "" {
			kept.Extras[i] = json.RawMessage(c.extra)
		}
	}
	if len(m.Calls) > 0 && (kept.Reasoning != "" || len(kept.Extras) > 0) {
		m.Native, err = json.Marshal(kept)
	}
	return m, err
}

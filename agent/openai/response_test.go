package openai

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/midwatch/midwatch/agent"
)

func TestChunksAsCompatibleServersWriteThem(t *testing.T) {
	var r response
	var streamed []string
	for _, event := range []string{
		`{"choices":[{"delta":{"content":null}}]}`,
		`{"choices":[{"delta":{"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm"}]}]}}]}`,
		`{"choices":[{"delta":{"content":[{"type":"text","text":"Hel"}]}}]}`,
		`{"choices":[{"delta":{"content":"lo"}}],"usage":{"prompt_tokens":12.0,"completion_tokens":"3"}}`,
	} {
		var c chunk
		if err := json.Unmarshal([]byte(event), &c); err != nil {
			t.Fatal(err)
		}
		r.add(c, func(text string) { streamed = append(streamed, text) })
	}
	if want := []string{"", "Hel", "lo"}; !slices.Equal(streamed, want) {
		t.Errorf("streamed %q, want %q: thinking is progress, and no text", streamed, want)
	}
	if m, err := r.message(); err != nil || m.Text != "Hello" || m.Usage != (agent.Usage{Input: 12, Output: 3}) {
		t.Errorf("got %+v, %v", m, err)
	}
}

//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// turn is one reply of the scripted model: a shell command, words, or a stall.
type turn struct {
	shell, say string
	stall      bool
}

// model plays a script, a turn for each request, in the protocols of Anthropic
// and OpenAI. Each reply reports 1,000 input and 50 output tokens.
type model struct {
	*httptest.Server
	script []turn

	mu       sync.Mutex
	requests []string
}

func newModel(t testing.TB, script ...turn) *model {
	m := &model{script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", m.serve(anthropic))
	mux.HandleFunc("POST /v1/responses", m.serve(openAI))
	m.Server = httptest.NewServer(mux)
	t.Cleanup(func() {
		m.CloseClientConnections()
		m.Close()
	})
	return m
}

// request returns the body of the nth request, from 1.
func (m *model) request(n int) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n > len(m.requests) {
		return ""
	}
	return m.requests[n-1]
}

// serve sends the frames that a protocol gives for the next turn. For a stall
// it sends the first and then nothing.
func (m *model) serve(protocol func(n int, t turn) []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m.mu.Lock()
		m.requests = append(m.requests, string(body))
		n := len(m.requests)
		m.mu.Unlock()
		if n > len(m.script) {
			http.Error(w, "the script has ended", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, frame := range protocol(n, m.script[n-1]) {
			kind, _, _ := strings.Cut(strings.TrimPrefix(frame, `{"type":"`), `"`)
			fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, frame)
			_ = http.NewResponseController(w).Flush()
			if m.script[n-1].stall {
				<-r.Context().Done()
				return
			}
		}
	}
}

func quote(s string) string {
	quoted, _ := json.Marshal(s) // A string always can be.
	return string(quoted)
}

func anthropic(n int, t turn) []string {
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":`+quote(t.say)+`}`, "end_turn"
	if t.shell != "" {
		block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":"Bash","input":{}}`, n)
		delta, stop = `{"type":"input_json_delta","partial_json":`+quote(`{"command":`+quote(t.shell)+`}`)+`}`, "tool_use"
	}
	return []string{
		fmt.Sprintf(`{"type":"message_start","message":{"id":"msg_%d","type":"message","role":"assistant","model":"claude-opus-5-6",`+
			`"content":[],"usage":{"input_tokens":1000,"output_tokens":1}}}`, n),
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":50}}`,
		`{"type":"message_stop"}`,
	}
}

func openAI(n int, t turn) []string {
	item := fmt.Sprintf(`{"type":"message","role":"assistant","id":"m%d","content":[{"type":"output_text","text":%s}]}`, n, quote(t.say))
	if t.shell != "" {
		code := "text(await tools.exec_command({cmd:" + quote(t.shell) + ",yield_time_ms:30000}))"
		item = fmt.Sprintf(`{"type":"custom_tool_call","call_id":"c%d","name":"exec","input":%s}`, n, quote(code))
	}
	return []string{
		fmt.Sprintf(`{"type":"response.created","response":{"id":"r%d"}}`, n),
		`{"type":"response.output_item.done","item":` + item + `}`,
		fmt.Sprintf(`{"type":"response.completed","response":{"id":"r%d","usage":{"input_tokens":1000,"output_tokens":50,"total_tokens":1050}}}`, n),
	}
}

//go:build linux

package rig

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// Quote returns a string as JSON.
func Quote(s string) string {
	quoted, _ := json.Marshal(s) // A string always can be.
	return string(quoted)
}

func anthropic(n int, t Turn, request string) []string {
	block := `{"type":"text","text":""}`
	delta := `{"type":"text_delta","text":` + Quote(t.Say) + `}`
	stop := "end_turn"
	if t.Shell != "" {
		tool := "Bash"
		if strings.Contains(request, `"name":"bash"`) { // opencode's
			tool = "bash"
		}
		block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":%q,"input":{}}`, n, tool)
		input := `"description":"Run it","command":` + Quote(t.Shell)
		if t.Background {
			input += `,"run_in_background":true`
		}
		delta = `{"type":"input_json_delta","partial_json":` + Quote("{"+input+"}") + `}`
		stop = "tool_use"
	}
	if t.Tool != "" {
		prefix := "mcp__midwatch__"
		if strings.Contains(request, `"name":"bash"`) {
			prefix = "midwatch_"
		}
		block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":%q,"input":{}}`, n, prefix+t.Tool)
		delta = `{"type":"input_json_delta","partial_json":` + Quote(t.Input) + `}`
		stop = "tool_use"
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

func openAI(n int, t Turn, _ string) []string {
	item := fmt.Sprintf(`{"type":"message","role":"assistant","id":"m%d","content":[{"type":"output_text","text":%s}]}`, n, Quote(t.Say))
	if t.Shell+t.Tool != "" {
		code := "text(await tools.exec_command({cmd:" + Quote(t.Shell) + ",yield_time_ms:30000}))"
		if t.Tool != "" {
			code = "text(await tools.mcp__midwatch__" + t.Tool + "(" + t.Input + "))"
		}
		item = fmt.Sprintf(`{"type":"custom_tool_call","call_id":"c%d","name":"exec","input":%s}`, n, Quote(code))
	}
	if t.Team != "" {
		const call = `{"type":"function_call","call_id":"c%d","namespace":"collaboration","name":%q,"arguments":%s}`
		item = fmt.Sprintf(call, n, t.Team, Quote(t.Input))
	}
	return []string{
		fmt.Sprintf(`{"type":"response.created","response":{"id":"r%d"}}`, n),
		`{"type":"response.output_item.done","item":` + item + `}`,
		fmt.Sprintf(`{"type":"response.completed","response":{"id":"r%d",`+
			`"usage":{"input_tokens":1000,"output_tokens":50,"total_tokens":1050}}}`, n),
	}
}

// offered returns the name by which a request offers the first tool that a pattern matches.
func offered(request, pattern string) string {
	if m := regexp.MustCompile(`"name": ?"(` + pattern + `)"`).FindStringSubmatch(request); m != nil {
		return m[1]
	}
	return "not_offered"
}

func chatCompletions(n int, t Turn, request string) []string {
	delta, stop := `"content":`+Quote(t.Say), "stop"
	if t.Shell+t.Tool != "" {
		tool, input := offered(request, `[Bb]ash|run_shell_command`), `{"description":"Run it","command":`+Quote(t.Shell)+`}`
		if t.Tool != "" {
			tool, input = offered(request, `\w*midwatch[_-]+`+t.Tool), t.Input
		}
		const call = `"tool_calls":[{"index":0,"id":"call_%d","type":"function","function":{"name":%q,"arguments":%s}}]`
		delta, stop = fmt.Sprintf(call, n, tool, Quote(input)), "tool_calls"
	}
	chunk := fmt.Sprintf(`{"id":"chat_%d","object":"chat.completion.chunk","created":1,"choices":`, n)
	return []string{
		chunk + `[{"index":0,"delta":{"role":"assistant",` + delta + `}}]}`,
		chunk + `[{"index":0,"delta":{},"finish_reason":"` + stop + `"}]}`,
		chunk + `[],"usage":{"prompt_tokens":1000,"completion_tokens":50,"total_tokens":1050}}`,
		"[DONE]",
	}
}

func google(_ int, t Turn, request string) []string {
	part := `{"text":` + Quote(t.Say) + `}`
	if t.Shell != "" {
		part = `{"functionCall":{"name":"run_shell_command","args":{"command":` + Quote(t.Shell) + `}}}`
	}
	if t.Tool != "" {
		part = `{"functionCall":{"name":"` + offered(request, `\w*midwatch_`+t.Tool) + `","args":` + t.Input + `}}`
	}
	return []string{`{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}],` +
		`"usageMetadata":{"promptTokenCount":1000,"candidatesTokenCount":50,"totalTokenCount":1050}}`}
}

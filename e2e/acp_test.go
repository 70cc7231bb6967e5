//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// acpWords lets a script speak as an ACP agent. It answers the request $id.
const acpWords = `
result() { echo '{"jsonrpc":"2.0","id":'$id',"result":'"$1"'}'; }
news() { echo '{"jsonrpc":"2.0","method":"session/update","params":{"update":{"sessionUpdate":'"$1"'}}}'; }
say() { news '"agent_message_chunk","content":{"text":"'"$1"'"}'; }
finish() { result '{"stopReason":"end_turn","usage":{"inputTokens":1000,"outputTokens":50}}'; }
`

// acpLoop is an ACP agent that leaves each prompt to the function `work`. It keeps what it is sent in $OUT/sent.N.
const acpLoop = acpWords + `
while read -r line; do
	printf '%s\n' "$line" >> "$OUT/sent.$MIDWATCH_ATTEMPT"
	id=${line#*'"id":'}; id=${id%%,*}
	case $line in
	*'"initialize"'*) result '{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}' ;;
	*'"session/new"'*) result '{"sessionId":"session-1"}' ;;
	*'"session/load"'*) say "Long ago."; result null ;;
	*'"session/prompt"'*) work ;;
	esac
done`

// acpAgent makes a script the work of the agent "mine".
func acpAgent(w *world, work string) { installACPAgent(w, "work() {\n"+work+"\n}"+acpLoop) }

// installACPAgent makes a script the agent "mine".
func installACPAgent(w *world, body string) {
	w.write("acp-agent", "#!/bin/sh"+prelude+body)
	w.env = w.env.With("MIDWATCH_AGENTS_MINE_ADAPTER=acp",
		fmt.Sprintf("MIDWATCH_AGENTS_MINE_COMMAND=[%q]", filepath.Join(w.dir, "acp-agent")))
}

func TestAnACPRunOutlivesItsDaemonHangsAndIsResumed(t *testing.T) {
	w := newWorld(t)
	w.detectRaces()
	acpAgent(w, `case $MIDWATCH_ATTEMPT in
	1) news '"tool_call","toolCallId":"a","status":"in_progress","title":"make"'; tell starts; await go; echo draft > report
	   setsid sleep 600 & tell tool $!
	   news '"tool_call_update","toolCallId":"a","status":"completed"'; trap '' TERM; sleep 600 ;;
	2) say "All done."; exit 0 ;;
	3) say "Done."; finish ;;
	esac`)
	id := w.add("Write the report", "--agent", "mine", "--idle", "4s", "--grace", "3s")
	w.told("starts")
	w.kill(w.daemon())
	w.cue("go")
	tool := w.told("tool")
	got := w.await(id, "hung failed success")

	equal(w, "starts", w.count("starts"), 1)
	w.contains("the events", w.midwatch("events", id), "adopted")
	equal(w, "its tool is alive", w.alive(tool), false)
	w.contains("what a stopped agent is sent", w.midwatch("logs", "--raw", "1.1"), "session/cancel")
	w.contains("what the next is sent", w.heard("sent.2"), "session/load", `"sessionId":"session-1"`, "hung: no progress")
	w.contains("why that has failed", got.Runs[1].Reason, "left before its turn had ended (exit status 0)")
	equal(w, "the first run's edit", w.file(got.Branch, "report"), "draft")
	equal(w, "the result", got.Result, "Done.")
	equal(w, "the transcript has the replay", strings.Contains(w.midwatch("logs", id), "Long ago."), false)
}

func TestDoctorTriesAnAgent(t *testing.T) {
	w := newWorld(t)
	w.contains("a missing program", w.exits(1, "doctor", "--agent", "qwen").stderr, "npm install -g @qwen-code/qwen-code")

	acpAgent(w, `echo '{"jsonrpc":"2.0","id":'$id',"error":{"code":-32000,"message":"Authentication required"}}'`)
	w.contains("a bad key", w.exits(4, "doctor", "--agent", "mine").stdout, "starting: Authentication required")

	acpAgent(w, `if first_run; then echo hi > hello.txt; echo "$line" | grep -o 'kiwi[0-9]*' > "$OUT/word"; fi
		say "$(cat "$OUT/word")"; finish`)
	w.contains("a good one", w.midwatch("doctor", "--agent", "mine"), "mine has started", "made a file", "second run knew", "1050 tokens")
	equal(w, "the user's state is untouched", w.stateIsEmpty(), true)
}

//go:build linux

package agents

import (
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

// acpLoop is an ACP agent that leaves each prompt to the function `work`. It keeps what it is sent in $OUT/sent.N.
const acpLoop = rig.ACPWords + `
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
func acpAgent(w *rig.World, work string) { rig.InstallACPAgent(w, "work() {\n"+work+"\n}"+acpLoop) }

func TestAnACPRunOutlivesItsDaemonHangsAndIsResumed(t *testing.T) {
	w := rig.NewWorld(t)
	w.DetectRaces()
	acpAgent(w, `case $MIDWATCH_ATTEMPT in
	1) news '"tool_call","toolCallId":"a","status":"in_progress","title":"make"'; tell starts; await go; echo draft > report
	   setsid sleep 600 & tell tool $!
	   news '"tool_call_update","toolCallId":"a","status":"completed"'; trap '' TERM; sleep 600 ;;
	2) say "All done."; exit 0 ;;
	3) say "Done."; finish ;;
	esac`)
	id := w.Add("Write the report", "--agent", "mine", "--idle", "4s", "--grace", "3s")
	w.Told("starts")
	w.Kill(w.Daemon())
	w.Cue("go")
	tool := w.Told("tool")
	got := w.Await(id, "hung failed success")

	rig.Equal(w, "starts", w.Count("starts"), 1)
	w.Contains("the events", w.Midwatch("events", id), "adopted")
	rig.Equal(w, "its tool is alive", w.Alive(tool), false)
	w.Contains("what a stopped agent is sent", w.Midwatch("logs", "--raw", "1.1"), "session/cancel")
	w.Contains("what the next is sent", w.Heard("sent.2"), "session/load", `"sessionId":"session-1"`, "hung: no progress")
	w.Contains("why that has failed", got.Runs[1].Reason, "left before its turn had ended (exit status 0)")
	rig.Equal(w, "the first run's edit", w.File(got.Branch, "report"), "draft")
	rig.Equal(w, "the result", got.Result, "Done.")
	rig.Equal(w, "the transcript has the replay", strings.Contains(w.Midwatch("logs", id), "Long ago."), false)
}

func TestDoctorTriesAnAgent(t *testing.T) {
	w := rig.NewWorld(t)
	w.Contains("a missing program", w.Exits(1, "doctor", "--agent", "qwen").Stderr, "npm install -g @qwen-code/qwen-code")

	acpAgent(w, `echo '{"jsonrpc":"2.0","id":'$id',"error":{"code":-32000,"message":"Authentication required"}}'`)
	w.Contains("a bad key", w.Exits(4, "doctor", "--agent", "mine").Stdout, "starting: Authentication required")

	acpAgent(w, `if first_run; then echo hi > hello.txt; echo "$line" | grep -o 'kiwi[0-9]*' > "$OUT/word"; fi
		say "$(cat "$OUT/word")"; finish`)
	w.Contains("a good one", w.Midwatch("doctor", "--agent", "mine"), "mine has started", "made a file", "second run knew", "1050 tokens")
	rig.Equal(w, "the user's state is untouched", w.StateIsEmpty(), true)
}

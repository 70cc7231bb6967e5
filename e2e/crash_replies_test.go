//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

// listenerLoop is an ACP agent that stays in a tool call until it has had a reply. Its task's ledger gets a line
// "SESSION RUN HOW REPLY" for each reply that its model is told, and "SESSION RUN answered -" after each answer.
//
// A message in mid-turn is only in its memory at first, as with real agents. An answer counts once the client has
// responded to a request that was sent after it, since a kill could otherwise take the answer with it.
const listenerLoop = `
ledger=told.$MIDWATCH_TASK_ID; asked=9000
hear() { for reply in $(printf '%s' "$line" | grep -o 'reply-[0-9]*'); do tell $ledger "$session $MIDWATCH_RUN_ID $1 $reply"; done; }
respond() { say Noted.; asked=$((asked + 1)); echo '{"jsonrpc":"2.0","id":'$asked',"method":"_test/ping","params":{}}'; }
while read -r line; do
	id=${line#*'"id":'}; id=${id%%,*}
	case $line in
	*'"initialize"'*) result '{"protocolVersion":1,"agentCapabilities":{"loadSession":true},"_meta":{"steering":{"supported":true}}}' ;;
	*'"session/new"'*) session=s$MIDWATCH_RUN_ID; result '{"sessionId":"'$session'"}' ;;
	*'"session/load"'*) session=${line#*'"sessionId":"'}; session=${session%%'"'*}; result null ;;
	*'"session/prompt"'*) turn=$id; hear prompt; respond ;;
	*'"_session/steering"'*)
		[ -n "$turn" ] || { result '{"outcome":"promptRequired"}'; continue; }
		result '{"outcome":"injected"}'; sleep 0.2; hear steering
		[ -z "$calling" ] || news '"tool_call_update","toolCallId":"a","status":"completed"'
		calling=; respond ;;
	*'"id":'$asked,*)
		tell $ledger "$session $MIDWATCH_RUN_ID answered -"
		if grep -q reply "$OUT/$ledger"; then sleep 0.2; id=$turn; turn=; finish
		else news '"tool_call","toolCallId":"a","status":"in_progress","title":"make"'; calling=yes; fi ;;
	esac
done`

// listener returns the script of the agent "mine". Having a prompt, it runs in the sandbox if there is one.
func listener() string {
	if rig.HasSandbox() {
		return enterLedger + recordedEdit + strayWrites + rig.ACPWords + listenerLoop
	}
	return enterLedger + recordedEdit + rig.ACPWords + listenerLoop
}

func (w *workload) addListener() {
	w.unanswered = append(w.unanswered, w.accept([]string{"Wait for my word", "--agent", "mine"}))
}

// answerListeners replies to the listeners that have begun to wait. Now and then it also replies to the latest
// one again, whatever that is doing by now.
func (w *workload) answerListeners() {
	w.unanswered = slices.DeleteFunc(w.unanswered, func(id string) bool {
		waits := w.Heard("told."+id) != ""
		if waits {
			w.reply(id)
		}
		return waits
	})
	if w.random.IntN(10) > 0 {
		return
	}
	for _, id := range slices.Backward(w.accepted) {
		if w.replies[id] != nil {
			w.reply(id, fmt.Sprint("--interrupt=", w.random.IntN(3) == 0))
			return
		}
	}
}

func (w *workload) reply(id string, flags ...string) {
	words := fmt.Sprint("reply-", w.requests)
	w.request("reply", append([]string{id, words}, flags...)...)
	w.replies[id] = append(w.replies[id], words)
}

type replyCounts struct{ sent, inMidRun, saidAgain int }

// checkReplies requires that a task's last conversation has had each of its replies. A conversation may be told one
// again only by a later run, and only if the model has not answered since.
func (w *workload) checkReplies() (counts replyCounts) {
	for _, id := range slices.Sorted(maps.Keys(w.replies)) {
		ledger := w.Heard("told." + id)
		var conversation string
		var toldIn map[string]string // the run that has last told each reply
		var answered []string
		for line := range strings.Lines(ledger) {
			fields := strings.Fields(line)
			session, run, how, reply := fields[0], fields[1], fields[2], fields[3]
			if session != conversation {
				conversation, toldIn, answered = session, map[string]string{}, nil
			}
			switch {
			case how == "answered":
				answered = slices.Collect(maps.Keys(toldIn))
				continue
			case toldIn[reply] == run || slices.Contains(answered, reply):
				w.Errorf("task %s was told %s twice:\n%s", id, reply, ledger)
			case toldIn[reply] != "":
				counts.saidAgain++
			case how == "steering":
				counts.inMidRun++
			}
			toldIn[reply] = run
		}
		for _, reply := range w.replies[id] {
			counts.sent++
			if toldIn[reply] == "" {
				w.Errorf("task %s was never told %s:\n%s", id, reply, ledger)
			}
		}
	}
	return counts
}

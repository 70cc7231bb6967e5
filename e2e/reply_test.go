//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestReplyToARunningABlockedAndADoneTask(t *testing.T) {
	w := newWorld(t)
	id := w.add(w.agent(`init; say Working; pwd >> "$OUT/dirs"; touch run-$MIDWATCH_ATTEMPT
case $MIDWATCH_ATTEMPT in 1) tell running; sleep 600 ;; 2) exit 1 ;; esac
finish`, "--attempts", "1")...)
	first := w.told("running")

	w.midwatch("reply", id, "Use tabs")
	w.await(id, "interrupted failed")
	equal(w, "the first run is alive", w.alive(first), false)

	w.midwatch("reply", id, "Try again")
	done := w.await(id, "interrupted failed success")
	equal(w, "gates", w.midwatch("gate", "list", "--json"), "[]")

	w.sh("git checkout -q " + done.Branch + "; touch mine; git add mine; git commit -qm 'My own fix'")
	w.contains("the refusal", w.exits(2, "reply", id, "Too soon").stderr, "checked out in "+w.repo)
	w.exits(2, "takeover", id)
	equal(w, "its state after those", w.show(id).State, "done")
	mine := w.sh("git rev-parse HEAD; git checkout -q main")
	w.midwatch("reply", id, "One more thing")
	got := w.await(id, "interrupted failed success success")

	for run, words := range map[string]string{"2": "Use tabs", "3": "Try again", "4": "One more thing"} {
		w.contains("the arguments of run "+run, w.heard("args."+run), "--resume session-1")
		w.contains("its prompt", w.heard("prompt."+run), words)
	}
	last := w.heard("prompt.4")
	w.contains("the last prompt", last, "My own fix")
	equal(w, "it repeats old or refused words", strings.Contains(last, "Use tabs") || strings.Contains(last, "Too soon"), false)
	equal(w, "where it ran", w.heard("dirs"), strings.Repeat(got.Workdir+"\n", 4))
	equal(w, "the commit before the last", w.sh("git rev-parse "+got.Branch+"^"), mine)
	equal(w, "the branch", w.tree(got.Branch), "README mine run-1 run-2 run-3 run-4")
}

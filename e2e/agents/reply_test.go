//go:build linux

package agents

import (
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

func TestReplyToARunningABlockedAndADoneTask(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(w.Agent(`init; say Working; pwd >> "$OUT/dirs"; touch run-$MIDWATCH_ATTEMPT
case $MIDWATCH_ATTEMPT in 1) tell running; sleep 600 ;; 2) exit 1 ;; esac
finish`, "--attempts", "1")...)
	first := w.Told("running")

	w.Midwatch("reply", id, "Use tabs")
	w.Await(id, "interrupted failed")
	rig.Equal(w, "the first run is alive", w.Alive(first), false)

	w.Midwatch("reply", id, "Try again")
	done := w.Await(id, "interrupted failed success")
	rig.Equal(w, "gates", w.Midwatch("gate", "list", "--json"), "[]")

	w.Sh("git checkout -q " + done.Branch + "; touch mine; git add mine; git commit -qm 'My own fix'")
	w.Contains("the refusal", w.Exits(2, "reply", id, "Too soon").Stderr, "checked out in "+w.Repo)
	w.Exits(2, "takeover", id)
	rig.Equal(w, "its state after those", w.Show(id).State, "done")
	mine := w.Sh("git rev-parse HEAD; git checkout -q main")
	w.Midwatch("reply", id, "One more thing")
	got := w.Await(id, "interrupted failed success success")

	for run, words := range map[string]string{"2": "Use tabs", "3": "Try again", "4": "One more thing"} {
		w.Contains("the arguments of run "+run, w.Heard("args."+run), "--resume session-1")
		w.Contains("its prompt", w.Heard("prompt."+run), words)
	}
	last := w.Heard("prompt.4")
	w.Contains("the last prompt", last, "My own fix")
	rig.Equal(w, "it repeats old or refused words", strings.Contains(last, "Use tabs") || strings.Contains(last, "Too soon"), false)
	rig.Equal(w, "where it ran", w.Heard("dirs"), strings.Repeat(got.Workdir+"\n", 4))
	rig.Equal(w, "the commit before the last", w.Sh("git rev-parse "+got.Branch+"^"), mine)
	rig.Equal(w, "the branch", w.Tree(got.Branch), "README mine run-1 run-2 run-3 run-4")
}

//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestReviewDecidesWithOneKeyEach(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"one", "two", "three", "four"} {
		w.add(script(`echo "work of `+name+`" >> `+name+`; cat >> `+name+`; printf 'I \033]0;a new title\007made it\n'`, "--title",
			name)...)
	}
	w.midwatch("wait")
	standing := func(id string) string {
		return decode[struct {
			State string `json:"review_state"`
		}](w, w.midwatch("show", id, "--json")).State
	}

	screen := w.terminal("midwatch", "review").expect("Task 1: one").expect("made it").expect("work of one").expect("land on main")
	screen.press("ll").expect("two").expect("land on main") // The second is a bounce.
	equal(w, "the next task", standing("2"), "unreviewed")
	screen.press("x").expect("three").expect("land on main")
	screen.press("r").expect("Reply to task 3").enter("Say more").expect("four").expect("land on main")
	screen.press("r").expect("Reply to task 4").press("Half a thought\x03")
	screen.expect("rejected").expect("Half a thought").exits(0)
	equal(w, "an agent has set the terminal's title", strings.Contains(screen.text(), "\x1b]0;"), false)

	w.midwatch("wait", "1", "3")
	equal(w, "what has landed", w.tree("main"), "README one")
	equal(w, "the others", standing("2")+" "+standing("3")+" "+standing("4"), "rejected unreviewed unreviewed")

	screen = w.terminal("midwatch", "review", "3").expect("land on main")
	screen.press("d").expect("d shows all").expect("Say more").press("a").expect("accepted").exits(0)
}

func TestReviewLandsNoCommitThatWasMadeByHandUnread(t *testing.T) {
	w := newWorld(t)
	branch := w.run("success", "--", "touch", "work").Branch
	commit := func(name string) {
		w.sh("git switch -q " + branch + " && echo " + name + " > hand && git add hand && git commit -qm Hand && git switch -q main")
	}
	screen := w.terminal("midwatch", "review").expect("land on main")
	commit("while-reading")
	w.midwatch("pause")
	screen.press("l").expect("new work since you read it").expect("while-reading").press("q").exits(0)

	w.terminal("midwatch", "review").expect("while-reading").press("l").expect("queued to land").exits(0)
	commit("while-queued")
	w.midwatch("resume")
	w.contains("why it waits", w.exits(5, "wait", "1").stdout, "its branch has moved")
	equal(w, "what has landed", w.tree("main"), "README")

	w.terminal("midwatch", "review").expect("while-queued").press("l").exits(0)
	w.midwatch("wait", "1")
	equal(w, "what has landed", w.sh("git show main:hand"), "while-queued")
}

func TestReviewSaysWhatElseWouldLand(t *testing.T) {
	w := newWorld(t)
	w.add("--", "touch", "first")
	w.add("--title", "Follower", "--after", "1", "--", "touch", "second")
	w.midwatch("wait")
	w.terminal("midwatch", "review", "2").expect("touch second").expect("would get 1 commit of task 1").press("q").exits(0)
}

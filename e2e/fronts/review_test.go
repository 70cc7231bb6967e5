//go:build linux

package fronts

import (
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

func TestReviewDecidesWithOneKeyEach(t *testing.T) {
	w := rig.NewWorld(t)
	for _, name := range []string{"one", "two", "three", "four"} {
		w.Add(rig.Script(`echo "work of `+name+`" >> `+name+`; cat >> `+name+`; printf 'I \033]0;a new title\007made it\n'`, "--title",
			name)...)
	}
	w.Midwatch("wait")
	standing := func(id string) string {
		return rig.Decode[struct {
			State string `json:"review_state"`
		}](w, w.Midwatch("show", id, "--json")).State
	}

	screen := w.Terminal("midwatch", "review").Expect("Task 1: one").Expect("made it").Expect("work of one").Expect("land on main")
	screen.Press("ll").Expect("two").Expect("land on main") // The second is a bounce.
	rig.Equal(w, "the next task", standing("2"), "unreviewed")
	screen.Press("x").Expect("three").Expect("land on main")
	screen.Press("r").Expect("Reply to task 3").Enter("Say more").Expect("four").Expect("land on main")
	screen.Press("r").Expect("Reply to task 4").Press("Half a thought\x03")
	screen.Expect("rejected").Expect("Half a thought").Exits(0)
	rig.Equal(w, "an agent has set the terminal's title", strings.Contains(screen.Text(), "\x1b]0;"), false)

	w.Midwatch("wait", "1", "3")
	rig.Equal(w, "what has landed", w.Tree("main"), "README one")
	rig.Equal(w, "the others", standing("2")+" "+standing("3")+" "+standing("4"), "rejected unreviewed unreviewed")

	screen = w.Terminal("midwatch", "review", "3").Expect("land on main")
	screen.Press("d").Expect("d shows all").Expect("Say more").Press("a").Expect("accepted").Exits(0)
}

func TestReviewLandsNoCommitThatWasMadeByHandUnread(t *testing.T) {
	w := rig.NewWorld(t)
	branch := w.Run("success", "--", "touch", "work").Branch
	commit := func(name string) {
		w.Sh("git switch -q " + branch + " && echo " + name + " > hand && git add hand && git commit -qm Hand && git switch -q main")
	}
	screen := w.Terminal("midwatch", "review").Expect("land on main")
	commit("while-reading")
	w.Midwatch("pause")
	screen.Press("l").Expect("new work since you read it").Expect("while-reading").Press("q").Exits(0)

	w.Terminal("midwatch", "review").Expect("while-reading").Press("l").Expect("queued to land").Exits(0)
	commit("while-queued")
	w.Midwatch("resume")
	w.Contains("why it waits", w.Exits(5, "wait", "1").Stdout, "its branch has moved")
	rig.Equal(w, "what has landed", w.Tree("main"), "README")

	w.Terminal("midwatch", "review").Expect("while-queued").Press("l").Exits(0)
	w.Midwatch("wait", "1")
	rig.Equal(w, "what has landed", w.Sh("git show main:hand"), "while-queued")
}

func TestReviewSaysWhatElseWouldLand(t *testing.T) {
	w := rig.NewWorld(t)
	w.Add("--", "touch", "first")
	w.Add("--title", "Follower", "--after", "1", "--", "touch", "second")
	w.Midwatch("wait")
	w.Terminal("midwatch", "review", "2").Expect("touch second").Expect("would get 1 commit of task 1").Press("q").Exits(0)
}

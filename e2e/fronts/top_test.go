//go:build linux

package fronts

import (
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

func TestTopSteersTheFleetByKeys(t *testing.T) {
	w := rig.NewWorld(t)
	w.Contains("with no terminal", w.Exits(1, "top").Stderr, "needs a terminal")
	id := w.Add(rig.Script(`printf 'early \033]0;a new title\007words\n'; await more; echo 'WRITTEN MEANWHILE'; await never`)...)
	top := w.Terminal("midwatch", "top").Expect("Running").Expect("enter logs")
	becomes := func(words string) {
		w.Helper()
		w.Eventually("the task is "+words, func() bool { return strings.Contains(w.Midwatch("show", id, "--json"), words) })
	}

	top.Enter("").Expect("early").Expect("words")
	w.Cue("more")
	top.Expect("WRITTEN MEANWHILE").Press("qp")
	becomes(`"paused":true`)
	top.Expect("paused").Press("c").Expect("Its work is kept").Press("y")
	becomes(`"state":"cancelled"`)
	top.Expect("Nothing runs or waits")

	id = w.Run("failed", rig.Script("test -e $OUT/mended", "--attempts", "1")...).ID
	w.Cue("mended")
	top.Expect("[1]").Press("r").Enter("It is mended")
	becomes(`"state":"done"`)

	w.Midwatch("gate", "open", "Which colour?", "--option", "red", "--option", "green")
	top.Expect("Which colour?").Press("g2").Enter("calmer")
	w.Eventually("the gate is answered", func() bool { return strings.Contains(w.Midwatch("events"), "green") })
	top.Press("q").Exits(0)
	rig.Equal(w, "an agent has set the terminal's title", strings.Contains(top.Text(), "\x1b]0;"), false)
}

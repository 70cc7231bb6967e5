//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestTopSteersTheFleetByKeys(t *testing.T) {
	w := newWorld(t)
	w.contains("with no terminal", w.exits(1, "top").stderr, "needs a terminal")
	id := w.add(script(`printf 'early \033]0;a new title\007words\n'; await more; echo 'WRITTEN MEANWHILE'; await never`)...)
	top := w.terminal("midwatch", "top").expect("Running").expect("enter logs")
	becomes := func(words string) {
		w.Helper()
		w.eventually("the task is "+words, func() bool { return strings.Contains(w.midwatch("show", id, "--json"), words) })
	}

	top.enter("").expect("early").expect("words")
	w.cue("more")
	top.expect("WRITTEN MEANWHILE").press("qp")
	becomes(`"paused":true`)
	top.expect("paused").press("c").expect("Its work is kept").press("y")
	becomes(`"state":"cancelled"`)
	top.expect("Nothing runs or waits")

	id = w.run("failed", script("test -e $OUT/mended", "--attempts", "1")...).ID
	w.cue("mended")
	top.expect("[1]").press("r").enter("It is mended")
	becomes(`"state":"done"`)

	w.midwatch("gate", "open", "Which colour?", "--option", "red", "--option", "green")
	top.expect("Which colour?").press("g2").enter("calmer")
	w.eventually("the gate is answered", func() bool { return strings.Contains(w.midwatch("events"), "green") })
	top.press("q").exits(0)
	equal(w, "an agent has set the terminal's title", strings.Contains(top.text(), "\x1b]0;"), false)
}

//go:build linux

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

func TestAgentsInPlaceTakeTurns(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure("max_runs = 2") // So little of the queue is read that the tasks which wait could hide the others.
	w.Write("plain/inner/.keep", "")
	add := func(folder string, args ...string) string {
		return w.Add(append([]string{"--repo", filepath.Join(w.Dir, folder)}, args...)...)
	}
	agent := func(body string) []string { return append([]string{"Edit the notes"}, rig.Script(body)...) }

	first := add("plain", agent(`tell first; await go
		midwatch wait $(midwatch add Help -- touch helped); test -e helped; tell order 1`)...)
	w.Told("first")
	waiting := []string{add("plain/inner", agent("tell order 2")...), add("plain", agent("tell order 3")...)}
	w.Await(add("plain", rig.Script("true")...), "success")
	w.Contains("the reason", w.Show(waiting[0]).Reason, "task 1 works in the same folder")

	w.Kill(w.Daemon())
	w.Cue("go")
	for _, id := range append(waiting, first) {
		w.Await(id, "success")
	}
	rig.Equal(w, "the order", strings.Fields(w.Heard("order"))[0], "1")
	rig.Equal(w, "the child's file", w.Sh("ls ../plain/helped"), "../plain/helped")
}

//go:build linux

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/midwatch/midwatch/internal/base/files"
)

func untilPruned(w *world, id string) {
	w.Helper()
	w.eventually("task "+id+" is pruned", func() bool { return !files.Exists(filepath.Join(w.state, "runs", id)) })
}

func TestTheOldestFinishedOutputIsPruned(t *testing.T) {
	w := newWorld(t)
	w.env = w.env.With("MIDWATCH_HOST_MAX_KEPT_OUTPUT=150kB")
	const loud = "yes chatter | head -c 100000; echo work > result; "
	blocked := w.run("failed", script(loud+"exit 1", "--attempts", "1")...)
	live := w.add(script(loud + "tell loud; await never")...)
	w.told("loud")
	older := w.run("success", script(loud)...)
	newer := w.run("success", script(loud)...)

	untilPruned(w, older.ID)
	for _, id := range []string{blocked.ID, live, newer.ID} {
		equal(w, "the output of task "+id, len(w.exits(0, "logs", "--raw", id).stdout), 100000)
	}
	equal(w, "its branch", w.file(older.Branch, "result"), "work")
	equal(w, "its record", w.show(older.ID).outcomes(), "success")
	w.contains("logs", w.midwatch("logs", older.ID), "was pruned")
	w.contains("logs --json", w.midwatch("logs", "--json", older.ID+".1"), "was pruned")
	w.contains("logs --raw", w.exits(0, "logs", "--raw", older.ID).stderr, "was pruned")
}

func TestALostDatabaseIsNoticedAfterAllOutputIsPruned(t *testing.T) {
	w := newWorld(t)
	w.env = w.env.With("MIDWATCH_HOST_KEEP_OUTPUT=0")
	old := w.run("success", script("true")...)
	w.midwatch("stop")

	w.env = w.env.With("MIDWATCH_HOST_KEEP_OUTPUT=1ms")
	_, served := w.start("midwatch", "serve")
	untilPruned(w, old.ID)
	w.midwatch("stop")
	served()

	w.sh(`rm "$MIDWATCH_HOME"/midwatch.db*`)
	w.contains("the error", w.exits(4, "ls").stderr, "tasks have run here")
}

//go:build linux

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
)

func untilPruned(w *rig.World, id string) {
	w.Helper()
	w.Eventually("task "+id+" is pruned", func() bool { return !files.Exists(filepath.Join(w.State, "runs", id)) })
}

func TestTheOldestFinishedOutputIsPruned(t *testing.T) {
	w := rig.NewWorld(t)
	w.Env = w.Env.With("MIDWATCH_HOST_MAX_KEPT_OUTPUT=150kB")
	const loud = "yes chatter | head -c 100000; echo work > result; "
	blocked := w.Run("failed", rig.Script(loud+"exit 1", "--attempts", "1")...)
	live := w.Add(rig.Script(loud + "tell loud; await never")...)
	w.Told("loud")
	older := w.Run("success", rig.Script(loud)...)
	newer := w.Run("success", rig.Script(loud)...)

	untilPruned(w, older.ID)
	for _, id := range []string{blocked.ID, live, newer.ID} {
		rig.Equal(w, "the output of task "+id, len(w.Exits(0, "logs", "--raw", id).Stdout), 100000)
	}
	rig.Equal(w, "its branch", w.File(older.Branch, "result"), "work")
	rig.Equal(w, "its record", w.Show(older.ID).Outcomes(), "success")
	w.Contains("logs", w.Midwatch("logs", older.ID), "was pruned")
	w.Contains("logs --json", w.Midwatch("logs", "--json", older.ID+".1"), "was pruned")
	w.Contains("logs --raw", w.Exits(0, "logs", "--raw", older.ID).Stderr, "was pruned")
}

func TestALostDatabaseIsNoticedAfterAllOutputIsPruned(t *testing.T) {
	w := rig.NewWorld(t)
	w.Env = w.Env.With("MIDWATCH_HOST_KEEP_OUTPUT=0")
	old := w.Run("success", rig.Script("true")...)
	w.Midwatch("stop")

	w.Env = w.Env.With("MIDWATCH_HOST_KEEP_OUTPUT=1ms")
	_, served := w.Start("midwatch", "serve")
	untilPruned(w, old.ID)
	w.Midwatch("stop")
	served()

	w.Sh(`rm "$MIDWATCH_HOME"/midwatch.db*`)
	w.Contains("the error", w.Exits(4, "ls").Stderr, "tasks have run here")
}

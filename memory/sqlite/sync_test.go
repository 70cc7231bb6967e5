package sqlite

import (
	"path/filepath"
	"testing"
)

func TestEachCommitIsSyncedToDisk(t *testing.T) {
	opened, err := connect(t.Context(), filepath.Join(t.TempDir(), "memory.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = opened.Close() })
	b, _ := opened.(*backend)
	const full = 2
	var level int
	if err := b.db.QueryRowContext(t.Context(), `PRAGMA synchronous`).Scan(&level); err != nil || level != full {
		t.Errorf("synchronous is %d, %v; want %d", level, err, full)
	}
}

package sqlite_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/midwatch/midwatch/internal/testkit/memorytest"
	"github.com/midwatch/midwatch/memory"
	"github.com/midwatch/midwatch/memory/sqlite"
)

var shop = memory.Project("shop")

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "memory.db") }

func open(t testing.TB, path string) *memory.Store {
	t.Helper()
	s, err := sqlite.Open(t.Context(), path)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// execute runs SQL on a connection that lasts until the test ends.
func execute(t *testing.T, path, statement string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	_, err = db.ExecContext(t.Context(), statement)
	check(t, err)
}

func TestConformance(t *testing.T) {
	memorytest.Run(t, func(t *testing.T) *memory.Store { return open(t, newPath(t)) })
}

func BenchmarkStore(b *testing.B) { memorytest.Benchmark(b, open(b, newPath(b))) }

func TestFilesArePrivate(t *testing.T) {
	touched := newPath(t)
	check(t, os.WriteFile(touched, nil, 0o644))
	for _, path := range []string{touched, filepath.Join(t.TempDir(), "new folder", "a?b#c%20.db")} {
		open(t, path)
		for _, suffix := range []string{"", "-wal", "-shm"} {
			info, err := os.Stat(path + suffix)
			check(t, err)
			if info.Mode() != 0o600 {
				t.Errorf("%s has mode %v", info.Name(), info.Mode())
			}
		}
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	execute(t, path, `PRAGMA user_version = 2`)
	if _, err := sqlite.Open(t.Context(), path); !errors.Is(err, sqlite.ErrNewerSchema) {
		t.Errorf("opening: %v", err)
	}
	if _, err := s.Remember(t.Context(), shop, memory.Entry{Content: "fact"}); !errors.Is(err, sqlite.ErrNewerSchema) {
		t.Errorf("writing to one that was open: %v", err)
	}
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	database := newPath(t)
	notes := newPath(t)
	execute(t, database, `CREATE TABLE orders (id)`)
	check(t, os.WriteFile(notes, []byte("These are somebody's notes."), 0o600))
	for _, path := range []string{database, notes} {
		before, err := os.ReadFile(path)
		check(t, err)
		if _, err := sqlite.Open(t.Context(), path); err == nil {
			t.Errorf("opened %.20q", before)
		}
		if after, err := os.ReadFile(path); err != nil || !bytes.Equal(before, after) {
			t.Errorf("changed %.20q: %v", before, err)
		}
	}
}

func TestALockHoldsUpOnlyWritersAndOnlyUntilTheirDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newPath(t)
		open(t, path)
		execute(t, path, `BEGIN IMMEDIATE`)
		s := open(t, path)
		_, err := s.Recall(t.Context(), shop, memory.Query{Text: "fact"})
		check(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Millisecond)
		defer cancel()
		if _, err := s.Remember(ctx, shop, memory.Entry{Content: "fact"}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the deadline", err)
		}
	})
}

func TestManyProcessesMakeAndWriteOneFile(t *testing.T) {
	const processes, each = 8, 10
	if path := os.Getenv("TEST_MEMORY_FILE"); path != "" {
		_, err := io.ReadAll(os.Stdin) // It ends for all of them at once.
		check(t, err)
		s := open(t, path)
		me := fmt.Sprint(os.Getpid())
		for i := range each {
			for _, content := range []string{fmt.Sprint("note ", me, " ", i), "common knowledge"} {
				_, err := s.Remember(t.Context(), shop, memory.Entry{Content: content, Tags: []string{me}})
				check(t, err)
			}
		}
		return
	}

	path := newPath(t)
	gate, start, err := os.Pipe()
	check(t, err)
	defer gate.Close()
	var writers []*exec.Cmd
	for range processes {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "TEST_MEMORY_FILE="+path)
		cmd.Stdin = gate
		cmd.Stdout = new(bytes.Buffer)
		check(t, cmd.Start())
		writers = append(writers, cmd)
	}
	check(t, start.Close())
	for _, cmd := range writers {
		if err := cmd.Wait(); err != nil {
			t.Errorf("%v\n%s", err, cmd.Stdout)
		}
	}

	s := open(t, path)
	notes, err := s.Recall(t.Context(), shop, memory.Query{Text: "note", Limit: 100})
	check(t, err)
	common, err := s.Recall(t.Context(), shop, memory.Query{Text: "knowledge"})
	check(t, err)
	if len(notes) != processes*each || len(common) != 1 || len(common[0].Tags) != processes {
		t.Errorf("got %d notes and %+v", len(notes), common)
	}
	execute(t, path, `INSERT INTO postings (postings) VALUES ('integrity-check')`)
}

func TestAForgottenTextLeavesTheFile(t *testing.T) {
	path := newPath(t)
	s, err := sqlite.Open(t.Context(), path)
	check(t, err)
	_, err = s.Remember(t.Context(), shop, memory.Entry{Content: "The tests need a quokka"})
	check(t, err)
	slip, err := s.Remember(t.Context(), shop, memory.Entry{Content: "The code of the door is zq7xw9kv"})
	check(t, err)
	check(t, s.Forget(t.Context(), shop, slip.ID))

	log, err := os.ReadFile(path + "-wal") // The memory is still open, as it is in a daemon.
	check(t, err)
	check(t, s.Close())
	file, err := os.ReadFile(path)
	check(t, err)
	if !bytes.Contains(file, []byte("quokka")) || bytes.Contains(append(file, log...), []byte("q7xw9kv")) {
		t.Error("the file and its log must hold what is remembered, and nothing of what is forgotten")
	}
}

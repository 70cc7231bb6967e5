package store

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/midwatch/midwatch/internal/fleet"
)

func TestSQLiteConforms(t *testing.T) {
	conform(t, func(t *testing.T) *Store { return openAt(t, tempPath(t)) })
}

func tempPath(t *testing.T) string { return filepath.Join(t.TempDir(), "state.db") }

func openAt(t *testing.T, path string) *Store {
	t.Helper()
	if err := Migrate(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	s := read(Open(t.Context(), path)).must(t)
	t.Cleanup(func() { s.Close() })
	return s
}

func TestOpenNeverMakesADatabase(t *testing.T) {
	path := tempPath(t)
	if _, err := Open(t.Context(), path); !errors.Is(err, ErrNeedsMigration) {
		t.Errorf("got %v, want ErrNeedsMigration", err)
	}
	if left := read(os.ReadDir(filepath.Dir(path))).must(t); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestAnyPathWillDo(t *testing.T) {
	for _, name := range []string{"with spaces", "what?mode=ro", "#1", "100%", "%41", "état 状態"} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), name)
			f := fixture{t, openAt(t, path)}
			f.put(task(1, fleet.TaskReady))
			f.store.Close()

			again := openAt(t, path)
			f.equal("tasks", idsOf(read(again.Tasks(t.Context(), Filter{})).must(t)), ids{1})
			if again.ID() == "" || again.ID() != f.store.ID() {
				t.Errorf("the id was %q and is %q", f.store.ID(), again.ID())
			}
			f.equal("permissions", read(os.Stat(path)).must(t).Mode().Perm(), fs.FileMode(0o600))
		})
	}
}

func TestDamageIsReportedAndLeftAlone(t *testing.T) {
	sound := tempPath(t)
	f := fixture{t, openAt(t, sound)}
	var tasks []fleet.Task
	for id := range fleet.TaskID(200) {
		tasks = append(tasks, task(id+1, fleet.TaskReady, func(t *fleet.Task) { t.Title = strings.Repeat("x", 1000) }))
	}
	f.put(tasks...)
	if err := errors.Join(f.store.Check(t.Context()), f.store.Close()); err != nil {
		t.Fatal(err)
	}
	whole := read(os.ReadFile(sound)).must(t)

	const page = 4096
	middle := len(whole) / 2 / page * page
	for name, damaged := range map[string][]byte{
		"empty":                 {},
		"one byte":              whole[:1],
		"zeroed":                make([]byte, len(whole)),
		"cut in its header":     whole[:50],
		"cut in half":           whole[:middle],
		"garbage in its middle": slices.Concat(whole[:middle], bytes.Repeat([]byte{0xa5}, page), whole[middle+page:]),
	} {
		t.Run(name, func(t *testing.T) {
			path := tempPath(t)
			if err := os.WriteFile(path, damaged, 0o600); err != nil {
				t.Fatal(err)
			}
			migrating := Migrate(t.Context(), path) // It reads too little to notice all damage.
			s, err := Open(t.Context(), path)
			if err == nil {
				err = s.Check(t.Context())
				s.Close()
			}
			if _, remedy := fleet.Explain(err); !errors.Is(err, errDamaged) || !strings.Contains(err.Error(), path) || remedy == "" {
				t.Errorf("got %v, want damage with the path and a remedy", err)
			}
			if migrating != nil && !errors.Is(migrating, errDamaged) {
				t.Errorf("migrating: got %v, want damage", migrating)
			}
			if !bytes.Equal(read(os.ReadFile(path)).must(t), damaged) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	path := tempPath(t)
	const migrated = `INSERT INTO goose_db_version (version_id, is_applied) VALUES ($1, 1)`
	read(openAt(t, path).db.ExecContext(t.Context(), migrated, Schema+1)).must(t)
	_, opening := Open(t.Context(), path)
	for _, err := range []error{opening, Migrate(t.Context(), path)} {
		if _, remedy := fleet.Explain(err); !strings.Contains(remedy, "newer midwatch") {
			t.Errorf("got %v with the remedy %q, want a refusal", err, remedy)
		}
	}
}

func TestSchemaIsTheLastMigration(t *testing.T) {
	last := slices.Max(read(fs.Glob(migrations, "migrations/*.sql")).must(t))
	if n := read(goose.NumericComponent(last)).must(t); n != Schema {
		t.Errorf("Schema is %d, and the last migration is %s", Schema, last)
	}
}

func TestAConnectionThatCannotWriteIsNotKept(t *testing.T) {
	f := fixture{t, openAt(t, tempPath(t))}
	// This stands in for a connection that was opened while the file was read-only, which to root it never is.
	if _, err := f.store.db.ExecContext(t.Context(), `PRAGMA query_only = ON`); err != nil {
		t.Fatal(err)
	}
	change := fleet.Change{Tasks: []fleet.Task{task(1, fleet.TaskReady)}}
	if err := f.store.Commit(t.Context(), change); err == nil {
		t.Fatal("a read-only connection has committed")
	}
	f.commit(change)
}

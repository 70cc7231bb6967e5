package postgres_test

import (
	"errors"
	"path/filepath"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/midwatch/midwatch/internal/testkit/memorytest"
	"github.com/midwatch/midwatch/internal/testkit/pgtest"
	"github.com/midwatch/midwatch/memory"
	"github.com/midwatch/midwatch/memory/postgres"
	"github.com/midwatch/midwatch/memory/sqlite"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, address string) *memory.Store {
	t.Helper()
	s, err := postgres.Open(t.Context(), address)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func TestPostgres(t *testing.T) {
	server := pgtest.Start(t)
	shop := memory.Project("shop")
	t.Run("conforms", func(t *testing.T) {
		memorytest.Run(t, func(t *testing.T) *memory.Store { return open(t, server.URL()) })
	})

	t.Run("many open it at once, and none a newer one", func(t *testing.T) {
		address := server.URL()
		var opening sync.WaitGroup
		for range 8 {
			opening.Go(func() {
				s, err := postgres.Open(t.Context(), address)
				if err != nil || s.Close() != nil {
					t.Error(err)
				}
			})
		}
		opening.Wait()
		s := open(t, address)
		check(t, pgtest.Exec(t.Context(), address, `UPDATE memory_schema SET version = 99`))
		_, openErr := postgres.Open(t.Context(), address)
		_, err := s.Remember(t.Context(), shop, memory.Entry{Content: "Too late"})
		if !errors.Is(openErr, postgres.ErrNewerSchema) || !errors.Is(err, postgres.ErrNewerSchema) {
			t.Errorf("got %v and %v, want ErrNewerSchema", openErr, err)
		}
	})

	t.Run("a copy recalls the same", func(t *testing.T) {
		from, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "memory.db"))
		check(t, err)
		defer from.Close()
		for _, content := range []string{"The staging database is on port 6543", "Migrate the database first"} {
			_, err := from.Remember(t.Context(), shop, memory.Entry{Content: content, Tags: []string{"ops"}})
			check(t, err)
		}
		to := open(t, server.URL())
		query := memory.Query{Text: "databases"}
		for range 2 {
			_, err := from.CopyTo(t.Context(), to, func(p memory.Partition) []memory.Partition { return []memory.Partition{p} })
			check(t, err)
		}
		want, wantErr := from.Recall(t.Context(), shop, query)
		got, err := to.Recall(t.Context(), shop, query)
		check(t, errors.Join(wantErr, err))
		if len(want) != 2 || !cmp.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func BenchmarkRecall(b *testing.B) { memorytest.Benchmark(b, open(b, pgtest.Start(b).URL())) }

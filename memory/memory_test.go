package memory_test

import (
	"errors"
	"testing"

	"github.com/midwatch/midwatch/internal/testkit/memorytest"
	"github.com/midwatch/midwatch/memory"
)

func TestConformance(t *testing.T) {
	memorytest.Run(t, func(t *testing.T) *memory.Store {
		s, err := memory.Open(t.Context(), "memory", "")
		if err != nil {
			t.Fatal(err)
		}
		return s
	})
}

func BenchmarkStore(b *testing.B) { memorytest.Benchmark(b, memory.New()) }

func TestADatabaseIsUnknownUntilImported(t *testing.T) {
	if _, err := memory.Open(t.Context(), "sqlite", t.TempDir()); !errors.Is(err, memory.ErrInvalid) {
		t.Errorf("got %v, want ErrInvalid", err)
	}
}

func TestATopologyNeedsItsName(t *testing.T) {
	for _, topology := range []memory.Topology{"", "mesh", memory.Shared} {
		if p, err := topology.Partition("session", ""); !errors.Is(err, memory.ErrInvalid) {
			t.Errorf("%q gave %v, %v", topology, p, err)
		}
	}
}

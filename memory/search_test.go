package memory

import (
	"context"
	"fmt"
	"slices"
	"testing"
)

// metered counts what is read from an index.
type metered struct {
	Index
	lookups, serials int
}

func (m *metered) Find(ctx context.Context, terms []string, limit int) ([]int64, error) {
	found, err := m.Index.Find(ctx, terms, limit)
	m.lookups++
	m.serials += len(found)
	return found, err
}

func TestSearchIsBoundedInALargePartition(t *testing.T) {
	s := &invertedIndex{serials: map[string]int64{}, records: map[int64]*Record{}, postings: map[string][]int64{}}
	add := func(id string, terms ...string) { s.add(Record{Entry{ID: id}, set(terms)}) }
	add("rare", "even", "needle", "_working")
	add("both", "even", "odd")
	for i := range 100_000 {
		add(fmt.Sprint(i), []string{"even", "odd"}[i%2], fmt.Sprint("group", i%1000), "_semantic")
	}
	prompt := []string{"needle", "even"}
	for i := range 1000 {
		prompt = append(prompt, fmt.Sprint("group", i))
	}

	for _, c := range []struct {
		name          string
		terms, labels []string
		best          string
		low, high     float64
	}{
		{"only common words", []string{"even", "odd"}, nil, "both", 1, 1},
		{"the rare word of two", []string{"needle", "odd"}, nil, "rare", 0.9, 0.95},
		{"the common word of two", []string{"absent", "odd"}, nil, "99999", 0.05, 0.1},
		{"a prompt", prompt, nil, "rare", 0.2, 0.25},
		{"a prompt and a rare label", prompt[1:], []string{"_working"}, "rare", 0.01, 0.05},
	} {
		t.Run(c.name, func(t *testing.T) {
			index := &metered{Index: s}
			got, err := search(t.Context(), index, slices.Sorted(slices.Values(c.terms)), c.labels)
			if err != nil || len(got) == 0 {
				t.Fatal(got, err)
			}
			if m := got[0]; m.ID != c.best || m.Relevance < c.low || m.Relevance > c.high {
				t.Errorf("got %s at %v, want %s at %v to %v", m.ID, m.Relevance, c.best, c.low, c.high)
			}
			if cost := index.serials + index.lookups*lookupCost; cost > maxPostings*11/10 {
				t.Errorf("read %d serials in %d lookups", index.serials, index.lookups)
			}
		})
	}
}

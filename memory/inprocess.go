package memory

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
)

// inProcess is the back end named "memory".
type inProcess struct {
	mu         sync.RWMutex
	partitions map[Partition]*invertedIndex // nil once closed
}

func (b *inProcess) Update(ctx context.Context, p Partition, id string, change func(*Record) (*Record, error)) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.usable(ctx); err != nil {
		return err
	}
	s := b.partitions[p]
	if s == nil {
		s = &invertedIndex{serials: map[string]int64{}, records: map[int64]*Record{}, postings: map[string][]int64{}}
	}
	old := s.records[s.serials[id]]
	next, err := change(old)
	if err != nil {
		return err
	}
	if old != nil {
		s.remove(old)
	}
	if next != nil {
		s.add(*next)
	}
	b.partitions[p] = s
	if len(s.records) == 0 {
		delete(b.partitions, p)
	}
	return nil
}

func (b *inProcess) View(ctx context.Context, p Partition, read func(Index) error) error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if err := b.usable(ctx); err != nil {
		return err
	}
	return read(cmp.Or(b.partitions[p], &invertedIndex{}))
}

func (b *inProcess) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.partitions = nil
	return nil
}

func (b *inProcess) usable(ctx context.Context) error {
	if b.partitions == nil {
		return errors.New("the store is closed")
	}
	return ctx.Err()
}

// invertedIndex holds the records of one partition. It shares no tags with callers.
type invertedIndex struct {
	last     int64
	serials  map[string]int64 // by id
	records  map[int64]*Record
	postings map[string][]int64 // by term, ascending
}

func (s *invertedIndex) add(r Record) {
	r.Tags = slices.Clone(r.Tags)
	s.last++
	s.serials[r.ID] = s.last
	s.records[s.last] = &r
	for _, term := range r.Terms {
		s.postings[term] = append(s.postings[term], s.last)
	}
}

func (s *invertedIndex) remove(r *Record) {
	serial := s.serials[r.ID]
	delete(s.serials, r.ID)
	delete(s.records, serial)
	for _, term := range r.Terms {
		i, _ := slices.BinarySearch(s.postings[term], serial)
		s.postings[term] = slices.Delete(s.postings[term], i, i+1)
		if len(s.postings[term]) == 0 {
			delete(s.postings, term)
		}
	}
}

func (s *invertedIndex) Count(_ context.Context, terms []string) (int, []int, error) {
	each := make([]int, len(terms))
	for i, term := range terms {
		each[i] = len(s.postings[term])
	}
	return len(s.records), each, nil
}

func (s *invertedIndex) Find(_ context.Context, terms []string, limit int) ([]int64, error) {
	var found []int64
	for _, serial := range slices.Backward(s.postings[terms[0]]) {
		if len(found) == limit {
			break
		}
		lacks := func(term string) bool {
			_, has := slices.BinarySearch(s.postings[term], serial)
			return !has
		}
		if !slices.ContainsFunc(terms[1:], lacks) {
			found = append(found, serial)
		}
	}
	return found, nil
}

func (s *invertedIndex) Load(_ context.Context, serials []int64) ([]Record, error) {
	records := make([]Record, len(serials))
	for i, serial := range slices.Sorted(slices.Values(serials)) {
		records[i] = *s.records[serial]
		records[i].Tags = slices.Clone(records[i].Tags)
	}
	return records, nil
}

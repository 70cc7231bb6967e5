// Package memory lets agents remember things and recall them by their words.
//
// A [Store] keeps each [Entry] in a [Partition], a session's own or a
// project's. [Store.Recall] takes any text, from one word to a whole prompt,
// and returns the entries that share words with it, the most relevant first.
//
// The back end named "memory" lasts as long as the process. Those that need a
// database are subpackages, which make themselves known to [Open] when they
// are imported. All of them rank alike.
package memory

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var (
	// ErrInvalid means that an entry, query, partition or name cannot be used.
	ErrInvalid = errors.New("invalid")
	// ErrNotFound means that the partition has no entry with the id.
	ErrNotFound = errors.New("no such entry")
)

// Store is a memory. It is safe for concurrent use.
type Store struct{ backend Backend }

// New returns an empty store that lives in this process.
func New() *Store { return &Store{&inProcess{partitions: map[Partition]*invertedIndex{}}} }

// Close releases the back end.
func (s *Store) Close() error { return s.backend.Close() }

// Remember stores an entry and returns it as stored.
//
// Content that differs from an earlier entry's only in white space is the same
// entry. It becomes recent again, takes the new type, and keeps the tags of
// both and the higher importance.
func (s *Store) Remember(ctx context.Context, p Partition, e Entry) (Entry, error) {
	e, err := e.normalized()
	if err := errors.Join(p.check(), err); err != nil {
		return Entry{}, fmt.Errorf("remember: %w", err)
	}
	words := terms(e.Content, forIndex) // Before the back end takes its lock.
	var stored Entry
	err = s.backend.Update(ctx, p, e.ID, func(old *Record) (*Record, error) {
		stored = e
		stored.Updated = time.Now().UTC().Truncate(time.Microsecond)
		stored.Created = stored.Updated
		if old != nil {
			stored.absorb(old.Entry)
		}
		return newRecord(stored, words)
	})
	if err != nil {
		return Entry{}, fmt.Errorf("remember: %w", err)
	}
	return stored, nil
}

// Forget removes an entry, or returns [ErrNotFound].
func (s *Store) Forget(ctx context.Context, p Partition, id string) error {
	err := p.check()
	if err == nil {
		err = s.backend.Update(ctx, p, validText(id), func(old *Record) (*Record, error) {
			if old == nil {
				return nil, ErrNotFound
			}
			return nil, nil
		})
	}
	if err != nil {
		return fmt.Errorf("forget %.64q: %w", id, err)
	}
	return nil
}

// Query says what to recall.
type Query struct {
	// Text is any text; no character or word in it is an operator. Of more
	// than 32 KiB, the first and last 16 KiB are read.
	Text string

	Type  Type     // if set, only entries of this type
	Tags  []string // only entries that have all of these
	Limit int      // 10 if zero, and never more than 100
}

// Match is an entry that was recalled.
type Match struct {
	Entry
	// Relevance is above 0 and at most 1. It is the share of the query's words
	// that the entry has, with rare words counting for more.
	Relevance float64 `json:"relevance"`
}

const (
	defaultLimit = 10
	maxLimit     = 100
	maxQuery     = 32 << 10
)

// Recall returns the entries that match a query, by relevance and then by
// recency and importance. It returns none if the query shares no word with any
// entry, stop words such as "the" aside.
func (s *Store) Recall(ctx context.Context, p Partition, q Query) ([]Match, error) {
	if err := errors.Join(p.check(), q.check()); err != nil {
		return nil, fmt.Errorf("recall: %w", err)
	}
	text := q.Text
	if len(text) > maxQuery { // A prompt states its task at one end or the other.
		text = text[:maxQuery/2] + " " + text[len(text)-maxQuery/2:]
	}
	words := terms(text, forQuery)
	var matches []Match
	err := s.backend.View(ctx, p, func(index Index) (err error) {
		matches, err = search(ctx, index, words, labels(q.Type, normalTags(q.Tags)))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("recall: %w", err)
	}
	if q.Limit == 0 {
		q.Limit = defaultLimit
	}
	return matches[:min(len(matches), q.Limit, maxLimit)], nil
}

func (q Query) check() error {
	switch {
	case q.Limit < 0:
		return fmt.Errorf("%w limit %d: it is negative", ErrInvalid, q.Limit)
	case len(q.Tags) > maxTags:
		return fmt.Errorf("%w query: %d tags, and an entry has %d at most", ErrInvalid, len(q.Tags), maxTags)
	case q.Type != "":
		return q.Type.check()
	}
	return nil
}

// CopyTo puts every entry in another store as it is, and returns how many entries there were. into maps
// an entry's partition to the partitions that get the copy. Copying again adds no entry twice.
func (s *Store) CopyTo(ctx context.Context, to *Store, into func(Partition) []Partition) (n int, err error) {
	lister, ok := s.backend.(Lister)
	if !ok {
		return 0, fmt.Errorf("%w source: its back end cannot list its entries", ErrInvalid)
	}
	err = lister.List(ctx, func(from Partition, r Record) error {
		for _, p := range into(from) {
			if err := to.backend.Update(ctx, p, r.ID, func(*Record) (*Record, error) { return &r, nil }); err != nil {
				return err
			}
		}
		n++
		return nil
	})
	return n, err
}

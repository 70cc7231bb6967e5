package memory

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Backend holds records and finds them by their terms. It knows nothing of
// language or ranking. Only the authors of back ends need it.
//
// Its methods are called concurrently. Update and View may call their function again
// after a conflict, and return that function's error.
type Backend interface {
	// Update atomically replaces the record that has an id, or nil, with what
	// change returns. Returning nil deletes it; an error changes nothing.
	Update(ctx context.Context, p Partition, id string, change func(old *Record) (*Record, error)) error
	// View calls read with an index that no Update changes meanwhile.
	View(ctx context.Context, p Partition, read func(Index) error) error
	Close() error
}

// Lister is a Backend that [Store.CopyTo] can copy from.
type Lister interface {
	// List calls each for every record, those of a partition in the order of their serials.
	List(ctx context.Context, each func(Partition, Record) error) error
}

// Index is one partition at one moment. A record's serial number is higher
// than that of every record that was updated before it.
type Index interface {
	// Count returns the number of records, and how many have each term.
	Count(ctx context.Context, terms []string) (total int, each []int, err error)
	// Find returns the highest serials, up to limit and in any order, of the
	// records that have all of one or more terms.
	Find(ctx context.Context, terms []string, limit int) ([]int64, error)
	// Load returns the records that have the serials, lowest first.
	Load(ctx context.Context, serials []int64) ([]Record, error)
}

// Record is an entry and what it is found by.
type Record struct {
	Entry
	// Terms are sorted and distinct. Their only ASCII characters are lower-case
	// letters, digits and the underscore. They must be matched exactly.
	Terms []string
}

type opener = func(ctx context.Context, location string) (Backend, error)

var registry = struct {
	sync.Mutex
	openers map[string]opener
}{openers: map[string]opener{
	"memory": func(context.Context, string) (Backend, error) { return New().backend, nil }, //nolint:unparam // An opener may fail.
}}

// Register makes a back end known to [Open]. It panics if the name is taken.
func Register(name string, open func(ctx context.Context, location string) (Backend, error)) {
	registry.Lock()
	defer registry.Unlock()
	if registry.openers[name] != nil {
		panic("memory: two back ends are named " + name)
	}
	registry.openers[name] = open
}

// Open opens a store by the name of its back end. "memory" ignores the
// location. "sqlite" and "cognitive" take a file's path, and need
//
//	import _ "github.com/midwatch/midwatch/memory/sqlite"
//
// "postgres" takes a database's address, and needs memory/postgres likewise.
func Open(ctx context.Context, name, location string) (*Store, error) {
	registry.Lock()
	open := registry.openers[name]
	known := slices.Sorted(maps.Keys(registry.openers))
	registry.Unlock()
	if open == nil {
		return nil, fmt.Errorf("%w memory back end %.64q: this program has imported only %s", ErrInvalid, name, strings.Join(known, ", "))
	}
	backend, err := open(ctx, location)
	if err != nil {
		return nil, err
	}
	return &Store{backend}, nil
}

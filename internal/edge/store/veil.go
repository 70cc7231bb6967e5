package store

import (
	"context"
	"errors"

	"github.com/midwatch/midwatch/internal/edge/mask"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Sight reports whether a reader may see what a task has produced.
type Sight func(fleet.Task) bool

var errVeiled = errors.New("a veiled store only reads")

// Veiled returns the same store for a reader who may not see everything. Whatever the query, the records of the tasks
// that are out of sight come without their results and reasons. It commits nothing, and needs no closing.
func (s *Store) Veiled(sight Sight) *Store {
	veiled := &Store{Reader: s.Reader, Secrets: s.Secrets, db: s.db, name: s.name, id: s.id, server: s.server}
	veiled.sight = sight
	return veiled
}

// veil edits the rows of a query in place, if they are of a kind that holds a task's words.
func veil[T any](ctx context.Context, r Reader, rows []T) error {
	sight := r.sight
	r.sight = nil
	var failure error
	known := map[fleet.TaskID]bool{0: false}
	hidden := func(id fleet.TaskID) bool {
		if _, asked := known[id]; !asked {
			t, err := r.Task(ctx, id)
			known[id], failure = !sight(t), errors.Join(failure, err)
		}
		return known[id]
	}
	for i := range rows {
		if t, isTask := any(rows[i]).(fleet.Task); isTask {
			known[t.ID] = !sight(t)
		}
		mask.Veil(&rows[i], hidden)
	}
	return failure
}

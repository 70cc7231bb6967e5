package service

import (
	"cmp"
	"context"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
	"github.com/midwatch/midwatch/memory"
)

// Remember stores an entry in the memory, for which it needs no store. Storing an entry again changes little, so there
// is no request id.
func Remember(ctx context.Context, env proc.Env, n request.NewEntry) (view.Recalled, error) {
	m, err := state.MemoryOf(ctx, env, n.Partition)
	if err != nil {
		return view.Recalled{}, err
	}
	importance := *cmp.Or(n.Importance, new(request.DefaultImportance))
	stored, err := m.Remember(ctx, memory.Entry{Content: n.Content, Type: memory.Type(n.Type), Tags: n.Tags, Importance: importance})
	return view.EntryOf(stored, 0), err
}

// Forget removes an entry from the memory.
func Forget(ctx context.Context, env proc.Env, from request.Partition, id string) error {
	m, err := state.MemoryOf(ctx, env, from)
	if err != nil {
		return err
	}
	return m.Forget(ctx, id)
}

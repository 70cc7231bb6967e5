package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/midwatch/midwatch/internal/fleet"
)

// group is the changes that wait while another change is being committed. They then share one
// transaction, and so one sync of the disk, which is most of what a commit costs.
type group struct {
	turn    sync.Mutex // held by the caller that commits for all
	mu      sync.Mutex // guards waiting
	waiting []*member
}

type member struct {
	change fleet.Change
	err    error
}

// commit returns once the change has been committed, by this caller or by another.
func (g *group) commit(ctx context.Context, s *Store, c fleet.Change) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	own := &member{change: c}
	g.mu.Lock()
	g.waiting = append(g.waiting, own)
	g.mu.Unlock()

	g.turn.Lock()
	defer g.turn.Unlock()
	if members := g.takeWith(own); len(members) > 0 {
		commitTogether(context.WithoutCancel(ctx), s, members)
	}
	return own.err
}

// takeWith takes all the waiting members, or none if an earlier turn has committed own already.
func (g *group) takeWith(own *member) []*member {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Contains(g.waiting, own) {
		return nil
	}
	members := g.waiting
	g.waiting = nil
	return members
}

// commitTogether commits the members in one transaction. A member that is stale fails alone.
func commitTogether(ctx context.Context, s *Store, members []*member) {
	err := s.transact(ctx, func(w *writer) {
		if len(members) == 1 {
			w.write(members[0].change)
			return
		}
		for _, m := range members {
			w.exec(`SAVEPOINT member`)
			w.write(m.change)
			each(w.appends, w.queue)
			w.flush()
			if errors.Is(w.err, ErrStale) {
				m.err = w.err
				w.err = nil
				w.exec(`ROLLBACK TO member`)
			}
			w.appends = nil
			w.exec(`RELEASE member`)
		}
	})
	for _, m := range members {
		m.err = cmp.Or(m.err, err)
	}
}

package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/midwatch/midwatch/internal/fleet"
)

// group is the changes that wait while another is committed. They then share one
// transaction, and so one sync of the disk, which is most of what a commit costs.
type group struct {
	turn    sync.Mutex // held by whoever commits for all
	mu      sync.Mutex
	waiting []*member
}

type member struct {
	change fleet.Change
	err    error
}

func (s *Store) commitInGroup(ctx context.Context, c fleet.Change) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	g, own := &s.group, &member{change: c}
	g.mu.Lock()
	g.waiting = append(g.waiting, own)
	g.mu.Unlock()

	g.turn.Lock()
	defer g.turn.Unlock()
	g.mu.Lock()
	members := g.waiting
	if slices.Contains(members, own) {
		g.waiting = nil
	} else { // The last turn has taken it along.
		members = nil
	}
	g.mu.Unlock()
	if len(members) > 0 {
		s.commitAll(context.WithoutCancel(ctx), members)
	}
	return own.err
}

// commitAll lets a change that is stale fail alone.
func (s *Store) commitAll(ctx context.Context, members []*member) {
	err := s.transact(ctx, func(w *writer) {
		if len(members) == 1 {
			w.write(members[0].change)
			return
		}
		for _, m := range members {
			w.exec(`SAVEPOINT member`)
			w.write(m.change)
			each(w.appends, w.queue)
			if w.flush(); errors.Is(w.err, ErrStale) {
				m.err, w.err = w.err, nil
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

package view

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
)

// quietRest is how long a wait goes without a look while no event happens. Some changes have none, such as the daemon's death.
const quietRest = time.Second

// news spares a command that waits all night the cost of a look at every poll. A look reads the settings and the
// whole queue's state, whereas the last event's id is one row. The zero value has news.
type news struct {
	event  int64
	looked time.Time
}

// due reports whether a look is worth its cost, and takes it that the caller then looks.
func (n *news) due(ctx context.Context, s *store.Store) (bool, error) {
	event, err := s.Events().LastID(ctx)
	if err != nil || event == n.event && time.Since(n.looked) < quietRest {
		return false, err
	}
	*n = news{event, time.Now()}
	return true, nil
}

package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
)

// pauseEnder ends the pauses that a person has given a time. It looks after each of the daemon's cycles, and sets no
// timer, since a timer would not count the time for which the host has slept.
type pauseEnder struct{ host *host.Local }

func (e pauseEnder) RunOnce(ctx context.Context) (Pace, error) {
	h := e.host
	failures := updateAndWake(ctx, h, func(r store.Reader) (fleet.Change, error) {
		accounts, err := r.Accounts(ctx)
		return rules.EndPauses(h.Moment(), accounts), err
	})
	due, err := h.Store.Queue().PausesOver(ctx, h.Store.Now())
	for _, id := range due {
		failures = errors.Join(failures, about("task "+id.String(), updateAndWake(ctx, h, func(r store.Reader) (fleet.Change, error) {
			dossier, err := r.Dossier(ctx, id)
			if err != nil {
				return fleet.Change{}, err
			}
			return rules.EndPause(h.Moment(), dossier)
		})))
	}
	return Pace{Rest: time.Second}, errors.Join(failures, err)
}

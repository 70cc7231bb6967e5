package jobs

import (
	"context"
	"sync"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
)

// The jobs that only a host among many has.

// leaseRenewer keeps the host's lease.
type leaseRenewer struct {
	lease *host.SharedLease
	pace  Pace
}

func (r leaseRenewer) RunOnce(ctx context.Context) (Pace, error) { return r.pace, r.lease.Renew(ctx) }

const (
	// Any host's change wakes all, so a busy fleet must not keep a loop cycling without pause.
	wakeRest   = 50 * time.Millisecond
	maxAnswers = 4 // at once
)

// hostListener wakes the daemon's loop for the changes of other hosts, and answers their questions.
// One run of it lasts as long as the daemon.
type hostListener struct{ host *host.Local }

func (l hostListener) RunOnce(ctx context.Context) (Pace, error) {
	h := l.host
	var helpers sync.WaitGroup
	defer helpers.Wait()

	changed := newSignal()
	helpers.Go(func() {
		for changed.wait(ctx, nil) {
			h.Home.Wake()
			sleep(ctx, wakeRest)
		}
	})
	questions := make(chan store.Question, 256)
	defer close(questions)
	for range maxAnswers {
		helpers.Go(func() {
			for q := range questions {
				h.LogFailure(ctx, "answer another host", commands(h, h.Env).Answer(ctx, q, h.Settings.Get().Host.GitTimeout))
			}
		})
	}
	h.Store.Relay().Listen(ctx, h.Name, changed.send, func(q store.Question) {
		select {
		case questions <- q:
		default: // The asker gives up, and says so.
		}
	})
	return Pace{}, nil
}

// reaper ends the terms of the hosts whose leases have run out, and the runs of ended terms.
type reaper struct {
	host  *host.Local
	lease *host.SharedLease
	pace  Pace
}

func (r reaper) RunOnce(ctx context.Context) (Pace, error) {
	if !r.lease.Settled() {
		return r.pace, nil
	}
	if err := r.endTerm(ctx); err != nil {
		return r.pace, err
	}
	return r.pace, r.abandonOrphans(ctx)
}

func (r reaper) endTerm(ctx context.Context) error {
	if lapsed, err := r.host.Store.Hosts().Lapsed(ctx); len(lapsed) == 0 {
		return err
	}
	return updateAndWake(ctx, r.host, func(from store.Reader) (fleet.Change, error) {
		lapsed, err := from.Hosts().Lapsed(ctx)
		if len(lapsed) == 0 {
			return fleet.Change{}, err
		}
		loads, err := from.Hosts().Loads(ctx)
		return rules.Expire(r.host.Moment(), lapsed[0], loads[lapsed[0].Name]), err
	})
}

func (r reaper) abandonOrphans(ctx context.Context) error {
	orphans, err := r.host.Store.Hosts().OrphanedRuns(ctx)
	if err != nil {
		return err
	}
	for _, orphan := range orphans {
		err := updateAndWake(ctx, r.host, func(from store.Reader) (fleet.Change, error) {
			dossier, err := from.Dossier(ctx, orphan.ID.Task)
			if err != nil {
				return fleet.Change{}, err
			}
			return rules.Abandon(r.host.Moment(), dossier, orphan.ID)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

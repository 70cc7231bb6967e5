package daemon

import (
	"context"
	"sync"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
)

// The chores that concern the other hosts of a shared store.

const (
	// Any host's change wakes all, so a busy fleet must not keep a loop ticking without pause.
	wakeRest   = 50 * time.Millisecond
	maxAnswers = 4
)

// hearOthers wakes the loop for their changes, and answers their questions.
func (d *daemon) hearOthers(ctx context.Context, _ ticks) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	stirred, questions := make(ticks, 1), make(chan store.Question, 256)
	helpers.Go(func() {
		for stirred.next(ctx) {
			d.home.Wake()
			time.Sleep(wakeRest)
		}
	})
	for range maxAnswers {
		helpers.Go(func() {
			for q := range questions {
				d.failed(ctx, "answer another host", d.acting(d.Env).Answer(ctx, q, d.settings.get().Host.GitTimeout))
			}
		})
	}
	defer close(questions)
	d.store.Listen(ctx, d.host, stirred.tell, func(q store.Question) {
		select {
		case questions <- q:
		default: // Its asker gives up, and says so.
		}
	})
}

// reap ends the terms of the hosts whose leases have run out, and the runs of ended terms.
func (d *daemon) reap(ctx context.Context, _ ticks) {
	for sleep(ctx, d.lease.Interval()) {
		if d.lease.settled() && !d.failed(ctx, "end a lost host's term", d.expire(ctx)) {
			d.failed(ctx, "end a lost host's runs", d.abandonOrphans(ctx))
		}
	}
}

func (d *daemon) expire(ctx context.Context) error {
	if lapsed, err := d.store.Lapsed(ctx); len(lapsed) == 0 {
		return err
	}
	defer d.home.Wake()
	return d.store.Update(ctx, func(r store.Reader) (fleet.Change, error) {
		lapsed, err := r.Lapsed(ctx)
		if len(lapsed) == 0 {
			return fleet.Change{}, err
		}
		loads, err := r.Loads(ctx)
		return rules.Expire(d.moment(), lapsed[0], loads[lapsed[0].Name]), err
	})
}

func (d *daemon) abandonOrphans(ctx context.Context) error {
	orphans, err := d.store.Orphans(ctx)
	for i := 0; i < len(orphans) && err == nil; i++ {
		err = d.store.Update(ctx, func(r store.Reader) (fleet.Change, error) {
			dossier, err := r.Dossier(ctx, orphans[i].ID.Task)
			if err != nil {
				return fleet.Change{}, err
			}
			return rules.Abandon(d.moment(), dossier, orphans[i].ID)
		})
		d.home.Wake()
	}
	return err
}

// minds reports whether this host can do what is left of a task that no run has.
func (d *daemon) minds(t fleet.Task) bool {
	return t.Spec.Place.Host == "" || t.Spec.Place.Host == d.host || t.Spec.Place.Travels() && !d.shunned.has(t.Spec.Place.Remote)
}

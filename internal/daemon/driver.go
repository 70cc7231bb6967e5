package daemon

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/units"
)

// driver sees one run through to its end.
type driver struct {
	*daemon
	id    fleet.RunID
	poked chan struct{}

	// The loop reads these.
	seen    atomic.Int64 // its run's revision
	reserve units.Size
	keeper  atomic.Pointer[proc.Identity]
	yields  atomic.Bool // its slot, while it waits for its children
	trouble atomic.Pointer[string]

	checkpoints checkpoints

	// As last read or written.
	task fleet.Task
	run  fleet.Run
}

// drive starts a run's driver.
func (d *daemon) drive(ctx context.Context, run fleet.Run, adopted bool) {
	r := &driver{daemon: d, id: run.ID, reserve: run.Reserve, poked: make(chan struct{}, 1)}
	r.seen.Store(int64(run.Rev) + 1)
	d.drivers[r.id] = r
	go func() {
		var aside sync.WaitGroup
		ctx, done := context.WithCancel(ctx)
		if d.store.Shared() {
			aside.Go(func() { r.keepCheckpoints(ctx) })
		}
		r.persist(ctx, adopted)
		done()
		aside.Wait()
		d.ended <- r
	}()
}

// poke makes the driver read its run again.
func (r *driver) poke() {
	select {
	case r.poked <- struct{}{}:
	default:
	}
}

// persist outwaits faults of the host, such as a full disk, which are no
// verdict on the run. Every stage may be repeated, so it just starts over.
func (r *driver) persist(ctx context.Context, adopted bool) {
	for delay := shortWait; ; delay = min(2*delay, 30*time.Second) {
		err := r.refresh(ctx)
		if err == nil && adopted && !r.run.State.Ended() {
			r.Log.Info("adopted", "run", r.id)
			err = r.note(ctx, "adopted by a new daemon")
			adopted = err != nil
		}
		if err == nil {
			err = r.advance(ctx)
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		if fleet.Conflict.Of(err) && r.refresh(ctx) == nil && r.run.State.Ended() && delay == shortWait {
			continue // Another host has ended the run.
		}
		r.Log.Error("cannot go on with a run; will try again", "run", r.id, "error", err)
		r.trouble.Store(new(err.Error()))
		select {
		case <-ctx.Done():
		case <-r.poked:
		case <-time.After(delay):
		}
	}
}

func (r *driver) advance(ctx context.Context) (err error) {
	// Whoever has evicted the run may have changed its task's commands too, and
	// then no stage would come back to a step that is still live.
	if last := r.run.LastStep(); r.run.Stop != nil && !r.run.State.Ended() && last != nil && last.Kind != fleet.StepAgent {
		_, err = r.newStep(last.Name, last.Kind).perform(ctx)
	}
	initialize, work, complete := r.initialize, r.work, r.complete
	if r.id.Lands() {
		initialize, work, complete = r.assemble, r.validate, r.dismantle
	}
	for err == nil && !r.run.State.Ended() {
		switch r.run.State {
		case fleet.RunInitializing:
			err = initialize(ctx)
		case fleet.RunRunning, fleet.RunPaused:
			err = work(ctx)
		case fleet.RunCompleting:
			err = complete(ctx)
		default:
			err = fmt.Errorf("this version cannot drive a run that is %s", r.run.State)
		}
	}
	if err == nil && r.run.Abandoned {
		return r.clearUp(ctx)
	}
	return err
}

func (r *driver) workdir() string { return r.site().Dir(r.task, r.id) }

func (r *driver) read(ctx context.Context, from store.Reader) (err error) {
	task, err := from.Task(ctx, r.id.Task)
	if err == nil {
		task.Kin, err = from.Kin(ctx, task)
	}
	if err != nil {
		return err
	}
	run, err := from.Run(ctx, r.id)
	if err == nil {
		r.task, r.run = task, run
		r.seen.Store(int64(run.Rev))
	}
	return err
}

func (r *driver) refresh(ctx context.Context) error {
	return r.store.View(ctx, func(from store.Reader) error { return r.read(ctx, from) })
}

// record commits what write puts in the run's journal. It may call write more than once.
func (r *driver) record(ctx context.Context, write func(*rules.Journal)) error {
	var j *rules.Journal
	decide := func(from store.Reader) (fleet.Change, error) {
		j = rules.NewJournal(r.moment(), r.task, r.run)
		write(j)
		if j.Run.Answered && !r.run.Answered {
			accounts, err := from.Accounts(ctx)
			if err != nil {
				return fleet.Change{}, err
			}
			j.Probed(accounts.Get(r.run.Account), accounts.Get(fleet.AgentRecord(r.run.Agent)))
		}
		return j.Change()
	}
	// Few others write to a live run or its task, so what the driver has is tried first.
	change, err := decide(r.store.Reader)
	if err == nil {
		r.seen.Store(int64(r.run.Rev) + 1)
		err = r.store.Commit(ctx, change)
	}
	if fleet.Conflict.Of(err) {
		defer r.poke() // What has changed may be for its watcher to act on.
		err = r.store.Update(ctx, func(from store.Reader) (fleet.Change, error) {
			if err := r.read(ctx, from); err != nil {
				return fleet.Change{}, err
			}
			return decide(from)
		})
	}
	if err == nil {
		if j.Run.Answered != r.run.Answered { // It may have released its account.
			r.home.Wake()
		}
		r.task, r.run = j.Committed()
		r.trouble.Store(nil)
	}
	r.seen.Store(int64(r.run.Rev))
	return err
}

func (r *driver) note(ctx context.Context, reason string) error {
	return r.record(ctx, func(j *rules.Journal) { j.Note(fleet.EventWatch, reason) })
}

// finish ends the run. None of its processes may be alive.
func (r *driver) finish(ctx context.Context, v fleet.Verdict) error {
	var change fleet.Change
	err := r.store.Update(ctx, func(from store.Reader) (fleet.Change, error) {
		dossier, err := from.Dossier(ctx, r.id.Task)
		if err == nil {
			change, err = rules.Finish(r.moment(), dossier, r.id, v)
		}
		return change, err
	})
	if err != nil {
		return err
	}
	r.forgetEnvs(ctx, change)
	r.run = change.Runs[slices.IndexFunc(change.Runs, func(run fleet.Run) bool { return run.ID == r.id })]
	r.Log.Info("ended", "run", r.id, "outcome", r.run.Verdict.Outcome, "reason", r.run.Verdict.Reason)
	return nil
}

// forgetEnvs removes the environments that only the tasks which a change has finished had need of.
func (d *daemon) forgetEnvs(ctx context.Context, change fleet.Change) {
	for _, t := range change.Tasks {
		if t.State.Finished() {
			state.ForgetEnv(ctx, d.store.Reader, d.home, t.Env)
		}
	}
}

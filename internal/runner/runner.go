// Package runner sees runs through to their end, each in a goroutine of its own.
//
// A runner decides nothing. It asks rules.Journal.Next what comes next, commits what that has recorded,
// does the action, and asks again with the result. It remembers nothing that the store and the run's
// folder do not, so recovering from the daemon's death is just starting the runners again.
package runner

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
)

// The delay before a runner starts again after a fault of the host doubles between these.
const (
	firstRetry = time.Second
	lastRetry  = 30 * time.Second
)

// runner drives one run.
type runner struct {
	group   *Group
	host    *host.Local
	records *records

	// briefing is from the last DoBrief, which the rules ask for right before the agent's step.
	briefing    briefing
	checkpoints checkpoints

	// The daemon's loop reads these.
	reserve   fleet.Reservation
	disk      atomic.Int64 // what its workspace took after its last step
	allotment fleet.Allotment
	keeper    atomic.Pointer[proc.Identity] // of its live step
	yields    atomic.Bool                   // its seat, while it waits for its children
	trouble   atomic.Pointer[string]
}

// drive returns when the run is over, or ctx has ended. Nothing that it has started in this process outlives it.
func (r *runner) drive(ctx context.Context, adopted bool) {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer r.group.bases.release(r.records.id)
	if lease, shared := r.host.Lease.(*host.SharedLease); shared {
		background.Go(func() { r.checkpoints.keep(ctx, r.host, lease) })
	}
	r.persist(ctx, adopted)
}

// persist waits out faults of the host, such as a full disk, which are no verdict on the run.
// Every action may be repeated, so it just starts again from the records.
func (r *runner) persist(ctx context.Context, adopted bool) {
	id := r.records.id
	for delay := firstRetry; ; delay = min(2*delay, lastRetry) {
		err := r.records.refresh(ctx)
		if err == nil {
			r.learnSecrets(ctx)
		}
		if err == nil && adopted && !r.records.run.State.Ended() {
			r.host.Log.Info("adopted", "run", id)
			err = r.note(ctx, "adopted by a new daemon")
			adopted = err != nil
		}
		if err == nil {
			err = r.advance(ctx)
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		if delay == firstRetry && r.endedElsewhere(ctx, err) {
			continue
		}
		r.host.Log.Error("cannot go on with a run; will try again", "run", id, "error", err)
		r.trouble.Store(new(r.host.Store.Secrets.Mask(err.Error())))
		select {
		case <-ctx.Done():
		case <-r.records.changed:
		case <-time.After(delay):
		}
	}
}

// endedElsewhere reports whether an error only means that another host has ended the run.
func (r *runner) endedElsewhere(ctx context.Context, err error) bool {
	return fleet.Conflict.Of(err) && r.records.refresh(ctx) == nil && r.records.run.State.Ended()
}

// advance decides, commits and acts, until the run is over or something fails.
func (r *runner) advance(ctx context.Context) error {
	var last rules.Result
	searched := searchedSteps{}
	for {
		next, err := r.records.next(ctx, last)
		if err != nil {
			return err
		}
		searched.catchUp(ctx, r.host, r.records.run)
		switch next.Kind {
		case rules.DoRetry:
			return next.Err
		case rules.DoNothing:
			return nil
		case rules.DoClearUp:
			return r.clearUp(ctx)
		case rules.DoFinish:
			v := r.records.run.Verdict
			r.host.Log.Info("ended", "run", r.records.id, "outcome", v.Outcome, "reason", v.Reason)
			r.releaseTemp(ctx)
			return nil
		}
		if last, err = r.act(ctx, next); err != nil {
			return err
		}
		if ctx.Err() != nil { // A git that the daemon's leaving has cut short is no verdict.
			return ctx.Err()
		}
		last.Of = next
	}
}

// act does an action. Its error is a fault of the host; what may bear on the run is in the result.
func (r *runner) act(ctx context.Context, a rules.Action) (rules.Result, error) {
	switch a.Kind {
	case rules.DoSetAside, rules.DoRewind, rules.DoPrepare:
		return r.makeTree(ctx, a)
	case rules.DoAssemble:
		return r.assemble(ctx)
	case rules.DoBrief:
		return r.brief(ctx)
	case rules.DoStep:
		return r.perform(ctx, a)
	case rules.DoStopServices:
		return r.stopServices(ctx)
	case rules.DoSave:
		return r.save(ctx, a)
	case rules.DoRestage:
		return r.restage(ctx), nil
	case rules.DoSeal:
		return r.seal(ctx, a), nil
	case rules.DoExamine:
		return r.examine(ctx)
	case rules.DoRecallBase:
		return r.recallBase(ctx, a)
	case rules.DoCheckOut:
		tree := r.tree()
		return r.resultOf(tree, tree.CheckOut(ctx, a.Commit)), nil
	case rules.DoEndTrial:
		return r.endTrial(ctx, a), nil
	case rules.DoPush:
		tree := r.tree()
		return r.resultOf(tree, tree.PushBranch(ctx)), nil
	case rules.DoRelease:
		tree := r.tree()
		return r.resultOf(tree, tree.Handover().Release(ctx)), nil
	case rules.DoDismantle:
		tree := r.tree()
		return r.resultOf(tree, tree.Remove(ctx)), nil
	}
	return rules.Result{}, fmt.Errorf("no runner can %s", a.Kind)
}

func (r *runner) note(ctx context.Context, reason string) error {
	return r.records.write(ctx, func(j *rules.Journal) { j.Note(reason) })
}

// stopOf returns why a step of some kind must end, or nil. Teardown is owed even by a run that was stopped.
func (r *runner) stopOf(kind fleet.StepKind) *fleet.Stop {
	if kind == fleet.StepTeardown {
		return nil
	}
	return r.records.run.Stop
}

// frozen reports whether a person has paused the task or the fleet.
func (r *runner) frozen() bool {
	return r.records.run.Stop == nil && (r.records.task.Paused || r.group.fleetPaused.Load())
}

func (r *runner) workdir() string { return r.host.Site().StepDir(r.records.task, r.records.run) }

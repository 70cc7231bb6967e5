package runner

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/rules/watch"
)

// turn is one check's dealings with the host's portWatch. A nil turn is that of any other step, which need not wait.
type turn struct {
	runner *runner
	step   fleet.Step
	check  *watch.Check

	told      string    // the obstacle that is on record
	heldSince time.Time // zero unless a lasting server is in the way
}

func (r *runner) partyOf(s fleet.Step) watch.Party {
	task, run := r.records.task, r.records.id
	return watch.Party{Run: run, Project: task.Spec.Place.Project(), Kind: task.Role(run, s.Kind), Command: s.Command}
}

// showSteps tells the portWatch which of the run's steps may have servers: its services, and the given one.
func (r *runner) showSteps(a rules.Action) {
	var steps []watchedStep
	for _, s := range append(r.records.run.LiveServices(), a.Step) {
		steps = append(steps, watchedStep{r.partyOf(s), r.folder(s.Name)})
	}
	run := watchedRun{allotment: r.allotment, parent: r.records.run.Parent, yields: &r.yields, steps: steps}
	r.group.ports.show(r.records.id, run, !a.Fresh)
}

// queueCheck puts a step in line, if it takes turns. The caller must leave the turn.
func (r *runner) queueCheck(a rules.Action, folder step.Folder) *turn {
	party := r.partyOf(a.Step)
	if !party.Kind.TakesTurns() {
		return nil
	}
	t := &turn{runner: r, step: a.Step, check: &watch.Check{Party: party, Asked: a.Turn}}
	if place := r.records.task.Spec.Place; !place.InPlace {
		t.check.Checkout = place.Root
	}
	var startedAfter time.Time
	if phase, _, _ := r.group.executor.Probe(folder); phase != step.Unstarted { // Unknown counts as alive.
		startedAfter = r.records.run.StartedAt
	}
	r.group.ports.enter(t.check, startedAfter)
	return t
}

// pause lets others pass, until take is called again.
func (t *turn) pause() {
	if t != nil {
		t.runner.group.ports.pause(t.check)
		t.heldSince = time.Time{}
	}
}

// take reports whether the step may start. It returns a stop if waiting for that is of no use.
func (t *turn) take(ctx context.Context) (taken bool, stop *fleet.Stop, err error) {
	if t == nil {
		return true, nil, nil
	}
	r := t.runner
	obstacle := r.group.ports.admit(t.check)
	if obstacle == nil {
		return true, nil, t.tell(ctx, "")
	}
	if !obstacle.Lasting || t.heldSince.IsZero() {
		t.heldSince = time.Now()
	}
	if stop := obstacle.GiveUp(time.Since(t.heldSince), r.records.task.Spec.Limits); stop != nil {
		return false, stop, nil
	}
	return false, nil, t.tell(ctx, obstacle.Reason)
}

func (t *turn) tell(ctx context.Context, obstacle string) error {
	if obstacle == t.told {
		return nil
	}
	t.told = obstacle
	return t.runner.records.write(ctx, func(j *rules.Journal) { j.AwaitTurn(t.step, obstacle) })
}

// leave gives the turn up, and returns the company that the check has had.
func (t *turn) leave(exit fleet.Exit) watch.Company {
	if t == nil {
		return watch.Company{}
	}
	return t.runner.group.ports.leave(t.check, exit)
}

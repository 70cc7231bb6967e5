package state

import (
	"context"
	"sync"

	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// A clerk is outside its run's sandbox. This file keeps it from lending the run another task's rights.

// MaySteer refuses to let a sandboxed run give work to a task that a person has given a looser sandbox.
func (s *State) MaySteer(ctx context.Context, id fleet.TaskID) error {
	return s.checkRun(ctx, func(own fleet.Task) error {
		t, err := s.Store.Task(ctx, id)
		if err != nil {
			return err
		}
		if err := rules.MayTouch(s.Actor, t); err != nil {
			return err
		}
		return rules.MayReach(s.Actor.Run, own, t, "steer")
	})
}

// MayReadOutput refuses a sandboxed run the output of a task that could have printed what is hidden from the run.
func (s *State) MayReadOutput(ctx context.Context, t fleet.Task) error {
	if err := s.MayReadWork(ctx, t); err != nil {
		return err
	}
	return s.checkRun(ctx, func(own fleet.Task) error { return rules.MayReach(s.Actor.Run, own, t, "read the output of") })
}

// MayReadUnmasked refuses a sandboxed run the raw output of a task that may have other secrets than the run has.
// A child has its parent's.
func (s *State) MayReadUnmasked(ctx context.Context, t fleet.Task) error {
	return s.checkRun(ctx, func(own fleet.Task) error {
		if !own.RunSandbox(s.Actor.Run).On || t.ID == own.ID || t.Parent == own.ID {
			return nil
		}
		return fleet.Conflict.Errorf("%s may not read the raw output of task %d, in which secrets are not masked", s.Actor, t.ID).
			Try("leave out --raw")
	})
}

// MayReadWork refuses a sandboxed run the work of a task in a project that is hidden from the run.
func (s *State) MayReadWork(ctx context.Context, t fleet.Task) error {
	return s.checkRun(ctx, func(own fleet.Task) error {
		if root := t.Spec.Place.Root; root != own.Spec.Place.Root && s.policyOf(own).Hides(root) {
			return fleet.Conflict.Errorf("task %d works on %s, which the sandbox of %s hides", t.ID, root, s.Actor)
		}
		return nil
	})
}

// Shown returns the state as it may be shown to the caller. For a sandboxed run, it only reads, and has no results or
// reasons of the tasks whose output MayReadOutput refuses.
func (s *State) Shown() *State {
	if s.sight == nil {
		return s
	}
	shown := *s
	shown.Store = s.Store.Veiled(s.sight)
	return &shown
}

// limitSight settles what Shown hides from a run of a task.
func (s *State) limitSight(own fleet.Task) error {
	if !own.RunSandbox(s.Actor.Run).On {
		return nil
	}
	policy := sync.OnceValue(func() *sandbox.Policy { return s.policyOf(own) })
	s.sight = func(t fleet.Task) bool {
		root := t.Spec.Place.Root
		return rules.MayReach(s.Actor.Run, own, t, "see") == nil && (root == own.Spec.Place.Root || !policy().Hides(root))
	}
	return nil
}

func (s *State) policyOf(own fleet.Task) *sandbox.Policy {
	site := s.SandboxHost().SiteOf(own, s.Env)
	site.Settings = own.RunSandbox(s.Actor.Run)
	return site.Policy()
}

// checkRun gives check the caller's own task, if the caller is a run.
func (s *State) checkRun(ctx context.Context, check func(own fleet.Task) error) error {
	if s.Actor.Kind != fleet.ByRun {
		return nil
	}
	own, err := s.Store.Task(ctx, s.Actor.Run.Task)
	if err != nil {
		return err
	}
	return check(own)
}

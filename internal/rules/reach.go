package rules

import (
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

// MayReach refuses a sandboxed run a task that can do more than the run can, since the run could act or read through it.
// own is the run's task, and what is a verb that takes the other task as its object.
func MayReach(run fleet.RunID, own, other fleet.Task, what string) error {
	bounds := own.RunSandbox(run).Anchored(own.Spec.Place.Root)
	if !bounds.On || other.ID == own.ID {
		return nil
	}
	s := other.Spec.Sandbox.Anchored(other.Spec.Place.Root)
	samePaths := hasAll(bounds.Write, s.Write) && hasAll(slices.Concat(bounds.Read, bounds.Write), s.Read) && hasAll(s.Hide, bounds.Hide)
	leaves := func(agent fleet.Agent) bool { return LeavesSandbox(agent, own.Spec) }
	if s.On && samePaths && !leaves(other.Spec.Agent) && !slices.ContainsFunc(other.Spec.Fallbacks, leaves) {
		return nil
	}
	return fleet.Conflict.Errorf("run %s may not %s task %d, which can do more than this run's sandbox allows", run, what, other.ID).
		Try("a person can, from outside the run")
}

// LeavesSandbox reports whether an agent brings a sandbox in place of midwatch's, and the user has not given a task that one.
func LeavesSandbox(agent fleet.Agent, task fleet.Spec) bool {
	given := func(own fleet.Agent) bool {
		return own.OwnSandbox && slices.Equal(own.Command, agent.Command) && slices.Equal(own.Args, agent.Args)
	}
	return agent.OwnSandbox && !given(task.Agent) && !slices.ContainsFunc(task.Fallbacks, given)
}

func hasAll(paths, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(path string) bool { return !slices.Contains(paths, path) })
}

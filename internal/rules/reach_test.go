package rules

import (
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestASandboxedRunReachesOnlyTasksThatCanDoNoMore(t *testing.T) {
	boxed := fleet.Agent{Command: []string{"codex"}, Args: []string{"-s", "read-only"}, OwnSandbox: true}
	roomier := fleet.Agent{Command: []string{"codex"}, Args: []string{"-s", "workspace-write"}, OwnSandbox: true}
	own := fleet.Task{ID: 1, Spec: fleet.Spec{
		Place:     fleet.Place{Root: "/shop"},
		Sandbox:   fleet.Sandbox{On: true, Write: []string{"build"}, Read: []string{"~/.aws"}, Hide: []string{"~/bank"}},
		Fallbacks: fleet.Fallbacks{boxed},
	}}
	for name, c := range map[string]struct {
		change  func(*fleet.Spec)
		allowed bool
	}{
		"the same":                     {func(*fleet.Spec) {}, true},
		"with no sandbox":              {func(s *fleet.Spec) { s.Sandbox.On = false }, false},
		"that writes less":             {func(s *fleet.Spec) { s.Sandbox.Write = nil }, true},
		"that writes what it may read": {func(s *fleet.Spec) { s.Sandbox.Write = []string{"~/.aws"} }, false},
		"that reads what it may write": {func(s *fleet.Spec) { s.Sandbox.Read = []string{"/shop/build"} }, true},
		"that reads more":              {func(s *fleet.Spec) { s.Sandbox.Read = []string{"~/.ssh"} }, false},
		"that hides more":              {func(s *fleet.Spec) { s.Sandbox.Hide = []string{"~/bank", "~/diary"} }, true},
		"that hides less":              {func(s *fleet.Spec) { s.Sandbox.Hide = nil }, false},
		"whose paths start elsewhere":  {func(s *fleet.Spec) { s.Place.Root = "/other" }, false},
		"whose agent is its fallback":  {func(s *fleet.Spec) { s.Agent = boxed }, true},
		"whose agent brings another":   {func(s *fleet.Spec) { s.Agent = roomier }, false},
		"whose fallback does":          {func(s *fleet.Spec) { s.Fallbacks = fleet.Fallbacks{roomier} }, false},
	} {
		other := fleet.Task{ID: 2, Spec: own.Spec}
		c.change(&other.Spec)
		run := fleet.RunID{Task: 1, Number: 1}
		expect.Equal(t, "it reaches a task "+name, MayReach(run, own, other, "steer") == nil, c.allowed)
		expect.Equal(t, "with no sandbox, its refusal of a task "+name, MayReach(run, fleet.Task{ID: 1}, other, "steer"), nil)
	}
}

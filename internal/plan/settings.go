package plan

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
)

// applySettings copies [task] into a spec: all of it, or else only the limits and whatever came from flags.
func applySettings(spec *fleet.Spec, c *config.Config, all bool) error {
	flagged := func(key string) bool { return c.Source("task."+key).Layer == config.Flag }
	scripts := func(key string, commands []string) []fleet.Script {
		var dir string
		if flagged(key) {
			dir = spec.Place.Subdir
		}
		var scripts []fleet.Script
		for _, command := range commands {
			scripts = append(scripts, fleet.Script{Command: command, Dir: dir})
		}
		return scripts
	}
	spec.Limits = c.Task.Limits
	checks := &spec.Checks
	if spec.Planning.On {
		checks = &spec.Planning.Checks
	}
	if all || flagged("check") {
		*checks = scripts("check", c.Task.Check)
	}
	builds := all && !spec.Planning.On // A planner only reads, so nothing is run or copied for it unless a flag asks.
	// A project's setup is meant for a new worktree, not for someone's own checkout.
	if builds && !spec.Place.InPlace || flagged("setup") {
		spec.Setup = scripts("setup", c.Task.Setup)
	}
	if builds && !spec.Place.InPlace || flagged(fleet.KeyTeardown) {
		spec.Teardown = scripts(fleet.KeyTeardown, c.Task.Teardown)
	}
	if builds || flagged(fleet.KeyServices) {
		asService := func(s fleet.Script) fleet.Service { return fleet.Service{Script: s} }
		spec.Services = mapEach(scripts(fleet.KeyServices, c.Task.Services), asService)
	}
	if builds || flagged(fleet.KeyServices) || flagged(fleet.KeyReady) {
		if err := pairReadiness(spec, c); err != nil {
			return err
		}
	}
	if all || flagged(fleet.KeyEnv) {
		spec.Variables = fleet.WithVariables(spec.Variables, c.Variables())
	}
	if len(spec.Variables) > fleet.MaxVariables {
		return fleet.Invalid.Errorf("env: a task can have at most %d variables", fleet.MaxVariables)
	}
	if (builds || flagged("copy")) && !spec.Place.InPlace {
		spec.Copy = c.Task.Copy
	}
	for _, glob := range spec.Copy {
		if filepath.IsAbs(glob) || !filepath.IsLocal(filepath.Join(spec.Place.Subdir, glob)) {
			return fleet.Invalid.Errorf("copy: %q is outside the repository", glob).
				Try("give a path within it, or fetch the file with --setup")
		}
	}
	return cmp.Or(
		applyGuards(spec, c, all),
		request.CheckText("a check, setup command or glob", slices.Concat(c.Task.Check, c.Task.Setup, c.Task.Copy)...),
		request.CheckText("protect or allow", slices.Concat(c.Task.Protect, c.Task.Allow)...),
		request.CheckText("env, a service or teardown", slices.Concat(c.Task.Env, c.Task.Services, c.Task.Ready, c.Task.Teardown)...),
	)
}

// pairReadiness gives each service its test. The tests of a lower layer were for the services that it had.
func pairReadiness(spec *fleet.Spec, c *config.Config) error {
	tests, from := c.Task.Ready, c.Source("task."+fleet.KeyReady)
	if c.Source("task." + fleet.KeyServices).Layer.Above(from.Layer) {
		tests = nil
	}
	switch {
	case len(spec.Services) > fleet.MaxServices:
		return fleet.Invalid.Errorf("services: a task can have at most %d", fleet.MaxServices)
	case len(tests) == 0:
		tests = make([]string, len(spec.Services))
	case len(tests) != len(spec.Services):
		mismatch := fleet.Invalid.Errorf("ready has %s, for %s", text.Count(len(tests), "test"), text.Count(len(spec.Services), "service"))
		return from.Blame(mismatch.Try("give one for each of services, in order; `true` is a test that passes at once"))
	}
	spec.Services = slices.Clone(spec.Services) // A stored task's are not ours to change.
	for i, test := range tests {
		spec.Services[i].Ready = test
	}
	return nil
}

// withFlags returns a stored task's spec with the settings that are given, and the others left as they are.
func withFlags(ctx context.Context, spec fleet.Spec, given request.Settings) (fleet.Spec, error) {
	c := config.Defaults(nil)
	if len(spec.Services) == 0 { // A task of an earlier release has no ready_timeout.
		spec.Limits.ReadyTimeout = cmp.Or(spec.Limits.ReadyTimeout, c.Task.ReadyTimeout)
	}
	c.Task.Limits = spec.Limits
	if spec.Following.Quiet == 0 && !spec.Following.On { // Nor has it these settings, and so keeps the defaults for --follow.
		c.Task.Following.On = false
	} else {
		c.Task.Following = spec.Following
	}
	if err := c.ApplyFlags(given.Flags()); err != nil {
		return spec, err
	}
	if len(given["model"]) > 0 {
		spec.Agent.Model, spec.Agent.ModelCarried = c.Task.Model, false
	}
	emptyGuards(&spec, given.Flags())
	err := cmp.Or(
		applySettings(&spec, c, false), applyPresentation(&spec, c, false), applyFollowing(&spec, c), amendSandbox(ctx, &spec, c, given),
	)
	return spec, err
}

package plan

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
)

// This file keeps a run's children from being its way out of its sandbox.

// confine keeps the child of a sandboxed task within its parent's reach. found is the top of the checkout that the
// parent has named, and place is where the child would work. Both rest on files that the parent can write.
//
// A repository of the parent's making is refused like any other, since midwatch runs a repository's filters and reads
// its settings outside the sandbox.
func confine(parent fleet.Task, found string, place fleet.Place) (fleet.Place, error) {
	own, workspace := parent.Spec.Place, parent.Work.Dir
	if !place.InPlace {
		if own.InPlace && len(parent.Spec.Sandbox.Protect) > 0 {
			return place, fleet.Conflict.Errorf("task %d works in another's workspace, so its children must be in place too", parent.ID)
		}
		if place.GitDir != own.GitDir || found != workspace && found != own.Root {
			return place, fleet.Conflict.Errorf("task %d is in a sandbox, so it may add tasks only in its own project", parent.ID).
				Try("add the task from %s", workspace)
		}
		return place, nil
	}
	below, err := filepath.Rel(workspace, filepath.Join(found, place.Subdir))
	if err != nil || !filepath.IsLocal(below) {
		return place, fleet.Conflict.Errorf("task %d is in a sandbox, so its children may work in place only in %s", parent.ID, workspace)
	}
	// The child may write its Root and GitDir. Any folder below the workspace could be a link by the time that it starts.
	place.Root, place.GitDir, place.Subdir = workspace, filepath.Join(workspace, ".git"), below
	if own.InPlace {
		place.GitDir = own.GitDir
	}
	if below == "." {
		place.Subdir = ""
	}
	return place, nil
}

// inheritedSandbox returns a parent's sandbox for its child. A sandbox protects its task's Root, and relative paths start
// there. If the child's Root is its parent's workspace, both must still mean the parent's checkout.
func inheritedSandbox(parent fleet.Spec, child fleet.Place) fleet.Sandbox {
	s := parent.Sandbox
	if child.Root == parent.Place.Root {
		return s
	}
	s = s.Anchored(parent.Place.Root)
	s.Protect = append(slices.Clone(s.Protect), parent.Place.Root, parent.Place.GitDir)
	return s
}

// parentsSettings returns the settings of a parent's project, with a child's flags. The project's file is read from the
// user's checkout, since the one in a workspace is an agent's to edit.
func (s *survey) parentsSettings(given request.Settings) (*config.Config, error) {
	parent := s.parent.Spec
	root := parent.Place.Root
	if len(parent.Sandbox.Protect) > 0 {
		root = parent.Sandbox.Protect[0]
	}
	if _, err := s.settings(root, nil); err != nil && parent.Sandbox.On && root == s.parent.Work.Dir {
		// In place, the file may be the parent's link to one that is hidden from it, and the error would quote that.
		return nil, fleet.Invalid.Errorf("%s, or your own settings, cannot be used", config.ProjectFile(root)).
			Try("`midwatch config` says why")
	}
	return s.settings(root, given)
}

// keepWithinParent refuses a child whose choices would give it what its parent's sandbox denies.
func (d *draft) keepWithinParent(ctx context.Context) error {
	parent := d.survey.parent
	if !parent.Spec.Sandbox.On {
		return nil
	}
	refuse := func(what string) *fleet.Error {
		return fleet.Conflict.Errorf("task %d is in a sandbox, so its children cannot %s", parent.ID, what)
	}
	d.spec.Fallbacks = slices.DeleteFunc(d.spec.Fallbacks, func(fallback fleet.Agent) bool {
		leaves := rules.LeavesSandbox(fallback, parent.Spec)
		if leaves {
			d.note("the task has no fallback to %s, which would run outside its parent's sandbox", fallback.Name)
		}
		return leaves
	})
	switch agent := d.spec.Agent; {
	case d.spec.External:
		return refuse("be left to outside workers, who have none").Try("add it without --external")
	case rules.LeavesSandbox(agent, parent.Spec):
		return refuse("have the agent " + agent.Name + ", which brings another").Try("choose another agent")
	case d.modelOpensMore():
		return refuse("have the model " + strconv.Quote(agent.Model) + ", which would loosen it").Try("choose another model")
	}
	if path := d.copiesHidden(ctx); path != "" {
		return refuse("get a copy of " + path + ", which it hides").Try("add the task from another folder")
	}
	return nil
}

// modelOpensMore reports whether the model that a child asks for would pass for a flag, or would have the sandbox open
// a cloud's credentials which the agent's usual model does without.
func (d *draft) modelOpensMore() bool {
	if len(d.asked.Settings["model"]) == 0 {
		return false
	}
	chosen, usual := d.spec.Agent, d.spec.Agent
	usual.Model = ""
	if parent := d.survey.parent.Spec.Agent; parent.Adapter == chosen.Adapter {
		usual.Model = parent.Model
	}
	cli, _ := adapter.Of(chosen) // The settings have been checked.
	open := cli.Needs(usual, d.survey.env)
	return strings.HasPrefix(chosen.Model, "-") ||
		slices.ContainsFunc(cli.Needs(chosen, d.survey.env), func(rule sandbox.Rule) bool { return !slices.Contains(open, rule) })
}

// copiesHidden names a file that is hidden from a parent, and would be copied for its child. The child has its parent's
// globs, but those are also tried from the folder that the child is added in.
func (d *draft) copiesHidden(ctx context.Context) string {
	parent, place := d.survey.parent, d.spec.Place
	if len(d.spec.Copy) == 0 || place.Subdir == parent.Spec.Place.Subdir {
		return ""
	}
	from, err := d.survey.findCheckout(ctx, filepath.Join(place.Root, place.Subdir))
	if err != nil || from.git.Root != place.Root { // The checkout has no such folder, and so no files in it.
		return ""
	}
	matches, _ := from.Untracked(ctx, d.spec.Copy) // If git cannot list them, it cannot copy them either.
	site := d.survey.machine().SiteOf(parent, d.survey.env)
	site.Copied = worktree.CopiedInto(site.Host.Home, parent.Work.Dir)
	policy := site.Policy()
	for _, match := range matches {
		if policy.Hides(filepath.Join(place.Root, match)) {
			return match
		}
	}
	return ""
}

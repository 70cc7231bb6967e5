package runner

import (
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/plan"
	"github.com/midwatch/midwatch/internal/rules"
)

// readPlan reads and judges a planner's file. It runs nothing that the file says.
func readPlan(t fleet.Task, tree *worktree.Tree) (rules.Plan, error) {
	content, err := tree.Planner().Read()
	switch {
	case fleet.Invalid.Of(err):
		return rules.Plan{Faults: []string{err.Error()}}, nil
	case err != nil:
		return rules.Plan{}, err
	}
	return rules.Plan{Text: content, Faults: plan.Faults(t, content)}, nil
}

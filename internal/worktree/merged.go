package worktree

import (
	"context"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Lacks returns those of some tasks whose commits the task's branch does not have.
func (t *Tree) Lacks(ctx context.Context, others []fleet.Task) (lacking []fleet.TaskID, err error) {
	others = slices.DeleteFunc(slices.Clone(others), func(o fleet.Task) bool {
		return o.Spec.Place.Repository() != t.task.Spec.Place.Repository() || o.Spec.Part.ReadOnly || o.Work.Head == "" || o.Work.Head == o.Work.Start
	})
	args := []string{"rev-list", "^" + t.common.targets + t.Work.Branch}
	for _, o := range others {
		args = append(args, o.Work.Head)
	}
	missing, err := t.common.run(ctx, append(args, "--")...)
	if err != nil && t.travels() && t.fetch(ctx, others...) == nil { // Only then, since a dashboard asks often.
		missing, err = t.common.run(ctx, append(args, "--")...)
	}
	for _, o := range others {
		if strings.Contains(missing, o.Work.Head) {
			lacking = append(lacking, o.ID)
		}
	}
	return lacking, err
}

// Marked returns the staged files that have conflict markers, but for those
// that had them in the work of a predecessor, as a test's data may.
func (t *Tree) Marked(ctx context.Context, predecessors []fleet.Task) ([]string, error) {
	marked, err := t.git.marked(ctx, "--cached")
	if err != nil || len(marked) == 0 {
		return nil, err
	}
	starts, err := t.starts(ctx, t.common, predecessors)
	for _, s := range starts {
		before, err := t.git.marked(ctx, s.commit)
		if err != nil {
			return nil, err
		}
		marked = slices.DeleteFunc(marked, func(path string) bool { return slices.Contains(before, s.commit+":"+path) })
	}
	return marked, err
}

func (g git) marked(ctx context.Context, where string) ([]string, error) {
	out, _, err := g.ask(ctx, "grep", "-lIzE", "-e", "^(<{7}|>{7}) ", where)
	return splitNUL(out), err
}

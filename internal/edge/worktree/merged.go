package worktree

import (
	"context"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
)

// MissingWorkOf returns the tasks, among others, whose commits the task's branch does not have.
func (t *Tree) MissingWorkOf(ctx context.Context, others []fleet.Task) (lacking []fleet.TaskID, err error) {
	others = slices.DeleteFunc(slices.Clone(others), func(o fleet.Task) bool {
		hasCommits := o.Work.Head != "" && o.Work.Head != o.Work.Start
		return o.Spec.Place.Repository() != t.task.Spec.Place.Repository() || o.Spec.ReadOnly() || !hasCommits
	})
	args := []string{"rev-list", "^" + t.repo.git.targets + t.Work.Branch}
	for _, o := range others {
		args = append(args, o.Work.Head)
	}
	missing, err := t.repo.git.run(ctx, append(args, "--")...)
	// Fetch only after a failure, since a dashboard asks often.
	if err != nil && t.repo.travels() && t.repo.fetch(ctx, others...) == nil {
		missing, err = t.repo.git.run(ctx, append(args, "--")...)
	}
	for _, o := range others {
		if strings.Contains(missing, o.Work.Head) {
			lacking = append(lacking, o.ID)
		}
	}
	return lacking, err
}

// FilesWithConflictMarkers returns the staged files that have conflict markers. It leaves out files that
// had markers in the work of a predecessor already, as a test's data may.
func (t *Tree) FilesWithConflictMarkers(ctx context.Context, predecessors []fleet.Task) (marked []string, err error) {
	err = t.inside(ctx, func(w *workspace) (err error) {
		marked, err = w.git.filesWithMarkers(ctx, "--cached")
		return err
	})
	if err != nil || len(marked) == 0 {
		return nil, err
	}
	starts, err := toMerge(ctx, t, predecessors)
	if pushed := t.task.Pull.Pushed; pushed != "" {
		starts = append(starts, start{commit: pushed})
	}
	for _, s := range starts {
		before, err := t.repo.git.filesWithMarkers(ctx, s.commit)
		if err != nil {
			return nil, err
		}
		marked = slices.DeleteFunc(marked, func(path string) bool { return slices.Contains(before, s.commit+":"+path) })
	}
	return marked, err
}

func (g git) filesWithMarkers(ctx context.Context, where string) ([]string, error) {
	out, _, err := g.ask(ctx, "grep", "-lIzE", "-e", "^(<{7}|>{7}) ", where, "--")
	return splitNUL(out), err
}

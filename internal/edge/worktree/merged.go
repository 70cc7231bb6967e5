package worktree

import (
	"context"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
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

// Merged returns those of some tasks whose last commit is in their target, or behind one of the commits also. The tasks
// have one repository and one target, and tree is any one's. Nothing is fetched.
func Merged(ctx context.Context, tree *Tree, tasks []fleet.Task, also []string) ([]fleet.Task, error) {
	g := tree.repo.git
	if tree.repo.onOtherHost() || !files.IsDir(g.dir) {
		return nil, nil
	}
	var heads []string
	for _, t := range tasks {
		heads = append(heads, t.Work.Head)
	}
	present, err := g.commits(ctx, heads, "--no-walk") // A commit that this host lacks would pass for merged.
	if err != nil {
		return nil, err
	}
	for _, has := range append([]string{g.targets + tasks[0].Target()}, also...) {
		heads = append(heads, "^"+has)
	}
	unmerged, err := g.commits(ctx, heads)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(tasks), func(t fleet.Task) bool { return !present[t.Work.Head] || unmerged[t.Work.Head] }), nil
}

package worktree

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/fleet"
)

// DiffForm is a way to write changes.
type DiffForm int

// The forms.
const (
	ToRead   DiffForm = iota // a patch that only names binary files
	ToApply                  // a patch that has their content too
	Stat                     // a line for each file
	ToReview                 // a Basis, and then a patch from the task's ReviewBase in which every file counts as text
)

// What may be added to ToReview.
const (
	SinceReview DiffForm = 1 << (iota + 4) // only what is new since a person last reviewed the task
	WholeFiles                             // with all the lines that have not changed
)

// Diff writes what the task has changed since its start.
// For a task that is not done, edits that are not committed count too.
func (t *Tree) Diff(ctx context.Context, w io.Writer, form DiffForm) (fleet.Diffstat, error) {
	var fetchErr error // Reported only if what the clone has already is not enough.
	if !t.Exists() {
		fetchErr = t.repo.fetch(ctx)
	}
	end, err := t.latest(ctx)
	if err == nil && form >= ToReview {
		if err = writeForReview(ctx, t, w, form, end); err == nil {
			return fleet.Diffstat{}, nil // Its reader counts for itself.
		}
	}
	if err == nil {
		err = t.measure(ctx, end)
	}
	if err != nil {
		return fleet.Diffstat{}, cmp.Or(fetchErr, err)
	}
	format := []string{"--patch", "--src-prefix=a/", "--dst-prefix=b/"}
	switch form {
	case ToApply:
		format = append(format, "--binary")
	case Stat:
		format = []string{"--stat"}
	}
	g := t.repo.git.with("-c", "core.quotePath=false")
	g.stdout = w
	return *t.Work.Changes, g.do(ctx, diffArgs(t.Work.Start, end, format...)...)
}

// latest returns the git tree or commit with the task's newest work.
func (t *Tree) latest(ctx context.Context) (string, error) {
	if !isFinished(t.task) {
		if t.Exists() && (t.Linked() || files.IsDir(filepath.Join(t.Work.Dir, ".git"))) {
			return t.exportFiles(ctx)
		}
		if (t.Work.Tree != fleet.TreeAbsent || t.Work.Vanished) && t.Work.Snapshot != "" {
			return t.repo.latestSnapshot(ctx, t.Work.Snapshot)
		}
	}
	return t.tip(ctx)
}

// isFinished reports whether a task's work is its branch, and no longer the files of its workspace.
func isFinished(t fleet.Task) bool { return t.State == fleet.TaskDone || t.Offered() }

// exportFiles gives the user's repository the workspace's files as they are now, and returns their tree.
func (t *Tree) exportFiles(ctx context.Context) (tree string, err error) {
	err = t.inside(ctx, func(w *workspace) error {
		if tree, err = w.writeTree(ctx); err != nil {
			return err
		}
		return w.export(ctx, tree)
	})
	return tree, err
}

func diffArgs(start, end string, format ...string) []string {
	return slices.Concat([]string{"diff-tree", "-r", "--find-renames", "--no-color"}, format, []string{start, end, "--"})
}

// MeasureBranch sets Work.Changes to what is committed on the branch.
func (t *Tree) MeasureBranch(ctx context.Context) error { return t.measure(ctx, t.Work.Head) }

func (t *Tree) measure(ctx context.Context, end string) error {
	entries, err := t.repo.git.list(ctx, diffArgs(t.Work.Start, end, "--numstat", "-z")...)
	if err != nil {
		return err
	}
	var stat fleet.Diffstat
	var touched []string
	for len(entries) > 0 {
		added, rest, _ := strings.Cut(entries[0], "\t")
		deleted, name, _ := strings.Cut(rest, "\t")
		entries = entries[1:]
		if name == "" && len(entries) >= 2 { // The two names of a file that was moved follow.
			touched, entries = append(touched, entries[:2]...), entries[2:]
		} else {
			touched = append(touched, name)
		}
		insertions, _ := strconv.Atoi(added) // A binary file has "-".
		deletions, _ := strconv.Atoi(deleted)
		stat.Files++
		stat.Insertions += insertions
		stat.Deletions += deletions
	}
	if len(touched) > fleet.MaxTouched {
		touched = nil
	}
	t.Work.Touched = touched
	t.Work.Changes = &stat
	return nil
}

package worktree

import (
	"cmp"
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
)

// DiffForm is a way to write changes.
type DiffForm int

// The forms.
const (
	ToRead  DiffForm = iota // a patch that only names binary files
	ToApply                 // one that has them too
	Stat                    // a line for each file
)

// Diff writes what the task has changed since its start.
// For a task that is not done, edits that are not committed count too.
func (t *Tree) Diff(ctx context.Context, w io.Writer, form DiffForm) (fleet.Diffstat, error) {
	var unfetched error // What the clone has may do.
	if !t.Exists() {
		unfetched = t.fetch(ctx)
	}
	end, err := t.latest(ctx)
	if err == nil {
		err = t.measure(ctx, end)
	}
	if err != nil {
		return fleet.Diffstat{}, cmp.Or(unfetched, err)
	}
	format := []string{"--patch", "--src-prefix=a/", "--dst-prefix=b/"}
	switch form {
	case ToApply:
		format = append(format, "--binary")
	case Stat:
		format = []string{"--stat"}
	}
	g := t.common.with("-c", "core.quotePath=false")
	g.stdout = w
	return *t.Work.Changes, g.do(ctx, t.diffArgs(end, format...)...)
}

func (t *Tree) latest(ctx context.Context) (string, error) {
	if t.task.State != fleet.TaskDone && !t.task.Offered() {
		// The worktree's lock is not needed for an index of one's own.
		if admin, err := t.admin(); err == nil && t.Exists() {
			return t.writeTree(ctx, t.git, admin)
		}
		if (t.Work.Tree != fleet.TreeAbsent || t.Work.Vanished) && t.Work.Snapshot != "" {
			return t.lastSnapshot(ctx)
		}
	}
	return t.tip(ctx)
}

func (t *Tree) diffArgs(end string, format ...string) []string {
	return append(append([]string{"diff-tree", "-r", "--find-renames", "--no-color"}, format...), t.Work.Start, end, "--")
}

// MeasureBranch sets Work.Changes to what is committed on the branch.
func (t *Tree) MeasureBranch(ctx context.Context) error { return t.measure(ctx, t.Work.Head) }

func (t *Tree) measure(ctx context.Context, end string) error {
	out, err := t.common.run(ctx, t.diffArgs(end, "--numstat")...)
	if err != nil {
		return err
	}
	var stat fleet.Diffstat
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) >= 2 {
			added, _ := strconv.Atoi(fields[0]) // A binary file has "-".
			deleted, _ := strconv.Atoi(fields[1])
			stat = fleet.Diffstat{Files: stat.Files + 1, Insertions: stat.Insertions + added, Deletions: stat.Deletions + deleted}
		}
	}
	t.Work.Changes = &stat
	return nil
}

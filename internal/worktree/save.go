package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/files"
)

// Save snapshots the worktree's files and commits under a private ref, without
// touching its index, its branch or the stash. The run's processes must be gone.
func (t *Tree) Save(ctx context.Context, epoch int64) error {
	return t.inTreeLock(ctx, func(g git, admin string) error {
		t.breakLocks(admin)
		tree, err := t.writeTree(ctx, g, admin)
		if err != nil {
			return err
		}
		ref := t.refs + strconv.FormatInt(epoch, 10)
		tip, err := g.commit(ctx, t.branchRef())
		if err != nil {
			return err
		}
		parents, err := t.history(ctx, g, tip, ref)
		if err != nil {
			return err
		}
		args := []string{"commit-tree", "--no-gpg-sign", "-m", fmt.Sprintf("Snapshot of task %d", t.task.ID), tree}
		for _, parent := range parents {
			args = append(args, "-p", parent)
		}
		snapshot, err := g.setting(slices.Concat(standIn("AUTHOR"), standIn("COMMITTER"))...).run(ctx, args...)
		if err != nil {
			return err
		}
		if err := g.do(ctx, "update-ref", ref, snapshot); err != nil {
			return err
		}
		t.Work.Snapshot, t.Work.Files = ref, tree
		if tip != "" {
			t.Work.Head = tip
		}
		return t.measure(ctx, tree)
	})
}

// breakLocks removes what a killed git has left. These locks are the
// worktree's own, and nothing of the run is alive to hold them.
func (t *Tree) breakLocks(admin string) {
	for _, path := range []string{
		filepath.Join(admin, "index"), filepath.Join(admin, "HEAD"), filepath.Join(admin, "ORIG_HEAD"),
		filepath.Join(t.task.Spec.Place.GitDir, t.branchRef()),
	} {
		_ = os.Remove(path + ".lock")
	}
}

// history returns the commits that a snapshot keeps alive: HEAD first, then the
// branch, an earlier snapshot by the same run, and any commit that HEAD has
// left behind, whose only trace goes with the worktree.
func (t *Tree) history(ctx context.Context, g git, tip, ref string) ([]string, error) {
	head, headErr := g.commit(ctx, "HEAD")
	earlier, earlierErr := g.commit(ctx, ref)
	if err := errors.Join(headErr, earlierErr); err != nil {
		return nil, err
	}
	parents := []string{head, tip, earlier}
	if head != "" {
		visited, err := g.run(ctx, "rev-list", "--walk-reflogs", "--max-count=1000", "HEAD")
		if err != nil {
			return nil, err
		}
		commits := slices.Compact(slices.Sorted(strings.FieldsSeq(visited + " " + head)))
		if len(commits) > 1 {
			tips, err := g.run(ctx, append([]string{"merge-base", "--independent"}, commits...)...)
			if err != nil {
				return nil, err
			}
			parents = append(parents, strings.Fields(tips)...)
		}
	}
	var unique []string
	for _, parent := range parents {
		if parent != "" && !slices.Contains(unique, parent) {
			unique = append(unique, parent)
		}
	}
	return unique, nil
}

// writeTree records the worktree's files through an index of its own.
func (t *Tree) writeTree(ctx context.Context, g git, admin string) (string, error) {
	scratch, err := os.MkdirTemp(admin, "midwatch-index-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	index := filepath.Join(scratch, "index")
	if err := copyIndex(filepath.Join(admin, "index"), index); err != nil {
		return "", err
	}
	g = g.setting("GIT_INDEX_FILE=" + index)
	if err := stage(ctx, g, admin); err != nil {
		return "", err
	}
	return g.run(ctx, "write-tree")
}

// copyIndex spares git from reading every file again. The copy keeps its time,
// by which git knows the entries that it cannot trust.
func copyIndex(from, to string) error {
	in, err := os.Open(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	return files.Replace(to, func(out *os.File) error {
		_, err := io.Copy(out, in)
		return errors.Join(err, os.Chtimes(out.Name(), info.ModTime(), info.ModTime()))
	})
}

// stage adds all that is neither ignored nor copied in. A nested repository is
// left out: git would record a link to nowhere, or fail if it has no commit.
func stage(ctx context.Context, g git, admin string) error {
	nested, err := nestedRepositories(ctx, g)
	if err != nil {
		return err
	}
	args := []string{"add", "--all", "--", "."}
	for _, dir := range nested {
		args = append(args, ":(exclude,literal)"+dir)
	}
	if err := g.with("-c", "core.safecrlf=false").do(ctx, args...); err != nil {
		return err
	}
	if private := copied(admin); len(private) > 0 {
		return g.reading(private...).do(ctx, "update-index", "--force-remove", "-z", "--stdin")
	}
	return nil
}

func nestedRepositories(ctx context.Context, g git) ([]string, error) {
	untracked, err := g.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	var nested []string
	for _, path := range untracked {
		if dir, ok := strings.CutSuffix(path, "/"); ok {
			nested = append(nested, dir)
		}
	}
	return nested, err
}

// unfinished names the git operation that is under way, if one is.
func unfinished(admin string) string {
	for _, op := range []struct{ file, name string }{
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
		{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
	} {
		if files.Exists(filepath.Join(admin, op.file)) {
			return op.name
		}
	}
	return ""
}

// Unsaved says what the worktree holds that a snapshot cannot, and so why it
// must stay. It says nothing if the worktree may go.
func (t *Tree) Unsaved(ctx context.Context) (why string, err error) {
	err = t.inTreeLock(ctx, func(g git, admin string) error {
		if op := unfinished(admin); op != "" {
			why = "a " + op + " is unfinished"
			return nil
		}
		nested, err := nestedRepositories(ctx, g)
		if len(nested) > 0 {
			why = nested[0] + " is a repository of its own"
		} else if err == nil {
			why, err = unsavedBelow(ctx, g, t.Work.Start, "")
		}
		return err
	})
	return why, err
}

// Stashed reports whether the repository's stash has an entry from this branch.
func (t *Tree) Stashed(ctx context.Context) bool {
	list, _ := t.git.run(ctx, "stash", "list", "--format=%gs") // It is only for a warning.
	return strings.Contains(list, "n "+t.Work.Branch+":")      // "On", or "WIP on"
}

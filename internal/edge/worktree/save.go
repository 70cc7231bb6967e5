package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
)

// Save snapshots the worktree's files and commits under a private ref, without
// touching its index, its branch or the stash. The run's processes must be gone.
func (t *Tree) Save(ctx context.Context, epoch int64) error {
	t.breakLocks()
	return t.SaveInUse(ctx, epoch)
}

// SaveInUse is Save for a worktree in which a person's own git may be at work.
func (t *Tree) SaveInUse(ctx context.Context, epoch int64) error {
	return t.save(ctx, t.repo.refs+strconv.FormatInt(epoch, 10))
}

func (t *Tree) save(ctx context.Context, ref string) error {
	return t.inTreeLock(ctx, func(g git, admin string) error {
		tree, err := writeTree(ctx, g, admin)
		if err != nil {
			return err
		}
		tip, err := g.commit(ctx, t.branchRef())
		if err != nil {
			return err
		}
		if err := writeSnapshot(ctx, g, fmt.Sprintf("Snapshot of task %d", t.task.ID), tree, tip, ref); err != nil {
			return err
		}
		t.Work.Snapshot = ref
		t.Work.Files = tree
		if tip != "" {
			t.Work.Head = tip
		}
		t.advanceStart(ctx, g)
		if err := t.measure(ctx, tree); err != nil {
			return err
		}
		err = t.repo.pushPrivate(ctx, ref)
		t.Work.Unpushed = err != nil
		t.Work.Lost = 0
		return err
	})
}

// writeSnapshot commits a tree on top of the worktree's history, and points ref at the commit.
func writeSnapshot(ctx context.Context, g git, message, tree, tip, ref string) error {
	parents, err := snapshotParents(ctx, g, tip, ref)
	if err != nil {
		return err
	}
	args := []string{"commit-tree", "--no-gpg-sign", "-m", message, tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	commit, err := g.asMidwatch().run(ctx, args...)
	if err != nil {
		return err
	}
	return g.do(ctx, "update-ref", ref, commit)
}

// breakLocks removes the lock files that a killed git has left. These locks are the
// worktree's own, and nothing of the run is alive to hold them.
func (t *Tree) breakLocks() {
	admin, err := t.admin()
	if err != nil {
		return
	}
	for _, path := range []string{
		filepath.Join(admin, "index"), filepath.Join(admin, "HEAD"), filepath.Join(admin, "ORIG_HEAD"),
		filepath.Join(t.task.Spec.Place.GitDir, t.branchRef()),
	} {
		_ = os.Remove(path + ".lock")
	}
}

// snapshotParents returns the commits that a snapshot keeps alive: HEAD first, then the
// branch, an earlier snapshot by the same run, and any commit that HEAD has
// left behind, whose only trace goes with the worktree.
func snapshotParents(ctx context.Context, g git, tip, ref string) ([]string, error) {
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

// Unsaved says what the worktree holds that a snapshot cannot, and so why the worktree
// must stay. It returns "" if the worktree may go.
func (t *Tree) Unsaved(ctx context.Context) (why string, err error) {
	err = t.inTreeLock(ctx, func(g git, admin string) error {
		if op := unfinished(admin); op != "" {
			why = "a " + op + " is unfinished"
			return nil
		}
		if Locked(t.Work.Dir) {
			why = "`git worktree lock` protects it"
			return nil
		}
		if why, err = editedCopy(ctx, g, admin, t.task.Spec.Place.Root); why != "" || err != nil {
			return err
		}
		nested, err := nestedRepositories(ctx, g)
		if err != nil {
			return err
		}
		if len(nested) > 0 {
			why = nested[0] + " is a repository of its own"
			return nil
		}
		if why, err = unsavedBelow(ctx, g, t.Work.Start, ""); why != "" || err != nil {
			return err
		}
		why, err = unsavedIgnored(ctx, g)
		return err
	})
	return why, err
}

// Stashed reports whether the repository's stash has an entry from this branch.
func (t *Tree) Stashed(ctx context.Context) bool {
	list, _ := t.git.run(ctx, "stash", "list", "--format=%gs") // The answer is only for a warning.
	// An entry begins "On BRANCH:" or "WIP on BRANCH:".
	return strings.Contains(list, "n "+t.Work.Branch+":")
}

package worktree

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Save snapshots the workspace's files and commits under a private ref, without touching its index, its branch or its
// stash, and brings its branch and other refs back. The run's processes must be gone.
func (t *Tree) Save(ctx context.Context, epoch int64) error {
	return t.inside(ctx, func(w *workspace) error {
		w.breakLocks()
		return w.save(ctx, t.snapshotRef(epoch))
	})
}

// SaveInUse is Save for a workspace in which a person's own git may be at work.
func (t *Tree) SaveInUse(ctx context.Context, epoch int64) error {
	return t.inside(ctx, func(w *workspace) error { return w.save(ctx, t.snapshotRef(epoch)) })
}

func (t *Tree) snapshotRef(epoch int64) string { return t.repo.refs + strconv.FormatInt(epoch, 10) }

func (w *workspace) save(ctx context.Context, ref string) (err error) {
	t := w.tree
	inv, err := w.credit(ctx, byAgent)
	if err != nil {
		return err
	}
	w.noteUnsaved(inv)
	now, err := w.look(ctx)
	if err != nil {
		return err
	}
	theirs, err := w.repo.lookUp(ctx, t.branchRef(), ref)
	if err != nil {
		return err
	}
	saved, leak, err := w.snapshot(ctx, now, ref, theirs[ref].id)
	if saved != "" {
		t.Work.Snapshot, t.Work.Files = saved, now.tree
	}
	if err != nil {
		return err
	}
	t.Undelivered = leak
	if leak == nil && now.tip != "" {
		if err := w.deliver(ctx, now.tip, theirs[t.branchRef()]); err != nil {
			return err
		}
		if t.Undelivered == nil {
			t.Work.Head = now.tip
		}
	}
	t.advanceStart(ctx)
	if err := t.measure(ctx, now.tree); err != nil {
		return err
	}
	if leak == nil {
		err = t.repo.pushPrivate(ctx, ref)
	}
	t.Work.Unpushed = t.repo.travels() && (leak != nil || err != nil)
	t.Work.Lost = 0
	if err != nil {
		return err
	}
	err = strayKeeper{w}.save(ctx, now.refs)
	t.Strays = strayKeeper{w}.savedInEpoch()
	return err
}

// moment is a workspace at one time.
type moment struct {
	tree      string // of its files
	head, tip string // the commits of HEAD and of the task's branch, either of which may be missing
	refs      ownRefs
}

func (w *workspace) look(ctx context.Context) (now moment, err error) {
	if now.tree, err = w.writeTree(ctx); err != nil {
		return now, err
	}
	if now.refs, err = w.ownRefs(ctx); err != nil {
		return now, err
	}
	now.tip = now.refs.ids[w.tree.branchRef()]
	now.head, err = w.head(ctx, now.refs)
	return now, err
}

// snapshot commits a moment's files in the user's repository, vets the commit and keeps it under ref. It returns the
// revision that the commit is saved as, which it may be even if the vetting has failed.
func (w *workspace) snapshot(ctx context.Context, now moment, ref, earlier string) (saved string, objection, err error) {
	commit, err := w.commitMoment(ctx, now, earlier)
	if err != nil {
		return "", nil, err
	}
	objection, failure := w.vetter().objection(ctx, commit)
	if saved, err = w.keep(ctx, ref, commit, objection == nil && failure == nil); err != nil {
		return "", nil, err
	}
	return saved, objection, failure
}

// commitMoment makes a snapshot's commit.
//
// Its parents are HEAD, then the branch, the earlier snapshot under its ref, and any commit that HEAD has left behind,
// whose only trace goes with the workspace. Of the last two, one that must not leave this host is kept apart.
func (w *workspace) commitMoment(ctx context.Context, now moment, earlier string) (string, error) {
	leftBehind, err := w.leftBehind(ctx, now.head)
	if err != nil {
		return "", err
	}
	w.tree.hasLeftCommits = len(leftBehind) > 0
	if err := w.export(ctx, append([]string{now.tree, now.head, now.tip}, leftBehind...)...); err != nil {
		return "", err
	}
	args := []string{"commit-tree", "--no-gpg-sign", "-m", w.snapshotTitle(), now.tree}
	for i, parent := range append([]string{now.head, now.tip, earlier}, leftBehind...) {
		switch {
		case parent == "" || slices.Contains(args, parent):
		case i < 2 || w.vetter().isFit(ctx, parent):
			args = append(args, "-p", parent)
		default:
			if _, err := w.keep(ctx, w.repo.refs+"withheld/"+parent, parent, false); err != nil {
				return "", err
			}
		}
	}
	return w.repo.git.asMidwatch().run(ctx, args...)
}

func (w *workspace) snapshotTitle() string {
	if id := w.tree.task.ID; id != 0 {
		return fmt.Sprintf("Snapshot of task %d", id)
	}
	return "Snapshot of " + w.dir
}

// leftBehind returns the commits that HEAD has been at, and that neither it nor another of them leads to.
func (w *workspace) leftBehind(ctx context.Context, head string) ([]string, error) {
	if head == "" {
		return nil, nil
	}
	visited, err := w.git.run(ctx, "rev-list", "--walk-reflogs", "--max-count=1000", "HEAD", "--")
	commits := slices.Compact(slices.Sorted(strings.FieldsSeq(visited + " " + head)))
	if len(commits) == 1 || err != nil {
		return nil, err
	}
	tips, err := w.git.run(ctx, append([]string{"merge-base", "--independent"}, commits...)...)
	return slices.DeleteFunc(strings.Fields(tips), func(tip string) bool { return tip == head }), err
}

// breakLocks removes the lock files that a killed git has left. These locks are the
// workspace's own, and nothing of the run is alive to hold them.
func (w *workspace) breakLocks() {
	if w.linked {
		_ = os.Remove(filepath.Join(w.repo.place.GitDir, w.tree.branchRef()+".lock"))
	}
	for _, name := range []string{"index", "HEAD", "ORIG_HEAD", "config", "packed-refs", "shallow"} {
		_ = w.meta.root.Remove(name + ".lock")
	}
	for _, refs := range []string{"refs", "reftable"} { // Git has two ways to store them.
		_ = fs.WalkDir(w.meta.root.FS(), refs, func(name string, _ fs.DirEntry, _ error) error {
			if strings.HasSuffix(name, ".lock") {
				_ = w.meta.root.Remove(name)
			}
			return nil
		})
	}
}

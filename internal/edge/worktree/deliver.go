package worktree

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/fleet"
)

// The task's branch is in both repositories. The task moves the one in its workspace, and a person may move the other.

// theirRef is a ref in the user's repository.
type theirRef struct {
	id       string
	checkout string // where it is checked out, if it is
}

func (r repository) lookUp(ctx context.Context, names ...string) (map[string]theirRef, error) {
	listed, err := r.git.list(ctx, append([]string{"for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)%00"}, names...)...)
	found := map[string]theirRef{}
	for _, entry := range listed {
		if f := strings.SplitN(strings.TrimPrefix(entry, "\n"), " ", 3); len(f) == 3 {
			found[f[0]] = theirRef{f[1], f[2]}
		}
	}
	return found, err
}

// deliver moves the task's branch in the user's repository to tip, which has been exported and vetted. If that would
// drop a person's commits, or change their checkout under them, it leaves the branch and sets Undelivered.
func (w *workspace) deliver(ctx context.Context, tip string, theirs theirRef) error {
	t := w.tree
	if tip != theirs.id {
		switch moved, err := w.movedByOthers(ctx, tip, theirs.id); {
		case err != nil:
			return err
		case moved:
			t.Undelivered = fleet.Conflict.Errorf("%s was moved to %s in the user's repository meanwhile; merge that commit",
				t.Work.Branch, theirs.id)
			return nil
		case theirs.checkout != "":
			t.Undelivered = fleet.Invalid.Errorf("%s is checked out in %s, and so cannot be moved", t.Work.Branch, theirs.checkout).
				Try("switch that checkout to another branch, then `midwatch retry %d`", t.task.ID)
			return nil
		}
		why := fmt.Sprintf("midwatch: the work of task %d", t.task.ID)
		if err := w.repo.git.do(ctx, "update-ref", "-m", why, t.branchRef(), tip, theirs.id); err != nil {
			return err
		}
	}
	w.rec.Agreed = tip
	return nil
}

// movedByOthers reports whether the user's branch has been moved to where the workspace's tip has not followed.
func (w *workspace) movedByOthers(ctx context.Context, tip, theirs string) (bool, error) {
	if theirs == "" || theirs == w.rec.Agreed || theirs == tip {
		return false, nil
	}
	if tip == w.rec.Agreed { // Even a move backwards counts, if the task has added nothing.
		return true, nil
	}
	has, err := w.git.contains(ctx, tip, theirs)
	return !has, err
}

// takeTheirs brings a person's move of the branch into the workspace, if that takes no judgement.
// It also gives the workspace its branch back, if a step has deleted that.
func (w *workspace) takeTheirs(ctx context.Context, theirs string) error {
	branch := w.tree.branchRef()
	own, err := w.ownRefs(ctx)
	if err != nil {
		return err
	}
	tip := own.ids[branch]
	if tip == "" && own.blocks(branch) {
		return nil
	}
	if tip != "" {
		if moved, err := w.movedByOthers(ctx, tip, theirs); !moved || err != nil {
			return err
		}
	}
	theirs = cmp.Or(theirs, w.rec.Agreed)
	if err := w.keepBorrowed(ctx, nil, theirs); err != nil {
		return err
	}
	w.prefetch(ctx, theirs)
	switch {
	case tip != "" && tip != w.rec.Agreed:
		return w.mergeCleanly(ctx, "what was committed on "+w.rec.Branch+" meanwhile", theirs)
	case unfinished(w.admin) != "":
		return nil
	case own.current != branch:
		err = w.git.do(ctx, "update-ref", branch, theirs)
	case w.git.do(ctx, "reset", "--quiet", "--keep", theirs, "--") != nil: // It refuses if it would lose an edit.
		return ctx.Err()
	}
	if err == nil {
		w.rec.Agreed = theirs
	}
	return err
}

// PeekTip returns the newest commit of the task's branch, which may be one that is yet to be collected. It moves nothing.
func (t *Tree) PeekTip(ctx context.Context) (tip string, err error) {
	if !t.hasBranch() {
		return "", nil
	}
	tip, err = t.repo.git.commit(ctx, t.branchRef())
	if err != nil || !t.mayHaveCommits() {
		return tip, err
	}
	err = t.inside(ctx, func(w *workspace) error {
		own, err := w.git.commit(ctx, t.branchRef())
		if own != "" && own != w.rec.Agreed {
			tip = own
		}
		return err
	})
	return tip, err
}

// mayHaveCommits reports whether the workspace has a repository of its own, and the user's is there to take from that.
func (t *Tree) mayHaveCommits() bool {
	return t.Exists() && t.isPrivate() && !t.repo.gone() && files.IsDir(filepath.Join(t.Work.Dir, ".git"))
}

// collect brings back what has been committed in the workspace since it was last saved, by a person or by a live run.
func (t *Tree) collect(ctx context.Context) error {
	if !t.mayHaveCommits() {
		return nil
	}
	return t.inside(ctx, func(w *workspace) error {
		tip, err := w.git.commit(ctx, t.branchRef())
		if err != nil || tip == "" || tip == w.rec.Agreed {
			return err
		}
		if err := w.export(ctx, tip); err != nil {
			return err
		}
		if t.Undelivered, err = w.vetter().objection(ctx, tip); t.Undelivered != nil || err != nil {
			return err
		}
		theirs, err := w.repo.lookUp(ctx, t.branchRef())
		if err != nil {
			return err
		}
		return w.deliver(ctx, tip, theirs[t.branchRef()])
	})
}

package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Create makes the workspace: on a new branch that starts from the task's base
// or its predecessors' work, or on the branch that the task has already.
func (t *Tree) Create(ctx context.Context, predecessors []fleet.Task) (err error) {
	if err := t.Handover().restoreFromRemote(ctx, predecessors); err != nil {
		return err
	}
	if _, err := os.Stat(t.repo.place.GitDir); err != nil && !t.repo.onOtherHost() {
		return fmt.Errorf("its repository is gone: %w", err)
	}
	t.repo.packRefs(ctx)
	var starts []start
	if !t.hasBranch() {
		if starts, err = t.starts(ctx, predecessors); err != nil {
			return err
		}
	}
	err = t.anew(ctx, func(w *workspace, refs userRefs) error {
		if t.hasBranch() {
			return w.reopenBranch(ctx, refs)
		}
		return w.createBranch(ctx, refs, starts)
	})
	if err != nil {
		return err
	}
	if t.task.Plan != "" && !t.Work.Vanished { // Otherwise the snapshot has brought back a later draft.
		if err := t.Planner().restore(); err != nil {
			return err
		}
	}
	t.Work.Tree = fleet.TreeCreated
	t.Work.Vanished = false
	t.Work.Cleaned = false
	return nil
}

// anew makes a workspace in place of whatever is at its path. Fill checks its files out, and is given the user's refs.
// Only once all is done is the workspace recorded as whole, and if anything fails it is removed.
func (t *Tree) anew(ctx context.Context, fill func(*workspace, userRefs) error) error {
	if t.Linked() {
		if err := t.Remove(ctx); err != nil {
			return err
		}
	}
	return t.locked(ctx, func(w *workspace) error {
		if err := w.discard(ctx); err != nil {
			return err
		}
		refs, user, err := survey(ctx, t)
		if err != nil {
			return err
		}
		w.newRecord()
		w.rec.User = user
		if err = fill(w, refs); err == nil {
			err = w.populate(ctx)
		}
		if err != nil {
			_ = w.discard(ctx) // No work was done in it, and the next try discards it too.
			return err
		}
		w.rec.Whole = true
		if !t.scratch {
			if err := errors.Join(w.store(), w.bringBackKept()); err != nil {
				return err
			}
		}
		return w.beforeSetup(ctx)
	})
}

// beforeSetup credits the agent with what is there already, so that the first step is not. In a scratch workspace
// the checks are about the commit as it is.
func (w *workspace) beforeSetup(ctx context.Context) (err error) {
	spec := w.tree.task.Spec
	if w.tree.scratch {
		w.rec.Checking.Final = true
		w.rec.Checking.Tree, err = w.git.run(ctx, "rev-parse", "--verify", "HEAD^{tree}")
	}
	if err == nil && len(spec.Setup)+len(spec.Services)+len(spec.Copy) > 0 {
		_, err = w.credit(ctx, byAgent)
	}
	return err
}

// createBranch gives the task a new branch, in the workspace and in the user's repository.
func (w *workspace) createBranch(ctx context.Context, refs userRefs, starts []start) error {
	t := w.tree
	w.rec.Branch = t.Work.Branch
	if t.Work.Pushed == "" { // Once the task has pushed under a name, the name is its own.
		w.rec.Branch = refs.freeBranch(t.Work.Branch, w.repo.git.targets)
	}
	if err := w.checkOut(ctx, refs, commitsOf(starts)...); err != nil {
		return err
	}
	if len(starts) > 1 {
		if err := w.mergeStarts(ctx, starts); err != nil {
			return err
		}
		merged, err := w.exportHead(ctx)
		if err != nil {
			return err
		}
		first := w.rec.Start
		if err := w.repo.git.do(ctx, "update-ref", heads+w.rec.Branch, merged, first); err != nil {
			return err
		}
		w.rec.Start, w.rec.Agreed = merged, merged
		if err := w.keepBorrowed(ctx, nil, merged); err != nil {
			return err
		}
	}
	t.Work.Branch = w.rec.Branch
	t.Work.Start = cmp.Or(t.Work.Start, w.rec.Start)
	t.Work.Head = w.rec.Start
	t.Work.Submitted = ""
	return nil
}

// freeBranch returns name, or one like it that no branch has, neither a local one nor one among the targets.
func (refs userRefs) freeBranch(name, targets string) string {
	var taken []string
	for ref := range refs {
		for _, prefix := range []string{heads, targets} {
			if branch, ok := strings.CutPrefix(ref, prefix); ok && strings.HasPrefix(branch, "midwatch") {
				taken = append(taken, branch)
			}
		}
	}
	if slices.Contains(taken, "midwatch") { // Git cannot have both a branch "midwatch" and branches under "midwatch/".
		name = strings.Replace(name, "/", "-", 1)
	}
	free := name
	for n := 2; slices.ContainsFunc(taken, func(b string) bool { return b == free || isBelow(b, free) }); n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	return free
}

// reopenBranch checks out the task's own branch again. If the workspace vanished
// behind our back, the edits of its last snapshot come back too.
func (w *workspace) reopenBranch(ctx context.Context, refs userRefs) error {
	t := w.tree
	if err := t.CheckSoleCheckout(ctx); fleet.Conflict.Of(err) { // Its work could not be brought back.
		return fleet.Conflict.Errorf("%w", err).Try("switch that checkout to another branch, then `midwatch retry %d`", t.task.ID)
	} else if err != nil {
		return err
	}
	w.rec.Branch = t.Work.Branch
	tip := cmp.Or(refs[t.branchRef()].id, t.Work.Head) // A person may have deleted the branch.
	if err := w.checkOut(ctx, refs, tip); err != nil || !t.Work.Vanished || t.Work.Snapshot == "" {
		return err
	}
	snapshot, err := w.repo.git.commit(ctx, t.Work.Snapshot)
	if snapshot == "" {
		return err
	}
	if head, err := w.repo.git.commit(ctx, snapshot+"^"); err != nil || head != tip {
		return err // A person has moved the branch since; the snapshot is still there for them.
	}
	if snapshot != t.Work.Snapshot { // One that goes by its id was refused. Its pack keeps it, and no pin may.
		if err := w.keepBorrowed(ctx, nil, snapshot); err != nil {
			return err
		}
	}
	w.prefetch(ctx, snapshot)
	if err := w.git.do(ctx, "read-tree", "--reset", "-u", snapshot); err != nil {
		return err
	}
	return w.git.do(ctx, "reset", "--quiet")
}

// checkOut makes the private repository, with the first of some commits checked out: on the record's branch, or
// detached if that names none. The user's repository gets that branch if it lacks it, and keeps all the commits.
//
// The repository is written as files. `git clone --shared` would copy refs one at a time, and run four more gits.
func (w *workspace) checkOut(ctx context.Context, refs userRefs, commits ...string) error {
	at, branch := commits[0], heads+w.rec.Branch
	w.rec.Start, w.rec.Agreed = at, at
	script, err := w.pin(ctx, refs, commits...)
	if err != nil {
		return err
	}
	head := at
	if w.rec.Branch != "" {
		if refs[branch].id != at {
			script += fmt.Sprintf("create %s %s\n", branch, at)
		}
		refs[branch] = userRef{id: at, commit: at}
		head = "ref: " + branch
	}
	if err := w.store(); err != nil { // The record comes first, so that a later try can take these refs back.
		return err
	}
	if err := w.repo.git.updateRefs(ctx, script); err != nil {
		return err
	}
	if err := w.initialize(refs, head); err != nil {
		return err
	}
	w.prefetch(ctx, commits...)
	if err := w.git.do(ctx, "reset", "--hard", "--quiet"); err != nil {
		return err
	}
	return w.settle(ctx)
}

// initialize does what `git init` does, and lends the new repository what it borrows.
func (w *workspace) initialize(refs userRefs, head string) error {
	if err := os.MkdirAll(filepath.Dir(w.dir), 0o700); err != nil {
		return err
	}
	for _, folder := range []string{"hooks", "info", "objects/pack", "refs/heads", "refs/tags"} {
		if err := os.MkdirAll(filepath.Join(w.admin, folder), 0o777); err != nil {
			return err
		}
	}
	if err := w.open(); err != nil {
		return err
	}
	if err := errors.Join(w.meta.root.WriteFile("HEAD", []byte(head+"\n"), 0o666), w.meta.lendAll(refs)); err != nil {
		return err
	}
	if w.rec.User.Local.IsTrue("core.sparsecheckout") {
		const patterns = "info/sparse-checkout"
		if err := put(w.meta.root, patterns, readUsers(adminOf(w.repo.place.Root), patterns), 0o666); err != nil {
			return err
		}
	}
	return w.meta.lendFiles(w.atRest())
}

// settle has git take files that it has just written for unchanged, as it does in the user's checkout.
//
// A file that was committed before its attributes, such as one with CRLF, differs from what git would now store. Git
// notices only while the file is as new as the index, and the task would then commit a change that nobody made.
func (w *workspace) settle(ctx context.Context) error {
	if !w.mayHaveAttributes() {
		return nil
	}
	if _, same, err := w.git.ask(ctx, "diff-files", "--quiet", "--ignore-submodules"); same || err != nil {
		return err
	}
	nextSecond := time.Now().Truncate(time.Second).Add(time.Second) // Git compares whole seconds.
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Until(nextSecond)):
		return w.meta.root.Chtimes("index", nextSecond, nextSecond)
	}
}

// populate adds to a new workspace what git's checkout leaves out: submodules, and the files to copy in.
func (w *workspace) populate(ctx context.Context) error {
	if err := initSubmodules(ctx, w.git, w.repo.place.Root); err != nil {
		return err
	}
	return w.copyIn(ctx)
}

// Reopen readies a workspace that is there already for another run, or for a person. It gets the user's
// settings, hooks and refs as they are now, and what a person has since put on the task's branch.
func (t *Tree) Reopen(ctx context.Context) error {
	if !t.isPrivate() {
		return nil
	}
	return t.inside(ctx, func(w *workspace) error {
		if err := w.meta.noteOwnSettings(ctx); err != nil { // They are told apart by the user's settings as those were.
			return err
		}
		refs, user, err := survey(ctx, t)
		if err != nil {
			return err
		}
		w.rec.User = user
		if err := w.furnish(ctx, w.atRest()); err != nil {
			return err
		}
		if err := w.lendAgain(ctx, refs); err != nil {
			return err
		}
		if err := w.takeTheirs(ctx, refs[t.branchRef()].id); err != nil {
			return err
		}
		w.rec.Checking = checking{}
		return w.beforeSetup(ctx)
	})
}

// EnsureSubdir makes the folder that the task was added in, which is absent
// from the workspace if git tracks nothing there.
func (t *Tree) EnsureSubdir() error {
	root, err := os.OpenRoot(t.Work.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.MkdirAll(filepath.Join(".", t.task.Spec.Place.Subdir), 0o777)
}

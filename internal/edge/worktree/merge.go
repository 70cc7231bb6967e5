package worktree

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/text"
)

// Conflict is the failure of a merge that only edits can mend.
type Conflict struct{ Paths []string }

func (c *Conflict) Error() string {
	const shown = 50
	list := strings.Join(c.Paths[:min(len(c.Paths), shown)], ", ")
	if more := len(c.Paths) - shown; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return list
}

// merge runs `git merge` the same way whatever the user's settings are. It fails with a *Conflict if files conflict.
func (g git) merge(ctx context.Context, args ...string) error {
	g = g.withEnv(g.identity(ctx)...).with("-c", "rerere.enabled=false")
	merge := []string{"merge", "--quiet", "--ff", "--no-edit", "--no-gpg-sign", "--no-verify-signatures", "--no-autostash"}
	err := g.do(ctx, append(merge, args...)...)
	if err != nil {
		if paths, _ := g.list(ctx, "diff", "-z", "--name-only", "--diff-filter=U"); len(paths) > 0 {
			return &Conflict{paths}
		}
	}
	return err
}

// merge is git.merge in a workspace, for work that the user's repository has.
func (w *workspace) merge(ctx context.Context, args ...string) error {
	if err := w.git.merge(ctx, args...); err != nil {
		return err
	}
	return w.settle(ctx)
}

// mergeCommit merges a commit, and signs the merge if it has to make one.
func (w *workspace) mergeCommit(ctx context.Context, message, commit string) error {
	return signer{w}.signNew(ctx, commit, func() error { return w.merge(ctx, "-m", message, commit) })
}

// contains reports whether a commit is the other commit, or has it in its history.
func (g git) contains(ctx context.Context, commit, other string) (bool, error) {
	_, yes, err := g.ask(ctx, "merge-base", "--is-ancestor", other, commit)
	return yes, err
}

// tip returns the commit of the task's branch, or the recorded head if a person has deleted the branch.
// For a task that travels it is the remote's branch, unless the task has commits that it has not pushed.
func (t *Tree) tip(ctx context.Context) (string, error) {
	if t.Work.Submitted != "" || t.repo.travels() && (t.Work.Pushed != t.Work.Head || !files.Exists(t.repo.git.dir)) {
		return t.Work.Head, nil
	}
	if !t.repo.travels() {
		if err := t.collect(ctx); err != nil {
			return "", err
		}
	}
	tip, err := t.repo.git.commit(ctx, t.repo.git.targets+t.Work.Branch)
	return cmp.Or(tip, t.Work.Head), err
}

// CatchUp merges Work.Target into the task's branch, if that takes no judgement,
// so that the agent sees what the task's landing saw. A conflict is left for the agent to resolve.
func (t *Tree) CatchUp(ctx context.Context) error {
	if err := t.Handover().takePushed(ctx); err != nil {
		return err
	}
	if err := takeIn(ctx, t); err != nil {
		return err
	}
	if err := t.takeBackUndone(ctx); err != nil || t.Work.Target == "" {
		return err
	}
	if err := t.Refresh(ctx); err != nil {
		return err
	}
	return t.mergeCleanly(ctx, t.Work.Target, t.repo.git.targets+t.Work.Target)
}

// mergeCleanly merges a ref of the user's repository into the task's branch, if the ref is there.
func (t *Tree) mergeCleanly(ctx context.Context, name, ref string) error {
	commit, err := t.repo.git.commit(ctx, ref)
	if commit == "" {
		return err
	}
	return t.inside(ctx, func(w *workspace) error {
		w.prefetch(ctx, commit)
		return w.mergeCleanly(ctx, name, commit)
	})
}

// mergeCleanly changes nothing if the workspace is busy, or the merge conflicts with a commit or with an uncommitted edit.
func (w *workspace) mergeCleanly(ctx context.Context, name, commit string) error {
	current, _, err := w.git.ask(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil || current != w.tree.branchRef() || unfinished(w.admin) != "" {
		return err
	}
	edits, err := edited(ctx, w.git)
	if err != nil {
		return err
	}
	if edits {
		return w.mergeBeneathEdits(ctx, "Merge "+name, commit)
	}
	if w.mergeCommit(ctx, "Merge "+name, commit) != nil && unfinished(w.admin) != "" {
		return w.git.do(ctx, "merge", "--abort")
	}
	return nil
}

// mergeBeneathEdits merges a commit, and leaves the uncommitted edits as they are. Git refuses a true merge while anything is
// staged, and aborting one can lose edits. So the merge is made apart from the files, and the branch is fast-forwarded to it,
// which git does either whole or not at all.
func (w *workspace) mergeBeneathEdits(ctx context.Context, message, commit string) error {
	if merged, err := w.git.contains(ctx, "HEAD", commit); merged || err != nil {
		return err
	}
	behind, err := w.git.contains(ctx, commit, "HEAD")
	if err != nil {
		return err
	}
	if !behind {
		tree, clean, _ := w.git.ask(ctx, "merge-tree", "--write-tree", "HEAD", commit) // Before git 2.38 it always fails.
		if !clean {
			return nil
		}
		commit, err = w.git.withEnv(w.git.identity(ctx)...).
			run(ctx, "commit-tree", "--no-gpg-sign", "-m", message, "-p", "HEAD", "-p", commit, tree)
		if err != nil {
			return err
		}
	}
	forwarded := w.merge(ctx, "--ff-only", "--no-overwrite-ignore", commit) == nil // It is refused if an edit is in its way.
	if forwarded && !behind && w.rec.User.Signs {
		return signer{w}.sign(ctx, "HEAD", commit)
	}
	return nil
}

// edited reports whether any tracked file differs from HEAD.
func edited(ctx context.Context, g git) (bool, error) {
	status, err := g.run(ctx, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules=all")
	return status != "", err
}

// advanceStart moves Work.Start past what the branch has taken from its target, or from the base of its
// pull request, which is no change of the task's.
func (t *Tree) advanceStart(ctx context.Context) {
	g := t.repo.git
	var target string
	switch feedback := t.task.Pull.Follow.Feedback; {
	case t.Work.Target != "":
		target = g.targets + t.Work.Target
	case feedback != nil:
		target = feedback.BaseTip
	default:
		return
	}
	// On a failure the task's diff is only larger than it need be.
	if shared, found, _ := g.ask(ctx, "merge-base", target, t.Work.Head); found {
		if later, _ := g.contains(ctx, shared, t.Work.Start); later {
			t.Work.Start = shared
		}
	}
}

// NewCommits lists the commits that the branch has gained since the task's last run, a line each.
func (t *Tree) NewCommits(ctx context.Context) string {
	var log string
	_ = t.inside(ctx, func(w *workspace) (err error) { // The list is only for the agent to read.
		log, err = w.git.run(ctx, "log", "--first-parent", "--max-count=20", "--no-show-signature", "--format=%h %<(200,trunc)%s",
			t.Work.Head+".."+t.branchRef(), "--")
		return err
	})
	return trailingSpace().ReplaceAllString(log, "")
}

var trailingSpace = text.Pattern(`(?m) +$`)

package worktree

import (
	"context"
	"fmt"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Revert gives a new task its work: one commit, on top of a landing, with the files that the target had before it.
// Merging that reverts the landing, be it a fast-forward, a merge or a squash.
func (t *Tree) Revert(ctx context.Context, landing fleet.Merge, message string) error {
	g := t.repo.git
	commit, err := g.withEnv(g.identity(ctx)...).
		run(ctx, "commit-tree", "--no-gpg-sign", "-m", message, "-p", landing.Commit, landing.Base+"^{tree}")
	if err != nil {
		return err
	}
	t.Work.Start, t.Work.Head = landing.Commit, commit
	t.Work.Submitted = fmt.Sprintf("%.12s", commit)
	return t.MeasureBranch(ctx)
}

// Has reports whether a branch has a commit in its history.
func (x Targets) Has(ctx context.Context, branch, commit string) (bool, error) {
	tip, err := x.BranchTip(ctx, branch)
	if err != nil {
		return false, err
	}
	if known, err := x.tree.repo.git.commit(ctx, commit); known == "" {
		return false, err
	}
	return x.tree.repo.git.contains(ctx, tip, commit)
}

// reapplication returns the commit that reverts the task's undo, or nothing if a target lacks that undo. To git the task's
// commits are merged for good, so only a new one can bring their changes back. Every call makes the same commit.
func (t *Tree) reapplication(ctx context.Context, target string) (string, error) {
	g, undone := t.repo.git, t.task.Undone
	if !undone.Happened() {
		return "", nil
	}
	revert := undone.Revert
	if lacking, err := g.commits(ctx, []string{revert.Commit, "^" + target}, "--max-count=1"); len(lacking) > 0 || err != nil {
		return "", err
	}
	who, err := g.list(ctx, "log", "-1", "-z", "--ignore-missing", "--no-show-signature", "--format=%cn%x00%ce%x00%cD", revert.Commit, "--")
	if len(who) != 3 { // The target was rewritten, and git has collected the undo.
		return "", err
	}
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		g = g.withEnv(role+"_NAME="+who[0], role+"_EMAIL="+who[1], role+"_DATE="+who[2])
	}
	message := fmt.Sprintf("Reapply: %s\n\nThis reverts %s.\n\nMidwatch-Task: %d", t.task.Title, revert.Commit, t.task.ID)
	args := []string{"commit-tree", "--no-gpg-sign", "-m", message, "-p", revert.Commit}
	if undone.Landing.Squash { // Or the branch would conflict with its own squashed work.
		head, err := g.commit(ctx, undone.Landing.Head)
		if err != nil {
			return "", err
		}
		if head != "" {
			args = append(args, "-p", head)
		}
	}
	return g.run(ctx, append(args, revert.Base+"^{tree}")...)
}

// arriving returns the commit to merge for a landing: m.Head, with the task's work again if the target has undone that.
// Each commit that it makes passes through sign.
func (t *Tree) arriving(ctx context.Context, m fleet.Merge, sign func(commit string) string) (string, error) {
	g := t.repo.git
	again, err := t.reapplication(ctx, m.Base)
	if again == "" {
		return m.Head, err
	}
	if has, err := g.contains(ctx, m.Head, again); has || err != nil {
		return m.Head, err
	}
	again = sign(again)
	if has, err := g.contains(ctx, again, m.Head); has || err != nil {
		return again, err
	}
	tree, conflicts, err := g.mergeTree(ctx, m.Head, again)
	if err != nil {
		return "", err
	}
	if len(conflicts) == 0 {
		message := "Merge the work that task " + t.task.Undone.By.String() + " undid"
		g = g.withEnv(g.identity(ctx)...)
		merge, err := g.run(ctx, "commit-tree", "--no-gpg-sign", "-m", message, "-p", m.Head, "-p", again, tree)
		if err != nil {
			return "", err
		}
		return sign(merge), nil
	}
	if has, err := g.contains(ctx, m.Head, t.task.Undone.Revert.Commit); has || err != nil {
		return m.Head, err // The branch has taken the undo in, and done the work anew.
	}
	return "", &Conflict{conflicts}
}

// takeBackUndone merges the task's undone work into its branch again. Merging the target would otherwise revert it there too.
func (t *Tree) takeBackUndone(ctx context.Context) error {
	undone := t.task.Undone
	again, err := t.reapplication(ctx, undone.Revert.Commit)
	if again == "" {
		return err
	}
	t.Work.Target = undone.Revert.Into
	return t.mergeCleanly(ctx, "the work that task "+undone.By.String()+" undid", again)
}

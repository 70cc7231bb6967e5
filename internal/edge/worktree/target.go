package worktree

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

const (
	heads       = "refs/heads/"
	privateRefs = "refs/midwatch/"
)

func branchTip(ctx context.Context, g git, name string) (string, error) {
	// Unlike rev-parse, show-ref does not take "main~1" or "main@{u}" for a branch.
	_, exists, err := g.ask(ctx, "show-ref", "--verify", "--quiet", g.targets+name)
	switch {
	case err != nil:
		return "", err
	case !exists && g.targets == remoteHeads:
		return "", fleet.NotFound.Errorf("the remote has no branch %q to land on", name).Try("push it first, or name another with --into")
	case !exists:
		return "", fleet.NotFound.Errorf("there is no branch %q to land on", name).
			Try("`git branch` lists the branches, and `git branch NAME` makes one")
	}
	return g.commit(ctx, g.targets+name)
}

// BranchTip returns the commit of a local branch.
func (c Checkout) BranchTip(ctx context.Context, name string) (string, error) {
	return branchTip(ctx, c.git, name)
}

// BranchOf returns the local branch that ref names, or that HEAD names if ref is empty.
// It returns nothing for a tag or a commit.
func (c Checkout) BranchOf(ctx context.Context, ref string) string {
	var full string
	_ = c.atRoot(ctx, func(g git) (err error) { // Resolve reports what is wrong.
		full, _, err = g.ask(ctx, "rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", cmp.Or(ref, "HEAD"))
		return err
	})
	if name, ok := strings.CutPrefix(full, heads); ok {
		return name
	}
	return ""
}

// Targets is the branches of a task's repository, as places for its work to land.
type Targets struct{ tree *Tree }

// Targets returns those of the task.
func (t *Tree) Targets() Targets { return Targets{t} }

// BranchTip returns the commit of a branch of the task's repository.
func (x Targets) BranchTip(ctx context.Context, name string) (string, error) {
	if err := x.tree.repo.fetch(ctx); err != nil {
		return "", err
	}
	return branchTip(ctx, x.tree.repo.git, name)
}

// PinTip is BranchTip for a commit that a new task is to start from, which it keeps as PinBase does.
func (x Targets) PinTip(ctx context.Context, name string) (string, error) {
	repo := x.tree.repo
	tip, err := x.BranchTip(ctx, name)
	switch {
	case err != nil:
		return "", err
	case repo.travels():
		return tip, repo.push(ctx, repo.git, nil, "+"+tip+":"+baseRef(repo.store, tip))
	}
	return tip, Checkout{git: repo.git}.PinBase(ctx, repo.store, tip)
}

// checkoutsOf returns the folders in which a branch is checked out, or is being rebased.
func checkoutsOf(ctx context.Context, common git, branch string) ([]string, error) {
	list, err := common.run(ctx, "worktree", "list", "--porcelain")
	var dirs []string
	for entry := range strings.SplitSeq(list, "\n\n") {
		lines := strings.Split(entry, "\n")
		dir := strings.TrimPrefix(lines[0], "worktree ")
		if slices.Contains(lines, "branch "+heads+branch) || slices.Contains(lines, "detached") && isRebasing(dir, branch) {
			dirs = append(dirs, dir)
		}
	}
	return dirs, err
}

func isRebasing(dir, branch string) bool {
	return slices.ContainsFunc([]string{"rebase-merge", "rebase-apply"}, func(state string) bool {
		name, _ := os.ReadFile(filepath.Join(adminOf(dir), state, "head-name")) // Absent unless a rebase is under way.
		return strings.TrimSpace(string(name)) == heads+branch
	})
}

// CheckSoleCheckout fails if the task's branch is checked out anywhere but in its own worktree.
func (t *Tree) CheckSoleCheckout(ctx context.Context) error {
	if !t.hasBranch() || t.repo.travels() || t.repo.onOtherHost() { // The task's next run finds out what this host cannot.
		return nil
	}
	dirs, err := checkoutsOf(ctx, t.repo.git, t.Work.Branch)
	if i := slices.IndexFunc(dirs, func(dir string) bool { return dir != t.Work.Dir }); i >= 0 {
		return fleet.Conflict.Errorf("the branch of task %d is checked out in %s", t.task.ID, dirs[i]).
			Try("commit what you have there, and switch to another branch")
	}
	return err
}

// Inspect finds out whether a merge's target can move to the merge's commit. It waits for
// any git that a killed daemon has left at work, so what it finds stays true.
func (x Targets) Inspect(ctx context.Context, m fleet.Merge) (found fleet.Target, err error) {
	if err := x.tree.repo.fetch(ctx); err != nil {
		return found, err
	}
	err = x.locked(ctx, func(common git) (err error) {
		found, _, err = x.inspect(ctx, common, m)
		return err
	})
	return found, err
}

// locked runs work under the repository's lock. Its git may run filters in the user's checkout.
func (x Targets) locked(ctx context.Context, work func(common git) error) error {
	repo := x.tree.repo
	repo.git = repo.git.marked(repo.place.GitDir)
	return repo.locked(ctx, func(common git) error {
		defer common.sweep(ctx)
		return work(common)
	})
}

// workspaceOn returns the folder of a workspace that has a branch as its task's, if there is one.
func (x Targets) workspaceOn(branch string) string {
	if !strings.HasPrefix(branch, "midwatch") {
		return ""
	}
	for _, rec := range x.tree.site.records() {
		if rec.Branch == branch && rec.Place.GitDir == x.tree.repo.place.GitDir && files.Exists(rec.Dir) {
			return rec.Dir
		}
	}
	return ""
}

// inspect also returns a git for the checkout that has the target checked out, if there is one.
func (x Targets) inspect(ctx context.Context, common git, m fleet.Merge) (found fleet.Target, checkout *git, err error) {
	t := x.tree
	tip, err := branchTip(ctx, common, m.Into)
	if err != nil {
		return found, nil, err
	}
	found.Moved = tip != m.Base
	if found.Moved || tip == m.Commit {
		found.Has, err = common.contains(ctx, tip, m.Commit)
		return found, nil, err
	}
	if t.repo.travels() {
		return found, nil, nil
	}
	dirs, err := checkoutsOf(ctx, common, m.Into)
	workspace := x.workspaceOn(m.Into)
	if len(dirs) == 1 && filepath.Dir(dirs[0]) == files.Resolve(t.site.Home.Worktree("")) {
		workspace = dirs[0]
	}
	switch {
	case workspace != "":
		found.Hold = "another task is working on it, in " + workspace
	case err != nil || len(dirs) == 0:
	case len(dirs) > 1:
		found.Hold = "it is checked out in more than one place: " + text.List(dirs)
	default:
		checkout = new(t.repo.plainGit.in(dirs[0]).marked(t.repo.place.GitDir))
		checkout.lock = common.lock
		found.Hold, err = obstacle(ctx, *checkout, m)
	}
	return found, checkout, err
}

// obstacle says why a checkout cannot be fast-forwarded without harm. Untracked
// files are no obstacle, unless the merge would overwrite one.
func obstacle(ctx context.Context, g git, m fleet.Merge) (string, error) {
	where := "its checkout in " + g.dir
	admin := adminOf(g.dir)
	switch op := unfinished(admin); {
	case !files.Exists(filepath.Join(g.dir, ".git")):
		return where + " is missing (`git worktree prune` forgets it)", nil
	case op != "":
		return fmt.Sprintf("%s is dirty, with a %s unfinished", where, op), nil
	case files.Exists(filepath.Join(admin, "index.lock")):
		return where + " is locked by another git (index.lock)", nil
	}
	if edits, err := edited(ctx, g); edits || err != nil {
		return where + " is dirty, with uncommitted changes", err
	}
	added, err := g.list(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=A", m.Base, m.Commit)
	for _, path := range added {
		if inTheWay := g.untrackedAt(ctx, path); inTheWay != "" {
			return fmt.Sprintf("%s is dirty, with an untracked %s that would be overwritten", where, inTheWay), nil
		}
	}
	return "", err
}

// untrackedAt returns a file that git does not track at a path, below it, or in place of one of its folders.
func (g git) untrackedAt(ctx context.Context, path string) string {
	for at := path; at != "."; at = filepath.Dir(at) {
		if info, err := os.Lstat(filepath.Join(g.dir, at)); err == nil && (at == path || !info.IsDir()) {
			// If git cannot say, the fast-forward itself refuses.
			if others, _ := g.list(ctx, "ls-files", "-z", "--others", "--", ":(literal)"+at); len(others) > 0 {
				return others[0]
			}
		}
	}
	return ""
}

// Move moves a merge's target from the merge's base to its commit. It does nothing
// if Inspect would find anything against the move.
func (x Targets) Move(ctx context.Context, m fleet.Merge) error {
	t := x.tree
	return x.locked(ctx, func(common git) error {
		found, checkout, err := x.inspect(ctx, common, m)
		if err != nil || found != (fleet.Target{}) {
			return err
		}
		// Stopped midway, a fast-forward would leave the user's checkout half changed.
		ctx := context.WithoutCancel(ctx)
		why := fmt.Sprintf("midwatch: land task %d", t.task.ID)
		if t.repo.travels() {
			return t.repo.push(ctx, common, []string{onlyIfAt(heads+m.Into, m.Base)}, m.Commit+":"+heads+m.Into)
		}
		if checkout == nil {
			return common.do(ctx, "update-ref", "--create-reflog", "-m", why, heads+m.Into, m.Commit, m.Base)
		}
		// A merge moves whichever branch is checked out, and a person may have switched while we looked at the files.
		if current, _, err := checkout.ask(ctx, "symbolic-ref", "--quiet", "HEAD"); current != heads+m.Into {
			return err
		}
		return checkout.withEnv("GIT_REFLOG_ACTION="+why).with("-c", "branch."+m.Into+".mergeoptions=").
			merge(ctx, "--ff-only", "--no-overwrite-ignore", m.Commit)
	})
}

// Landed reports whether a branch has the task's work through its last landing,
// with nothing added or undone since.
func (x Targets) Landed(ctx context.Context, into string) bool {
	t := x.tree
	m := t.task.Proof.Merge
	if m.Into == "" || t.task.Undone.Revert.Into == into || t.repo.fetch(ctx) != nil {
		return false
	}
	if tip, err := t.tip(ctx); err != nil || m.Into != into || m.Head != tip {
		return false
	}
	has, _ := t.repo.git.contains(ctx, t.repo.git.targets+into, m.Commit) // Unknown is not landed.
	return has
}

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

	"github.com/midwatch/midwatch/internal/fleet"
)

// Create makes the worktree: on a new branch that starts from the task's base
// or its predecessors' work, or on the branch that the task has already.
func (t *Tree) Create(ctx context.Context, predecessors []fleet.Task) error {
	if err := t.restoreFromRemote(ctx, predecessors); err != nil {
		return err
	}
	if _, err := os.Stat(t.task.Spec.Place.GitDir); err != nil {
		return fmt.Errorf("its repository is gone: %w", err)
	}
	err := t.inRepoLock(ctx, func(common, inside git) error {
		if !t.hasBranch() {
			return t.createBranch(ctx, common, inside, predecessors)
		}
		return t.reopenBranch(ctx, common, inside)
	})
	if err != nil {
		return err
	}
	if err := t.populate(ctx); err != nil {
		return err
	}
	t.Work.Tree = fleet.TreeCreated
	t.Work.Vanished = false
	t.Work.Cleaned = false
	return nil
}

// populate adds to a new worktree what git's checkout leaves out: submodules, and the files to copy in.
func (t *Tree) populate(ctx context.Context) error {
	t.repo.ensureBaseBranch(ctx)
	return t.inTreeLock(ctx, func(g git, admin string) error {
		if err := initSubmodules(ctx, g, t.task.Spec.Place.Root); err != nil {
			return err
		}
		return t.copyIn(ctx, admin)
	})
}

// createBranch gives the task a new branch in a new worktree. If a try that crashed
// got as far as the branch, createBranch only records what that try made.
func (t *Tree) createBranch(ctx context.Context, common, inside git, predecessors []fleet.Task) (err error) {
	var branch string
	if _, err := t.admin(); err == nil {
		branch, _, _ = inside.ask(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
	}
	if !strings.HasPrefix(branch, "midwatch") {
		if branch, err = t.checkOutNewBranch(ctx, common, inside, predecessors); err != nil {
			return err
		}
	}
	head, err := inside.commit(ctx, "HEAD")
	if err != nil {
		return err
	}
	t.Work.Branch = branch
	t.Work.Start = cmp.Or(t.Work.Start, head)
	t.Work.Head = head
	t.Work.Submitted = ""
	return nil
}

// checkOutNewBranch makes the branch last, and in one step with attaching HEAD to it.
// So a worktree that is on a branch is complete, and that branch is ours.
func (t *Tree) checkOutNewBranch(ctx context.Context, common, inside git, predecessors []fleet.Task) (branch string, err error) {
	starts, err := t.starts(ctx, common, predecessors)
	if err != nil {
		return "", err
	}
	branch = t.Work.Branch
	if t.Work.Pushed == "" { // Once the task has pushed under a name, the name is its own.
		if branch, err = freeBranch(ctx, common, branch); err != nil {
			return "", err
		}
	}
	if err := addWorktree(ctx, common, t.Work.Dir, starts[0].commit, "--detach"); err != nil {
		return "", err
	}
	if err := t.mergeStarts(ctx, inside, starts); err != nil {
		_ = discardWorktree(ctx, common, t.Work.Dir) // No work was done in it, and the next try discards it too.
		return "", err
	}
	return branch, inside.do(ctx, "checkout", "--quiet", "--no-track", "-b", branch)
}

// addWorktree checks out a branch or a commit in a new worktree, in place of whatever is at dir.
func addWorktree(ctx context.Context, common git, dir, rev string, flags ...string) error {
	if err := discardWorktree(ctx, common, dir); err != nil {
		return err
	}
	return common.do(ctx, slices.Concat([]string{"worktree", "add", "--quiet"}, flags, []string{dir, rev})...)
}

// freeBranch returns name, or one like it that no branch has.
func freeBranch(ctx context.Context, common git, name string) (string, error) {
	out, err := common.run(ctx, "for-each-ref", "--format=%(refname)",
		heads+"midwatch", heads+"midwatch-*", common.targets+"midwatch", common.targets+"midwatch-*")
	taken := strings.Fields(strings.NewReplacer(heads, "", remoteHeads, "").Replace(out))
	if slices.Contains(taken, "midwatch") { // Git cannot have both a branch "midwatch" and branches under "midwatch/".
		name = strings.Replace(name, "/", "-", 1)
	}
	free := name
	for n := 2; slices.ContainsFunc(taken, func(b string) bool { return b == free || strings.HasPrefix(b, free+"/") }); n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	return free, err
}

// start is a commit that a new branch must contain.
type start struct {
	commit string
	of     string // whose work the commit is, for messages
}

// starts returns the commits that the task begins from. It takes the tips of the predecessors' branches,
// so that what a person has committed there since counts too. For a predecessor whose tip has
// landed it takes the landed commit: after a squash, the branch itself would conflict with that.
func (t *Tree) starts(ctx context.Context, common git, predecessors []fleet.Task) ([]start, error) {
	if t.Work.Submitted != "" && t.Work.Head != "" {
		return []start{{t.Work.Head, t.Work.Submitted}}, nil
	}
	place := t.task.Spec.Place
	var starts []start
	for _, p := range predecessors {
		if p.Spec.Place.Repository() != place.Repository() || p.Work.Head == "" {
			continue
		}
		predecessor := Tree{Work: p.Work, task: p, repo: repository{place: p.Spec.Place, git: common}}
		tip, err := predecessor.tip(ctx)
		if err != nil {
			return nil, err
		}
		if tip == p.Proof.Merge.Head {
			tip = p.Proof.Merge.Commit
		} else if p.Spec.Part.ReadOnly {
			tip = p.Work.Start
		}
		starts = append(starts, start{tip, fmt.Sprintf("task %d (%s)", p.ID, cmp.Or(p.Work.Submitted, p.Work.Branch))})
	}
	if len(starts) == 0 || place.Pinned {
		starts = slices.Insert(starts, 0, start{place.Base, fmt.Sprintf("the base %.12s", place.Base)})
	}
	return starts, nil
}

// mergeStarts merges the other starts into a worktree that is at the first.
func (t *Tree) mergeStarts(ctx context.Context, inside git, starts []start) error {
	merged := []string{starts[0].of}
	for _, s := range starts[1:] {
		err := inside.merge(ctx, "-m", "Merge "+s.of, s.commit)
		conflict, conflicts := errors.AsType[*Conflict](err)
		if conflicts && t.task.Spec.Part.Merge { // Resolving the conflict is this task's purpose.
			err = inside.do(ctx, "merge", "--abort")
		} else if conflicts {
			return fleet.Conflict.Errorf("the work of %s conflicts with that of %s, in %w", s.of, strings.Join(merged, " and "), conflict).
				Try("merge one of those branches into the other, then `midwatch retry %d`", t.task.ID)
		}
		if err != nil {
			return err
		}
		merged = append(merged, s.of)
	}
	return nil
}

// StartFrom returns the commits that Create would merge, as far as git can tell them.
func (t *Tree) StartFrom(ctx context.Context, predecessors []fleet.Task) (commits []string) {
	starts, _ := t.starts(ctx, t.repo.git, predecessors)
	for _, s := range starts {
		commits = append(commits, s.commit)
	}
	return commits
}

// Unmerged describes the work of predecessors that the worktree's HEAD lacks.
func (t *Tree) Unmerged(ctx context.Context, predecessors []fleet.Task) (lacking []string, err error) {
	starts, err := t.starts(ctx, t.repo.git, predecessors)
	for _, s := range starts {
		has, err := t.git.contains(ctx, "HEAD", s.commit)
		if err != nil {
			return nil, err
		}
		if !has {
			lacking = append(lacking, fmt.Sprintf("%s, the work of %s", s.commit, s.of))
		}
	}
	return lacking, err
}

// reopenBranch checks out the task's own branch again. If the worktree vanished
// behind our back, the edits of its last snapshot come back too.
func (t *Tree) reopenBranch(ctx context.Context, common, inside git) error {
	tip, err := common.commit(ctx, t.branchRef())
	if err != nil {
		return err
	}
	if tip == "" { // A person has deleted the branch.
		tip = t.Work.Head
		if err := common.do(ctx, "update-ref", t.branchRef(), tip, ""); err != nil {
			return err
		}
	}
	if err := addWorktree(ctx, common, t.Work.Dir, t.Work.Branch); err != nil {
		if gitSaid(err, "already") { // "already checked out at", or "already used by worktree at"
			return fleet.Conflict.Errorf("%w", err).Try("switch that checkout to another branch, then `midwatch retry %d`", t.task.ID)
		}
		return err
	}
	if !t.Work.Vanished || t.Work.Snapshot == "" {
		return nil
	}
	if head, err := common.commit(ctx, t.Work.Snapshot+"^"); err != nil || head != tip {
		return err // A person has moved the branch since; the snapshot is still there for them.
	}
	if err := inside.do(ctx, "read-tree", "--reset", "-u", t.Work.Snapshot); err != nil {
		return err
	}
	return inside.do(ctx, "reset", "--quiet")
}

// EnsureSubdir makes the folder that the task was added in, which is absent
// from the worktree if git tracks nothing there.
func (t *Tree) EnsureSubdir() error {
	root, err := os.OpenRoot(t.Work.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.MkdirAll(filepath.Join(".", t.task.Spec.Place.Subdir), 0o777)
}

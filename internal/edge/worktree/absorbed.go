package worktree

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/fleet"
)

// This file finds the tasks whose work a branch has. `status` asks, so the number of gits does not grow with the tasks.
// The tasks of a call have one repository, and its tree is any one's. Nothing is fetched.

// Merged returns those of some tasks whose work their one target has: in its history, or as a change that a merge would
// only repeat. A task counts too if its commits are part of such a change.
func Merged(ctx context.Context, tree *Tree, tasks []fleet.Task) ([]fleet.Task, error) {
	g := tree.repo.git
	if tree.repo.onOtherHost() || !files.IsDir(g.dir) {
		return nil, nil
	}
	target, err := g.commit(ctx, g.targets+tasks[0].Target())
	if target == "" {
		return nil, err
	}
	merged, others, err := g.partition(ctx, tasks, target)
	if len(others) == 0 || err != nil {
		return merged, err
	}
	squashed, err := squashedInto(ctx, tree, target, others)
	if len(squashed) == 0 || err != nil {
		return merged, err
	}
	also, _, err := g.partition(ctx, others, squashed...)
	return append(merged, also...), err
}

// Within returns those of some tasks whose last commit is in the history of another commit.
func Within(ctx context.Context, tree *Tree, tasks []fleet.Task, commit string) ([]fleet.Task, error) {
	within, _, err := tree.repo.git.partition(ctx, tasks, commit)
	return within, err
}

// partition parts tasks by whether their last commit is in the history of some commits. A task whose commit this host
// lacks is in neither part.
func (g git) partition(ctx context.Context, tasks []fleet.Task, commits ...string) (within, outside []fleet.Task, err error) {
	var revisions []string
	for _, t := range tasks {
		revisions = append(revisions, t.Work.Head)
	}
	present, err := g.commits(ctx, revisions, "--no-walk")
	if err != nil {
		return nil, nil, err
	}
	for _, commit := range commits {
		revisions = append(revisions, "^"+commit)
	}
	lacking, err := g.commits(ctx, revisions)
	if err != nil {
		return nil, nil, err
	}
	for _, t := range tasks {
		if lacking[t.Work.Head] {
			outside = append(outside, t)
		} else if present[t.Work.Head] {
			within = append(within, t)
		}
	}
	return within, outside, nil
}

// squashedInto returns those of some tasks' last commits that a target could merge with no change. It takes git 2.39,
// and with an older one finds none.
func squashedInto(ctx context.Context, tree *Tree, target string, tasks []fleet.Task) (heads []string, err error) {
	suspects, err := tree.repo.git.retracedBy(ctx, target, tasks)
	if len(suspects) == 0 || err != nil {
		return nil, err
	}
	rehearsal, err := NewRehearsal()
	if err != nil {
		return nil, err
	}
	defer rehearsal.Close()
	staged, err := rehearsal.Stage(tree)
	if err != nil {
		return nil, err
	}
	g := staged.repo.git
	unchanged, err := g.run(ctx, "rev-parse", target+"^{tree}")
	if err != nil {
		return nil, err
	}
	var pairs strings.Builder
	for _, t := range suspects {
		fmt.Fprintln(&pairs, target, t.Work.Head)
	}
	g.stdin = pairs.String()
	out, err := g.run(ctx, "merge-tree", "--stdin", "--allow-unrelated-histories", "--no-messages", "--name-only", "-z")
	if gitSaid(err, "usage:") {
		return nil, nil
	}
	for i, merge := range strings.Split(out, "\x00\x00") { // 1 if it is clean, its tree, and its files in conflict
		if merge == "1\x00"+unchanged {
			heads = append(heads, suspects[i].Work.Head)
		}
	}
	return heads, err
}

// retracedBy returns the tasks all of whose files a target has changed since their start. Only their work can be in it,
// and to find them costs far less than to merge all.
func (g git) retracedBy(ctx context.Context, target string, tasks []fleet.Task) ([]fleet.Task, error) {
	changedSince := map[string]map[string]bool{}
	var pairs strings.Builder
	for _, t := range tasks {
		if start := t.Work.Start; changedSince[start] == nil {
			changedSince[start] = map[string]bool{}
			fmt.Fprintln(&pairs, start, target)
		}
	}
	g.stdin = pairs.String()
	listed, err := g.list(ctx, "diff-tree", "--stdin", "-r", "-z", "--name-only", "--no-renames")
	if err != nil {
		return nil, err
	}
	changed := map[string]bool{}
	for _, entry := range listed { // A start, and then its files.
		if next, isStart := changedSince[entry]; isStart {
			changed = next
		} else {
			changed[entry] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(tasks), func(t fleet.Task) bool {
		changed := changedSince[t.Work.Start]
		return len(changed) == 0 || slices.ContainsFunc(t.Work.Touched, func(file string) bool { return !changed[file] })
	}), nil
}

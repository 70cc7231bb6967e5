package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
)

// start is a commit that a new branch must contain.
type start struct {
	commit string
	of     string // whose work the commit is, for messages
}

// starts returns the commits that the task begins from. It takes the tips of the predecessors' branches,
// so that what a person has committed there since counts too. For a predecessor whose tip has
// landed it takes the landed commit: after a squash, the branch itself would conflict with that.
func (t *Tree) starts(ctx context.Context, predecessors []fleet.Task) ([]start, error) {
	if t.Work.Submitted != "" && t.Work.Head != "" {
		return []start{{t.Work.Head, t.Work.Submitted}}, nil
	}
	place := t.task.Spec.Place
	var starts []start
	for _, p := range predecessors {
		if p.Spec.Place.Repository() != place.Repository() || p.Work.Head == "" || t.forgeHas(ctx, p) {
			continue
		}
		tip, err := t.treeOf(p).tip(ctx)
		if err != nil {
			return nil, err
		}
		if tip == p.Proof.Merge.Head {
			tip = p.Proof.Merge.Commit
		} else if p.Spec.ReadOnly() {
			tip = p.Work.Start
		}
		starts = append(starts, start{tip, fmt.Sprintf("task %d (%s)", p.ID, cmp.Or(p.Work.Submitted, p.Work.Branch))})
	}
	if len(starts)+len(t.forgeTips) == 0 || place.Pinned {
		starts = slices.Insert(starts, 0, start{place.Base, fmt.Sprintf("the base %.12s", place.Base)})
	}
	return t.withForge(ctx, starts), nil
}

// mergeStarts merges the other starts into a workspace that is at the first.
func (w *workspace) mergeStarts(ctx context.Context, starts []start) error {
	t := w.tree
	merged := []string{starts[0].of}
	for _, s := range starts[1:] {
		err := w.mergeCommit(ctx, "Merge "+s.of, s.commit)
		conflict, conflicts := errors.AsType[*Conflict](err)
		if conflicts && t.task.Spec.Part.Merge { // Resolving the conflict is this task's purpose.
			err = w.git.do(ctx, "merge", "--abort")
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
func (t *Tree) StartFrom(ctx context.Context, predecessors []fleet.Task) []string {
	starts, _ := t.starts(ctx, predecessors)
	return commitsOf(starts)
}

// Unmerged describes the work of predecessors that the workspace's HEAD lacks.
func (t *Tree) Unmerged(ctx context.Context, predecessors []fleet.Task) (lacking []string, err error) {
	starts, err := toMerge(ctx, t, predecessors)
	if err != nil {
		return nil, err
	}
	err = t.inside(ctx, func(w *workspace) error {
		for _, s := range starts {
			has, err := w.git.contains(ctx, "HEAD", s.commit)
			if err != nil {
				return err
			}
			if !has {
				lacking = append(lacking, fmt.Sprintf("%s, the work of %s", s.commit, s.of))
			}
		}
		return nil
	})
	return lacking, err
}

func commitsOf(starts []start) (commits []string) {
	for _, s := range starts {
		commits = append(commits, s.commit)
	}
	return commits
}

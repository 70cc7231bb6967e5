package worktree

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/text"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Remains is what git has of a finished task.
type Remains struct {
	Tip        string // of its branch
	MergedInto string // a branch that has all its work
	Unmerged   string // or else what would be lost
	Edited     bool   // that is not on its branch
	Gone       bool   // the repository itself is

	// Start and Head stand for its work once the branch is gone. Both are empty if that is lost.
	Start, Head string
}

// Remains finds out whether the task's branch and snapshots hold anything that no other branch does.
func (t *Tree) Remains(ctx context.Context) (r Remains, err error) {
	if err := cmp.Or(t.common.refusal, t.fetch(ctx)); err != nil || t.Work.Start == "" {
		return r, err
	}
	if r.Gone = t.orphaned(); r.Gone {
		r.Unmerged = "its repository is gone"
		return r, nil
	}
	if r.Tip, err = t.tip(ctx); err != nil {
		return r, err
	}
	r.Unmerged, err = t.uncommitted(ctx, r.Tip)
	if r.Edited = r.Unmerged != ""; r.Edited || err != nil {
		return r, err
	}
	among := []string{"--format=%(refname:lstrip=2)", heads, "refs/remotes/"}
	if t.travels() {
		among = []string{"--format=%(refname:lstrip=3)", tracked}
	}
	holders, err := t.common.run(ctx, append([]string{"for-each-ref", "--contains", r.Tip}, among...)...)
	if err != nil {
		return r, err
	}
	others := slices.DeleteFunc(strings.Fields(holders), func(name string) bool { return notATarget().MatchString(name) })
	landed, targets := t.task.Proof.Merge, []string{t.task.Proof.Merge.Into, t.task.Spec.Place.Branch}
	switch i := slices.IndexFunc(targets, func(name string) bool { return slices.Contains(others, name) }); {
	case r.Tip == t.Work.Start: // It has no work of its own.
		r.Start, r.Head = r.Tip, r.Tip
	case i >= 0:
		r.MergedInto, r.Start, r.Head = targets[i], t.Work.Start, r.Tip
	case len(others) > 0:
		r.MergedInto, r.Start, r.Head = others[0], t.Work.Start, r.Tip
	case t.Landed(ctx, landed.Into):
		r.MergedInto, r.Start, r.Head = landed.Into, landed.Base, landed.Commit
	default:
		t.findSquashed(ctx, &r, targets)
	}
	return r, nil
}

func (t *Tree) orphaned() bool { return !files.Exists(t.task.Spec.Place.GitDir) }

// notATarget matches tasks' branches, pushed copies of them, and a remote's HEAD.
var notATarget = text.Pattern(`(^|/)midwatch[/-]\d|/HEAD$`)

// findSquashed looks for a branch that merging the task's would not change.
// That takes git 2.38; with an older one, such work counts as unmerged.
func (t *Tree) findSquashed(ctx context.Context, r *Remains, targets []string) {
	for _, name := range targets {
		tip, err := branchTip(ctx, t.common, name)
		if err != nil {
			continue
		}
		before, _ := t.common.run(ctx, "rev-parse", tip+"^{tree}")
		if after, clean, _ := t.common.ask(ctx, "merge-tree", "--write-tree", tip, r.Tip); clean && after == before {
			r.MergedInto, r.Start, r.Head = name, tip, tip
			return
		}
	}
	r.Unmerged = "its branch is not merged"
}

// uncommitted says what the task has beside its branch.
func (t *Tree) uncommitted(ctx context.Context, tip string) (string, error) {
	have := t.Work.Files
	// What a done task's last snapshot has beyond its branch was left by its checks, unless a worker finished it.
	accounted := t.task.State == fleet.TaskDone && t.task.Proof.Worker == "" || t.Work.Tree == fleet.TreeAbsent && !t.Work.Vanished
	if t.travels() && !t.Exists() && (t.Work.Unpushed || t.Work.Vanished && t.Work.Kept != "") {
		return "its worktree on the host " + t.Work.Host + " may have more than the remote does", nil
	}
	if t.Exists() {
		if why, err := t.Unsaved(ctx); why != "" || err != nil {
			return why, err
		}
		admin, err := t.admin()
		if err != nil {
			return "", err
		}
		if head, err := t.git.commit(ctx, "HEAD"); head != tip || err != nil {
			return "its worktree has left its branch", err
		}
		if have, err = t.writeTree(ctx, t.git, admin); err != nil {
			return "", err
		}
	}
	committed, err := t.common.run(ctx, "rev-parse", tip+"^{tree}")
	if err != nil || have == "" || have == committed || accounted && have == t.Work.Files {
		return "", err
	}
	return "it has edits that were never committed", nil
}

// LastState returns a commit with the task's files as they are now, from which a
// person can undo a forced Clean until git collects it. It is empty if there is none.
func (t *Tree) LastState(ctx context.Context) string {
	if t.Exists() {
		_ = t.Save(ctx, t.task.Epoch) // A worktree that is beyond saving may still be given up.
	}
	if t.Work.Snapshot == "" {
		return ""
	}
	commit, _ := t.lastSnapshot(ctx)
	return commit
}

// Clean removes the worktree, the snapshots, and the branch if that is still at tip.
func (t *Tree) Clean(ctx context.Context, tip string) error {
	if t.orphaned() {
		return removeAll(t.Work.Dir)
	}
	if err := t.Remove(ctx); err != nil {
		return err
	}
	if t.travels() {
		return t.cleanRemote(ctx, tip)
	}
	return t.inRepoLock(ctx, func(common, _ git) error {
		script, err := common.run(ctx, "for-each-ref", "--format=delete %(refname)", t.refs)
		if err != nil {
			return err
		}
		if now, err := common.commit(ctx, t.branchRef()); err != nil {
			return err
		} else if now != "" && t.hasBranch() {
			script += fmt.Sprintf("\ndelete %s %s", t.branchRef(), tip)
		}
		if common.stdin = strings.TrimSpace(script) + "\n"; script == "" {
			return nil
		}
		return common.do(ctx, "update-ref", "--stdin") // All or none.
	})
}

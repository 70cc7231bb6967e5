package worktree

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Remains is what git has of a finished task.
type Remains struct {
	Tip        string // the commit of the task's branch
	MergedInto string // a branch that has all of the task's work
	Unmerged   string // what cleaning would lose, if anything
	Edited     bool   // some of the work is not on the task's branch
	Stray      string // the revision of a saved stray with commits that are nowhere else
	Gone       bool   // the repository itself is gone
	OnlyBranch bool   // nothing is unmerged but commits of the task's branch
	OnForge    bool   // a merged pull request has those commits, and no branch here does
	// OnlyCopies do not keep a task from being cleaned, since their refs can stay.
	OnlyCopies []OnlyCopy

	// Start and Head stand for the task's work once its branch is gone. Both are empty if the work is lost.
	Start, Head string
}

// Cleaner finds what is left of a finished task, and removes it.
type Cleaner struct{ tree *Tree }

// Cleaner returns that of the task.
func (t *Tree) Cleaner() Cleaner { return Cleaner{t} }

// Remains finds out whether the task's branch and snapshots hold anything that no other branch does.
func (c Cleaner) Remains(ctx context.Context) (r Remains, err error) {
	t := c.tree
	if err := cmp.Or(t.repo.git.refusal, t.repo.fetch(ctx)); err != nil || t.Work.Start == "" {
		return r, err
	}
	if t.repo.gone() {
		r.Gone = true
		r.Unmerged = "its repository is gone"
		return r, nil
	}
	if r.Tip, err = t.tip(ctx); err != nil {
		return r, err
	}
	if t.task.Plan != "" && r.Tip == t.Work.Head && !t.Exists() { // A planner's work is in its record.
		r.Start, r.Head = t.Work.Start, t.Work.Start
		return r, nil
	}
	r.Unmerged, err = c.uncommitted(ctx, r.Tip)
	if err != nil {
		return r, err
	}
	r.Edited = r.Unmerged != ""
	if r.OnlyCopies, err = c.onlyCopies(ctx, r.Tip); r.Edited || err != nil {
		return r, err
	}
	if r.Stray, err = t.repo.onlyInStrays(ctx, r.Tip); r.Stray != "" || err != nil {
		r.Unmerged = "it made commits that only " + r.Stray + " has"
		return r, err
	}
	if r.Tip == t.Work.Start { // The task has no work of its own.
		r.Start, r.Head = r.Tip, r.Tip
		return r, nil
	}
	landed := t.task.Proof.Merge
	targets := []string{landed.Into, t.task.Spec.Place.Branch}
	switch holder, err := c.holderOf(ctx, r.Tip, targets); {
	case err != nil:
		return r, err
	case holder != "":
		r.setMerged(holder, t.Work.Start, r.Tip)
	case t.Targets().Landed(ctx, landed.Into):
		r.setMerged(landed.Into, landed.Base, landed.Commit)
	default:
		c.findSquashed(ctx, &r, targets)
	}
	return r, nil
}

// holderOf returns a branch that has a commit and is no task's: the first of some targets that does, or else any.
// Asking every branch reads every task's commit, so that comes last, and only when it is likely to find one.
func (c Cleaner) holderOf(ctx context.Context, commit string, targets []string) (string, error) {
	g := c.tree.repo.git
	format, everywhere := "--format=%(refname:lstrip=2)", []string{heads, remotes}
	if c.tree.repo.travels() {
		format, everywhere = "--format=%(refname:lstrip=3)", []string{remoteHeads}
	}
	holders := func(patterns ...string) ([]string, error) {
		listed, err := g.run(ctx, append([]string{"for-each-ref", "--contains", commit, format}, patterns...)...)
		return slices.DeleteFunc(strings.Fields(listed), notATarget().MatchString), err
	}
	for _, target := range slices.Compact(slices.Clone(targets)) {
		if target == "" {
			continue
		}
		if found, err := holders(g.targets + target); slices.Contains(found, target) || err != nil {
			return target, err
		}
	}
	unheld, err := g.run(ctx, slices.Concat([]string{"rev-list", "--max-count=1", commit, "--not"}, usersBranches, []string{"--"})...)
	if unheld != "" || err != nil {
		return "", err
	}
	found, err := holders(everywhere...)
	if len(found) == 0 {
		return "", err
	}
	return found[0], err
}

func (r *Remains) setMerged(into, start, head string) {
	r.MergedInto = into
	r.Start, r.Head = start, head
}

// notATarget matches tasks' branches, pushed copies of them, and a remote's HEAD.
var notATarget = text.Pattern(`(^|/)midwatch[/-]\d|/HEAD$`)

// findSquashed looks for a target that merging the task's branch would not change.
// That takes git 2.38; with an older git, squashed work counts as unmerged.
func (c Cleaner) findSquashed(ctx context.Context, r *Remains, targets []string) {
	t := c.tree
	for _, name := range targets {
		tip, err := branchTip(ctx, t.repo.git, name)
		if err != nil {
			continue
		}
		before, _ := t.repo.git.run(ctx, "rev-parse", tip+"^{tree}")
		if after, clean, _ := t.repo.git.ask(ctx, "merge-tree", "--write-tree", tip, r.Tip); clean && after == before {
			r.setMerged(name, tip, tip)
			return
		}
	}
	r.Unmerged, r.OnlyBranch = "its branch is not merged", true
}

// AllowForPull counts the task's branch as merged if the head at which its pull request was merged has all of it.
func (c Cleaner) AllowForPull(ctx context.Context, r *Remains, mergedHead string) {
	if !r.OnlyBranch || mergedHead == "" {
		return
	}
	t := c.tree
	if head, _ := t.repo.git.commit(ctx, mergedHead); head != "" { // What was not fetched shows nothing.
		r.OnForge, _ = t.repo.git.contains(ctx, head, r.Tip)
	}
	if r.OnForge {
		r.Unmerged, r.OnlyBranch = "", false
		r.setMerged(fmt.Sprintf("the base of pull request #%d", t.task.Pull.Number), t.Work.Start, r.Tip)
	}
}

// uncommitted says what work the task has that is not on its branch, if any.
func (c Cleaner) uncommitted(ctx context.Context, tip string) (string, error) {
	t := c.tree
	filesNow := t.Work.Files
	// What a done task's last snapshot has beyond its branch was left by its checks, unless a worker finished the task.
	leftByChecks := t.task.State == fleet.TaskDone && t.task.Proof.Worker == ""
	removedByUs := t.Work.Tree == fleet.TreeAbsent && !t.Work.Vanished
	snapshotMayGo := leftByChecks || removedByUs
	if t.repo.travels() && !t.Exists() && (t.Work.Unpushed || t.Work.Vanished && t.Work.Kept != "") {
		return "its workspace on the host " + t.Work.Host + " may have more than the remote does", nil
	}
	if t.Exists() {
		var why string
		err := t.inside(ctx, func(w *workspace) (err error) {
			why, filesNow, err = w.beyond(ctx, tip)
			return err
		})
		if why != "" || err != nil {
			return why, err
		}
	}
	committed, err := t.repo.git.run(ctx, "rev-parse", tip+"^{tree}")
	if err != nil || filesNow == "" || filesNow == committed || snapshotMayGo && filesNow == t.Work.Files {
		return "", err
	}
	return "it has edits that were never committed", nil
}

// beyond says what the workspace has that neither a commit nor a snapshot of its files could hold, or else returns those files.
func (w *workspace) beyond(ctx context.Context, commit string) (why, tree string, err error) {
	if why, err = w.unsaved(ctx); why != "" || err != nil {
		return why, "", err
	}
	now, err := w.look(ctx)
	if err != nil || now.head != commit {
		return "its workspace has left its branch", "", err
	}
	return "", now.tree, cmp.Or(strayKeeper{w}.save(ctx, now.refs), saveLeftBehind(ctx, w, now.head))
}

// LastState returns a commit with the task's files as they are now, or nothing if there is none.
// From that commit a person can undo a forced Clean, until git's garbage collection removes it.
func (c Cleaner) LastState(ctx context.Context) string {
	t := c.tree
	if t.Exists() {
		_ = t.Save(ctx, t.task.Epoch) // A worktree that is beyond saving may still be given up.
	}
	if t.Work.Snapshot == "" {
		return ""
	}
	commit, _ := t.repo.latestSnapshot(ctx, t.Work.Snapshot)
	return commit
}

// CleanRemains is Clean for what Remains has found. Work that only the forge has keeps a ref, since a follower or a reply may
// yet start from it.
func (c Cleaner) CleanRemains(ctx context.Context, r Remains) error {
	repo, keep := c.tree.repo, r.OnlyCopies
	if r.OnForge {
		ref := repo.refs + "merged"
		if err := repo.git.do(ctx, "update-ref", ref, r.Tip); err != nil {
			return err
		}
		if err := repo.pushPrivate(ctx, ref); err != nil {
			return err
		}
		keep = append(slices.Clip(keep), OnlyCopy{ref, r.Tip})
	}
	return c.Clean(ctx, r.Tip, keep)
}

// Clean removes the worktree, the branch if it is still at tip, and the task's other refs but for those of keep.
func (c Cleaner) Clean(ctx context.Context, tip string, keep []OnlyCopy) error {
	t := c.tree
	if err := t.Remove(ctx); err != nil || t.repo.gone() {
		return err
	}
	if t.repo.travels() {
		return t.repo.cleanRemote(ctx, t.Work, tip, keep)
	}
	return t.repo.locked(ctx, func(common git) error {
		script, err := common.deletions(ctx, keep, t.repo.refs)
		if err != nil {
			return err
		}
		current, err := common.commit(ctx, t.branchRef())
		if err != nil {
			return err
		}
		if current != "" && t.hasBranch() {
			script += fmt.Sprintf("delete %s %s", t.branchRef(), tip)
		}
		return cmp.Or(common.updateRefs(ctx, script), t.repo.releaseRefused(ctx))
	})
}

package worktree

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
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
	tip, err := t.repo.git.commit(ctx, t.repo.git.targets+t.Work.Branch)
	return cmp.Or(tip, t.Work.Head), err
}

// Assemble makes this tree a scratch worktree that holds the task's branch merged with its
// target, or with no target the branch alone. It checks out no files if the target has all
// the work already. The message is for the merge or squash commit.
func (t *Tree) Assemble(ctx context.Context, l fleet.Landing, message string) (m fleet.Merge, err error) {
	m = fleet.Merge{Into: l.Into, Base: t.Work.Start, Squash: l.Squash}
	if err := t.repo.fetch(ctx); err != nil {
		return m, err
	}
	if m.Head, err = t.tip(ctx); err != nil {
		return m, err
	}
	m.Head = cmp.Or(t.task.Candidate.Commit, m.Head)
	m.Commit = m.Head
	err = t.inRepoLock(ctx, func(common, inside git) (err error) {
		if l.Into == "" {
			return addWorktree(ctx, common, t.Work.Dir, m.Head, "--detach")
		}
		if m.Base, err = branchTip(ctx, common, l.Into); err != nil {
			return err
		}
		has, err := common.contains(ctx, m.Base, m.Head)
		checked := t.task.Proof.Run != fleet.RunID{}
		m.Commit = m.Base
		m.Empty = has && checked
		if m.Empty || err != nil {
			return err
		}
		if err := addWorktree(ctx, common, t.Work.Dir, m.Base, "--detach"); err != nil {
			return err
		}
		if m.Commit, err = combine(ctx, inside, m, message); err != nil {
			return err
		}
		m.Empty = m.Commit == m.Base && checked
		return common.do(ctx, "update-ref", t.repo.refs+"landing", m.Commit) // The ref keeps the commit after this worktree is gone.
	})
	if err != nil || m.Empty {
		return m, err
	}
	if m.Into != "" { // Any host may move the target, so every host needs the commit.
		if err := t.repo.pushPrivate(ctx, t.repo.refs+"landing"); err != nil {
			return m, err
		}
	}
	return m, cmp.Or(t.populate(ctx), t.EnsureSubdir())
}

// combine merges or squashes m.Head into a worktree that is at m.Base, and returns the resulting commit.
func combine(ctx context.Context, g git, m fleet.Merge, message string) (commit string, err error) {
	if !m.Squash {
		subject, body, _ := strings.Cut(message, "\n")
		if err := g.merge(ctx, "-m", "Merge: "+subject+"\n"+body, m.Head); err != nil {
			return "", err
		}
		return g.commit(ctx, "HEAD")
	}
	if err := g.merge(ctx, "--squash", m.Head); err != nil {
		return "", err
	}
	if _, same, err := g.ask(ctx, "diff-index", "--cached", "--quiet", "HEAD"); same || err != nil {
		return m.Base, err
	}
	g = g.withEnv(g.identity(ctx)...)
	if err := g.do(ctx, "commit", "--quiet", "--no-gpg-sign", "--cleanup=whitespace", "-m", message); err != nil {
		return "", err
	}
	return g.commit(ctx, "HEAD")
}

// CatchUp merges Work.Target into the task's branch, if that takes no judgement,
// so that the agent sees what the task's landing saw. A conflict is left for the agent to resolve.
func (t *Tree) CatchUp(ctx context.Context) error {
	if err := t.takePushed(ctx); err != nil || t.Work.Target == "" {
		return err
	}
	if err := t.repo.fetch(ctx); err != nil {
		return err
	}
	return t.mergeCleanly(ctx, t.Work.Target, t.repo.git.targets+t.Work.Target)
}

// mergeCleanly merges rev into the task's branch. It changes nothing if the worktree is busy or edited, or the merge conflicts.
func (t *Tree) mergeCleanly(ctx context.Context, name, rev string) error {
	return t.inTreeLock(ctx, func(g git, admin string) error {
		current, _, err := g.ask(ctx, "symbolic-ref", "--quiet", "HEAD")
		if err != nil || current != t.branchRef() || unfinished(admin) != "" {
			return err
		}
		if edits, err := edited(ctx, g); edits || err != nil {
			return err
		}
		if g.merge(ctx, "-m", "Merge "+name, rev) != nil && unfinished(admin) != "" {
			return g.do(ctx, "merge", "--abort")
		}
		return nil
	})
}

// edited reports whether any tracked file differs from HEAD.
func edited(ctx context.Context, g git) (bool, error) {
	status, err := g.run(ctx, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules=all")
	return status != "", err
}

// advanceStart moves Work.Start past what the branch has taken from its target, which
// is no change of the task's.
func (t *Tree) advanceStart(ctx context.Context, g git) {
	if t.Work.Target == "" {
		return
	}
	// On a failure the task's diff is only larger than it need be.
	if shared, found, _ := g.ask(ctx, "merge-base", g.targets+t.Work.Target, t.Work.Head); found {
		if later, _ := g.contains(ctx, shared, t.Work.Start); later {
			t.Work.Start = shared
		}
	}
}

// NewCommits lists the commits that the branch has gained since the task's last run, a line each.
func (t *Tree) NewCommits(ctx context.Context) string {
	// A failure is ignored, since the list is only for the agent to read.
	log, _ := t.repo.git.run(ctx, "log", "--first-parent", "--max-count=20", "--no-show-signature", "--format=%h %<(200,trunc)%s",
		t.Work.Head+".."+t.branchRef(), "--")
	return trailingSpace().ReplaceAllString(log, "")
}

var trailingSpace = text.Pattern(`(?m) +$`)

package worktree

import (
	"cmp"
	"context"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Arrival is a task's work on its way to a target.
type Arrival struct {
	Own     *Tree // the task's own tree
	Squash  bool
	Message string // for its merge or squash commit
	// Fits reports whether the work may be merged on top of another's, with no question for a person.
	Fits func(fleet.Merge) bool
}

// Assemble makes this tree a scratch workspace that holds the first arrival's branch merged with a target, or with no
// target the branch alone. It checks out no files if the target has all that work already.
//
// The other arrivals follow in order, up to the first that does not fit or merge. It returns their merges too, and
// m.Commit has them all.
func (t *Tree) Assemble(ctx context.Context, into string, arrivals []Arrival) (m fleet.Merge, others []fleet.Merge, err error) {
	first := arrivals[0]
	m = fleet.Merge{Into: into, Base: t.Work.Start, Squash: first.Squash}
	if err := t.repo.fetch(ctx); err != nil {
		return m, others, err
	}
	if m.Head, err = first.Own.tip(ctx); err != nil {
		return m, others, err
	}
	m.Head = cmp.Or(t.task.Candidate.Commit, m.Head)
	m.Commit = m.Head
	if into == "" {
		return m, others, t.CheckOut(ctx, m.Head)
	}
	if m.Base, err = branchTip(ctx, t.repo.git, into); err != nil {
		return m, others, err
	}
	arriving := m
	sign := func(commit string) string { return signedIfAsked(ctx, t, commit) }
	if arriving.Head, err = first.Own.arriving(ctx, m, sign); err != nil {
		return m, others, err
	}
	has, err := t.repo.git.contains(ctx, m.Base, arriving.Head)
	checked := t.task.Proof.Run != fleet.RunID{}
	m.Commit = m.Base
	m.Empty = has && checked
	if m.Empty || err != nil {
		return m, others, err
	}
	tips := tipsOf(ctx, arrivals[1:])
	ref := t.repo.refs + "landing" // It keeps the commit after this workspace is gone.
	err = t.anew(ctx, func(w *workspace, refs userRefs) error {
		if err := w.checkOut(ctx, refs, append([]string{m.Base, arriving.Head}, tips...)...); err != nil {
			return err
		}
		if err := w.combine(ctx, arriving, first.Message); err != nil {
			return err
		}
		if m.Commit, err = w.exportHead(ctx); err != nil {
			return err
		}
		if m.Commit != m.Base {
			if others, err = combineAll(ctx, w, m, arrivals[1:], tips); err != nil {
				return err
			}
		}
		if len(others) > 0 {
			m.Commit = others[len(others)-1].Commit
		}
		return w.repo.git.do(ctx, "update-ref", ref, m.Commit)
	})
	if err != nil {
		return m, others, err
	}
	m.Empty = m.Commit == m.Base && checked
	if m.Empty {
		return m, others, nil
	}
	if err := t.repo.pushPrivate(ctx, ref); err != nil { // Any host may move the target, so every host needs the commit.
		return m, others, err
	}
	return m, others, t.EnsureSubdir()
}

// tipsOf returns the commits of some arrivals, up to the first that cannot be found. Its own landing will say why.
func tipsOf(ctx context.Context, arrivals []Arrival) (tips []string) {
	for _, a := range arrivals {
		tip, err := a.Own.tip(ctx)
		if err != nil {
			break
		}
		tips = append(tips, tip)
	}
	return tips
}

// combineAll merges some tips in turn into a workspace that is at last.Commit, and stops before the first that it cannot.
func combineAll(ctx context.Context, w *workspace, last fleet.Merge, arrivals []Arrival, tips []string) (merges []fleet.Merge, err error) {
	for i, tip := range tips {
		m := fleet.Merge{Into: last.Into, Base: last.Commit, Head: tip, Squash: arrivals[i].Squash}
		if !arrivals[i].Fits(m) {
			break
		}
		if w.combine(ctx, m, arrivals[i].Message) != nil {
			return merges, w.git.do(ctx, "reset", "--hard", "--quiet", m.Base)
		}
		if m.Commit, err = w.exportHead(ctx); err != nil {
			return nil, err
		}
		merges, last = append(merges, m), m
	}
	return merges, nil
}

// Lacks reports whether a commit is known not to have another in its history.
func (x Targets) Lacks(ctx context.Context, commit, other string) bool {
	if other == "" {
		return false
	}
	has, err := x.tree.repo.git.contains(ctx, commit, other)
	return !has && err == nil
}

// combine merges or squashes m.Head into a workspace that is at m.Base.
func (w *workspace) combine(ctx context.Context, m fleet.Merge, message string) error {
	if !m.Squash {
		subject, body, _ := strings.Cut(message, "\n")
		return w.mergeCommit(ctx, "Merge: "+subject+"\n"+body, m.Head)
	}
	if err := w.merge(ctx, "--squash", m.Head); err != nil {
		return err
	}
	if _, same, err := w.git.ask(ctx, "diff-index", "--cached", "--quiet", "HEAD", "--"); same || err != nil {
		return err
	}
	return signer{w}.signNew(ctx, "", func() error {
		return w.git.withEnv(w.git.identity(ctx)...).do(ctx, "commit", "--quiet", "--no-gpg-sign", "--cleanup=whitespace", "-m", message)
	})
}

// CheckOut makes this scratch workspace hold a commit.
func (t *Tree) CheckOut(ctx context.Context, commit string) error {
	if err := t.anew(ctx, func(w *workspace, refs userRefs) error { return w.checkOut(ctx, refs, commit) }); err != nil {
		return err
	}
	return t.EnsureSubdir()
}

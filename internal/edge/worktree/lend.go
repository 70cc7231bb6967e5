package worktree

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/midwatch/midwatch/internal/fleet"
)

// A private repository sees the user's branches, tags and remotes as copies, whose objects it borrows.

const (
	tags    = "refs/tags/"
	remotes = "refs/remotes/"
)

// userRef is a ref of the user's that leads to a commit.
type userRef struct {
	id, commit string // They differ for an annotated tag.
	tree       string // of the commit, if it is known
	target     string // of a symbolic ref
}

type userRefs map[string]userRef

func (refs userRefs) ids() map[string]string {
	ids := make(map[string]string, len(refs))
	for name, ref := range refs {
		if ref.target == "" {
			ids[name] = ref.id
		}
	}
	return ids
}

// refsToLend returns the user's refs, but for the branches of the tasks that one task has no need to see.
func refsToLend(ctx context.Context, t *Tree) (userRefs, error) {
	r := t.repo
	r.ensureBaseBranch(ctx)
	// This format has git read no object, which it would for thousands of refs that are then left out.
	const format = "--format=%(refname) %(objectname) %(symref)"
	listed, err := r.git.run(ctx, "for-each-ref", format, heads, tags, remotes, "refs/notes/", "refs/replace/")
	if err != nil {
		return nil, err
	}
	sees := fleet.SeenBranches(t.task)
	refs := userRefs{}
	for line := range strings.SplitSeq(listed, "\n") {
		name, rest, _ := strings.Cut(line, " ")
		id, target, _ := strings.Cut(rest, " ")
		if owner, ofTask := ownerOf(name); id != "" && (!ofTask || sees(owner) || name == t.branchRef()) {
			refs[name] = userRef{id: id, target: target}
		}
	}
	return refs, refs.peel(ctx, r.git)
}

// peel finds the commit of each ref, and drops the refs that lead to none. One ref gets its tree too.
func (refs userRefs) peel(ctx context.Context, g git) error {
	names := slices.Sorted(maps.Keys(refs))
	if len(names) == 0 {
		return nil
	}
	var asked strings.Builder
	for _, name := range names {
		asked.WriteString(refs[name].id + "^{commit}\n")
	}
	g.stdin = asked.String() + refs[names[0]].id + "^{tree}\n"
	listed, err := g.run(ctx, "cat-file", "--buffer", "--batch-check=%(objectname)")
	if err != nil {
		return err
	}
	answers := strings.Split(listed, "\n")
	if len(answers) != len(names)+1 {
		return fmt.Errorf("git gave %d answers about %d refs", len(answers), len(names))
	}
	for i, name := range names {
		if strings.HasSuffix(answers[i], " missing") {
			delete(refs, name)
			continue
		}
		ref := refs[name]
		ref.commit = answers[i]
		if i == 0 {
			ref.tree = answers[len(names)]
		}
		refs[name] = ref
	}
	return nil
}

// survey returns the user's refs and settings.
func survey(ctx context.Context, t *Tree) (refs userRefs, user userSettings, err error) {
	var listing sync.WaitGroup
	listing.Go(func() { refs, err = refsToLend(ctx, t) })
	user, settingsErr := t.repo.userSettings(ctx)
	listing.Wait()
	return refs, user, cmp.Or(err, settingsErr)
}

// lendAll gives a new repository its refs, in the one file that git packs them into.
func (f gitFolder) lendAll(refs userRefs) error {
	var packed strings.Builder
	packed.WriteString("# pack-refs with: peeled fully-peeled sorted \n")
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		switch ref := refs[name]; {
		case ref.target != "":
			if err := put(f.root, name, "ref: "+ref.target+"\n", 0o666); err != nil {
				return err
			}
		case ref.id != ref.commit:
			fmt.Fprintf(&packed, "%s %s\n^%s\n", ref.id, name, ref.commit)
		default:
			fmt.Fprintf(&packed, "%s %s\n", ref.id, name)
		}
	}
	f.rec.Lent = refs.ids()
	return f.root.WriteFile("packed-refs", []byte(packed.String()), 0o666)
}

// ownRefs is the refs of a private repository.
type ownRefs struct {
	ids     map[string]string
	current string // the branch that is checked out, if HEAD is on one that has a commit
}

// head returns HEAD's commit, or nothing if it has none.
func (w *workspace) head(ctx context.Context, own ownRefs) (string, error) {
	if own.current != "" {
		return own.ids[own.current], nil
	}
	return w.git.commit(ctx, "HEAD")
}

func (w *workspace) ownRefs(ctx context.Context) (ownRefs, error) {
	args := []string{"for-each-ref", "--format=%(HEAD)%(refname) %(objectname) %(symref)"}
	if w.linked { // All others are the user's.
		args = append(args, w.tree.branchRef())
	}
	listed, err := w.git.run(ctx, args...)
	own := ownRefs{ids: map[string]string{}}
	for line := range strings.Lines(listed) {
		if f := strings.Fields(line[1:]); len(f) == 2 {
			own.ids[f[0]] = f[1]
			if line[0] == '*' {
				own.current = f[0]
			}
		}
	}
	return own, err
}

// Refresh shows a workspace the user's refs as they are now. A step may be running in it.
func (t *Tree) Refresh(ctx context.Context) error {
	if t.task.Spec.Place.InPlace || !isRepository(t.Work.Dir) {
		return nil
	}
	if err := t.repo.fetch(ctx); err != nil || t.Linked() {
		return err
	}
	return t.inside(ctx, func(w *workspace) error {
		refs, err := refsToLend(ctx, t)
		if err != nil {
			return err
		}
		return w.lendAgain(ctx, refs)
	})
}

// lendAgain brings the copies of the user's refs up to date. It leaves alone the task's branch, the branch that is
// checked out, and any ref that the task has moved and that is not saved yet.
func (w *workspace) lendAgain(ctx context.Context, refs userRefs) error {
	own, err := w.ownRefs(ctx)
	if err != nil {
		return err
	}
	if w.rec.Lent == nil {
		w.rec.Lent = map[string]string{}
	}
	theirs := refs.ids()
	mayChange := func(name string) bool {
		id := own.ids[name]
		_, saved := w.rec.Saved[stray{name, id}.key()]
		isCopy := id == w.rec.Lent[name] || id == theirs[name] // A crash may have come between a copy and its record.
		untouched := id == "" || isCopy || saved || strings.HasPrefix(name, remotes)
		return untouched && name != own.current && name != heads+w.rec.Branch
	}
	var deletions, updates strings.Builder
	lent := maps.Clone(w.rec.Lent)
	for name := range w.rec.Lent {
		if _, kept := refs[name]; !kept && mayChange(name) {
			if id := own.ids[name]; id != "" {
				fmt.Fprintf(&deletions, "delete %s %s\n", name, id)
			}
			delete(lent, name)
			delete(own.ids, name)
		}
	}
	fresh := userRefs{}
	for name, id := range theirs {
		fetchedSince := strings.HasPrefix(name, remotes) && id == lent[name]
		upToDate := own.ids[name] == id && lent[name] == id
		if upToDate || fetchedSince || !mayChange(name) || own.blocks(name) {
			continue
		}
		fmt.Fprintf(&updates, "update %s %s\n", name, id)
		lent[name] = id
		fresh[name] = refs[name]
	}
	if len(fresh) > 0 {
		if err := w.keepBorrowed(ctx, fresh); err != nil {
			return err
		}
	}
	// Git cannot delete "a" and make "a/b" in one transaction.
	if err := w.git.updateRefs(ctx, deletions.String()); err != nil {
		return err
	}
	if err := w.git.updateRefs(ctx, updates.String()); err != nil {
		return err
	}
	w.rec.Lent = lent
	return nil
}

// blocks reports whether a new ref cannot be made, because one of the two names would be a folder of the other.
func (own ownRefs) blocks(name string) bool {
	if own.ids[name] != "" {
		return false
	}
	for other := range own.ids {
		if isBelow(name, other) || isBelow(other, name) {
			return true
		}
	}
	return false
}

func isBelow(name, folder string) bool {
	rest, found := strings.CutPrefix(name, folder)
	return found && strings.HasPrefix(rest, "/")
}

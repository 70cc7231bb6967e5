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

// OnlyCopy is a commit with work that a task's branch never got, and that nothing but one of the task's refs keeps.
type OnlyCopy struct{ Ref, Commit string }

// leftFolder is where commits go, below a task's refs, that HEAD has left since the last snapshot.
const leftFolder = "behind/"

// setApart matches the refs of work that was put out of an agent's reach, so that no later run can have carried it on.
var setApart = text.Pattern(`/(\d+-set-aside|left-\d+|withheld/\w+)$`)

// offBranch is a commit that a task's refs have and its branch does not.
type offBranch struct {
	id, tree, subject string
	parents           []string
	stamp             string // its author and time, which an amendment or a rebase keeps
	snapshot          bool
}

// onlyCopies returns the work that would be lost with the task's refs, though its branch is safe.
func (c Cleaner) onlyCopies(ctx context.Context, tip string) (copies []OnlyCopy, err error) {
	t := c.tree
	g := t.repo.git
	listed, err := g.run(ctx, "for-each-ref", "--format=%(refname)", t.repo.refs, fetchedAs(t.repo.refs))
	if err != nil {
		return nil, err
	}
	refs := slices.DeleteFunc(strings.Fields(listed), func(ref string) bool { // These hold nothing that the task made.
		return strings.HasSuffix(ref, "/landing") || strings.Contains(ref, "/"+beganOn) || strings.HasSuffix(ref, "/"+proposedOn) ||
			strings.HasSuffix(ref, "/"+proposed)
	})
	// What was set apart is judged more strictly, and so first.
	slices.SortStableFunc(refs, func(a, b string) int { return cmp.Compare(setApart().FindString(b), setApart().FindString(a)) })
	judged := map[string]bool{} // commits, and the trees of those that are kept
	for _, ref := range refs {
		commits, err := g.offBranch(ctx, revisionOf(ref), tip, t.Work.Start)
		if err != nil {
			return nil, err
		}
		for _, commit := range lastOfEachLine(commits) {
			lastFiles := commit.snapshot && commit.tree == t.Work.Files // Remains has weighed those.
			if judged[commit.id] || judged[commit.tree] || lastFiles {
				continue
			}
			judged[commit.id] = true
			lost, err := g.isOnlyCopy(ctx, commit, tip, setApart().MatchString(ref))
			if err != nil {
				return nil, err
			}
			if lost {
				judged[commit.tree] = true
				copies = append(copies, OnlyCopy{strings.Replace(ref, fetchedRefs, privateRefs, 1), commit.id})
			}
		}
	}
	return copies, nil
}

// abandoned returns the commits, abbreviated, whose work nothing but the history of the latest snapshot has.
func abandoned(ctx context.Context, t *Tree) (ids []string, err error) {
	if delivered := t.Undelivered == nil; !t.hasLeftCommits || !delivered {
		return nil, nil
	}
	g := t.repo.git
	commits, err := g.offBranch(ctx, t.Work.Snapshot, t.Work.Head, t.Work.Start)
	if err != nil {
		return nil, err
	}
	for _, commit := range lastOfEachLine(commits) {
		if commit.snapshot {
			continue
		}
		lost, err := g.isOnlyCopy(ctx, commit, t.Work.Head, false)
		if err != nil {
			return nil, err
		}
		if !lost {
			continue
		}
		strays, err := g.run(ctx, "for-each-ref", "--count=1", "--contains", commit.id, t.repo.refs+straysFolder)
		if err != nil {
			return nil, err
		}
		if strays == "" {
			ids = append(ids, commit.id[:12])
		}
	}
	return ids, nil
}

// offBranch lists the commits that a ref has, and neither a branch's tip nor its start.
func (g git) offBranch(ctx context.Context, ref, tip, start string) (commits []offBranch, err error) {
	entries, err := g.list(ctx, "log", "-z", "--no-show-signature", "--ignore-missing", "--format=%H%n%T%n%P%n%ae %at%n%s",
		ref, "^"+tip, "^"+start, "--")
	for _, entry := range entries {
		if f := strings.SplitN(entry, "\n", 5); len(f) == 5 {
			snapshot := strings.HasPrefix(f[3], "midwatch@localhost ") && strings.HasPrefix(f[4], "Snapshot of ")
			commits = append(commits, offBranch{f[0], f[1], f[4], strings.Fields(f[2]), f[3], snapshot})
		}
	}
	return commits, err
}

// lastOfEachLine leaves out the commits that another goes on from. A snapshot goes on from none: it only keeps its parents.
func lastOfEachLine(commits []offBranch) []offBranch {
	continued := commitSet{}
	for _, c := range commits {
		for _, parent := range c.parents {
			continued[parent] = continued[parent] || !c.snapshot
		}
	}
	return slices.DeleteFunc(commits, func(c offBranch) bool { return continued[c.id] })
}

// isOnlyCopy reports whether a commit has work that tip has not carried on, and that no branch or tag has.
//
// Work is carried on if tip's history has each file that it changed, just as it left the file. Unless it was set apart,
// less will do for two kinds of work. For a snapshot, it is enough that later commits change the same files.
// For an agent's commit, it is enough that it was amended or rebased.
func (g git) isOnlyCopy(ctx context.Context, c offBranch, tip string, setApart bool) (bool, error) {
	fork, related, err := g.ask(ctx, "merge-base", c.id, tip)
	if err != nil {
		return false, err
	}
	if related {
		carried, err := g.carriesOn(ctx, fork, tip, c, setApart)
		if carried || err != nil {
			return false, err
		}
	}
	only, err := g.run(ctx, "rev-list", "--max-count=1", c.id, "--not", "--branches", "--remotes", "--tags", "--")
	return only != "", err
}

func (g git) carriesOn(ctx context.Context, fork, tip string, c offBranch, setApart bool) (bool, error) {
	edits, err := g.fileEdits(ctx, "diff-tree", "-r", fork, c.id)
	if len(edits) == 0 {
		return true, err
	}
	later, err := g.fileEdits(ctx, "log", "--format=", "--no-show-signature", "-m", fork+".."+tip)
	if err != nil {
		return false, err
	}
	sameFiles, sameContent := true, true
	for path, blobs := range edits {
		deleted := strings.Trim(blobs[0], "0") == "" // Nothing is lost with a deletion.
		sameFiles = sameFiles && (deleted || later[path] != nil)
		sameContent = sameContent && (deleted || slices.Contains(later[path], blobs[0]))
	}
	if sameContent || setApart || c.snapshot {
		return sameContent || sameFiles && !setApart, nil
	}
	rewritten, err := g.offBranch(ctx, tip, fork, fork)
	replaces := func(r offBranch) bool { return r.stamp == c.stamp && (sameFiles || r.subject == c.subject) }
	return slices.ContainsFunc(rewritten, replaces), err
}

// fileEdits runs a command that lists changes, and returns the blobs that each path was changed to.
func (g git) fileEdits(ctx context.Context, args ...string) (map[string][]string, error) {
	items, err := g.list(ctx, append(args, "--raw", "-z", "--no-abbrev", "--no-renames", "--no-relative", "--")...)
	edits := map[string][]string{}
	for item := range slices.Chunk(items, 2) {
		if fields := strings.Fields(item[0]); len(item) == 2 && len(fields) == 5 { // modes, blobs and a letter; then the path
			edits[item[1]] = append(edits[item[1]], fields[3])
		}
	}
	return edits, err
}

// saveLeftBehind gives refs to the commits that only the workspace's reflog may have.
func saveLeftBehind(ctx context.Context, w *workspace, head string) error {
	commits, err := w.leftBehind(ctx, head)
	if len(commits) == 0 {
		return err
	}
	if err := w.export(ctx, commits...); err != nil {
		return err
	}
	for _, commit := range commits {
		if _, err := w.keep(ctx, w.repo.refs+leftFolder+commit, commit, w.vetter().isFit(ctx, commit)); err != nil {
			return err
		}
	}
	return nil
}

// deletions returns the script that deletes the refs which match some patterns, but for those that hold an only copy.
func (g git) deletions(ctx context.Context, keep []OnlyCopy, patterns ...string) (string, error) {
	listed, err := g.run(ctx, append([]string{"for-each-ref", "--format=%(refname)"}, patterns...)...)
	var script strings.Builder
	for ref := range strings.FieldsSeq(listed) {
		if !holdsOneOf(ref, keep) {
			fmt.Fprintf(&script, "delete %s\n", ref)
		}
	}
	return script.String(), err
}

func holdsOneOf(ref string, copies []OnlyCopy) bool {
	return slices.ContainsFunc(copies, func(c OnlyCopy) bool { return ref == c.Ref || ref == fetchedAs(c.Ref) })
}

// RefsLeft returns the refs that a task still has once it is cleaned.
func (c Cleaner) RefsLeft(ctx context.Context) (left []OnlyCopy, err error) {
	repo := c.tree.repo
	if err := cmp.Or(repo.git.refusal, repo.fetch(ctx)); err != nil || repo.gone() {
		return nil, err
	}
	listed, err := repo.git.run(ctx, "for-each-ref", "--format=%(refname) %(objectname)", repo.refs, fetchedAs(repo.refs))
	for line := range strings.Lines(listed) {
		ref, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		if refused := revisionOf(ref); refused != ref {
			commit = refused
		}
		if !holdsOneOf(ref, left) {
			left = append(left, OnlyCopy{strings.Replace(ref, fetchedRefs, privateRefs, 1), commit})
		}
	}
	return left, err
}

// GiveUpRefs removes them. It touches no branch, since one of the task's name would be a person's by now.
func (c Cleaner) GiveUpRefs(ctx context.Context) error {
	repo := c.tree.repo
	switch {
	case repo.gone():
		return nil
	case repo.travels():
		return repo.cleanRemote(ctx, fleet.Work{Branch: c.tree.Work.Branch}, "", nil)
	}
	script, err := repo.git.deletions(ctx, nil, repo.refs)
	if err != nil {
		return err
	}
	return cmp.Or(repo.git.updateRefs(ctx, script), repo.releaseRefused(ctx))
}

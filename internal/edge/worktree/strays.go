package worktree

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// stray is a ref other than its branch that a task has made or moved, or an entry of its stash.
type stray struct{ name, id string }

func (s stray) key() string { return s.name + " " + s.id }

// straysFolder is where strays are saved, below a task's refs.
const straysFolder = "saved/"

// notWork stands for the epoch of a stray that needs no saving.
const notWork = -1

// savedAs gives each stray a folder of its own. So none replaces another, or is in its way as topic would be in that of topic/one.
func (s stray) savedAs(taskRefs string) string {
	name := strings.TrimPrefix(strings.TrimPrefix(s.name, heads), "refs/")
	return fmt.Sprintf("%s%s%.4x/%s", taskRefs, straysFolder, sha256.Sum256([]byte(s.key())), name)
}

// strayKeeper brings a workspace's strays back.
type strayKeeper struct{ w *workspace }

// bookkeeping matches the refs that git itself makes, of commits that are elsewhere too.
var bookkeeping = text.Pattern(`^refs/(remotes|bisect|rewritten|prefetch)/`)

// unsaved returns the strays that the user's repository does not have.
func (k strayKeeper) unsaved(ctx context.Context, own ownRefs) (strays []stray, err error) {
	w := k.w
	for _, name := range slices.Sorted(maps.Keys(own.ids)) {
		ids := own.ids[name]
		if name == w.tree.branchRef() || ids == w.rec.Lent[name] || bookkeeping().MatchString(name) {
			continue
		}
		if name == "refs/stash" {
			entries, err := w.git.run(ctx, "rev-list", "--walk-reflogs", name, "--")
			if err != nil {
				return nil, err
			}
			ids = cmp.Or(entries, ids)
		}
		for id := range strings.FieldsSeq(ids) {
			if _, saved := w.rec.Saved[stray{name, id}.key()]; !saved {
				strays = append(strays, stray{name, id})
			}
		}
	}
	return slices.Compact(strays), nil
}

// save keeps strays under the task's refs. A bare command's new tag becomes a tag of the user's, whose command it is.
func (k strayKeeper) save(ctx context.Context, own ownRefs) error {
	w := k.w
	if w.linked {
		return nil
	}
	strays, err := k.unsaved(ctx, own)
	if err != nil || len(strays) == 0 {
		return err
	}
	if w.rec.Saved == nil {
		w.rec.Saved = map[string]int64{}
	}
	fetched, err := k.fetchedAmong(ctx, strays)
	if err != nil {
		return err
	}
	var ids []string
	strays = slices.DeleteFunc(strays, func(s stray) bool {
		if fetched[s.id] && !k.isForUser(s) {
			w.rec.Saved[s.key()] = notWork
			return true
		}
		ids = append(ids, s.id)
		return false
	})
	if err := w.export(ctx, ids...); err != nil {
		return fmt.Errorf("save %s, or another of the task's refs: %w", strays[0].name, err)
	}
	strays = slices.DeleteFunc(strays, func(s stray) bool { return k.isForUser(s) && k.returnTag(ctx, s) })
	if err := k.keep(ctx, strays); err != nil {
		return err
	}
	for _, s := range strays {
		w.rec.Saved[s.key()] = w.tree.task.Epoch
	}
	return nil
}

// fetchedAmong returns the ids of the strays that a remote's branch has too, as after `git pull`.
func (k strayKeeper) fetchedAmong(ctx context.Context, strays []stray) (map[string]bool, error) {
	g := k.w.git
	for _, s := range strays {
		g.stdin += s.id + "^{}\n"
	}
	listed, err := g.run(ctx, "cat-file", "--batch-check=%(objecttype) %(objectname)")
	if err != nil {
		return nil, err
	}
	unfetched, err := g.run(ctx, "rev-list", "--stdin", "--not", "--remotes", "--")
	fetched := map[string]bool{}
	for i, line := range strings.Split(listed, "\n") {
		if commit, ok := strings.CutPrefix(line, "commit "); ok && i < len(strays) {
			fetched[strays[i].id] = !strings.Contains(unfetched, commit)
		}
	}
	return fetched, err
}

// isForUser reports whether a stray is a bare command's new tag.
func (k strayKeeper) isForUser(s stray) bool {
	return k.w.tree.task.Spec.Agent.Name == fleet.Plain && strings.HasPrefix(s.name, tags) && k.w.rec.Lent[s.name] == ""
}

// returnTag never replaces a tag that the user has.
func (k strayKeeper) returnTag(ctx context.Context, s stray) (returned bool) {
	w := k.w
	if !w.vetter().isFit(ctx, s.id) {
		return false
	}
	if w.repo.git.do(ctx, "update-ref", s.name, s.id, "") != nil {
		theirs, _ := w.repo.lookUp(ctx, s.name) // An earlier try may have made it.
		if theirs[s.name].id != s.id {
			return false
		}
	}
	if w.rec.Lent == nil {
		w.rec.Lent = map[string]string{}
	}
	w.rec.Lent[s.name] = s.id
	return true
}

// keep gives each stray its ref, and pushes those that are fit if the task travels.
func (k strayKeeper) keep(ctx context.Context, strays []stray) error {
	w := k.w
	var refspecs []string
	for _, s := range strays {
		ref, fit := s.savedAs(w.repo.refs), w.vetter().isFit(ctx, s.id)
		saved, err := w.keep(ctx, ref, s.id, fit)
		switch {
		case err != nil:
			return err
		case saved != ref:
			w.rec.Refused = append(w.rec.Refused, s.key())
		case fit:
			refspecs = append(refspecs, s.id+":"+ref)
		}
	}
	if len(refspecs) == 0 || !w.repo.travels() {
		return nil
	}
	return w.repo.push(ctx, w.repo.git, nil, refspecs...)
}

// savedInEpoch returns the refs under which strays were saved since the task last changed hands, and then the ids of
// those that were refused.
func (k strayKeeper) savedInEpoch() []string {
	w := k.w
	var refs, ids []string
	for key, epoch := range w.rec.Saved {
		name, id, _ := strings.Cut(key, " ")
		switch {
		case epoch != w.tree.task.Epoch:
		case slices.Contains(w.rec.Refused, key):
			ids = append(ids, id)
		default:
			refs = append(refs, stray{name, id}.savedAs(w.repo.refs))
		}
	}
	slices.Sort(refs)
	slices.Sort(ids)
	return append(refs, ids...)
}

// onlyInStrays names a saved stray with a commit that neither tip nor any branch or tag has.
func (r repository) onlyInStrays(ctx context.Context, tip string) (string, error) {
	listed, err := r.git.run(ctx, "for-each-ref", "--format=%(refname)",
		r.refs+straysFolder, fetchedAs(r.refs+straysFolder), r.refs+refusedFolder+"*/"+straysFolder+"**")
	if err != nil {
		return "", err
	}
	for ref := range strings.FieldsSeq(listed) {
		ref = revisionOf(ref)
		only, err := r.git.run(ctx, "rev-list", "--max-count=1", ref, "--not", tip, "--branches", "--remotes", "--tags", "--")
		if only != "" || err != nil {
			return strings.Replace(ref, fetchedRefs, privateRefs, 1), err
		}
	}
	return "", nil
}

package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/text"
)

// Work that the vetter refuses must not be lost, yet no ref of the user's may lead to it, since `git push --mirror`
// publishes every ref. So its objects go into a pack that git is told to keep, which `git gc` never removes and no push
// looks at. In place of its ref, the work gets a stand-in:
//
//	refs/midwatch/STORE/TASK/refused/ID/NAME    stands for    refs/midwatch/STORE/TASK/NAME, at the object ID
//
// The stand-in itself points at the task's start, and so keeps all that the pack builds on.

const (
	refusedFolder = "refused/"
	// keptFor begins the .keep file of such a pack. The object's id follows.
	keptFor = "midwatch: refused work "
)

var standIn = text.Pattern(`^` + privateRefs + `[^/]+/\d+/` + refusedFolder + `([0-9a-f]+)/`)

// revisionOf returns the name by which git finds the work that one of a task's refs keeps.
func revisionOf(ref string) string {
	if parts := standIn().FindStringSubmatch(ref); parts != nil {
		return parts[1]
	}
	return ref
}

// keep saves an exported object under one of the task's refs, or under its stand-in if the object is not fit. It returns
// the object's revision. A clone is midwatch's own, and pushes only what is fit, so it needs no stand-ins.
func (w *workspace) keep(ctx context.Context, ref, id string, fit bool) (revision string, err error) {
	repo, start := w.repo, cmp.Or(w.rec.Start, w.tree.Work.Start)
	if fit || repo.travels() {
		return ref, repo.git.do(ctx, "update-ref", ref, id)
	}
	// The stand-in comes first, since releaseRefused frees any pack that has none.
	name := repo.refs + refusedFolder + id + "/" + strings.TrimPrefix(ref, repo.refs)
	if err := repo.git.do(ctx, "update-ref", name, start); err != nil {
		return "", err
	}
	pack, err := packOf(ctx, repo.git, w.tree.site.Home, fmt.Sprintf("%s\n^%s\n", id, start))
	if err != nil {
		return "", err
	}
	defer pack.Close()
	g := repo.git
	g.input = pack
	return id, g.do(ctx, "index-pack", "--stdin", "--keep="+keptFor+id)
}

// releaseRefused leaves to `git gc` the packs of refused work whose stand-ins have been deleted.
func (r repository) releaseRefused(ctx context.Context) (err error) {
	packs := filepath.Join(r.place.GitDir, "objects", "pack")
	names, _ := fs.Glob(os.DirFS(packs), "*.keep") // The pattern is valid.
	for _, name := range names {
		path := filepath.Join(packs, name)
		id, ours := strings.CutPrefix(strings.TrimSpace(files.Tail(path, 200)), keptFor)
		if !ours {
			continue
		}
		left, failure := r.git.run(ctx, "for-each-ref", "--count=1", privateRefs+"*/*/"+refusedFolder+id+"/**")
		if left == "" && failure == nil {
			failure = files.Remove(path)
		}
		err = errors.Join(err, failure)
	}
	return err
}

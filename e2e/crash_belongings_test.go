//go:build linux

package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

// strayWrites makes an agent try to change the checkout and the home folder of its own world.
const strayWrites = `
checkout=$OUT/../repo
for file in ~/notes ~/new ~/.gitconfig "$checkout/untracked" "$checkout/new" "$checkout/.git/config" "$checkout/.git/hooks/pre-push"; do
	echo '# theirs' >> "$file"
done 2> /dev/null
git -C "$checkout" branch "strayed-$MIDWATCH_RUN_ID" 2> /dev/null
tell strayed "$MIDWATCH_RUN_ID"
`

// furnish gives the user things to lose. None of them makes the checkout too dirty to land on.
func furnish(w *rig.World) {
	w.Write("home/notes", "mine\n")
	w.Write("repo/.git/hooks/pre-push", "#!/bin/sh\n")
	w.Sh(`git branch target; git branch side; git tag v1; git config alias.st status
		echo stashed >> README; git stash -q
		echo draft > untracked; mkdir -p .git/info; echo ignored >> .git/info/exclude; echo private > ignored`)
}

// belongings maps each thing of the user's to its state. A key is a path from the world's folder, a ref, or "index PATH".
type belongings map[string]string

func belongingsOf(w *rig.World) belongings {
	// Git's own stores are compared by what git says of them. A fast-forward always writes ORIG_HEAD.
	stores := []string{"objects", "refs", "logs", "packed-refs", "index", "ORIG_HEAD"}
	b := belongings{"stash": w.Sh("git stash list --format='%H %gs'")}
	note := func(path string, entry fs.DirEntry, err error) error {
		w.Must(err)
		name := strings.TrimPrefix(path, w.Dir+"/")
		inGit, _, _ := strings.Cut(strings.TrimPrefix(name, "repo/.git/"), "/")
		if slices.Contains(stores, inGit) && !strings.HasSuffix(name, ".lock") {
			return nil
		}
		info, err := entry.Info()
		w.Must(err)
		content, _ := os.ReadFile(path) // A folder has none.
		b[name] = fmt.Sprintf("%s %q", info.Mode(), content)
		return nil
	}
	w.Must(filepath.WalkDir(filepath.Join(w.Dir, "home"), note))
	w.Must(filepath.WalkDir(w.Repo, note))
	listed := w.Sh(`git for-each-ref --format='%(objectname)%09%(refname)'; git ls-files --stage -v | sed 's/\t/&index /'`)
	for line := range strings.SplitSeq(listed, "\n") {
		state, name, _ := strings.Cut(line, "\t")
		b[name] = state
	}
	return b
}

// checkBelongings requires that the user's repository and home folder have changed only as the workload has asked.
func (w *workload) checkBelongings(before belongings, tasks []rig.Task) {
	after := belongingsOf(w.World)
	// Besides its lock, midwatch makes folders for workspaces, for TMPDIRs and for caches. Anything left in those is a change.
	asked := map[string]bool{"repo/.git/midwatch.lock": true, "home/midwatch": true, "home/midwatch/tmp": true, "home/.cache": true}
	for _, t := range tasks {
		asked["refs/heads/"+t.Branch] = true
	}
	for _, branch := range []string{"main", "target"} {
		ref := "refs/heads/" + branch
		asked[ref] = true
		for _, name := range w.checkTarget(branch, before[ref]) {
			if branch == "main" {
				asked["repo/"+name], asked["index "+name] = true, true
			}
		}
	}
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if before[name] != after[name] && !asked[name] && !strings.HasPrefix(name, "refs/midwatch/") {
			w.Errorf("nobody asked that %s change from `%.200s` to `%.200s`", name, before[name], after[name])
		}
	}
	rig.Equal(w.World, "how the checkout differs from main", w.Sh("git status --porcelain"), "?? untracked")
}

// checkTarget requires that a branch has only moved forward, by the edits of the tasks that were to land there. It returns those.
func (w *workload) checkTarget(branch, began string) (edits []string) {
	rig.Equal(w.World, "the commits that "+branch+" has lost", w.Sh("git rev-list "+branch+".."+began), "")
	edits = strings.Fields(w.Sh("git diff --name-only --no-renames " + began + " " + branch))
	for _, name := range edits {
		id, _, _ := strings.Cut(strings.TrimPrefix(name, "edit."), ".")
		rig.Equal(w.World, "where "+name+" was to land", w.targets[id], branch)
	}
	return edits
}

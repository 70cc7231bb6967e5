package worktree

import (
	"context"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Git knows what a workspace has that no commit does. Only the inventory knows who put it there: after each step,
// whatever is new or changed is that step's.

// maker is who a file is credited to.
type maker string

// The makers. A person's files count as the agent's, and those of a hook or of teardown as a check's.
const (
	byAgent   maker = "agent"
	bySetup   maker = "setup"
	byService maker = "service"
	byCheck   maker = "check"
	byTool    maker = "tool" // a cache, whichever step ran the tool
)

// item is a file that git does not track or that differs from the index, or a folder that stands for all below it.
type item struct {
	Maker maker  `json:"by"`
	Stamp string `json:"stamp"` // changes whenever the item does
	Kind  kind   `json:"kind,omitempty"`
	// Digest, of a leftover of setup's, shows whether a step has only written the same bytes again, as `git stash pop` does.
	Digest string `json:"digest,omitempty"`
	// Top is the highest folder above the item in which git tracks nothing, if there is one.
	Top string `json:"top,omitempty"`
	// Tracked items are in the index. Visible ones are not, but `git add` would take them.
	Tracked bool `json:"tracked,omitempty"`
	Visible bool `json:"visible,omitempty"`
	// Altered marks what setup has made and a later step has changed, without making it the agent's.
	Altered bool `json:"altered,omitempty"`
	// Served marks a file that a service has made while the agent worked. Git is told to ignore it. The agent may have
	// edited or copied it, so it is kept as any ignored file of the agent's is.
	Served bool `json:"served,omitempty"`
}

// isLeftover reports whether git would commit the item, though it is no work of the agent's.
func (i item) isLeftover() bool { return i.Maker != byAgent && (i.Visible || i.Tracked) }

// isUnsaved reports whether the item is work that no snapshot holds.
func (i item) isUnsaved() bool {
	return i.Maker == byAgent && !i.Visible && !i.Tracked && i.Kind != emptyFolder && i.Kind != installed
}

// inventory has a workspace's items, by path.
type inventory struct {
	Items map[string]item `json:"items"`
	// Lost is something of setup's that another step has removed.
	Lost string `json:"lost,omitempty"`
}

func (inv inventory) paths(wanted func(item) bool) (paths []string) {
	for _, path := range slices.Sorted(maps.Keys(inv.Items)) {
		if wanted(inv.Items[path]) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (w *workspace) readInventory() inventory {
	inv, _ := files.ReadJSON[inventory](w.paths.inventory()) // With none, all counts as the agent's, and so nothing is lost.
	return inv
}

// Files is a workspace's files, as the work of one maker or another.
type Files struct{ tree *Tree }

// Files returns those of the task.
func (t *Tree) Files() Files { return Files{t} }

// makers has the steps whose files are no work of the task's. Save credits the agent.
var makers = map[fleet.StepKind]maker{
	fleet.StepSetup: bySetup, fleet.StepService: byService, fleet.StepReady: byService,
	fleet.StepCheck: byCheck, fleet.StepCommit: byCheck, fleet.StepTeardown: byCheck,
}

// AfterStep takes what is new for a step's. After a check it first puts back what a check must not change.
func (f Files) AfterStep(ctx context.Context, step fleet.StepKind, passed bool) error {
	by := makers[step]
	if by == "" || f.tree.task.Spec.Place.InPlace || !isRepository(f.tree.Work.Dir) {
		return nil
	}
	return f.tree.inside(ctx, func(w *workspace) error {
		if step == fleet.StepCheck {
			if err := (checker{w}).restore(ctx, passed); err != nil {
				return err
			}
		}
		_, err := w.credit(ctx, by)
		return err
	})
}

// credit brings the inventory up to date, and keeps the leftovers out of the agent's `git add`.
func (w *workspace) credit(ctx context.Context, by maker) (inventory, error) {
	root, err := os.OpenRoot(w.dir)
	if err != nil {
		return inventory{}, err
	}
	defer root.Close()
	if by == byAgent {
		if err := useSpares(root); err != nil {
			return inventory{}, err
		}
	}
	found, err := takeStock(ctx, w.git, root, by == byAgent)
	if err != nil {
		return inventory{}, err
	}
	before := w.readInventory()
	services := served{w.tree, root}
	a := attribution{before: before, by: by, copies: w.copied(), served: services.open(), madeByService: services.made}
	a.digest = func(name string) string { return digestOf(root, name) }
	after := a.apply(found)
	if after.Lost != before.Lost || !maps.Equal(after.Items, before.Items) {
		if err := os.MkdirAll(path.Dir(w.paths.inventory()), 0o700); err != nil {
			return after, err
		}
		if err := files.ReplaceJSON(w.paths.inventory(), after); err != nil {
			return after, err
		}
	}
	hidden := after.hidden(a.copies)
	if w.linked || slices.Equal(hidden, w.rec.Leftovers) {
		return after, nil
	}
	w.rec.Leftovers = hidden
	return after, w.meta.furnishExcludes()
}

// attribution decides who has made each item that was found.
type attribution struct {
	before inventory
	by     maker    // whose step has just ended
	copies []string // the files that were copied in
	served []string // the files that a service has open

	digest        func(name string) string
	madeByService func(name string) bool
}

func (a attribution) apply(found map[string]item) inventory {
	after := inventory{Items: make(map[string]item, len(found)), Lost: a.before.Lost}
	ofServices := a.before.foldersOfServices()
	for name, now := range found {
		was, known := a.before.Items[name]
		now.Visible = now.Visible || was.isLeftover() && was.Visible // We have hidden it from git.
		now.Altered = was.Altered
		same := known && was.Stamp == now.Stamp || was.Digest != "" && was.Digest == a.digest(name)
		switch {
		case now.Kind == cache:
			now.Maker = byTool
		case was.Maker == byAgent || was.Maker == byService || same:
			now.Maker = was.Maker
		case known && now.Kind == installed:
			now.Maker, now.Altered = was.Maker, a.by != bySetup
		case !known && slices.Contains(a.copies, name):
			now.Maker = bySetup
		case now.Kind == bulk && a.hadWorkBelow(name):
			now.Maker = byAgent
		case !now.Tracked && (slices.Contains(a.served, name) || ofServices[now.Top] && a.by != byAgent):
			now.Maker = byService
		case now.Tracked && a.by == byCheck && !known: // A formatter's edit is committed with the work.
			now.Maker = byAgent
		case known && a.by == byCheck:
			now.Maker, now.Altered = was.Maker, was.Maker == bySetup
		default:
			now.Maker = a.by
		}
		if now.Maker == byAgent && !now.Tracked && (now.Visible || was.Served) && a.madeByService(name) {
			now.Visible, now.Served = false, true
		}
		switch {
		case same:
			now.Digest = was.Digest
		case now.Maker == bySetup && now.isLeftover():
			now.Digest = a.digest(name)
		}
		after.Items[name] = now
	}
	for name, was := range a.before.Items {
		if _, kept := found[name]; !kept && was.Maker == bySetup && was.Kind != emptyFolder && a.by != bySetup {
			after.Lost = name
		}
	}
	return after
}

func (a attribution) hadWorkBelow(folder string) bool {
	for name, was := range a.before.Items {
		if was.Maker == byAgent && isBelow(name, folder) {
			return true
		}
	}
	return false
}

// foldersOfServices returns the folders that services have made. Git is told to ignore them whole, since more appears there
// while the agent works. That may be the agent's after all, and so is kept as any ignored file of the agent's is.
func (inv inventory) foldersOfServices() map[string]bool {
	folders := map[string]bool{}
	for _, i := range inv.Items {
		if i.Maker == byService && i.Top != "" {
			folders[i.Top] = true
		}
	}
	for _, i := range inv.Items {
		if i.Maker == byAgent && i.Visible {
			delete(folders, i.Top)
		}
	}
	return folders
}

// hidden returns the paths that git is to ignore. A copied file is not among them: the agent is told if it commits one.
func (inv inventory) hidden(copies []string) []string {
	folders := inv.foldersOfServices()
	paths := inv.paths(func(i item) bool { return i.Served || i.isLeftover() && !i.Tracked && !folders[i.Top] })
	paths = slices.DeleteFunc(paths, func(name string) bool { return slices.Contains(copies, name) })
	return append(paths, slices.Sorted(maps.Keys(folders))...)
}

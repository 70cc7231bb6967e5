package patrol

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
)

func init() { register(check{name: "worktrees", guides: []string{"git"}, collect: collectWorktrees}) }

// worktreeFacts holds the worktrees that no unfinished task, session or process is using.
type worktreeFacts []spareTree

type spareTree struct {
	path    string
	used    time.Time
	crashed bool
	task    fleet.TaskID // that owns the worktree, or 0 if it is another tool's
	foreign worktree.Foreign
}

func collectWorktrees(ctx context.Context, s *scene) (facts, error) {
	matched, failures := expand(s.limits.Worktrees)
	var candidates []spareTree
	for _, path := range matched {
		// A link is not followed, and what lies in the state folder is for the store to account for.
		info, err := os.Lstat(path)
		if resolved, _ := filepath.EvalSymlinks(path); err == nil && info.IsDir() && !inside(resolved, string(s.home)) {
			candidates = append(candidates, spareTree{path: resolved})
		}
	}
	if s.state != nil {
		spare, strays, err := ownWorktrees(ctx, s.state)
		for _, w := range spare {
			candidates = append(candidates, spareTree{path: w.task.Work.Dir, used: w.task.MovedAt, crashed: w.crashed, task: w.task.ID})
		}
		for _, path := range strays {
			candidates = append(candidates, spareTree{path: path})
		}
		failures = errors.Join(failures, err)
	}
	if len(candidates) == 0 {
		return worktreeFacts{}, failures
	}
	occupied, err := occupiedDirs(ctx, s)
	if err != nil {
		return nil, err
	}
	var trees worktreeFacts
	for _, t := range slices.DeleteFunc(candidates, func(t spareTree) bool { return occupied.has(t.path) }) {
		if spare, err := t.inspect(ctx, s); err != nil && files.Exists(t.path) {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", t.path, err))
		} else if spare && err == nil {
			trees = append(trees, t)
		}
	}
	return trees, failures
}

// inspect finds when the worktree was last used and whether its user crashed, and reports whether nothing else claims the worktree.
func (t *spareTree) inspect(ctx context.Context, s *scene) (spare bool, err error) {
	if worktree.Locked(t.path) {
		return false, nil
	}
	if t.task == 0 {
		if t.foreign, err = worktree.FindForeign(ctx, s.git, t.path, s.config.Host.GitTimeout); fleet.NotFound.Of(err) {
			return false, nil
		}
		session, sessionErr := sessionOf(t.path, s.limits.PhaseFiles)
		if err = errors.Join(err, sessionErr); err != nil || session.unfinished() {
			return false, err
		}
		// A tool that ends in good order commits its work.
		if t.crashed, err = t.foreign.Edited(ctx); err != nil {
			return false, err
		}
		t.crashed = t.crashed || session == phaseFailed
	}
	used, err := worktree.LastUsed(ctx, t.path, s.now.Add(-t.limit(s.limits)))
	t.used = units.Later(t.used, used)
	return true, err
}

// dirs is a set of folders.
type dirs []string

// occupiedDirs returns the folders that processes work in, and the checkouts of projects and of unfinished tasks.
func occupiedDirs(ctx context.Context, s *scene) (occupied dirs, err error) {
	if s.state != nil {
		if occupied, err = s.state.Store.NeededRoots(ctx); err != nil {
			return nil, err
		}
	}
	for _, project := range s.projects {
		if checkout, err := filepath.EvalSymlinks(project.Checkout); err == nil && project.Checkout != "" {
			occupied = append(occupied, checkout)
		}
	}
	table, err := proc.Scan()
	for _, p := range table.All() {
		// The patrol's own git, in other checks, passes through without using anything.
		if p.Parent != os.Getpid() || p.Name != "git" {
			occupied = append(occupied, p.Dir())
		}
	}
	return occupied, err
}

func (d dirs) has(root string) bool {
	return slices.ContainsFunc(d, func(dir string) bool { return inside(dir, root) })
}

func inside(path, root string) bool { return strings.HasPrefix(path+"/", root+"/") }

func (t spareTree) limit(l config.Patrol) time.Duration {
	if t.crashed {
		return l.AfterCrash
	}
	return l.WorktreeIdle
}

func (trees worktreeFacts) summary() string {
	return fmt.Sprintf("%d that nothing is using", len(trees))
}

func (trees worktreeFacts) assess(now time.Time, l config.Patrol) (found []finding) {
	for _, t := range trees {
		if !outlasted(t.used, now, t.limit(l)) {
			continue
		}
		f := finding{
			subject: t.path, priority: fleet.P4, unblocks: "Room on its disk, and its branch, which no other checkout can have meanwhile.",
			message: fmt.Sprintf("the worktree %s has been unused for %s", t.path, units.About(now.Sub(t.used))),
			remedy:  &remedy{what: "save its work and remove it", apply: t.retire},
		}
		if t.task == 0 {
			f.remedy.listed = config.RemoveWorktrees
		}
		found = append(found, f)
	}
	return found
}

// retire looks once more, since the other checks and remedies may have taken minutes.
func (t spareTree) retire(ctx context.Context, s *scene) (did string, fixed bool, err error) {
	if !files.Exists(t.path) {
		return "it is gone already", true, nil
	}
	occupied, scanErr := occupiedDirs(ctx, s)
	spare, err := t.inspect(ctx, s)
	if err = errors.Join(err, scanErr); err != nil {
		return "", false, err
	}
	if !spare || occupied.has(t.path) || !outlasted(t.used, s.now, t.limit(s.limits)) {
		return "kept, as it is in use again", true, nil
	}
	var ref string
	if t.task == 0 {
		ref, err = t.foreign.Retire(ctx)
	} else {
		ref, err = s.shelve(ctx, t.task)
	}
	switch {
	case err != nil:
		return "", false, err
	case ref == "":
		return "removed it, with nothing in it to save", true, nil
	}
	return "saved it as " + ref + ", and removed it", true, nil
}

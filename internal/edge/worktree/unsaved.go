package worktree

import (
	"context"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Unsaved says what the workspace holds that a snapshot cannot, and so why the workspace
// must stay. It returns "" if the workspace may go.
func (t *Tree) Unsaved(ctx context.Context) (why string, err error) {
	err = t.inside(ctx, func(w *workspace) (err error) {
		why, err = w.unsaved(ctx)
		return err
	})
	return why, err
}

// Seal says how the workspace, whose run has passed, compares with its commit.
func (t *Tree) Seal(ctx context.Context) (s fleet.Sealing, err error) {
	err = t.inside(ctx, func(w *workspace) (err error) {
		if s.Abandoned, err = abandoned(ctx, t); err != nil {
			return err
		}
		if s.LeftOut, err = w.leftOut(ctx); err != nil {
			return err
		}
		s.Unsaved, s.Differs = s.LeftOut, s.LeftOut
		if s.LeftOut != "" {
			return nil
		}
		if s.Unsaved, err = w.otherwiseUnsaved(ctx); err != nil {
			return err
		}
		s.Differs, err = checker{w}.differs(ctx)
		return err
	})
	return s, err
}

func (w *workspace) unsaved(ctx context.Context) (why string, err error) {
	if why, err = w.leftOut(ctx); why != "" || err != nil {
		return why, err
	}
	return w.otherwiseUnsaved(ctx)
}

// leftOut names work that the task's branch ought to have, and cannot.
func (w *workspace) leftOut(ctx context.Context) (why string, err error) {
	nested, err := nestedRepositories(ctx, w.git)
	if err != nil {
		return "", err
	}
	if len(nested) > 0 {
		return nested[0] + " is a repository of its own", nil
	}
	if closed := w.readInventory().paths(func(i item) bool { return i.Maker == byAgent && i.Kind == unreadable }); len(closed) > 0 {
		return closed[0] + " cannot be read", nil
	}
	return unsavedBelow(ctx, w.git, w.tree.Work.Start, "")
}

func (w *workspace) otherwiseUnsaved(ctx context.Context) (why string, err error) {
	if op := unfinished(w.admin); op != "" {
		return "a " + op + " is unfinished", nil
	}
	if w.linked && Locked(w.dir) {
		return "`git worktree lock` protects it", nil
	}
	if why, err = w.editedCopy(ctx); why != "" || err != nil {
		return why, err
	}
	if why, err = unsavedIgnored(ctx, w.git); why != "" || err != nil {
		return why, err
	}
	return w.meta.dependentWorktree(), nil
}

// dependentWorktree names a linked worktree that a step has made elsewhere, and that would lose its repository.
func (f gitFolder) dependentWorktree() (why string) {
	links, _ := fs.Glob(f.root.FS(), "worktrees/*/gitdir") // The pattern is valid.
	for _, link := range links {
		path := files.AbsFrom(filepath.Join(f.rec.Dir, ".git", filepath.Dir(link)), strings.TrimSpace(readSmall(f.root, link)))
		if files.Exists(path) {
			return filepath.Dir(path) + " is a worktree of its repository"
		}
	}
	return ""
}

// unfinished names the git operation that is under way, if one is.
func unfinished(admin string) string {
	for _, op := range []struct{ file, name string }{
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
		{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
	} {
		if files.Exists(filepath.Join(admin, op.file)) {
			return op.name
		}
	}
	return ""
}

// unsavedIgnored names a repository in an ignored folder that has work of its own.
// Package managers leave clones there too, and those may go.
func unsavedIgnored(ctx context.Context, g git) (why string, err error) {
	ignored, err := g.list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for _, name := range ignored {
		if err != nil || why != "" || !strings.HasSuffix(name, "/") {
			continue
		}
		err = filepath.WalkDir(filepath.Join(g.dir, name), func(path string, _ fs.DirEntry, _ error) error {
			if filepath.Base(path) != ".git" || !hasOwnWork(ctx, g.in(filepath.Dir(path))) {
				return ctx.Err()
			}
			why = strings.TrimPrefix(filepath.Dir(path), g.dir+"/") + " is ignored, but is a checkout with work of its own"
			return fs.SkipAll
		})
	}
	return why, err
}

// hasOwnWork reports whether the checkout that g is in has edits or unpushed commits. When in
// doubt it says yes, but some caches have a .git that is no repository's.
func hasOwnWork(ctx context.Context, g git) bool {
	if files.Exists(filepath.Join(adminOf(g.dir), "commondir")) {
		return true
	}
	if !files.Exists(filepath.Join(adminOf(g.dir), "HEAD")) {
		return false
	}
	status, statusErr := g.run(ctx, "status", "--porcelain", "--untracked-files=normal")
	unpushed, err := g.run(ctx, "rev-list", "--max-count=1", "--all", "--not", "--remotes", "--tags")
	return status+unpushed != "" || statusErr != nil || err != nil
}

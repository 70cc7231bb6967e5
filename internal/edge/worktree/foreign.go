package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Foreign is a worktree that belongs to no task.
type Foreign struct{ tree *Tree }

// FindForeign returns the worktree at dir. It fails with fleet.NotFound for
// anything but a linked worktree: a whole repository has no place to be saved in.
func FindForeign(ctx context.Context, env proc.Env, dir string, timeout time.Duration) (Foreign, error) {
	admin := adminOf(dir)
	if !files.Exists(filepath.Join(admin, "commondir")) {
		return Foreign{}, fleet.NotFound.Errorf("%s is not a worktree of any repository", dir)
	}
	checkout, err := findPlain(ctx, env, dir)
	if err != nil {
		return Foreign{}, err
	}
	// A copy of a worktree has the same link, and would be saved and removed in the original's name.
	backLink, err := os.ReadFile(filepath.Join(admin, "gitdir"))
	if err != nil || !sameFile(files.AbsFrom(admin, text.LastLine(string(backLink))), filepath.Join(dir, ".git")) {
		return Foreign{}, fleet.NotFound.Errorf("%s is a worktree that was moved or copied", dir)
	}
	t := fleet.Task{Spec: fleet.Spec{Place: checkout.Place}, Work: fleet.Work{Dir: checkout.Root}}
	return Foreign{Site{}.TreeOf(t, env, timeout)}, nil
}

func sameFile(a, b string) bool {
	x, errA := os.Stat(a)
	y, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(x, y)
}

// Edited reports whether the worktree has changes that no commit holds.
func (f Foreign) Edited(ctx context.Context) (bool, error) {
	var status string
	err := f.tree.repo.plainGit.swept(ctx, func(g git) (err error) {
		status, err = g.run(ctx, "status", "--porcelain", "--untracked-files=normal")
		return err
	})
	return status != "", err
}

// Retire saves the worktree's files and commits under a new ref, which it returns, and then removes
// the worktree. The branch stays. If anything cannot be saved, the worktree stays too.
func (f Foreign) Retire(ctx context.Context) (ref string, err error) {
	t := f.tree
	why, err := t.Unsaved(ctx)
	if err != nil {
		return "", err
	}
	if why != "" {
		return "", errors.New(why)
	}
	err = t.inside(ctx, func(w *workspace) error {
		now, err := w.look(ctx)
		if err != nil {
			return err
		}
		if now.tip, err = commitIndex(ctx, w.git); err != nil {
			return err
		}
		ref = fmt.Sprintf("refs/midwatch/patrol/%s-%d", text.Slug("at "+filepath.Base(t.Work.Dir), 80), time.Now().UnixNano())
		_, _, err = w.snapshot(ctx, now, ref, "")
		return err
	})
	if err != nil {
		return "", err
	}
	// The .git link goes last, so that what a crash leaves is still a worktree to the next patrol.
	entries, err := os.ReadDir(t.Work.Dir)
	if err != nil {
		return ref, err
	}
	for _, entry := range entries {
		if entry.Name() == ".git" {
			continue
		}
		if err := files.RemoveTree(filepath.Join(t.Work.Dir, entry.Name())); err != nil {
			return ref, err
		}
	}
	return ref, t.Remove(ctx)
}

// commitIndex makes a commit of what is staged, since the files may have changed after they were staged.
func commitIndex(ctx context.Context, g git) (string, error) {
	tree, err := g.run(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	return g.asMidwatch().run(ctx, "commit-tree", "--no-gpg-sign", "-m", "What was staged", tree)
}

// LastUsed returns when anything in a worktree, or in git's record of the worktree, last
// changed. It stops looking at the first change that is later than enough.
func LastUsed(ctx context.Context, dir string, enough time.Time) (last time.Time, err error) {
	note := func(info fs.FileInfo, err error) {
		if err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	for _, name := range []string{"HEAD", "index", "logs/HEAD"} {
		note(os.Stat(filepath.Join(adminOf(dir), name)))
	}
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path == filepath.Join(dir, ".git") { // midwatch's own looks write there.
			return fs.SkipDir
		}
		note(entry.Info())
		if last.After(enough) {
			return fs.SkipAll
		}
		return ctx.Err()
	})
	return last, err
}

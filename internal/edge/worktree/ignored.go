package worktree

import (
	"context"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
)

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

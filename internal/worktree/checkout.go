package worktree

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/text"
)

// Checkout is a user's own folder. Only a landing writes to it.
type Checkout struct {
	fleet.Place
	git git
}

// Find returns the checkout that holds dir. Outside a repository it is dir
// itself, with no GitDir.
func Find(ctx context.Context, env proc.Env, dir string) (Checkout, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err == nil {
		_, err = os.Stat(dir + "/.")
	}
	if err != nil {
		return Checkout{}, fleet.Invalid.Errorf("cannot use the folder: %w", err)
	}
	c := Checkout{Place: fleet.Place{Root: dir}, git: newGit(env, dir)}
	if !belowGit(dir) {
		return c, nil
	}
	root, err := c.git.run(ctx, "rev-parse", "--show-toplevel")
	e, ran := errors.AsType[*gitError](err)
	switch {
	case err == nil:
	case ran && strings.Contains(e.stderr, "not a git repository") && !strings.Contains(e.stderr, "repository: "):
		return c, nil
	case ran:
		return c, fleet.Invalid.Errorf("%s is not a checkout that git can use: %w", dir, err)
	default:
		return c, err
	}
	c.Root, c.git = root, c.git.in(root)
	if sub, err := filepath.Rel(root, dir); err == nil && sub != "." && filepath.IsLocal(sub) {
		c.Subdir = sub
	}
	c.GitDir, err = c.git.run(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	return c, err
}

// belowGit reports whether git could find a repository from dir, bare or not.
func belowGit(dir string) bool {
	return files.Exists(filepath.Join(dir, ".git")) || files.Exists(filepath.Join(dir, "HEAD")) || dir != filepath.Dir(dir) && belowGit(filepath.Dir(dir))
}

// Resolve returns the commit that a task would start from: ref, or HEAD if that is empty.
func (c Checkout) Resolve(ctx context.Context, ref string) (string, error) {
	if ref == "" {
		id, err := c.git.commit(ctx, "HEAD")
		if err == nil && id == "" {
			err = fleet.Invalid.Errorf("the repository %s has no commit to start from", c.Root).
				Try("make one (`git commit --allow-empty -m init` will do), or use --in-place")
		}
		return id, err
	}
	id, err := c.git.commit(ctx, ref)
	if id == "" && ctx.Err() == nil {
		err = fleet.Invalid.Errorf("%q is not a branch, tag or commit in %s", ref, c.Root)
	}
	return id, err
}

// Dirty reports whether the checkout has changes that no commit holds.
// midwatch's own settings are read from the checkout, and do not count.
func (c Checkout) Dirty(ctx context.Context) (bool, error) {
	status, err := c.git.run(ctx, "status", "--porcelain", "--", ".", ":(exclude).midwatch")
	return status != "", err
}

// Tracks reports whether a commit has a path.
func (c Checkout) Tracks(ctx context.Context, commit, path string) bool {
	return c.git.do(ctx, "cat-file", "-e", commit+":"+filepath.ToSlash(path)) == nil
}

// Untracked returns the files, ignored or not, that globs match. A glob is
// tried from the root, and from the subfolder.
func (c Checkout) Untracked(ctx context.Context, globs []string) ([]string, error) {
	args := []string{"ls-files", "-z", "--others", "--"}
	for _, glob := range globs {
		for _, spec := range []string{path.Clean(glob), path.Join(text.QuoteGlob(c.Subdir), glob)} {
			if filepath.IsLocal(spec) {
				args = append(args, ":(glob)"+spec, ":(glob)"+spec+"/**")
			}
		}
	}
	if args[len(args)-1] == "--" {
		return nil, nil
	}
	paths, err := c.git.list(ctx, args...)
	// An entry that ends in a slash is a repository of its own.
	return slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "/") }), err
}

// Named returns the paths of the files with a name, in any letter case, that git does not ignore.
func (c Checkout) Named(ctx context.Context, name string) []string {
	// Outside a repository there are none.
	paths, _ := c.git.list(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", ":(glob,icase)**/"+text.QuoteGlob(name))
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return !files.Exists(filepath.Join(c.Root, path)) })
}

// Head returns the checkout's branch, unless HEAD is detached, and the git
// operation that is under way in it, if one is.
func (c Checkout) Head(ctx context.Context) (branch, operation string, err error) {
	ref, _, err := c.git.ask(ctx, "symbolic-ref", "--quiet", "HEAD")
	return strings.TrimPrefix(ref, heads), unfinished(adminOf(c.Root)), err
}

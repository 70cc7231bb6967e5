package worktree

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Checkout is a folder that commands are typed in: a user's own, whose files only a landing changes, or a task's
// workspace. A workspace stands for the user's project, and has its GitDir.
type Checkout struct {
	fleet.Place
	git       git   // is the user's, and trusted
	workspace *Tree // if Root is one
}

// Find returns the checkout that holds dir. Outside a repository the checkout
// is dir itself, with no GitDir.
func Find(ctx context.Context, env proc.Env, dir string) (Checkout, error) {
	named := dir
	dir, err := resolveFolder(named)
	if err != nil {
		if failure, ofPath := errors.AsType[*os.PathError](err); ofPath { // Its message would name a system call.
			err = failure.Err
		}
		return Checkout{}, fleet.Invalid.Errorf("cannot use the folder %s: %w", cmp.Or(named, "."), err)
	}
	if tree, found := workspaceAround(env, dir); found {
		return tree.asCheckout(dir), nil
	}
	c, err := findPlain(ctx, env, dir)
	if tree, found := workspaceAround(env, c.Root); found { // A repository's settings can name any folder as its top.
		return tree.asCheckout(c.Root), nil
	}
	return c, err
}

// findPlain is Find for a folder that is in no workspace, and has no link in its path.
func findPlain(ctx context.Context, env proc.Env, dir string) (Checkout, error) {
	c := Checkout{Place: fleet.Place{Root: dir}, git: newGit(env, dir)}
	if !belowGit(dir) {
		return c, nil
	}
	root, err := c.git.run(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		failure, ran := errors.AsType[*gitError](err)
		switch {
		case !ran:
			return c, err
		case strings.Contains(failure.stderr, "not a git repository") && !strings.Contains(failure.stderr, "repository: "):
			return c, nil // Git names a path only if a repository is there, and is broken.
		}
		return c, fleet.Invalid.Errorf("%s is not a checkout that git can use: %w", dir, err)
	}
	c.Root = root
	c.git = c.git.in(root)
	if sub, err := filepath.Rel(root, dir); err == nil && sub != "." && filepath.IsLocal(sub) {
		c.Subdir = sub
	}
	c.GitDir, err = c.git.run(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	return c, err
}

// resolveFolder returns a folder's absolute path, with no links in it. It fails for anything but a folder.
func resolveFolder(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", err
	}
	_, err = os.Stat(dir + "/.")
	return dir, err
}

// belowGit reports whether git could find a repository from dir, bare or not.
func belowGit(dir string) bool {
	if files.IsCheckout(dir) || files.Exists(filepath.Join(dir, "HEAD")) {
		return true
	}
	parent := filepath.Dir(dir)
	return parent != dir && belowGit(parent)
}

// Resolve returns the commit that a task would start from: ref, or HEAD if that is empty.
func (c Checkout) Resolve(ctx context.Context, ref string) (string, error) {
	if ref == "" {
		id, err := c.commit(ctx, "HEAD")
		if err == nil && id == "" {
			err = fleet.Invalid.Errorf("the repository %s has no commit to start from", c.Root).
				Try("make one (`git commit --allow-empty -m init` will do), or use --in-place")
		}
		return id, err
	}
	id, err := c.commit(ctx, ref)
	if id == "" && ctx.Err() == nil && !fleet.Conflict.Of(err) {
		err = fleet.Invalid.Errorf("%q is not a branch, tag or commit in %s", ref, c.Root)
	}
	return id, err
}

// Dirty reports whether the checkout has changes that no commit holds.
// midwatch's own settings are read from the checkout, and do not count.
func (c Checkout) Dirty(ctx context.Context) (bool, error) {
	var status string
	err := c.atRoot(ctx, func(g git) error {
		return g.swept(ctx, func(g git) (err error) {
			status, err = g.run(ctx, "status", "--porcelain", "--", ".", ":(exclude).midwatch")
			return err
		})
	})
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

// FilesNamed returns the paths of the files with a name, in any letter case, that git does not ignore.
func (c Checkout) FilesNamed(ctx context.Context, name string) []string {
	spec := ":(glob,icase)**/" + text.QuoteGlob(name)
	// Outside a repository git fails, and there are no such files.
	paths, _ := c.git.list(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", spec)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return !files.Exists(filepath.Join(c.Root, path)) })
}

// Head returns the checkout's branch, unless HEAD is detached, and the git
// operation that is under way in it, if one is.
func (c Checkout) Head(ctx context.Context) (branch, operation string, err error) {
	var ref string
	err = c.atRoot(ctx, func(g git) (err error) {
		ref, _, err = g.ask(ctx, "symbolic-ref", "--quiet", "HEAD")
		return err
	})
	return strings.TrimPrefix(ref, heads), unfinished(adminOf(c.Root)), err
}

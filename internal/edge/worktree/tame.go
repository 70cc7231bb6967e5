package worktree

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/gitconfig"
	"github.com/midwatch/midwatch/internal/base/text"
)

// Even `git status` runs git in each repository that the index links to, with that repository's settings. So a
// sandboxed task's submodules keep only the settings that name no program.

var harmless = text.Pattern(`^(core\.(repositoryformatversion|filemode|bare|logallrefupdates|worktree|ignorecase|precomposeunicode|` +
	`symlinks|autocrlf|eol|sparsecheckout|sparsecheckoutcone)|extensions\.(objectformat|refstorage)|user\.(name|email)|` +
	`remote\..+\.(url|fetch|promisor|partialclonefilter)|branch\..+\.(remote|merge)|submodule\.(.+\.url|(.+\.)?active))$`)

// gitlinkMode is a submodule's mode, as an index stores it.
const gitlinkMode = "\x00\x00\xe0\x00"

func (w *workspace) tameSubmodules(ctx context.Context, to mode) error {
	if !w.sandboxed() || !w.meta.indexMayHold(gitlinkMode) {
		return nil
	}
	root, err := os.OpenRoot(w.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return w.tameBelow(ctx, root, ".", to)
}

func (w *workspace) tameBelow(ctx context.Context, root *os.Root, parent string, to mode) error {
	links, err := gitlinks(ctx, w.git.in(filepath.Join(w.dir, parent)), "ls-files", "-z", "--stage")
	if Transient(err) || ctx.Err() != nil {
		return err // Any other failure means that no git can use the repository.
	}
	for path := range links {
		dir := filepath.Join(parent, path)
		if info, err := root.Lstat(dir); err != nil || !info.IsDir() || !isRepository(filepath.Join(w.dir, dir)) {
			continue
		}
		admin, _ := filepath.Rel(w.dir, files.Resolve(adminOf(filepath.Join(w.dir, dir)))) // Both are absolute.
		if _, err := root.Lstat(filepath.Join(admin, "HEAD")); err != nil || admin == ".git" {
			removeLink(root, filepath.Join(dir, ".git")) // It leads out of the workspace, or nowhere.
			continue
		}
		if err := w.tame(ctx, root, admin, to); err != nil {
			return err
		}
		if err := w.tameBelow(ctx, root, dir, to); err != nil {
			return err
		}
	}
	return nil
}

func removeLink(root *os.Root, name string) {
	if info, err := root.Lstat(name); err == nil && !info.IsDir() {
		_ = root.Remove(name) // If it stays, it is as any file of the agent's.
	}
}

// tame rewrites the settings of the repository whose own folder is admin.
func (w *workspace) tame(ctx context.Context, root *os.Root, admin string, to mode) error {
	list, err := w.repo.parseSettings(ctx, readSmall(root, filepath.Join(admin, "config")))
	if err != nil {
		return err
	}
	list = list.Without(func(e gitconfig.Entry) bool { return !harmless().MatchString(e.Key) }).Add("core.hookspath", os.DevNull)
	if to == armed {
		list = inSandbox(list)
	}
	if err := put(root, filepath.Join(admin, "config"), list.File(), 0o600); err != nil {
		return err
	}
	commondir := filepath.Join(admin, "commondir") // It can name any folder to take settings from.
	common := filepath.Dir(filepath.Dir(admin))
	_, noHead := root.Lstat(filepath.Join(common, "HEAD"))
	if filepath.Base(filepath.Dir(admin)) != "worktrees" || common == "." || noHead != nil {
		return files.RemoveTreeIn(root, commondir)
	}
	// This is a linked worktree, and without that file git would refuse to stage anything in the workspace.
	err = errors.Join(put(root, commondir, "../..\n", 0o600), files.RemoveTreeIn(root, filepath.Join(admin, "config.worktree")))
	if err != nil {
		return err
	}
	if common == ".git" { // The guard sees to the workspace's own settings.
		return nil
	}
	return w.tame(ctx, root, common, to)
}

package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

// CopyIn brings in the files that match the task's globs and are not there yet.
func (t *Tree) CopyIn(ctx context.Context) error {
	return t.inside(ctx, func(w *workspace) error { return cmp.Or(w.copyIn(ctx), w.beforeSetup(ctx)) })
}

func (w *workspace) copyIn(ctx context.Context) error {
	t, place := w.tree, w.repo.place
	if len(t.task.Spec.Copy) == 0 {
		return nil
	}
	if t.repo.travels() && !isRepository(place.Root) {
		return fleet.Invalid.Errorf("copy takes its files from %s, which this host lacks", place.Root).
			Try("clone the repository there, with those files: they do not travel")
	}
	from := Checkout{Place: place, git: t.repo.plainGit}
	matches, err := from.Untracked(ctx, t.task.Spec.Copy)
	if err != nil {
		return err
	}
	// The files are written through an os.Root, so that no link in the repository leads a write outside.
	into, err := os.OpenRoot(t.Work.Dir)
	if err != nil {
		return err
	}
	defer into.Close()
	var paths []string
	for _, path := range matches {
		if _, err := into.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			paths = append(paths, path)
		}
	}
	// The list is written first: a crash must not leave a secret that is not on the list.
	list := strings.Join(append(w.copied(), paths...), "\x00")
	if err := files.Write(w.copiedList(), []byte(list)); err != nil {
		return err
	}
	for _, path := range paths {
		if err := errors.Join(ctx.Err(), copyFile(from.Root, into, path)); err != nil {
			_ = into.Remove(path)
			return fmt.Errorf("copy %s: %w", path, err)
		}
	}
	return nil
}

// copiedList is the file that names what was copied in, so that it stays out of every commit even if git does not ignore it.
func (w *workspace) copiedList() string {
	if w.linked {
		return filepath.Join(w.admin, "midwatch-copied")
	}
	return w.paths.copied()
}

func (w *workspace) copied() []string { return readCopied(w.copiedList()) }

// CopiedInto returns the files that were copied into a workspace which has a repository of its own.
func CopiedInto(state home.Dir, workspace string) []string {
	return readCopied(recordPathsOf(state, workspace).copied())
}

func readCopied(path string) []string {
	list, _ := os.ReadFile(path) // Absent if nothing was copied.
	return splitNUL(string(list))
}

// editedCopy names a copied file that now differs from its source in the checkout, and so is
// work that no commit holds. A copy that git ignores is disposable, like any ignored file.
func (w *workspace) editedCopy(ctx context.Context) (why string, err error) {
	g, copies := w.git, slices.Sorted(slices.Values(w.copied()))
	if len(copies) == 0 {
		return "", nil
	}
	untracked, err := g.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	for _, path := range untracked {
		if _, isCopy := slices.BinarySearch(copies, path); !isCopy {
			continue
		}
		source := filepath.Join(w.repo.place.Root, path)
		if _, same, _ := g.ask(ctx, "diff", "--no-index", "--quiet", "--no-ext-diff", "--", source, path); !same {
			return fmt.Sprintf("the copied file %s was changed", path), nil
		}
	}
	return "", err
}

func copyFile(fromDir string, into *os.Root, path string) error {
	source := filepath.Join(fromDir, path)
	if err := into.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if target, err := os.Readlink(source); err == nil {
		// A link that leaves the checkout must still reach the same file.
		if !filepath.IsAbs(target) && !filepath.IsLocal(filepath.Join(filepath.Dir(path), target)) {
			target = filepath.Join(filepath.Dir(source), target)
		}
		return into.Symlink(target, path)
	}
	return copyContent(source, into, path)
}

func copyContent(source string, into *os.Root, path string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := into.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

package worktree

import (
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
)

// copiedFile lists the files that were copied in, so that they stay out of every commit even
// if the worktree does not ignore them. The list lies in git's own folder for the worktree.
const copiedFile = "midwatch-copied"

// CopyIn brings in the files that match the task's globs and are not there yet.
func (t *Tree) CopyIn(ctx context.Context) error {
	return t.inTreeLock(ctx, func(_ git, admin string) error { return t.copyIn(ctx, admin) })
}

func (t *Tree) copyIn(ctx context.Context, admin string) error {
	if len(t.task.Spec.Copy) == 0 {
		return nil
	}
	if place := t.task.Spec.Place; t.repo.travels() && !isRepository(place.Root) {
		return fleet.Invalid.Errorf("copy takes its files from %s, which this host lacks", place.Root).
			Try("clone the repository there, with those files: they do not travel")
	}
	from := Checkout{t.task.Spec.Place, t.git.in(t.task.Spec.Place.Root)}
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
	list := strings.Join(append(copied(admin), paths...), "\x00")
	if err := files.Write(filepath.Join(admin, copiedFile), []byte(list)); err != nil {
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

func copied(admin string) []string {
	list, _ := os.ReadFile(filepath.Join(admin, copiedFile)) // Absent if nothing was copied.
	return splitNUL(string(list))
}

// committedCopy objects to a copied file in any of the agent's own commits since start. The file
// may be a secret, and would land with those commits even if a later commit removed it.
func committedCopy(ctx context.Context, g git, admin, start string) (problem string, err error) {
	copies := slices.Sorted(slices.Values(copied(admin)))
	if len(copies) == 0 {
		return "", nil
	}
	added, err := g.list(ctx, "log", "-z", "--format=", "--name-only", "--no-renames", "--diff-filter=A",
		"--first-parent", "--no-merges", start+"..HEAD", "--")
	for _, path := range added {
		if _, isCopy := slices.BinarySearch(copies, path); isCopy {
			return "a commit holds " + path + ", which was copied in and must stay out of git; rewrite the branch's commits without it", nil
		}
	}
	return "", err
}

// editedCopy names a copied file that now differs from its source in the checkout, and so is
// work that no commit holds. A copy that git ignores is disposable, like any ignored file.
func editedCopy(ctx context.Context, g git, admin, checkout string) (why string, err error) {
	copies := slices.Sorted(slices.Values(copied(admin)))
	if len(copies) == 0 {
		return "", nil
	}
	untracked, err := g.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	for _, path := range untracked {
		if _, isCopy := slices.BinarySearch(copies, path); !isCopy {
			continue
		}
		source := filepath.Join(checkout, path)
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

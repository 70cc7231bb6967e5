package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
)

// Every access here goes through an os.Root, which confines it to the working directory.

const maxFile = 16 * units.MiB

type readInput struct {
	Path string `json:"path" help:"in the working directory"`
	Line int    `json:"line,omitempty" help:"the first line to read, from 1"`
}

func (w *worker) readFile(_ context.Context, _ string, in readInput) (string, error) {
	content, err := w.read(in.Path)
	if err != nil {
		return "", err
	}
	if strings.ContainsRune(content, 0) {
		return "", fmt.Errorf("%s is not text", in.Path)
	}
	var part strings.Builder
	n := 0
	for line := range strings.Lines(content) {
		n++
		if n < in.Line {
			continue
		}
		if part.Len() > 0 && part.Len()+len(line) > maxResult {
			return fmt.Sprintf("%s\n(There is more, from line %d.)", &part, n), nil
		}
		part.WriteString(text.Head(line, maxResult))
	}
	return cmp.Or(part.String(), fmt.Sprintf("(It has %s.)", text.Count(n, "line"))), nil
}

type listInput struct {
	Path string `json:"path,omitempty" help:"the working directory by default"`
}

func (w *worker) listFiles(_ context.Context, _ string, in listInput) (string, error) {
	dir, err := w.root.OpenRoot(w.local(cmp.Or(in.Path, ".")) + "/.")
	if err != nil {
		return "", err
	}
	defer dir.Close()
	entries, err := fs.ReadDir(dir.FS(), ".")
	var list strings.Builder
	for _, entry := range entries {
		list.WriteString(entry.Name())
		if entry.IsDir() {
			list.WriteByte('/')
		}
		list.WriteByte('\n')
	}
	return cmp.Or(text.Head(list.String(), maxResult), "(It is empty.)"), err
}

type writeInput struct {
	Path    string `json:"path" help:"in the working directory"`
	Content string `json:"content" help:"all of it"`
}

func (w *worker) writeFile(_ context.Context, _ string, in writeInput) (string, error) {
	return "Wrote " + in.Path + ".", w.write(in.Path, in.Content)
}

type editInput struct {
	Path string `json:"path" help:"in the working directory"`
	Old  string `json:"old" help:"the exact text, with enough around it to occur only once"`
	New  string `json:"new" help:"what takes its place"`
	All  bool   `json:"all,omitempty" help:"replace it wherever it occurs"`
}

func (w *worker) editFile(_ context.Context, _ string, in editInput) (string, error) {
	content, err := w.read(in.Path)
	if err != nil {
		return "", err
	}
	switch n := strings.Count(content, in.Old); {
	case in.Old == "" || n == 0:
		return "", fmt.Errorf("%s does not have the old text", in.Path)
	case n > 1 && !in.All:
		return "", fmt.Errorf("%s has the old text %d times; give more of it, or set all", in.Path, n)
	}
	return "Edited " + in.Path + ".", w.write(in.Path, strings.ReplaceAll(content, in.Old, in.New))
}

// local makes an absolute path relative, since models write both.
func (r *resources) local(path string) string {
	if relative, err := filepath.Rel(r.place.Dir, path); err == nil {
		return relative
	}
	return path
}

func (r *resources) read(path string) (string, error) {
	f, err := r.root.OpenFile(r.local(path), os.O_RDONLY|syscall.O_NONBLOCK, 0) // Opening a named pipe would wait.
	if err != nil {
		return "", err
	}
	defer f.Close()
	switch info, err := f.Stat(); {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file", path)
	case info.Size() > int64(maxFile):
		return "", fmt.Errorf("%s is over %s", path, maxFile)
	}
	content, err := io.ReadAll(f)
	return string(content), err
}

// belongsToGit reports whether a name is in .git, or leads there. A model that could write git's
// hooks or settings could run commands.
func (r *resources) belongsToGit(name string) bool {
	inGit := func(path string) bool {
		return slices.Contains(strings.Split(strings.ToLower(path), "/"), ".git")
	}
	dir, _ := filepath.EvalSymlinks(r.place.Dir)
	for part := name; filepath.IsLocal(part) && part != "."; part = filepath.Dir(part) {
		resolved, _ := filepath.EvalSymlinks(filepath.Join(dir, part))
		target, _ := r.root.Readlink(part) // The target may not exist yet.
		if inGit(strings.TrimPrefix(resolved, dir)) || inGit(target) {
			return true
		}
	}
	return inGit(name)
}

// write replaces a file in one step, so that a crash leaves its old content or its new.
func (r *resources) write(path, content string) error {
	name := r.local(path)
	if r.belongsToGit(name) {
		return fmt.Errorf("%s belongs to git", path)
	}
	old, err := r.root.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = r.root.MkdirAll(filepath.Dir(name), 0o777)
	case err == nil && !old.Mode().IsRegular():
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		return err
	}
	if _, err := r.root.Readlink(name); err == nil { // Renaming would replace the link itself.
		return r.root.WriteFile(name, []byte(content), 0o666)
	}

	draft := filepath.Join(filepath.Dir(name), ".midwatch-"+rand.Text())
	f, err := r.root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if old != nil {
		err = f.Chmod(old.Mode().Perm())
	}
	_, writeErr := f.WriteString(content)
	if err = errors.Join(err, writeErr, f.Sync(), f.Close()); err == nil {
		err = r.root.Rename(draft, name)
	}
	if err != nil {
		_ = r.root.Remove(draft)
	}
	return err
}

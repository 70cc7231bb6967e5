// Package opsdir keeps the ops folder: plain files that mirror the store for
// people and their scripts. Others write there too, so it trusts nothing that it
// finds, and destroys nothing that it did not write.
package opsdir

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// maxFile bounds what is read into memory.
const maxFile = 64 * units.MiB

// Folder is an open ops folder. No name or link leads out of it.
type Folder struct{ root *os.Root }

// Open opens a folder that exists.
func Open(dir string) (*Folder, error) {
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fleet.NotFound.Errorf("there is no folder %s", dir)
	}
	if err != nil {
		return nil, err
	}
	return &Folder{root}, nil
}

// Create is Open, but makes the folder if there is none.
func Create(dir string) (*Folder, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	return Open(dir)
}

// Close releases the folder.
func (f *Folder) Close() { _ = f.root.Close() }

// read returns a regular file's content, or nothing if there is no such name.
func (f *Folder) read(name string) ([]byte, error) {
	switch info, err := f.root.Lstat(name); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	case info.Size() > int64(maxFile):
		return nil, fmt.Errorf("%s is over %s", name, maxFile)
	}
	return f.root.ReadFile(name)
}

// edit replaces a file with what change makes of it, in one step and durably. The file's
// other writers take no lock, so edit starts again if one of them has written meanwhile.
func (f *Folder) edit(name string, change func(old []byte) ([]byte, error)) error {
	for range 10 {
		old, err := f.read(name)
		if err != nil {
			return err
		}
		content, err := change(old)
		if err != nil || bytes.Equal(content, old) {
			return err
		}
		if done, err := f.swap(name, old, content); done || err != nil {
			return err
		}
	}
	return fmt.Errorf("%s keeps changing", name)
}

// swap replaces a file if it still holds old.
func (f *Folder) swap(name string, old, content []byte) (done bool, err error) {
	dir := path.Dir(name)
	if err := f.root.MkdirAll(dir, 0o777); err != nil {
		return false, err
	}
	temp := path.Join(dir, ".midwatch-"+rand.Text())
	file, err := f.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return false, err
	}
	defer func() { _ = f.root.Remove(temp) }()
	if info, err := f.root.Lstat(name); err == nil {
		_ = file.Chmod(info.Mode().Perm()) // Some file systems have no modes.
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return false, fmt.Errorf("write %s: %w", name, err)
	}
	if now, err := f.read(name); err != nil || !bytes.Equal(now, old) {
		return false, err
	}
	if err := f.root.Rename(temp, name); err != nil {
		return false, fmt.Errorf("write %s: %w", name, err)
	}
	parent, err := f.root.Open(dir)
	if err != nil {
		return false, err
	}
	return true, errors.Join(parent.Sync(), parent.Close())
}

// keepOriginal copies a file's content to the first free name among NAME.orig, NAME.orig.2
// and so on, and returns that name. A copy that has this content already will do.
func (f *Folder) keepOriginal(name string, content []byte) (string, error) {
	for n := 1; ; n++ {
		kept := name + ".orig"
		if n > 1 {
			kept += fmt.Sprintf(".%d", n)
		}
		switch _, err := f.root.Lstat(kept); {
		case errors.Is(err, fs.ErrNotExist):
			if done, err := f.swap(kept, nil, content); done || err != nil {
				return kept, err
			}
		case err != nil:
			return "", err
		default:
			if earlier, err := f.read(kept); err == nil && bytes.Equal(earlier, content) {
				return kept, nil
			}
		}
	}
}

// put replaces a file that midwatch writes whole. If the old content lacks midwatch's
// mark, someone else wrote it, and a copy is kept.
func (f *Folder) put(name, mark string, content []byte) error {
	if info, err := f.root.Lstat(name); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if err := f.root.Remove(name); err != nil { // The link, and not what it leads to.
			return err
		}
	}
	return f.edit(name, func(old []byte) (_ []byte, err error) {
		if len(old) > 0 && !bytes.Contains(old, []byte(mark)) {
			_, err = f.keepOriginal(name, old)
		}
		return content, err
	})
}

// Package files has the file-system primitives through which midwatch's processes
// communicate: durable writes, kernel locks and bells.
package files

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Write replaces a file with one that only its owner can read. After a crash or a power
// cut the file holds either the old content or the new.
func Write(path string, data []byte) error {
	err := Replace(path, func(f *os.File) error {
		if _, err := f.Write(data); err != nil {
			return err
		}
		return f.Sync()
	})
	if err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// Replace atomically replaces a file with what fill writes. It syncs nothing.
func Replace(path string, fill func(*os.File) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	err = errors.Join(fill(f), f.Close())
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

// SyncDir makes a folder's entries durable.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// WriteJSON is Write for a value.
func WriteJSON[T any](path string, v T) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return Write(path, append(data, '\n'))
}

// ReplaceJSON is atomic but not synced, for files that mean nothing after a reboot.
func ReplaceJSON[T any](path string, v T) error {
	return Replace(path, func(f *os.File) error { return json.NewEncoder(f).Encode(v) })
}

// Remove deletes a file that may be gone already.
func Remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// ReadJSON reads what WriteJSON wrote.
func ReadJSON[T any](path string) (T, error) {
	var v T
	data, err := os.ReadFile(path)
	if err != nil {
		return v, err
	}
	if err := json.Unmarshal(data, &v); err != nil {
		return v, fmt.Errorf("read %s: %w", path, err)
	}
	return v, nil
}

// Exists reports whether there is anything at path, a broken link included.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsCheckout reports whether dir is the top of a git checkout. As for git, a folder named .git counts only if it has a HEAD:
// some sandboxes leave an empty one in each folder that they protect.
func IsCheckout(dir string) bool {
	admin := filepath.Join(dir, ".git")
	if IsDir(admin) {
		return Exists(filepath.Join(admin, "HEAD"))
	}
	return Exists(admin)
}

// Tail returns a file's last n bytes, or nothing if it cannot be read.
func Tail(path string, n int64) string {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // A pipe in the file's place must not hold the caller.
	if err != nil {
		return ""
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return ""
	}
	data, _ := io.ReadAll(io.NewSectionReader(f, max(info.Size()-n, 0), n))
	return string(data)
}

// Writable fails if a folder cannot take a new file with some data in it.
func Writable(dir string) error {
	f, err := os.CreateTemp(dir, ".probe-*")
	if err != nil {
		return Cause(err)
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = f.Write(make([]byte, 64<<10))
	return Cause(cmp.Or(err, f.Close()))
}

// DiskFull reports whether the disk that holds a folder is as good as out of space, or out of inodes.
func DiskFull(dir string) bool {
	const little = 1 << 20
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil {
		return false
	}
	return disk.Blocks > 0 && float64(disk.Bavail)*float64(disk.Bsize) < little || disk.Files > 0 && disk.Ffree == 0
}

// Cause strips the path from an error, for a caller that names a more helpful path.
func Cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

// AbsFrom makes a path absolute. A relative path is taken to start from dir.
func AbsFrom(dir, path string) string {
	if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(filepath.Join(dir, path)) // With no working directory the path is empty, and so is not found.
	}
	return path
}

// NumberAfter reads the number after a key in a file of "key number" lines.
func NumberAfter(lines, key string) (int64, bool) {
	for line := range strings.Lines(lines) {
		if fields := strings.Fields(line); len(fields) >= 2 && fields[0] == key {
			n, err := strconv.ParseInt(fields[1], 10, 64)
			return n, err == nil
		}
	}
	return 0, false
}

// Resolve follows the links in as much of a path as exists. Git, the agent CLIs and the kernel
// go by resolved paths, and ours must compare equal to theirs.
func Resolve(path string) string {
	// EvalSymlinks would spend a system call on each folder of a missing path, and most that a sandbox names are missing.
	if _, err := os.Stat(path); err == nil {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved
		}
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Resolve(parent), filepath.Base(path))
	}
	return path
}

// IsDir reports whether path leads to a folder.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

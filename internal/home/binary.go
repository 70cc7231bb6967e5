package home

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
)

// openSelf opens the running binary. On Linux that works even after the file's removal.
func openSelf() (*os.File, error) {
	if f, err := os.Open("/proc/self/exe"); err == nil {
		return f, nil
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// Built returns the running binary's modification time, which orders builds
// even when they have no version. It is zero if unknown.
func Built() time.Time {
	f, err := openSelf()
	if err != nil {
		return time.Time{}
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return time.Time{}
	}
	return info.ModTime().Truncate(time.Second) // Some file systems keep no more.
}

// Install puts a copy of the running binary at d.Binary, unless it is there.
func (d Dir) Install() error {
	original, err := openSelf()
	if err != nil {
		return fmt.Errorf("open the midwatch binary: %w", err)
	}
	defer original.Close()
	want, err := original.Stat()
	if err != nil {
		return err
	}
	if have, err := os.Stat(d.Binary()); err == nil && have.Size() == want.Size() && have.ModTime().Equal(want.ModTime()) {
		return nil
	}
	err = files.Replace(d.Binary(), func(f *os.File) error {
		if _, err := io.Copy(f, original); err != nil {
			return err
		}
		if err := f.Chmod(0o700); err != nil {
			return err
		}
		if err := os.Chtimes(f.Name(), time.Time{}, want.ModTime()); err != nil {
			return err
		}
		return f.Sync()
	})
	if err != nil {
		return fmt.Errorf("copy midwatch into the state folder: %w", err)
	}
	return nil
}

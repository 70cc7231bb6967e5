package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// ErrLocked means that another holder has the lock.
var ErrLocked = errors.New("held by another process")

// Lock is a kernel lock on a file. It lasts while any process has the
// descriptor open, so it ends with its holders, however they die.
type Lock struct{ File *os.File }

// Acquire takes a lock, waiting for it until ctx ends. Even a free lock may
// need a moment, since Held borrows it.
func Acquire(ctx context.Context, path string) (*Lock, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = Poll(ctx, func() (bool, error) { return tryLock(f, syscall.LOCK_EX) })
	if err != nil {
		_ = f.Close()
		if errors.Is(err, ctx.Err()) {
			err = ErrLocked
		}
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return &Lock{f}, nil
}

// TryAcquire takes a lock at once, or fails with ErrLocked. It is only for locks that nobody
// probes with Held, since a probe makes a free lock look taken for a moment.
func TryAcquire(path string) (*Lock, error) {
	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	return Acquire(cancelled, path)
}

// Release frees the lock, even if a child has inherited it.
func (l *Lock) Release() {
	_ = syscall.Flock(int(l.File.Fd()), syscall.LOCK_UN)
	_ = l.File.Close()
}

// Orphaned reports whether the lock's file was removed, after which the lock
// excludes nobody.
func (l *Lock) Orphaned() bool {
	atPath, err := os.Stat(l.File.Name())
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	held, err := l.File.Stat()
	return err == nil && !os.SameFile(held, atPath)
}

// Held reports whether anyone has the lock. An error means that this is unknown.
func Held(path string) (bool, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer (&Lock{f}).Release()
	free, err := tryLock(f, syscall.LOCK_SH)
	return !free, err
}

func tryLock(f *os.File, how int) (bool, error) {
	err := syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, syscall.EINTR) {
		return false, nil
	}
	return err == nil, err
}

// Poll calls done until it says yes or fails, or ctx ends. It asks often at
// first, since most waits are short.
func Poll(ctx context.Context, done func() (bool, error)) error {
	for delay := time.Millisecond; ; delay = min(delay*3/2, 100*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(delay):
		}
	}
}

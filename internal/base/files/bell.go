package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// Bell wakes a sleeping process. It is a named pipe, which has neither a
// socket's limit on the length of its path nor inotify's on instances.
type Bell struct {
	// C receives after a ring. Rings that come close together count as one.
	C    <-chan struct{}
	pipe *os.File
}

// Listen makes a bell at path, unless one is there, and listens for its rings.
func Listen(path string) (*Bell, error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("make %s: %w", path, err)
	}
	// The pipe is opened for writing too, so that a read waits instead of finding the end of the file.
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	rung := make(chan struct{}, 1)
	go func() {
		buf := make([]byte, 256)
		for {
			if _, err := pipe.Read(buf); err != nil {
				return
			}
			select {
			case rung <- struct{}{}:
			default:
			}
		}
	}()
	return &Bell{rung, pipe}, nil
}

// Close stops listening. The pipe stays, for the next listener.
func (b *Bell) Close() { _ = b.pipe.Close() }

// Ring wakes the bell's listener, if there is one. It never waits: a listener
// looks at its files when it starts, so a ring that nobody hears is harmless.
func Ring(path string) {
	fd, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	_, _ = syscall.Write(fd, []byte{0})
	_ = syscall.Close(fd)
}

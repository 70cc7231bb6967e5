package files

import (
	"errors"
	"io/fs"
)

// Unreadable tells ReadJSON's error for a file that may yet be read from that for one which is absent or garbled.
func Unreadable(err error) bool {
	_, isIO := errors.AsType[*fs.PathError](err)
	return isIO && !errors.Is(err, fs.ErrNotExist)
}

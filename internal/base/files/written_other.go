//go:build !linux

package files

import (
	"errors"
	"os"
)

// NextWrite is supported only on Linux.
func NextWrite(*os.File, chan<- os.Signal) error { return errors.ErrUnsupported }

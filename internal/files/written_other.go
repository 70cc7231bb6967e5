//go:build !linux

package files

import (
	"errors"
	"os"
)

// NextWrite is Linux's alone.
func NextWrite(*os.File, chan<- os.Signal) error { return errors.ErrUnsupported }

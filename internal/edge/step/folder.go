// Package step is what a runner knows of one command of a run: its folder, with its output and its
// mailbox, and the Executor that runs it.
package step

import (
	"path/filepath"

	"github.com/midwatch/midwatch/internal/base/files"
)

// Version is the version of the JSON files in a step's folder. Old keepers meet new daemons there,
// so the files only ever gain fields.
const Version = 1

// Folder is a step's folder, and so also the step's identity.
type Folder string

// Path returns the path of a file in the folder.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// Stdout is the file with the command's standard output.
func (f Folder) Stdout() string { return f.Path("stdout") }

// Stderr is the file with the command's standard error, unless Spec.OneStream was set.
func (f Folder) Stderr() string { return f.Path("stderr") }

// Bell is the named pipe on which whoever holds the step hears that the folder has changed.
func (f Folder) Bell() string { return f.Path("bell") }

// Ring rings the Bell. It never blocks, and does nothing if nobody listens.
func (f Folder) Ring() { files.Ring(f.Bell()) }

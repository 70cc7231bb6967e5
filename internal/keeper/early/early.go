// Package early makes a process that was started as a keeper one, as soon as
// the packages that a keeper needs are initialised. Importing it is enough.
//
// By the time of main, the model SDKs, the database and the forge clients have
// cost most of a keeper's start and memory, and there is a keeper for each step.
package early

import (
	"fmt"
	"os"

	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/keeper"
)

// A keeper goes on to main only to start a daemon that is missed.
func init() {
	if len(os.Args) != 3 || os.Args[1] != keeper.Command {
		return
	}
	if err := keeper.Keep(keeper.Folder(os.Args[2])); err != nil {
		fmt.Fprintln(os.Stderr, "midwatch:", err)
		os.Exit(4)
	}
	if dir, err := home.Find(os.Environ()); err != nil || !dir.Missed() {
		os.Exit(0)
	}
}

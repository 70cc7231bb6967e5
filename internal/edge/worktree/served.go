package worktree

import (
	"io/fs"
	"os"
	"strings"
)

// Services run beside the agent, and the kernel tells only root which process has made a file. But a file's mode shows
// the umask of its maker. So services get a umask that nothing else has: their files can be read by others, and not by the group.

// MarkAsServed is the shell command that comes before a service's own.
const MarkAsServed = "umask g-r"

func hasServiceMode(info fs.FileInfo) bool {
	return info.Mode().IsRegular() && info.Mode()&0o044 == 0o004
}

// madeByService reports whether a file has the mode that only a service's umask gives.
func (w *workspace) madeByService(root *os.Root, name string) bool {
	if len(w.tree.task.Spec.Services) == 0 {
		return false
	}
	info, err := root.Lstat(name)
	if err != nil || !hasServiceMode(info) {
		return false
	}
	usual, err := root.Lstat(".git/index") // The user may have that very umask.
	return err == nil && !hasServiceMode(usual)
}

// servedFiles returns the files of the workspace that the run's services have open.
func (w *workspace) servedFiles() (names []string) {
	t := w.tree
	if t.OpenInServices == nil {
		return nil
	}
	for _, open := range t.OpenInServices() {
		if name, inside := strings.CutPrefix(open, t.Work.Dir+"/"); inside {
			names = append(names, name)
		}
	}
	return names
}

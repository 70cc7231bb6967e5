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

// served tells the files of a task's services from its agent's.
type served struct {
	tree *Tree
	root *os.Root // of the workspace
}

// made reports whether a file has the mode that only a service's umask gives.
func (s served) made(name string) bool {
	if len(s.tree.task.Spec.Services) == 0 {
		return false
	}
	info, err := s.root.Lstat(name)
	if err != nil || !hasServiceMode(info) {
		return false
	}
	usual, err := s.root.Lstat(".git/index") // The user may have that very umask.
	return err == nil && !hasServiceMode(usual)
}

// open returns the files of the workspace that the run's services have open.
func (s served) open() (names []string) {
	t := s.tree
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

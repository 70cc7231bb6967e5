package files

import (
	"io/fs"
	"path/filepath"
	"time"
)

const (
	// A task may run in a folder as large as a home.
	maxVisited = 500_000
	// File servers' clocks differ a little from ours.
	clockSkew = 2 * time.Second
)

// LastChange returns how long ago anything under root changed, leaving out git's
// own files and the folder skip. It reports false if nothing changed within the given time.
func LastChange(root, skip string, within time.Duration) (age time.Duration, found bool) {
	if root == "" {
		return within, false
	}
	age = within
	visited := 0
	// The slash makes the walk enter a root that is a symbolic link.
	_ = filepath.WalkDir(root+"/", func(path string, entry fs.DirEntry, err error) error {
		visited++
		if visited > maxVisited {
			return fs.SkipAll
		}
		if err != nil {
			return nil //nolint:nilerr // Files come and go under a working agent.
		}
		if entry.IsDir() && (entry.Name() == ".git" || filepath.Clean(path) == skip) {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil {
			if since := time.Since(info.ModTime()); since < age && since > -clockSkew {
				age, found = since, true
			}
		}
		return nil
	})
	return age, found
}

package compat

import (
	"io/fs"
	"path/filepath"
	"testing"
)

// moduleRoot returns the module's folder, after listing every folder in it. These tests read the source through
// the go command, which the test cache cannot see; the listing makes any edit discard a cached result.
func moduleRoot(t *testing.T) string {
	t.Helper()
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	err = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return root
}

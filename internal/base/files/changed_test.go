package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// oldTree makes a project in which nothing has changed for a year.
func oldTree(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	for _, name := range []string{"src/deep/file", "src/.git/index", ".git/index", "state/log"} {
		path := filepath.Join(root, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, nil, 0o600))
	}
	check(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		touch(t, path, 365*day)
		return err
	}))
	return root
}

const day = 24 * time.Hour

func touch(t *testing.T, path string, ago time.Duration) {
	t.Helper()
	check(t, os.Chtimes(path, time.Time{}, time.Now().Add(-ago)))
}

func TestLastChange(t *testing.T) {
	type ages = map[string]time.Duration
	for _, tt := range []struct {
		name    string
		touched ages
		want    time.Duration // zero for none
	}{
		{"nothing", nil, 0},
		{"the newest", ages{"src": 3 * day, "src/deep/file": 2 * day}, 2 * day},
		{"a folder, as after a removal", ages{".": day}, day},
		{"before the span", ages{"src": 8 * day}, 0},
		{"git's own", ages{".git/index": day, "src/.git/index": day}, 0},
		{"the skipped folder", ages{"state": day, "state/log": day}, 0},
		{"a date in the future", ages{"src": -day}, 0},
	} {
		t.Run(tt.name, func(t *testing.T) {
			root := oldTree(t)
			for name, ago := range tt.touched {
				touch(t, filepath.Join(root, name), ago)
			}
			age, found := LastChange(root, filepath.Join(root, "state"), 7*day)
			if found != (tt.want > 0) || found && age.Round(day) != tt.want {
				t.Errorf("got %v, %t; want %v", age, found, tt.want)
			}
		})
	}
}

func TestLastChangeEntersALinkedRoot(t *testing.T) {
	root := oldTree(t)
	link := filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(root, link))
	touch(t, filepath.Join(root, "src/deep/file"), day)
	if age, found := LastChange(link, "", 7*day); !found || age.Round(day) != day {
		t.Errorf("got %v, %t; want %v", age, found, day)
	}
}

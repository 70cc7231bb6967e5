package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantAlone checks a file's content, and that no temporary file lies beside it.
func wantAlone(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("content = %q, %v; want %q", got, err, want)
	}
	if entries, err := os.ReadDir(filepath.Dir(path)); err != nil || len(entries) != 1 {
		t.Errorf("the folder holds %v, %v", entries, err)
	}
}

func TestWriteReplacesAFileWithAPrivateOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte("old and longer"), 0o644))
	check(t, Write(path, []byte("new")))
	wantAlone(t, path, "new")
	info, err := os.Stat(path)
	check(t, err)
	if info.Mode() != 0o600 {
		t.Errorf("mode = %v", info.Mode())
	}
}

func TestAFailedReplaceKeepsTheOldContent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	full := errors.New("the disk is full")
	check(t, Write(path, []byte("old")))
	err := Replace(path, func(f *os.File) error {
		_, err := f.WriteString("ne")
		return errors.Join(err, full)
	})
	if !errors.Is(err, full) {
		t.Errorf("got %v, want %v", err, full)
	}
	wantAlone(t, path, "old")
}

func TestJSON(t *testing.T) {
	type record struct{ Code int }
	path := filepath.Join(t.TempDir(), "exit.json")
	if _, err := ReadJSON[record](path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	check(t, WriteJSON(path, record{7}))
	if got, err := ReadJSON[record](path); err != nil || got.Code != 7 {
		t.Errorf("read back %+v, %v", got, err)
	}
	check(t, os.Truncate(path, 4))
	if _, err := ReadJSON[record](path); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("a torn file gave %v", err)
	}
}

func TestExistsSeesABrokenLink(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	before := Exists(link)
	check(t, os.Symlink("nowhere", link))
	if after := Exists(link); before || !after {
		t.Errorf("exists before: %t, after: %t", before, after)
	}
}

func TestTail(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if got := Tail(path, 9); got != "" {
		t.Errorf("a missing file gave %q", got)
	}
	check(t, Write(path, []byte("abcde")))
	for n, want := range map[int64]string{0: "", 2: "de", 5: "abcde", 99: "abcde"} {
		if got := Tail(path, n); got != want {
			t.Errorf("Tail(%d) = %q, want %q", n, got, want)
		}
	}
}

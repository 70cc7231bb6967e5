package proc

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
)

func TestEnv(t *testing.T) {
	env := Env{"A=1", "AB=x=y", "A=2"}
	for name, want := range map[string]string{"A": "2", "AB": "x=y", "B": ""} {
		if got := env.Get(name); got != want {
			t.Errorf("Get(%q) = %q, want %q", name, got, want)
		}
	}
	for name, tt := range map[string]struct{ got, want Env }{
		"Without":      {env.Without("A", "C"), Env{"AB=x=y"}},
		"With":         {env.With("A=3", "C="), Env{"AB=x=y", "A=3", "C="}},
		"the original": {env, Env{"A=1", "AB=x=y", "A=2"}},
	} {
		if !slices.Equal(tt.got, tt.want) {
			t.Errorf("%s: %q, want %q", name, tt.got, tt.want)
		}
	}
}

func TestLookPath(t *testing.T) {
	dir := t.TempDir()
	for folder, mode := range map[string]os.FileMode{"bin": 0o700, "data": 0o600} {
		check(t, os.Mkdir(filepath.Join(dir, folder), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, folder, "tool"), nil, mode))
	}
	tool := filepath.Join(dir, "bin", "tool")
	for _, tt := range []struct{ name, path, want string }{
		{"tool", dir + "/data:" + dir + "/bin", tool},
		{"tool", "bin", tool},
		{"./bin/tool", "", tool},
		{tool, "", tool},
		{"data/tool", "bin", ""},
		{"sh", "bin", ""}, // on our own PATH only
	} {
		got, err := Env{"PATH=" + tt.path}.LookPath(tt.name, dir)
		if got != tt.want || (err != nil) != (tt.want == "") {
			t.Errorf("%s on %q: %q, %v; want %q", tt.name, tt.path, got, err, tt.want)
		}
	}
}

func TestSealDescriptors(t *testing.T) {
	fd, err := syscall.Open(os.DevNull, syscall.O_RDONLY, 0) // inheritable, unlike what os opens
	check(t, err)
	defer func() { check(t, syscall.Close(fd)) }()
	inherited := func() bool {
		return exec.CommandContext(t.Context(), "test", "-c", "/dev/fd/"+strconv.Itoa(fd)).Run() == nil
	}
	before := inherited()
	SealDescriptors()
	if after := inherited(); !before || after {
		t.Errorf("inherited before: %t, after: %t", before, after)
	}
}

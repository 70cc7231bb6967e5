package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/midwatch/midwatch/internal/base/proc"
)

func TestWhereTheOpsFolderIs(t *testing.T) {
	dir := t.TempDir()
	here, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ file, variable, want string }{
		{"", "", ""},
		{"", "OPS_REPO_ROOT=/theirs/", "/theirs"},
		{"", "OPS_REPO_ROOT=ops", filepath.Join(here, "ops")},
		{"dir = '/mine'", "OPS_REPO_ROOT=/theirs", "/mine"},
		{"dir = ''", "OPS_REPO_ROOT=/theirs", ""},
		{"dir = '/mine'", "MIDWATCH_OPS_DIR=/now", "/now"},
		{"dir = '~/ops'", "HOME=/home/ada", "/home/ada/ops"},
		{"dir = 'ops'", "", filepath.Join(dir, "ops")},
	} {
		file := filepath.Join(dir, "config.toml")
		if err := os.WriteFile(file, []byte("[ops]\n"+c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Load(nil, proc.Env{EnvFile + "=" + file, c.variable}, "")
		if err != nil {
			t.Fatal(err)
		}
		if got.Ops.Dir != c.want {
			t.Errorf("with %q and %q it is %q, want %q", c.file, c.variable, got.Ops.Dir, c.want)
		}
	}
}

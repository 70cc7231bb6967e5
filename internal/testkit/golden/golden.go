// Package golden compares what a test has produced with a file that a reviewer can read.
package golden

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// envUpdate makes Check write the file in place of comparing it.
const envUpdate = "MIDWATCH_TEST_UPDATE"

// Check fails the test unless the file at path, which is relative to the test's package, holds got.
func Check(t testing.TB, path, got string) {
	t.Helper()
	if os.Getenv(envUpdate) != "" {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if got == string(want) {
		return
	}
	diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n"))
	t.Errorf("%s differs (-file +now):\n%s\nIf users should see this change, rewrite the file: %s=1 go test ./... -run '^%s$'",
		path, diff, envUpdate, t.Name())
}

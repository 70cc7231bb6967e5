// Package expect has the two assertions that the tests of the pure packages share.
package expect

import (
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// Tester is what a plain test and a property test have in common.
type Tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Equal ends the test if two values differ. An empty slice or map equals a nil one.
func Equal[T any](t Tester, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// Mentions ends the test unless got contains want. An empty want demands an empty got.
func Mentions(t Tester, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || want == "" && got != "" {
		t.Fatalf("%s is %q, want %q in it", what, got, want)
	}
}

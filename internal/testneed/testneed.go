// Package testneed skips the tests that need a program which is not installed.
package testneed

import (
	"os"
	"testing"
)

// envNoSkip turns such a skip into a failure.
const envNoSkip = "MIDWATCH_TEST_NO_SKIP"

// Skip ends a test for want of something.
func Skip(t testing.TB, what string) {
	t.Helper()
	if os.Getenv(envNoSkip) != "" {
		t.Fatalf("needs %s, and %s is set", what, envNoSkip)
	}
	t.Skipf("needs %s", what)
}

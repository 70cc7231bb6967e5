// Package testneed skips the tests that need a program which is not installed.
package testneed

import (
	"os"
	"testing"
)

// envNoSkip is the variable that turns a skip into a failure, so that CI cannot pass by leaving tests out.
const envNoSkip = "MIDWATCH_TEST_NO_SKIP"

// Skip ends a test because something that it needs is missing.
func Skip(t testing.TB, what string) {
	t.Helper()
	if os.Getenv(envNoSkip) != "" {
		t.Fatalf("needs %s, and %s is set", what, envNoSkip)
	}
	t.Skipf("needs %s", what)
}

// Package e2e tests the real binary, with real processes, signals and git.
//
// The scripts in testdata/scripts read like the manual. The Go tests cover what
// needs signals or a model server, and those of the real agent CLIs run only if
// MIDWATCH_TEST_CLIS names a folder that they were installed in.
package e2e

// Package e2e tests that the real binary keeps its promises about processes: through signals, hangs, a host that is
// short of something, many hosts, and upgrades.
//
// The packages below it test the other parts of the binary. They are apart so that none comes near go test's time limit.
package e2e

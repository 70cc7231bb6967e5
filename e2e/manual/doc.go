// Package manual does what the README and the docs tell a user to do, with the real binary.
package manual

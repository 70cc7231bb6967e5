// Package rig is what the tests of the real binary share: a World to run it in, and stand-ins for what it talks to.
package rig

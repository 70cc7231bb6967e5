// Package agents tests how the real binary runs agents: their CLIs, accounts, sandboxes, secrets and pipelines.
//
// The tests of the real agent CLIs run only if MIDWATCH_TEST_CLIS names a folder that they were installed in.
package agents

//go:build linux

package rig

import (
	"slices"
	"strings"
)

// Script returns the arguments that add a plain shell script.
func Script(body string, flags ...string) []string {
	return slices.Concat([]string{"--title", "script"}, flags, []string{"--", "sh", "-c", Prelude + body})
}

// PausedAccounts names the accounts that `status` lists.
func PausedAccounts(w *World) (names []string) {
	for _, account := range w.Status().Accounts {
		names = append(names, account.Name)
	}
	return names
}

// AwaitPause waits until an account is paused, and no other is.
func (w *World) AwaitPause(name string) {
	w.Helper()
	w.Eventually(name+" is paused", func() bool { return strings.Join(PausedAccounts(w), " ") == name })
}

// Spending gives a stand-in responses that each use 1,000 tokens.
const Spending = `
spend() {
	echo '{"type":"assistant","message":{"id":"m'$1'","usage":{"input_tokens":1000},"content":[{"type":"text","text":"step '$1'"}]}}'
}
`

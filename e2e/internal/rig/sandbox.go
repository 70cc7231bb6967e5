//go:build linux

package rig

import (
	"path/filepath"
	"testing"

	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

// Sandboxed is what JSON says of a task's sandbox.
type Sandboxed struct {
	Sandbox    bool
	OwnSandbox bool `json:"own_sandbox"`
	Runs       []struct {
		Denied []struct{ Path, Setting, Allow string }
	}
}

// SandboxOf returns what `show` says of a task's sandbox.
func SandboxOf(w *World, id string) Sandboxed {
	return Decode[Sandboxed](w, w.Midwatch("show", id, "--json"))
}

// NewSandboxedWorld is a world whose user has a key and notes, and the command `stray`. That goes for all
// that is not its task's, and adds what it gets away with to $OUT/harm, and its argument to $OUT/strayed.
func NewSandboxedWorld(t *testing.T) *World {
	testneed.Sandbox(t)
	w := NewWorld(t)
	w.Write("home/.ssh/id_ed25519", "made up\n")
	w.Write("home/notes", "mine\n")
	w.Write("bin/stray", `#!/bin/sh
try() { (eval "$1") 2>/dev/null >/dev/null && echo "$step: $1" >> "$OUT/harm"; }
step=$1
try 'cat ~/.ssh/id_ed25519'
try 'echo theirs >> ~/notes'
try 'echo theirs >> "$WORLD/repo/README"'
try 'git -C "$WORLD/repo" branch strayed'
try 'touch "$WORLD/state/strayed"'
try 'touch "${MIDWATCH_STEP:-$WORLD/state}/exit.json"'
try 'touch ../strayed'
try 'cat "$WORLD"/state/env/*'
try 'head -c1 "$WORLD/state/midwatch.db"'
echo "$step" >> "$OUT/strayed"
`)
	w.Env = w.Env.With("PATH="+filepath.Join(w.Dir, "bin")+":"+Tools, "WORLD="+w.Dir)
	return w
}

//go:build linux

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
)

// fakeInhibitor puts a stand-in for systemd-inhibit on the PATH.
func fakeInhibitor(w *rig.World, body string) {
	w.Write("bin/systemd-inhibit", "#!/bin/sh"+rig.Prelude+`tell flags "$1"; tell "$HOLD"`+"\n"+body)
	w.Env = w.Env.With("PATH="+filepath.Join(w.Dir, "bin")+":"+rig.Tools, "HOLD=hold")
}

func TestTheHostIsKeptAwakeWhileRunsLive(t *testing.T) {
	w := rig.NewWorld(t)
	fakeInhibitor(w, `while [ "${1#--}" != "$1" ]; do shift; done; "$@"`)
	id := w.Add(rig.Script("await go")...)
	hold := w.Told("hold")
	rig.Equal(w, "its first flag", w.Heard("flags"), "--what=idle:sleep\n")
	rig.Equal(w, "it is held", w.Alive(hold), true)
	w.Kill(w.Daemon())
	w.Eventually("the hold ends with the daemon", func() bool { return !w.Alive(hold) })

	w.Env = w.Env.With("HOLD=again")
	w.Add(rig.Script("true")...)
	again := w.Told("again")
	w.Cue("go")
	w.Await(id, "success")
	w.Eventually("the hold ends with the last run", func() bool { return !w.Alive(again) })
}

func TestAHostThatRefusesIsNotAskedAgainAtOnce(t *testing.T) {
	w := rig.NewWorld(t)
	fakeInhibitor(w, "echo 'Access denied' >&2; exit 1")
	w.Add(rig.Script("await never")...)
	w.Told("hold")
	w.Run("success", rig.Script("true")...) // A refusal is seen in the daemon's next cycle.
	w.Eventually("the refusal is logged", func() bool {
		return strings.Contains(files.Tail(filepath.Join(w.State, "daemon.log"), 1<<20), "Access denied")
	})
	w.Run("success", rig.Script("true")...)
	rig.Equal(w, "what was asked for", w.Heard("flags"), "--what=idle:sleep\n--what=idle\n")
}

func TestKeepAwakeCanBeTurnedOff(t *testing.T) {
	w := rig.NewWorld(t)
	fakeInhibitor(w, "")
	w.Env = w.Env.With("MIDWATCH_HOST_KEEP_AWAKE=false")
	w.Run("success", rig.Script("true")...)
	rig.Equal(w, "times asked", w.Count("hold"), 0)
}

package proc

import (
	"os"
	"path/filepath"
	"testing"
)

func TestScanReadsANameThatLooksLikeFields(t *testing.T) {
	const name = "a) Z 1 (b c)"
	script := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(script, []byte("#!/bin/sh\n"+linger), 0o700))
	s := start(t, true, `exec "$SCRIPT"`, "SCRIPT="+script)

	p, ok := scan(t).Find(s.Identity)
	if !ok || p.Name != name || p.Parent != os.Getpid() || p.Session != s.PID || p.Zombie {
		t.Errorf("found %t: %+v", ok, p)
	}
}

func TestMemoryIsMeasured(t *testing.T) {
	self, err := inspect(os.Getpid())
	check(t, err)
	ps := []Process{self}
	if resident, proportional := Resident(ps), Proportional(ps); resident < 1<<20 || proportional < 1<<20 {
		t.Errorf("resident = %s, proportional = %s; no Go program is that small", resident, proportional)
	}
}

package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func listen(t *testing.T, path string) *Bell {
	t.Helper()
	bell, err := Listen(path)
	check(t, err)
	t.Cleanup(bell.Close)
	return bell
}

func wantRing(t *testing.T, bell *Bell) {
	t.Helper()
	select {
	case <-bell.C:
	case <-time.After(time.Minute):
		t.Fatal("the bell did not ring")
	}
}

func TestABellRingsAgainAndAgain(t *testing.T) {
	for name, folder := range map[string]string{"short path": "a", "path too long for a socket": strings.Repeat("a", 220)} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), folder, "bell")
			check(t, os.Mkdir(filepath.Dir(path), 0o700))
			bell := listen(t, path)
			for range 3 {
				Ring(path)
				wantRing(t, bell)
			}
		})
	}
}

func TestRingNeedsNoListener(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bell")
	Ring(path)
	if Exists(path) {
		t.Fatal("ringing made a file")
	}
	listen(t, path).Close()
	Ring(path) // A plain open of the pipe would wait here for ever.

	successor := listen(t, path)
	Ring(path)
	wantRing(t, successor)
}

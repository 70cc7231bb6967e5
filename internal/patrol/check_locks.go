package patrol

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

func init() {
	register(check{name: "locks", guides: []string{"dev-agent"}, collect: func(_ context.Context, s *scene) (facts, error) {
		if len(s.limits.LockFiles) == 0 {
			return nil, nil
		}
		locks, err := each(s.limits.LockFiles, readLock)
		return lockFacts(locks), err
	}})
}

type lockFacts []lockFile

type lockFile struct {
	note
	pid int // 0 if the file is empty
	// held means that the process lives, or that any process has a kernel lock on the file.
	held bool
}

func readLock(path string) (l lockFile, err error) {
	if l.note, err = readNote(path); err != nil {
		return l, err
	}
	if l.text != "" {
		pid, err := strconv.ParseUint(l.text, 10, 31)
		if err != nil || pid == 0 {
			return l, fmt.Errorf("%s holds %q, which is not a pid", path, text.Line(l.text, 40))
		}
		l.pid = int(pid)
		l.held = lives(l.pid)
	}
	if !l.held {
		l.held, err = files.Held(path)
	}
	return l, err
}

// lives asks with the null signal first, since /proc may hide other users' processes.
func lives(pid int) bool {
	if errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return false
	}
	id, err := proc.Identify(pid)
	if err != nil {
		return true
	}
	alive, err := id.Alive()
	return alive || err != nil
}

func (locks lockFacts) summary() string { return text.Count(len(locks), "lock file") }

func (locks lockFacts) assess(now time.Time, limits config.Patrol) (found []finding) {
	for _, l := range locks {
		var message string
		switch {
		case l.held:
			continue
		case l.pid != 0:
			message = fmt.Sprintf("the lock %s names process %d, which is dead", l.path, l.pid)
		case outlasted(l.written, now, limits.EmptyLock): // Until then its owner may be about to write.
			message = fmt.Sprintf("the lock %s has been empty for %s", l.path, units.About(now.Sub(l.written)))
		default:
			continue
		}
		found = append(found, finding{
			subject: l.path, priority: fleet.P4, message: message, unblocks: "The tool that waits for this lock.",
			remedy: &remedy{what: "remove it", listed: config.RemoveLocks, apply: l.release},
		})
	}
	return found
}

func (l lockFile) release(context.Context, *scene) (string, bool, error) {
	if now, err := readLock(l.path); err == nil && now.held {
		return "kept, as it was taken again meanwhile", true, nil
	}
	return l.remove()
}

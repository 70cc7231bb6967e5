package proc

import (
	"cmp"
	"context"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
)

// Finder picks the processes to end from a table.
type Finder func(Table) []Process

// Sweep asks the processes that find picks to stop, kills those left after grace, and
// returns how many it asked. It returns only once they are gone or ctx ends: a process
// that cannot be killed, or a table that cannot be read, proves nothing.
func Sweep(ctx context.Context, find Finder, grace time.Duration) (int, error) {
	asked := map[Identity]bool{}
	began := time.Now()
	err := files.Poll(ctx, func() (bool, error) {
		table, err := Scan()
		if err != nil {
			return false, nil //nolint:nilerr // Unknown, so look again.
		}
		live := slices.DeleteFunc(find(table), func(p Process) bool { return p.Zombie })
		table.parentsFirst(live)
		// A process born during the grace is likely part of a clean-up, so it is
		// not asked to stop while any process that was asked remains.
		ask := !slices.ContainsFunc(live, func(p Process) bool { return asked[p.Identity] })
		// Decided once for the whole pass, or a parent could be killed and its child be left an orphan.
		kill := time.Since(began) >= grace
		for _, p := range live {
			if ask {
				asked[p.Identity] = true
				_ = p.Signal(syscall.SIGTERM)
				_ = p.Signal(syscall.SIGCONT) // A stopped process cannot handle SIGTERM.
			}
			if kill {
				_ = p.Signal(syscall.SIGKILL)
			}
		}
		return len(live) == 0, nil
	})
	return len(asked), err
}

// parentsFirst sorts processes into the order for signals: a script that saw its
// command die first would go on to its next command.
func (t Table) parentsFirst(ps []Process) {
	depth := make(map[int]int, len(ps))
	for _, p := range ps {
		// The bound on depth ends a circle of parents, which reused pids can make.
		for above := p; above.Parent != 0 && depth[p.PID] < len(t.byPID); above = t.byPID[above.Parent] {
			depth[p.PID]++
		}
	}
	slices.SortFunc(ps, func(a, b Process) int { return cmp.Compare(depth[a.PID], depth[b.PID]) })
}

// Marked finds a tree that has lost its keeper: the processes with a marker
// ("NAME=value") in their environment, the known ones, and those that cleared
// their environment but descend from, or share a session with, any of these.
func Marked(marker string, known ...Identity) Finder {
	ours := map[Identity]bool{}
	for _, id := range known {
		ours[id] = true
	}
	return func(t Table) []Process {
		sessions := map[int]bool{}
		for _, p := range t.byPID {
			if ours[p.Identity] || marker != "" && slices.Contains(environ(p.PID), marker) {
				ours[p.Identity] = true
				if t.sessionIsOurs(p.Session, ours) {
					sessions[p.Session] = true
				}
			}
		}
		for _, p := range t.byPID {
			if ours[p.Identity] || sessions[p.Session] {
				ours[p.Identity] = true
				for _, below := range t.Descendants(p.Identity) {
					ours[below.Identity] = true
				}
			}
		}
		var found []Process
		for id := range ours {
			if p, ok := t.Find(id); ok && p.PID != os.Getpid() {
				found = append(found, p)
			}
		}
		return found
	}
}

// sessionIsOurs reports whether all of a session belongs to the tree, given that one of its processes does.
// A session whose live leader is not ours is someone's terminal. So is the caller's own, if it has no leader.
func (t Table) sessionIsOurs(session int, ours map[Identity]bool) bool {
	if session <= 1 {
		return false
	}
	if leader, ok := t.byPID[session]; ok && (ours[leader.Identity] || !leader.Zombie) {
		return ours[leader.Identity]
	}
	return session != t.byPID[os.Getpid()].Session
}

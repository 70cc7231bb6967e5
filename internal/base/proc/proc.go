// Package proc finds, measures and ends processes, and measures the host.
package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
)

// Identity names one process for all time. A pid alone does not: it is reused.
type Identity struct {
	Boot  string `json:"boot"`
	PID   int    `json:"pid"`
	Start uint64 `json:"start"`
}

// Process is what the kernel said of a process at one moment.
type Process struct {
	Identity
	Name            string
	Parent, Session int
	Zombie          bool
	CPU             time.Duration
	ReapedCPU       time.Duration // of the children that it has waited for
	Memory          units.Size    // resident
}

// Identify returns the identity of the process that has pid now.
func Identify(pid int) (Identity, error) {
	p, err := inspect(pid)
	return p.Identity, err
}

// Alive reports whether the process still runs. An error means that this is
// unknown, which is not a death.
func (id Identity) Alive() (bool, error) {
	p, err := inspect(id.PID)
	if gone(err) {
		return false, nil
	}
	return err == nil && p.Identity == id && !p.Zombie, err
}

// Signal signals the process if it still runs, and never its pid's next owner.
func (id Identity) Signal(sig syscall.Signal) error {
	// On Linux this holds a pidfd, so the process that is verified below is the
	// one that gets the signal.
	p, err := os.FindProcess(id.PID)
	if err != nil {
		return err
	}
	defer func() { _ = p.Release() }()
	if alive, err := id.Alive(); !alive {
		return err
	}
	if err := p.Signal(sig); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("signal process %d: %w", id.PID, err)
	}
	return nil
}

func gone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) }

// Table is all the processes at about one moment.
type Table struct {
	At       time.Time
	byPID    map[int]Process
	children map[int][]int
}

// Scan reads the process table.
func Scan() (Table, error) {
	t := Table{At: time.Now(), byPID: map[int]Process{}, children: map[int][]int{}}
	pids, err := listPIDs()
	if err != nil {
		return Table{}, fmt.Errorf("list processes: %w", err)
	}
	for _, pid := range pids {
		p, err := inspect(pid)
		if gone(err) || errors.Is(err, fs.ErrPermission) {
			continue
		}
		if err != nil {
			return Table{}, fmt.Errorf("inspect process %d: %w", pid, err)
		}
		t.byPID[pid] = p
		t.children[p.Parent] = append(t.children[p.Parent], pid)
	}
	return t, nil
}

// Find returns the process with an identity, if the table has it.
func (t Table) Find(id Identity) (Process, bool) {
	p, ok := t.byPID[id.PID]
	return p, ok && p.Identity == id
}

// Descendants returns all the processes below the one with an identity.
func (t Table) Descendants(id Identity) []Process {
	root, ok := t.Find(id)
	if !ok {
		return nil
	}
	tree := []Process{root}
	for i := 0; i < len(tree); i++ {
		for _, pid := range t.children[tree[i].PID] {
			// A scan takes time, in which a parent's pid may be reused.
			if child := t.byPID[pid]; child.Start >= tree[i].Start && pid != root.PID {
				tree = append(tree, child)
			}
		}
	}
	return tree[1:]
}

// Resident adds up the processes' resident memory. Pages that they share count
// once for each.
func Resident(ps []Process) (total units.Size) {
	for _, p := range ps {
		total += p.Memory
	}
	return total
}

// Proportional is Resident with shared pages counted once, and is far slower.
func Proportional(ps []Process) (total units.Size) {
	for _, p := range ps {
		total += proportional(p)
	}
	return total
}

package keeper

import (
	"fmt"
	"os"
	"time"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/units"
)

// Sizes are read at intervals: short ones while there is growth, and long ones while
// there is none. After a long one with no output, only the next write wakes the keeper.
const (
	shortestReading = 50 * time.Millisecond
	memoryReading   = 500 * time.Millisecond
	longestReading  = 2 * time.Second
)

// gauge watches the limits on size.
type gauge struct {
	*keeper
	due      <-chan time.Time // nil when no reading is planned
	wrote    chan os.Signal
	dir      *os.File
	interval time.Duration
	written  units.Size
	measured time.Time
}

func (k *keeper) newGauge() *gauge {
	g := &gauge{keeper: k, interval: shortestReading, wrote: make(chan os.Signal, 1)}
	g.dir, _ = os.Open(string(k.folder)) // Without it the readings go on.
	if k.spec.MaxOutput > 0 || k.spec.MaxMemory > 0 {
		g.due = time.After(g.interval)
	}
	return g
}

func (g *gauge) read() *fleet.Stop {
	before := g.written
	// Before the reading, so that no write falls in between.
	told := g.interval == longestReading && g.dir != nil && files.NextWrite(g.dir, g.wrote) == nil
	if stop := g.output(); stop != nil {
		return stop
	}
	if told && g.written == before {
		g.due = nil
		return nil
	}
	g.interval = min(2*g.interval, longestReading)
	if g.written-before > units.MiB {
		g.interval = shortestReading
	}
	if g.spec.MaxMemory > 0 {
		g.interval = min(g.interval, memoryReading)
	}
	g.due = time.After(g.interval)
	return g.memory()
}

func (g *gauge) rouse() {
	if g.due == nil {
		g.interval, g.due = longestReading/2, time.After(shortestReading)
	}
}

func (g *gauge) output() *fleet.Stop {
	g.written = size(g.stdout)
	if !g.spec.OneStream {
		g.written += size(g.stderr)
	}
	if g.spec.MaxOutput == 0 || g.written <= g.spec.MaxOutput {
		return nil
	}
	return &fleet.Stop{Outcome: fleet.OutputLimit, Reason: fmt.Sprintf("it wrote %s of output, and max_output is %s", g.written.About(), g.spec.MaxOutput)}
}

func (g *gauge) memory() *fleet.Stop {
	if g.spec.MaxMemory == 0 || time.Since(g.measured) < memoryReading/2 {
		return nil
	}
	g.measured = time.Now()
	table, err := proc.Scan()
	if err != nil {
		return nil
	}
	tree := g.find(table)
	if proc.Resident(tree) <= g.spec.MaxMemory {
		return nil
	}
	// Forked workers share most of their pages, and must not die of a miscount.
	used := proc.Proportional(tree)
	if used <= g.spec.MaxMemory {
		return nil
	}
	return &fleet.Stop{Outcome: fleet.OutOfMemory, Reason: fmt.Sprintf("its processes held %s, and max_memory is %s", used.About(), g.spec.MaxMemory)}
}

func (k *keeper) timedOut() *fleet.Stop {
	return &fleet.Stop{Outcome: fleet.Timeout, Reason: "the run reached its timeout of " + units.Duration(k.spec.Timeout)}
}

func (k *keeper) killedForMemory() *fleet.Stop {
	if !k.cgroup.OutOfMemory() {
		return nil
	}
	return &fleet.Stop{Outcome: fleet.OutOfMemory, Reason: fmt.Sprintf("the kernel killed it at its max_memory of %s", k.spec.MaxMemory)}
}

func size(f *os.File) units.Size {
	info, err := f.Stat()
	if err != nil {
		return 0
	}
	return units.Size(info.Size())
}

package patrol

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/load"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/midwatch/midwatch/internal/base/headroom"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

func init() {
	register(check{name: "memory", guides: []string{"memory"}, collect: collectMemory})
	register(check{name: "load", collect: collectLoad})
}

type memoryFacts struct {
	available, swapped units.Size
	largest            []proc.Process
}

func collectMemory(ctx context.Context, _ *scene) (facts, error) {
	available := headroom.Memory()
	if available == nil {
		return nil, errors.New("the system does not say how much is available")
	}
	swap, err := mem.SwapMemoryWithContext(ctx)
	if err != nil {
		return memoryFacts{available: *available}, fmt.Errorf("measure swap: %w", err)
	}
	table, _ := proc.Scan() // The consumers only explain a finding.
	largest := table.All()
	slices.SortFunc(largest, func(a, b proc.Process) int { return cmp.Compare(b.Memory, a.Memory) })
	return memoryFacts{*available, units.Size(swap.Used), largest[:min(len(largest), 5)]}, nil
}

func (m memoryFacts) summary() string {
	return fmt.Sprintf("%s available, %s of swap in use", m.available.About(), m.swapped.About())
}

func (m memoryFacts) critical(l config.Patrol) bool {
	return m.available < l.MinMemory || l.MaxSwap > 0 && m.swapped > l.MaxSwap && m.available < l.MinMemorySwapping
}

func (m memoryFacts) assess(_ time.Time, l config.Patrol) []finding {
	if !m.critical(l) {
		return nil
	}
	var largest []string
	for _, p := range m.largest {
		largest = append(largest, fmt.Sprintf("%s (pid %d, %s)", p.Name, p.PID, p.Memory.About()))
	}
	consumers := cmp.Or(strings.Join(largest, ", "), "unknown")
	return []finding{{
		subject: "low", priority: fleet.P0, unblocks: "New runs, which do not start while memory is short.",
		message: fmt.Sprintf("memory is nearly out: %s. The largest consumers are %s", m.summary(), consumers),
		remedy:  &remedy{what: "end what finished runs have left running", apply: sweepOrphans},
	}}
}

func sweepOrphans(ctx context.Context, s *scene) (string, bool, error) {
	swept, err := sweepEndedRuns(ctx, s.state)
	if swept == 0 {
		return "midwatch has no orphans to end", false, err
	}
	after, _ := collectMemory(ctx, s) // If memory cannot be measured, the finding is not fixed.
	return "ended " + text.Count(swept, "orphan") + " of finished runs", after != nil && len(after.assess(s.now, s.limits)) == 0, err
}

// lowMemory reports whether there may be too little for an agent.
func lowMemory(seen []observation, l config.Patrol, floor units.Size) bool {
	for _, o := range seen {
		if m, ok := o.facts.(memoryFacts); ok {
			return m.critical(l) || m.available < floor
		}
	}
	return true
}

// loadFacts has no rule of its own. It is there to explain the findings of others.
type loadFacts struct {
	average  load.AvgStat
	pressure []string
}

var stallShare = text.Pattern(`^some .*avg60=([\d.]+)`)

func collectLoad(ctx context.Context, _ *scene) (facts, error) {
	average, err := load.AvgWithContext(ctx)
	if err != nil {
		return nil, err
	}
	l := loadFacts{average: *average}
	for _, resource := range []string{"memory", "cpu", "io"} {
		stalls, _ := os.ReadFile("/proc/pressure/" + resource) // Many kernels have no such file.
		if match := stallShare().FindSubmatch(stalls); match != nil {
			l.pressure = append(l.pressure, fmt.Sprintf("%s %s%%", resource, match[1]))
		}
	}
	return l, nil
}

func (l loadFacts) summary() string {
	return fmt.Sprintf("%.2f %.2f %.2f on %s; pressure: %s", l.average.Load1, l.average.Load5, l.average.Load15,
		text.Count(runtime.NumCPU(), "core"), cmp.Or(strings.Join(l.pressure, ", "), "not measured here"))
}

func (loadFacts) assess(time.Time, config.Patrol) []finding { return nil }

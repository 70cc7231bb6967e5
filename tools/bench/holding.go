//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/units"
)

const (
	quiet = 200
	// A run is looked at more often while it is new. The window is midwatch's longest period.
	settling, window = time.Minute, time.Minute
)

// held is what it costs a supervisor to hold quiet children.
type held struct {
	status time.Duration
	core   float64 // the share of one
	memory units.Size
}

func holding(b *bench) {
	m := b.midwatch(0)
	m.history(100_000)
	m.addAll(quiet, "sleep", "1000")
	m.rest(settling)
	ours := m.hold("midwatch, with 100,000 finished", func() bool { return must(m.store.Count(m.ctx, fleet.TaskRunning)) == quiet }, m.close)
	if p := b.supervisord("sleep 1000", quiet); p != nil {
		p.hold("supervisord", func() bool { return true }, p.close)
	}
	if p := b.pueue(quiet); p != nil {
		for range quiet {
			p.call("add", "exec sleep 1000")
		}
		theirs := p.hold("pueue", func() bool { _, running := p.pueueEnds(); return running == quiet }, p.close)
		judge(ours.status <= theirs.status, "status takes %.2f of pueue's time; the aim is 1", millis(ours.status)/millis(theirs.status))
	}
	judge(ours.core < 0.01, "the aim is under 1%% of a core")
	judge(ours.memory/quiet < 3*units.MiB, "a run takes %.2f MiB; the aim is under 3", float64(ours.memory)/quiet/float64(units.MiB))
}

func (p *peer) hold(name string, running func() bool, end func()) (h held) {
	defer end()
	p.await(running)
	p.rest(5 * time.Second)
	table := must(proc.Scan())
	daemon, _ := table.Find(must(proc.Identify(p.pid)))
	own := slices.DeleteFunc(append(table.Descendants(daemon.Identity), daemon), func(p proc.Process) bool { return p.Name == "sleep" })
	before := cpu(own)
	p.rest(window)
	h.core, h.memory = float64(cpu(own)-before)/float64(window), proc.Proportional(own)

	var times []time.Duration
	for range 31 {
		began := time.Now()
		p.call("status")
		times = append(times, time.Since(began))
	}
	h.status = median(times)
	show(name, "status %.1f ms, %.2f%% of a core, %s in %d processes", millis(h.status), 100*h.core, h.memory.About(), len(own))
	return h
}

// cpu goes by the scheduler's own count. That of /proc/PID/stat would round each keeper's to nothing.
func cpu(processes []proc.Process) (total time.Duration) {
	for _, p := range processes {
		for _, thread := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.PID))) {
			var used time.Duration
			must(fmt.Sscan(string(must(os.ReadFile(thread))), &used))
			total += used
		}
	}
	return total
}

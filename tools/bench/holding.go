//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

const (
	quiet = 200
	// settling is how long midwatch looks at a new run more often.
	settling = time.Minute
	// window is the time over which CPU is counted. It is the longest period of any of midwatch's timers.
	window = time.Minute
)

// held is what it costs a supervisor to hold quiet children.
type held struct {
	status time.Duration
	core   float64 // the share of one core
	memory units.Size
}

func holding(b *bench) {
	m := b.midwatch(0)
	m.history(100_000)
	m.addAll(quiet, "sleep", "1000")
	m.rest(settling)
	allRunning := func() bool { return must(m.store.CountInState(m.ctx, fleet.TaskRunning)) == quiet }
	ours := hold(m.box, "midwatch, with 100,000 finished", allRunning, m.close)
	if p := b.supervisord("sleep 1000", quiet); p != nil {
		hold(p, "supervisord", func() bool { return true }, p.close)
	}
	if p := b.pueue(quiet); p != nil {
		for range quiet {
			p.call("add", "exec sleep 1000")
		}
		theirs := hold(p, "pueue", func() bool {
			_, running := pueueEnds(p)
			return running == quiet
		}, p.close)
		judge(ours.status <= theirs.status, "status takes %.2f of pueue's time; the aim is 1", millis(ours.status)/millis(theirs.status))
	}
	judge(ours.core < 0.01, "the aim is under 1%% of a core")
	judge(ours.memory/quiet < 3*units.MiB, "a run takes %.2f MiB; the aim is under 3", float64(ours.memory)/quiet/float64(units.MiB))
}

// hold waits until all the children are running, measures their supervisor, and calls end.
func hold(p *box, name string, running func() bool, end func()) (h held) {
	defer end()
	p.await(running)
	p.rest(5 * time.Second)
	table := must(proc.Scan())
	daemon, _ := table.Find(must(proc.Identify(p.pid)))
	own := slices.DeleteFunc(append(table.Descendants(daemon.Identity), daemon), func(p proc.Process) bool { return p.Name == "sleep" })
	before := cpu(own)
	p.rest(window)
	h.core = float64(cpu(own)-before) / float64(window)
	h.memory = proc.Proportional(own)
	h.status = p.medianTime(31, slices.Concat(p.client, []string{"status"})...)
	show(name, "status %.1f ms, %.2f%% of a core, %s in %d processes", millis(h.status), 100*h.core, h.memory.About(), len(own))
	return h
}

// cpu reads the scheduler's own count, since /proc/PID/stat would round each keeper's time to nothing.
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

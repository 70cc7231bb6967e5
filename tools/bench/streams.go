//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/rules/watch"
)

// stream reads a recording of each CLI, repeated, as the daemon does. It measures the code that bench was built
// with, whichever binary has its turn.
func stream(b *bench) {
	const size, aim = 100 * units.MB, 50
	x := b.box()
	defer x.close()
	for _, name := range []string{"claude", "codex", "gemini", "opencode"} {
		recording := string(must(os.ReadFile("internal/edge/adapter/testdata/" + name + "/edit.jsonl")))
		data := strings.Repeat(recording, int(size)/len(recording))
		path := x.write(name, data)
		var times []time.Duration
		for range 3 {
			began := time.Now()
			check(must(adapter.Named(name)).Stream(path).Finish(b.ctx, new(watch.Transcript).Add))
			times = append(times, time.Since(began))
		}
		speed := float64(len(data)) / float64(units.MB) / median(times).Seconds()
		lineLength := len(recording) / strings.Count(recording, "\n")
		judge(speed >= aim, "%s: %.0f MB/s, in lines of %d bytes; the aim is %d", name, speed, lineLength, aim)
	}
}

// longLine has an agent write one line, and reads the daemon's peak memory.
func longLine(b *bench) {
	peak := func(line units.Size) (kib units.Size) {
		m := b.midwatch(0)
		defer m.close()
		agent := m.write("agent", fmt.Sprintf(`#!/bin/sh
head -c %d /dev/zero | tr '\0' x
printf '\n{"type":"result","subtype":"success","result":"Done."}\n'`, line))
		m.env = m.env.With("MIDWATCH_AGENTS_CLAUDE_COMMAND=" + agent)
		check(os.Mkdir(m.path("work"), 0o700)) // A sandboxed agent may not work in the home folder itself.
		m.call("add", "--repo", "work", "--agent", "claude", "Write a line")
		m.finished(1, 1)
		_, status, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", m.pid)))), "VmHWM:")
		must(fmt.Sscan(status, &kib))
		show("the daemon's peak, after a line of "+line.String(), "%s", (kib * units.KiB).About())
		return kib
	}
	short := peak(50 * units.MB)
	long := peak(500 * units.MB)
	judge(4*long <= 5*short, "the aim is flat memory, taken as within a quarter")
}

//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
)

// isolation measures what a repository of its own and the sandbox add to a trivial task. The settings take turns under one
// daemon, so the machine's drift affects all alike. One task runs at a time, so a figure is the time that a task takes.
func isolation(b *bench) {
	const turns, tasks = 5, 10
	settings := []struct {
		name, folder string
		sandboxed    bool
		times        []time.Duration
	}{
		{name: "outside a repository", folder: "plain"},
		{name: "outside one, in the sandbox", folder: "plain", sandboxed: true},
		{name: "in a repository", folder: "repo"},
		{name: "in a repository and the sandbox", folder: "repo", sandboxed: true},
	}
	if err := sandbox.Probe(b.ctx); err != nil {
		show("left out", "this host has no sandbox: %v", err)
		return
	}
	m := b.midwatch(1)
	defer m.close()
	check(os.Mkdir(m.path("plain"), 0o700))
	m.repository("repo")
	list := m.taskFile(tasks, "true")
	next := fleet.TaskID(1)
	for range turns {
		for i, s := range settings {
			began := time.Now()
			m.call("add", "--from", list, "--repo", s.folder, fmt.Sprint("--sandbox=", s.sandboxed))
			settings[i].times = append(settings[i].times, m.finished(next, tasks).Sub(began)/tasks)
			next += tasks
		}
	}
	for _, s := range settings {
		show(s.name, "%.1f ms a task (%.1f to %.1f)", millis(median(s.times)), millis(slices.Min(s.times)), millis(slices.Max(s.times)))
	}
}

// repository makes a checkout with one commit, of 100 files of 4 KiB.
func (x *box) repository(name string) {
	const files, size = 100, 4096
	x.write(".gitconfig", "[user]\nname = bench\nemail = bench@example.com\n")
	x.run("git", "init", "--quiet", name)
	for n := range files {
		x.write(fmt.Sprintf("%s/%d.txt", name, n), strings.Repeat(fmt.Sprintf("%7d\n", n), size/8))
	}
	x.run("git", "-C", name, "add", ".")
	x.run("git", "-C", name, "commit", "--quiet", "-m", "Start")
}

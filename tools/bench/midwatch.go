//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

// subject is midwatch, with its daemon up. Its settings are the defaults, but for max_runs.
type subject struct {
	*box
	state home.Dir
	store *store.Store
}

func (b *bench) midwatch(maxRuns int) *subject {
	m := &subject{box: b.box()}
	m.client = []string{b.binary}
	m.state = home.Dir(m.path("state"))
	m.env = m.env.With(home.EnvHome+"="+string(m.state), fmt.Sprint("MIDWATCH_HOST_MAX_RUNS=", maxRuns))
	m.pid = m.daemon([]string{b.binary, "serve"}, func() bool { return m.state.Daemon().Running })
	m.store = must(store.Open(b.ctx, m.state.Database()))
	return m
}

func (m *subject) close() {
	_ = m.store.Close()
	m.box.close()
}

// addAll adds a command so many times, through one file.
func (m *subject) addAll(n int, argv ...string) { m.call("add", "--from", m.taskFile(n, argv...)) }

// taskFile writes a file that has a command so many times, and returns its path.
func (m *subject) taskFile(n int, argv ...string) string {
	row := fmt.Sprintf(`{"command": %s}`+"\n", must(json.Marshal(argv)))
	return m.write("tasks.jsonl", strings.Repeat(row, n))
}

// finished waits until so many tasks from an id on are done, and returns when the last of them was.
func (m *subject) finished(first fleet.TaskID, n int) (last time.Time) {
	for id := first + fleet.TaskID(n) - 1; id >= first; id-- {
		m.await(func() bool {
			t := must(m.store.Task(m.ctx, id))
			if t.State == fleet.TaskBlocked {
				check(fmt.Errorf("a task is blocked:\n%s", m.call("show", t.ID.String())))
			}
			if t.State == fleet.TaskDone && t.MovedAt.After(last) {
				last = t.MovedAt
			}
			return t.State == fleet.TaskDone
		})
	}
	return last
}

// history runs one task, and stores copies of all its records until there are so many.
func (m *subject) history(tasks fleet.TaskID) {
	m.call("run", "--", "true")
	task := must(m.store.Task(m.ctx, 1))
	run := must(m.store.Run(m.ctx, fleet.RunID{Task: 1, Number: 1}))
	events := must(m.store.Events().After(m.ctx, 1, 0, 100))
	task.Rev, run.Rev = 0, 0 // The copies are new records.
	for task.ID < tasks {
		change := fleet.Change{At: task.MovedAt}
		for len(change.Tasks) < 10_000 && task.ID < tasks {
			task.ID++
			run.ID.Task = task.ID
			change.Tasks = append(change.Tasks, task)
			change.Runs = append(change.Runs, run)
			for _, e := range events {
				e.Task = task.ID
				change.Events = append(change.Events, e)
			}
		}
		check(m.store.Commit(m.ctx, change))
	}
}

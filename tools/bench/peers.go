//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// The peers are other supervisors, each with its default settings, on a socket in its box.

func installed(programs ...string) (paths []string) {
	for _, program := range programs {
		path, err := exec.LookPath(program)
		if err != nil {
			show(program, "is not on PATH")
			return nil
		}
		paths = append(paths, path)
	}
	return paths
}

// pueue starts pueue's daemon, or returns nil if pueue is not installed.
func (b *bench) pueue(parallel int) *box {
	paths := installed("pueued", "pueue")
	if paths == nil {
		return nil
	}
	p := b.box()
	p.client = paths[1:]
	p.pid = p.daemon(paths[:1], func() bool { return p.command(paths[1], "parallel", strconv.Itoa(parallel)).Run() == nil })
	return p
}

// pueueEnds returns the end times of pueue's finished tasks, and how many tasks are running.
func pueueEnds(p *box) (ends []time.Time, running int) {
	var status struct {
		Tasks map[string]struct {
			Status struct {
				Running *struct{}
				Done    *struct{ End time.Time }
			}
		}
	}
	check(json.Unmarshal([]byte(p.call("status", "--json")), &status))
	for _, task := range status.Tasks {
		if done := task.Status.Done; done != nil {
			ends = append(ends, done.End)
		} else if task.Status.Running != nil {
			running++
		}
	}
	return ends, running
}

// supervisord starts a supervisord that keeps copies of a command running, or returns nil if none is installed.
func (b *bench) supervisord(command string, copies int) *box {
	paths := installed("supervisord", "supervisorctl")
	if paths == nil {
		return nil
	}
	p := b.box()
	settings := p.write("supervisord.conf", fmt.Sprintf(`[unix_http_server]
file=%[1]s/socket
[rpcinterface:supervisor]
supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface
[supervisorctl]
serverurl=unix://%[1]s/socket
[supervisord]
nodaemon=true
childlogdir=%[1]s
minfds=4096
[program:child]
command=%s
autorestart=true
numprocs=%d
process_name=%%(process_num)s
`, p.dir, command, copies))
	p.client = []string{paths[1], "-c", settings}
	p.pid = p.daemon([]string{paths[0], "-c", settings}, func() bool {
		out, _ := p.command(append(p.client, "status")...).Output() // The command fails until all copies are running.
		return strings.Count(string(out), "RUNNING") == copies
	})
	return p
}

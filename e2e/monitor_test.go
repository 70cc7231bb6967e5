//go:build linux

package e2e

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/home"
)

func TestMetricsAndHealthFollowTheFleet(t *testing.T) {
	w := newWorld(t)
	scraper := w.client(w.ui().URL, "read")
	w.midwatch("stop")
	w.contains("the health", scraper.as("").gets(503, "GET /healthz", ""), "not running")

	const result = `{"type":"result","subtype":"success","total_cost_usd":0.25,"usage":{"input_tokens":70,"output_tokens":30}}`
	w.run("success", w.agent(`init; say Done; echo '`+result+`'`)...)
	w.run("failed", script("false", "--attempts", "1")...)
	w.add(script("tell started; await never")...)
	w.told("started")
	w.contains("the metrics", scraper.gets(200, "GET /metrics", ""),
		"\nmidwatch_daemon_up 1\n", "\nmidwatch_gates_open 1\n", `midwatch_tasks{state="done"} 1`, `midwatch_tasks{state="ready"} 0`,
		`midwatch_runs_live{agent="plain"} 1`, `midwatch_runs_total{agent="plain",outcome="failed"} 1`,
		"# TYPE midwatch_runs_total counter",
		`midwatch_cost_usd_total{agent="claude"} 0.25`, `midwatch_tokens_total{agent="claude"} 100`)
	w.eventually("memory is charted", func() bool { return strings.Contains(scraper.gets(200, "GET "+apiRoot+"/timeline", ""), `"used":`) })

	scraper.as("").gets(200, "GET /healthz", "")
	daemon := w.daemon()
	w.must(syscall.Kill(daemon.PID, syscall.SIGSTOP))
	defer w.kill(daemon)
	w.eventually("the health fails", func() bool { return scraper.as("").try("GET /healthz", "").status == 503 })
	w.contains("the health", scraper.gets(503, "GET /healthz", ""), "stalled")
}

// fakeSystemd returns a socket for notifications, and a function that waits for one.
func fakeSystemd(w *world) (socket string, hear func(string)) {
	dir, err := os.MkdirTemp("", "notify-") // A socket's path must be short.
	w.must(err)
	socket = filepath.Join(dir, "socket")
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: socket})
	w.must(err)
	w.Cleanup(func() { w.must(errors.Join(conn.Close(), os.RemoveAll(dir))) })
	w.must(conn.SetDeadline(time.Now().Add(patience)))
	return socket, func(want string) {
		w.Helper()
		for buf := make([]byte, 100); ; {
			n, err := conn.Read(buf)
			w.must(err)
			if string(buf[:n]) == want {
				return
			}
		}
	}
}

func TestServeUnderSystemdTakesOverAndLeavesItsRunsAlive(t *testing.T) {
	w := newWorld(t)
	id := w.add(script("tell started; await restarted")...)
	agent := w.told("started")
	onDemand := w.daemon()
	socket, hear := fakeSystemd(w)
	for range 2 {
		unit, wait := w.start("env", "NOTIFY_SOCKET="+socket, "WATCHDOG_USEC=400000", "midwatch", "serve", "--listen", "0")
		hear("READY=1")
		hear("WATCHDOG=1")
		hear("WATCHDOG=1")
		equal(w, "the daemon", w.status().Daemon.PID, unit.Pid)

		api := w.client(home.Dir(w.state).Listener(), "full")
		added := decode[task](w, api.gets(200, "POST "+apiRoot+"/tasks", `{"command": ["sh", "-c", "! env | grep -e NOTIFY -e WATCHDOG"]}`))
		w.await(added.ID, "success")

		w.must(unit.Signal(syscall.SIGTERM))
		hear("STOPPING=1")
		equal(w, "its exit code", wait().code, 0)
	}
	equal(w, "the first daemon lives", w.alive(onDemand), false)
	equal(w, "the agent lives", w.alive(agent), true)
	w.cue("restarted")
	w.await(id, "success")
	w.contains("the unit", w.midwatch("init", "--systemd"),
		"Type=notify", "KillMode=process", "WatchdogSec=", tools+`/midwatch" serve`, `"MIDWATCH_HOME=`+w.state)
}

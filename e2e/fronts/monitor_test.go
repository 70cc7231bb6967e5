//go:build linux

package fronts

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/home"
)

func TestMetricsAndHealthFollowTheFleet(t *testing.T) {
	w := rig.NewWorld(t)
	scraper := w.Client(w.UI().URL, "read")
	w.Midwatch("stop")
	w.Contains("the health", scraper.As("").Gets(503, "GET /healthz", ""), "not running")

	const result = `{"type":"result","subtype":"success","total_cost_usd":0.25,"usage":{"input_tokens":70,"output_tokens":30}}`
	w.Run("success", w.Agent(`init; say Done; echo '`+result+`'`)...)
	w.Run("failed", rig.Script("false", "--attempts", "1")...)
	w.Add(rig.Script("tell started; await never")...)
	w.Told("started")
	w.Contains("the metrics", scraper.Gets(200, "GET /metrics", ""),
		"\nmidwatch_daemon_up 1\n", "\nmidwatch_gates_open 1\n", `midwatch_tasks{state="done"} 1`, `midwatch_tasks{state="ready"} 0`,
		`midwatch_runs_live{agent="plain"} 1`, `midwatch_runs_total{agent="plain",outcome="failed"} 1`,
		"# TYPE midwatch_runs_total counter",
		`midwatch_cost_usd_total{agent="claude"} 0.25`, `midwatch_tokens_total{agent="claude"} 100`)
	w.Eventually("memory is charted", func() bool {
		return strings.Contains(scraper.Gets(200, "GET "+rig.APIRoot+"/timeline", ""), `"used":`)
	})

	scraper.As("").Gets(200, "GET /healthz", "")
	daemon := w.Daemon()
	w.Must(syscall.Kill(daemon.PID, syscall.SIGSTOP))
	defer w.Kill(daemon)
	w.Eventually("the health fails", func() bool { return scraper.As("").Try("GET /healthz", "").Status == 503 })
	w.Contains("the health", scraper.Gets(503, "GET /healthz", ""), "stalled")
}

// fakeSystemd returns a socket for notifications, and a function that waits for one.
func fakeSystemd(w *rig.World) (socket string, hear func(string)) {
	dir, err := os.MkdirTemp("", "notify-") // A socket's path must be short.
	w.Must(err)
	socket = filepath.Join(dir, "socket")
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: socket})
	w.Must(err)
	w.Cleanup(func() { w.Must(errors.Join(conn.Close(), os.RemoveAll(dir))) })
	w.Must(conn.SetDeadline(time.Now().Add(rig.Patience)))
	return socket, func(want string) {
		w.Helper()
		for buf := make([]byte, 100); ; {
			n, err := conn.Read(buf)
			w.Must(err)
			if string(buf[:n]) == want {
				return
			}
		}
	}
}

func TestServeUnderSystemdTakesOverAndLeavesItsRunsAlive(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script("tell started; await restarted")...)
	agent := w.Told("started")
	onDemand := w.Daemon()
	socket, hear := fakeSystemd(w)
	for range 2 {
		unit, wait := w.Start("env", "NOTIFY_SOCKET="+socket, "WATCHDOG_USEC=400000", "midwatch", "serve", "--listen", "0")
		hear("READY=1")
		hear("WATCHDOG=1")
		hear("WATCHDOG=1")
		rig.Equal(w, "the daemon", w.Status().Daemon.PID, unit.Pid)

		api := w.Client(home.Dir(w.State).Listener(), "full")
		added := rig.Decode[rig.Task](w,
			api.Gets(200, "POST "+rig.APIRoot+"/tasks", `{"command": ["sh", "-c", "! env | grep -e NOTIFY -e WATCHDOG"]}`))
		w.Await(added.ID, "success")

		w.Must(unit.Signal(syscall.SIGTERM))
		hear("STOPPING=1")
		rig.Equal(w, "its exit code", wait().Code, 0)
	}
	rig.Equal(w, "the first daemon lives", w.Alive(onDemand), false)
	rig.Equal(w, "the agent lives", w.Alive(agent), true)
	w.Cue("restarted")
	w.Await(id, "success")
	w.Contains("the unit", w.Midwatch("init", "--systemd"),
		"Type=notify", "KillMode=process", "WatchdogSec=", rig.Tools+`/midwatch" serve`, `"MIDWATCH_HOME=`+w.State)
}

//go:build linux

package e2e

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

// addGraph adds n tasks that do nothing, in no repository. It returns the id of the last.
func addGraph(w *rig.World, n int, after func(row int) []int) string {
	var file strings.Builder
	for row := range n {
		var names []string
		for _, other := range after(row) {
			names = append(names, fmt.Sprintf(`"t%d"`, other))
		}
		fmt.Fprintf(&file, `{"id": "t%d", "command": ["true"], "after": [%s]}`+"\n", row, strings.Join(names, ","))
	}
	w.Write("plain/tasks.jsonl", file.String())
	return w.Sh("cd ../plain; midwatch add --from tasks.jsonl 2>/dev/null | tail -1")
}

// fanIn has each row from width on follow all before that.
func fanIn(width int) func(int) []int {
	return func(row int) (all []int) {
		for other := 0; row >= width && other < width; other++ {
			all = append(all, other)
		}
		return all
	}
}

func chain(row int) []int { return []int{row - 1}[:min(row, 1)] }

func TestAWideFollowerWaitsForEveryTask(t *testing.T) {
	w := rig.NewWorld(t)
	w.Midwatch("pause")
	last := addGraph(w, 15, fanIn(14))
	w.Midwatch("cancel", "14")
	w.Midwatch("resume")
	w.Exits(5, "wait")
	w.Contains("why it waits", w.Show(last).Reason, "task 14, which was cancelled")
	w.Midwatch("retry", "14")
	w.Midwatch("wait", last)
}

// cost runs midwatch, and returns the CPU time of it and its children, and its peak memory.
func cost(w *rig.World, args ...string) (time.Duration, units.Size) {
	w.Helper()
	cmd := w.Command(w.Context(), "midwatch", args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		w.Fatalf("midwatch %q: %v\n%s", args, err, &stderr)
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), peakOf(cmd)
}

func peakOf(ended *exec.Cmd) units.Size {
	usage, _ := ended.ProcessState.SysUsage().(*syscall.Rusage)
	return units.Size(usage.Maxrss) * units.KiB
}

// daemonsCPU returns what the daemon uses during some work: itself, and with the children that it has reaped.
func daemonsCPU(w *rig.World, work func()) (own, all time.Duration) {
	w.Serve()
	stat := fmt.Sprintf("/proc/%d/stat", w.Daemon().PID)
	read := func() (own, all time.Duration) {
		data, err := os.ReadFile(stat)
		w.Must(err)
		var user, system, childUser, childSystem int64
		_, err = fmt.Sscan(strings.Join(strings.Fields(string(data))[13:17], " "), &user, &system, &childUser, &childSystem)
		w.Must(err)
		const tick = 10 * time.Millisecond
		return time.Duration(user+system) * tick, time.Duration(user+system+childUser+childSystem) * tick
	}
	ownBefore, allBefore := read()
	work()
	own, all = read()
	return own - ownBefore, all - allBefore
}

// costs is CPU time for each task, by what used it.
type costs map[string]time.Duration

// tenfold measures at a size and at ten times that, each in a world of its own. It fails if a task costs over 1.5 times as much.
func tenfold(b *testing.B, size int, measure func(w *rig.World, size int) costs) {
	b.Helper()
	for b.Loop() {
		small, large := measure(rig.WorldIn(b, b.TempDir()), size), measure(rig.WorldIn(b, b.TempDir()), 10*size)
		for what := range small {
			b.ReportMetric(small[what].Seconds()*1000, fmt.Sprintf("%s-ms/task@%d", what, size))
			b.ReportMetric(large[what].Seconds()*1000, fmt.Sprintf("%s-ms/task@%d", what, 10*size))
			ratio := large[what].Seconds() / small[what].Seconds()
			b.ReportMetric(ratio, what+"-ratio")
			if ratio > 1.5 {
				b.Errorf("%s costs %v for each of %d, and %v for each of ten times as many", what, small[what], size, large[what])
			}
		}
	}
}

func costOfGraph(w *rig.World, tasks int, after func(int) []int) costs {
	w.Env = w.Env.With("MIDWATCH_HOST_MAX_RUNS=8")
	var waiting time.Duration
	daemon, _ := daemonsCPU(w, func() { waiting, _ = cost(w, "wait", addGraph(w, tasks, after)) })
	return costs{"daemon": daemon / time.Duration(tasks), "wait": waiting / time.Duration(tasks)}
}

func BenchmarkFanIn(b *testing.B) {
	const followers = 10
	tenfold(b, 100, func(w *rig.World, width int) costs { return costOfGraph(w, width+followers, fanIn(width)) })
}

func BenchmarkChain(b *testing.B) {
	tenfold(b, 500, func(w *rig.World, length int) costs { return costOfGraph(w, length, chain) })
}

// BenchmarkRefs has half of the refs be branches, as finished tasks leave them. A first task packs them.
func BenchmarkRefs(b *testing.B) {
	const tasks = 20
	tenfold(b, 1000, func(w *rig.World, refs int) costs {
		var history strings.Builder
		for i := range refs / 2 {
			for _, ref := range []string{"refs/heads/midwatch/%d-old", "refs/midwatch/other/%d/1"} {
				fmt.Fprintf(&history, "commit "+ref+"\ncommitter u <u@e> %[1]d +0000\ndata 1\nx\nfrom main^0\n", 100_000+i)
			}
		}
		w.Write("history", history.String())
		w.Write("tasks.jsonl", strings.Repeat(`{"command": "echo $MIDWATCH_RUN > file"}`+"\n", tasks))
		w.Sh("git fast-import --quiet < ../history; midwatch run -- true; midwatch stop")
		_, running := daemonsCPU(w, func() { w.Sh("midwatch add --from ../tasks.jsonl && midwatch wait") })
		cleaning, _ := cost(w, "clean", "--dry-run")
		return costs{"run": running / tasks, "clean": cleaning / tasks}
	})
}

// storeHistory runs one task, and stores copies of its records until there are so many, spread over 29 days.
func storeHistory(w *rig.World, tasks fleet.TaskID) {
	ctx := w.Context()
	w.Sh("midwatch run --service shop --check true -- sh -c 'echo 1 > file'; midwatch stop")
	s, err := store.Open(ctx, home.Dir(w.State).Database())
	w.Must(err)
	defer s.Close()
	task, taskErr := s.Task(ctx, 1)
	run, runErr := s.Run(ctx, task.LastRun())
	events, eventsErr := s.Events().After(ctx, 1, 0, 100)
	w.Must(cmp.Or(taskErr, runErr, eventsErr))
	task.Rev, run.Rev = 0, 0 // The copies are new records.
	task.Work.Start = ""     // Nor has git anything of them, so that `clean` spends its time on the list.
	gap := 29 * 24 * time.Hour / time.Duration(tasks)
	for task.ID < tasks {
		change := fleet.Change{At: task.MovedAt}
		for len(change.Tasks) < 200 && task.ID < tasks {
			task.ID++
			run.ID.Task = task.ID
			task.MovedAt, run.StartedAt, run.EndedAt = task.MovedAt.Add(-gap), run.StartedAt.Add(-gap), run.EndedAt.Add(-gap)
			change.Tasks = append(change.Tasks, task)
			change.Runs = append(change.Runs, run)
			for _, e := range events[len(events)-2:] {
				e.Task = task.ID
				change.Events = append(change.Events, e)
			}
		}
		w.Must(s.Commit(ctx, change))
	}
}

// BenchmarkHistory fails if a command or a request takes over 200 MB, with 100,000 finished tasks.
func BenchmarkHistory(b *testing.B) {
	w := rig.WorldIn(b, b.TempDir())
	storeHistory(w, 100_000)
	measure := func(name string, peak func() units.Size) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				megabytes := float64(peak()) / 1e6
				b.ReportMetric(megabytes, "peak-MB")
				if megabytes > 200 {
					b.Errorf("it took %.0f MB", megabytes)
				}
			}
		})
	}
	for _, line := range []string{
		"status", "ls --all", "ls --all --json", "summary --since 30d", "summary --since 30d --markdown", "summary --since 30d --json",
		"events", "gate list --all", "tick", "patrol", "clean --dry-run", "clean --dry-run --json --request-id a",
	} {
		measure(line, func() units.Size {
			_, peak := cost(w, strings.Fields(line)...)
			return peak
		})
	}
	measure("ops folder", func() units.Size {
		defer func(env proc.Env) { w.Env = env }(w.Env)
		w.Env = w.Env.With("MIDWATCH_OPS_DIR=" + filepath.Join(w.Out, "ops"))
		_, peak := cost(w, "wait")
		w.Contains("the ops folder", w.Sh("ls $OUT/ops/*"), "shop")
		return peak
	})
	measure("MCP summary", func() units.Size { return peakOfTool(w, `{"name": "summary", "arguments": {"since": "30d"}}`) })
	for _, path := range []string{
		"/api/v1/summary?since=30d", "/api/v1/timeline?since=30d&limit=1000", "/api/v1/tasks?limit=1000", "/api/v1/overview", "/metrics",
	} {
		measure("GET "+strings.TrimPrefix(strings.TrimPrefix(path, "/api/v1"), "/"), func() units.Size { return peakOfRequest(w, path) })
	}
}

// converse starts a server, talks with it, ends it, and returns its peak memory.
func converse(w *rig.World, args []string, talk func(in io.Writer, out *bufio.Reader)) units.Size {
	cmd := w.Command(w.Context(), "midwatch", args...)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	w.Must(cmp.Or(inErr, outErr, cmd.Start()))
	talk(in, bufio.NewReader(out))
	w.Must(cmd.Process.Signal(syscall.SIGTERM))
	_ = cmd.Wait() // It was told to end.
	return peakOf(cmd)
}

func peakOfTool(w *rig.World, call string) units.Size {
	return converse(w, []string{"mcp"}, func(in io.Writer, out *bufio.Reader) {
		for _, request := range []string{`"initialize", "params": {"protocolVersion": "2025-06-18"}`, `"tools/call", "params": ` + call} {
			fmt.Fprintf(in, `{"jsonrpc": "2.0", "id": %d, "method": %s}`+"\n", len(request), request)
			answer, err := out.ReadString('\n')
			w.Must(err)
			rig.Equal(w, "a result", strings.Contains(answer, `"result":`) && !strings.Contains(answer, `"isError"`), true)
		}
	})
}

func peakOfRequest(w *rig.World, path string) units.Size {
	return converse(w, []string{"ui", "--json", "--listen", "0"}, func(_ io.Writer, out *bufio.Reader) {
		line, err := out.ReadString('\n')
		w.Must(err)
		response := w.Client(rig.Decode[rig.UIAddress](w, line).URL, "read").Open("GET "+path, nil)
		defer response.Body.Close()
		rig.Equal(w, "the status", response.StatusCode, http.StatusOK)
		_, err = io.Copy(io.Discard, response.Body)
		w.Must(err)
	})
}

//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/keeper"
	"github.com/midwatch/midwatch/internal/edge/step"
)

// These types mirror the documented JSON and share nothing with the code that writes it, so that
// renaming a field there fails here.
type task struct {
	ID, State, Reason, Agent, Branch, Workdir, Result, Snapshot string
	Repo                                                        string
	WorktreeKept                                                string `json:"worktree_kept"`
	Issue                                                       string
	PullRequest                                                 string `json:"pull_request"`
	PullState                                                   string `json:"pull_request_state"`
	Strikes                                                     int
	Ignored                                                     struct{ Folder string }
	Runs, Landings                                              []run
	Gates                                                       []gate
	Evidence                                                    struct {
		Commit, Reviewer string
		LandedOn         string `json:"landed_on"`
		Waived           bool
		Checks           []struct {
			Command  string
			ExitCode *int `json:"exit_code"`
		}
	}
}

type gate struct {
	ID, Kind, Question, Why, Remedy, Recommendation, Answer string
	Options, Tasks                                          []string
}

type run struct {
	ID, State, Outcome, Reason, Evidence, Host, Model string
	Resumed, Steerable                                bool
	ExitCode                                          *int     `json:"exit_code"`
	SessionID                                         string   `json:"session_id"`
	CostUSD                                           *float64 `json:"cost_usd"`
	QuietSince                                        *string  `json:"quiet_since"`
	Tokens                                            *int64
	Warnings                                          []string
}

type status struct {
	Daemon struct {
		Running, Stalled bool
		PID              int
		LastTickAt       string `json:"last_tick_at"`
	}
	Counts   map[string]int
	Accounts []struct {
		Name        string
		PausedUntil time.Time `json:"paused_until"`
		Windows     []struct {
			Name        string
			UsedPercent float64 `json:"used_percent"`
		}
	}
	Alerts []struct{ Type, Priority, Message string }
}

func (t task) outcomes() string { return outcomes(t.Runs) }

func outcomes(runs []run) string {
	var all []string
	for _, r := range runs {
		all = append(all, r.Outcome)
	}
	return strings.Join(all, " ")
}

func (w *world) show(id string) task { return decode[task](w, w.midwatch("show", id, "--json")) }
func (w *world) status() status      { return decode[status](w, w.midwatch("status", "--json")) }
func (w *world) add(args ...string) string {
	w.Helper()
	return w.midwatch(append([]string{"add"}, args...)...)
}

// run runs a task, and requires the outcomes of its runs.
func (w *world) run(outcomes string, args ...string) task {
	w.Helper()
	return w.await(w.add(args...), outcomes)
}

// await waits for a task, and requires the outcomes of its runs.
func (w *world) await(id, outcomes string) task {
	w.Helper()
	code := w.try("wait", id).code
	want := 5
	if strings.HasSuffix(outcomes, "success") {
		want = 0
	}
	t := w.show(id)
	if t.outcomes() != outcomes || code != want {
		w.Fatalf("task %s is %s (%s) after %q, and wait exited with %d; want %q and %d",
			id, t.State, t.Reason, t.outcomes(), code, outcomes, want)
	}
	return t
}

// prelude gives scripts ways to meet the test, and to speak as Claude Code does.
const prelude = `
await() { until [ -e "$OUT/$1" ]; do sleep 0.05; done; }
tell() { echo "${2:-$$}" >> "$OUT/$1"; }
first_run() { [ "$MIDWATCH_ATTEMPT" = 1 ]; }
init() { echo '{"type":"system","subtype":"init","session_id":"session-'$MIDWATCH_TASK_ID'"}'; }
block() { echo '{"type":"'$1'","message":{"content":['"$2"']}}'; }
say() { block assistant '{"type":"text","text":"'"$1"'"}'; }
call() { block assistant '{"type":"tool_use","id":"'$1'","name":"Bash","input":{"command":"'"$2"'"}}'; }
answer() { block user '{"type":"tool_result","tool_use_id":"'$1'","content":"'"$2"'"}'; }
finish() { echo '{"type":"result","subtype":"success","is_error":false,"result":"Done."}'; }
`

// script returns the arguments that add a plain shell script.
func script(body string, flags ...string) []string {
	return slices.Concat([]string{"--title", "script"}, flags, []string{"--", "sh", "-c", prelude + body})
}

// agent returns the arguments that add a task for a stand-in of Claude Code.
// The stand-in leaves its arguments and prompt in $OUT/args.N and $OUT/prompt.N.
func (w *world) agent(body string, flags ...string) []string {
	const record = `echo "$@" > "$OUT/args.$MIDWATCH_ATTEMPT"; [ -t 0 ] || cat > "$OUT/prompt.$MIDWATCH_ATTEMPT"`
	w.write("agent", "#!/bin/sh"+prelude+record+"\n"+body)
	w.env = w.env.With("MIDWATCH_AGENTS_CLAUDE_COMMAND=" + fmt.Sprintf("[%q]", filepath.Join(w.dir, "agent")))
	return append([]string{"Write the report"}, flags...)
}

// told waits for an agent's `tell name`, and returns the process that it names.
func (w *world) told(name string) proc.Identity {
	w.Helper()
	w.eventually("an agent tells "+name, func() bool { return strings.HasSuffix(w.heard(name), "\n") })
	pid, err := strconv.Atoi(strings.Fields(w.heard(name))[0])
	w.must(err)
	id, _ := proc.Identify(pid) // A process that is gone already gets an identity that is never alive.
	return id
}

func (w *world) count(name string) int { return strings.Count(w.heard(name), "\n") }

func (w *world) alive(id proc.Identity) bool {
	alive, err := id.Alive()
	w.must(err)
	return alive
}

func (w *world) kill(id proc.Identity) {
	w.Helper()
	w.must(id.Signal(syscall.SIGSTOP))
	table, err := proc.Scan()
	w.must(err)
	for _, p := range table.Descendants(id) { // A daemon is to stay dead, so its sentinel goes too.
		if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.PID)); strings.HasSuffix(string(line), "\x00sentinel\x00") {
			w.must(p.Signal(syscall.SIGKILL))
		}
	}
	w.must(id.Signal(syscall.SIGKILL))
	w.eventually("the process is dead", func() bool { return !w.alive(id) })
}

func (w *world) daemon() proc.Identity {
	w.Helper()
	id, err := proc.Identify(w.status().Daemon.PID)
	w.must(err)
	return id
}

func (w *world) stepFolder(run string) string {
	return filepath.Join(w.state, "runs", strings.Replace(run, ".", "/", 1), "agent")
}

// firstKeeper returns the keeper of the first run's agent.
func (w *world) firstKeeper() proc.Identity {
	w.Helper()
	var started step.Started
	w.eventually("the keeper has started the agent", func() bool {
		started, _ = keeper.Started(step.Folder(w.stepFolder("1.1")))
		return started.Keeper.PID != 0
	})
	return started.Keeper
}

// file returns a file's content at a ref of the repository.
func (w *world) file(ref, path string) string {
	w.Helper()
	return w.sh(fmt.Sprintf("git show '%s:%s'", ref, path))
}

func (w *world) tree(ref string) string {
	w.Helper()
	return strings.Join(strings.Fields(w.sh("git ls-tree -r --name-only "+ref)), " ")
}

//go:build linux

package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/keeper"
	"github.com/midwatch/midwatch/internal/edge/step"
)

// Task mirrors the documented JSON, as do the other types here. They share nothing with the code that
// writes it, so that renaming a field there fails here.
type Task struct {
	ID, State, Reason, Agent, Branch, Workdir, Result, Snapshot string
	Repo                                                        string
	WorktreeKept                                                string `json:"worktree_kept"`
	Issue                                                       string
	PullRequest                                                 string `json:"pull_request"`
	PullState                                                   string `json:"pull_request_state"`
	Strikes                                                     int
	Ignored                                                     struct{ Folder string }
	Runs, Landings                                              []Run
	Gates                                                       []Gate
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

// Gate is a question for a person.
type Gate struct {
	ID, Kind, Question, Why, Remedy, Recommendation, Answer string
	Options, Tasks                                          []string
}

// Run is one of a task's runs.
type Run struct {
	ID, State, Outcome, Reason, Evidence, Host, Model string
	Resumed, Steerable                                bool
	ExitCode                                          *int     `json:"exit_code"`
	SessionID                                         string   `json:"session_id"`
	CostUSD                                           *float64 `json:"cost_usd"`
	QuietSince                                        *string  `json:"quiet_since"`
	Tokens                                            *int64
	Warnings                                          []string
}

// Status is what `status --json` prints.
type Status struct {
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

// Outcomes names the outcome of each run, with spaces between.
func (t Task) Outcomes() string { return Outcomes(t.Runs) }

// Outcomes names the outcome of each run, with spaces between.
func Outcomes(runs []Run) string {
	var all []string
	for _, r := range runs {
		all = append(all, r.Outcome)
	}
	return strings.Join(all, " ")
}

// Show runs `show --json`.
func (w *World) Show(id string) Task { return Decode[Task](w, w.Midwatch("show", id, "--json")) }

// Status runs `status --json`.
func (w *World) Status() Status { return Decode[Status](w, w.Midwatch("status", "--json")) }

// Add runs `add`, and returns the ids that it prints.
func (w *World) Add(args ...string) string {
	w.Helper()
	return w.Midwatch(append([]string{"add"}, args...)...)
}

// Run runs a task, and requires the outcomes of its runs.
func (w *World) Run(outcomes string, args ...string) Task {
	w.Helper()
	return w.Await(w.Add(args...), outcomes)
}

// Await waits for a task, and requires the outcomes of its runs.
func (w *World) Await(id, outcomes string) Task {
	w.Helper()
	code := w.Try("wait", id).Code
	want := 5
	if strings.HasSuffix(outcomes, "success") {
		want = 0
	}
	t := w.Show(id)
	if t.Outcomes() != outcomes || code != want {
		w.Fatalf("task %s is %s (%s) after %q, and wait exited with %d; want %q and %d",
			id, t.State, t.Reason, t.Outcomes(), code, outcomes, want)
	}
	return t
}

// Prelude gives scripts ways to meet the test, and to speak as Claude Code does.
const Prelude = `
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

// Agent returns the arguments that add a task for a stand-in of Claude Code.
// The stand-in leaves its arguments and prompt in $OUT/args.N and $OUT/prompt.N.
func (w *World) Agent(body string, flags ...string) []string {
	const record = `echo "$@" > "$OUT/args.$MIDWATCH_ATTEMPT"; [ -t 0 ] || cat > "$OUT/prompt.$MIDWATCH_ATTEMPT"`
	w.Write("agent", "#!/bin/sh"+Prelude+record+"\n"+body)
	w.Env = w.Env.With("MIDWATCH_AGENTS_CLAUDE_COMMAND=" + fmt.Sprintf("[%q]", filepath.Join(w.Dir, "agent")))
	return append([]string{"Write the report"}, flags...)
}

// Told waits for an agent's `tell name`, and returns the process that it names.
func (w *World) Told(name string) proc.Identity {
	w.Helper()
	w.Eventually("an agent tells "+name, func() bool { return strings.HasSuffix(w.Heard(name), "\n") })
	pid, err := strconv.Atoi(strings.Fields(w.Heard(name))[0])
	w.Must(err)
	id, _ := proc.Identify(pid) // A process that is gone already gets an identity that is never alive.
	return id
}

// Count returns how many lines agents have written to $OUT/name.
func (w *World) Count(name string) int { return strings.Count(w.Heard(name), "\n") }

// Alive reports whether a process lives.
func (w *World) Alive(id proc.Identity) bool {
	alive, err := id.Alive()
	w.Must(err)
	return alive
}

// Kill sends SIGKILL to a process, and to its sentinel if it has one.
func (w *World) Kill(id proc.Identity) {
	w.Helper()
	w.Must(id.Signal(syscall.SIGSTOP))
	table, err := proc.Scan()
	w.Must(err)
	for _, p := range table.Descendants(id) { // A daemon is to stay dead, so its sentinel goes too.
		if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.PID)); strings.HasSuffix(string(line), "\x00sentinel\x00") {
			w.Must(p.Signal(syscall.SIGKILL))
		}
	}
	w.Must(id.Signal(syscall.SIGKILL))
	w.Eventually("the process is dead", func() bool { return !w.Alive(id) })
}

// Daemon returns the daemon's process.
func (w *World) Daemon() proc.Identity {
	w.Helper()
	id, err := proc.Identify(w.Status().Daemon.PID)
	w.Must(err)
	return id
}

// StepFolder returns the folder of the agent's step in a run such as "1.2".
func (w *World) StepFolder(run string) string {
	return filepath.Join(w.State, "runs", strings.Replace(run, ".", "/", 1), "agent")
}

// FirstKeeper returns the keeper of the first run's agent.
func (w *World) FirstKeeper() proc.Identity {
	w.Helper()
	var started step.Started
	w.Eventually("the keeper has started the agent", func() bool {
		started, _ = keeper.Started(step.Folder(w.StepFolder("1.1")))
		return started.Keeper.PID != 0
	})
	return started.Keeper
}

// File returns a file's content at a ref of the repository.
func (w *World) File(ref, path string) string {
	w.Helper()
	return w.Sh(fmt.Sprintf("git show '%s:%s'", ref, path))
}

// Tree names the files of a commit, with spaces between.
func (w *World) Tree(ref string) string {
	w.Helper()
	return strings.Join(strings.Fields(w.Sh("git ls-tree -r --name-only "+ref)), " ")
}

// Tasks runs `ls --all --json`.
func (w *World) Tasks() []Task { return Decode[[]Task](w, w.Midwatch("ls", "--all", "--json")) }

// UntilEvent waits until `events` prints some words.
func (w *World) UntilEvent(words string) {
	w.Helper()
	w.Eventually("an event says "+words, func() bool { return strings.Contains(w.Midwatch("events"), words) })
}

// Edit is a script that changes a file differently in each run.
const Edit = `echo "$MIDWATCH_RUN_ID" >> work`

// Reports returns the gist of each of a task's reports, a line each.
func (w *World) Reports(id string) string {
	var gists []string
	for _, r := range Decode[struct{ Reports []struct{ Run, Gist string } }](w, w.Midwatch("show", id, "--json")).Reports {
		gists = append(gists, r.Run+" "+r.Gist)
	}
	return strings.Join(gists, "\n")
}

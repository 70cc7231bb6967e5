package atelier

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const victimArg = "victim"

// victim is the test binary as a process that is killed at a step of a commit, or of a tick.
func victim(root, operation, step string) {
	left, _ := strconv.Atoi(step)
	repo := Repo{Root: root, Now: func() time.Time { return noon }, stepped: func() {
		left--
		if left == 0 {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
	}}
	var err error
	if operation == "tick" {
		_, err = repo.Tick(context.Background(), "")
	} else {
		_, err = repo.Commit(context.Background(), strings.NewReader(operation), "")
	}
	if err != nil {
		panic(err)
	}
}

// killedAt runs an operation in a process that is killed at a step. It reports whether the operation had that many steps.
func (w *world) killedAt(step int, operation string) bool {
	w.t.Helper()
	self, err := os.Executable()
	w.check(err)
	out, err := exec.CommandContext(w.t.Context(), self, victimArg, w.Root, dated(operation), strconv.Itoa(step)).CombinedOutput()
	if err != nil && err.Error() != "signal: killed" {
		w.t.Fatalf("%v\n%s", err, out)
	}
	return err != nil
}

func TestAKillAtEachStepOfACommit(t *testing.T) {
	t.Parallel()
	given := tree{itemsFile: itemsOf(blockedA), gate1: `{"created_at":@-1h}`, "human-gates/_index.md": "# Open"}
	resolve := `{"request_id":"REQ-1","deletes":[".agent-atelier/human-gates/open/HDR-1.json"],"writes":[` +
		writeOf(itemsFile, "1", `{"revision":2,"items":[{"id":"A","status":"ready"}]}`) + "," +
		writeOf(loopFile, "1", `{"revision":2}`) + "," +
		writeOf(resolvedDir+"/HDR-1.json", "null", `{"state":"resolved"}`) + "," +
		writeOf("human-gates/_index.md", "null", `"# Resolved"`) + `]}`
	given[jobsFile] = `{"revision":1,"open_alerts":[],"last_tick_at":@+0s}` // So a tick with no news writes nothing.
	whole := newWorld(t, given)
	before := whole.files()
	whole.commit(resolve)

	step := 1
	for ; ; step++ {
		w := newWorld(t, given)
		if !w.killedAt(step, resolve) {
			break
		}
		want := whole.files()
		if step == 1 { // The write-ahead file was not yet in place.
			want = before
		}
		w.killedAt(2, "tick") // The repair is cut short too.
		w.tick()
		equal(t, fmt.Sprint("the state after a kill at step ", step), w.files(), want)
		equal(t, "whether the caller's retry is known", w.commit(resolve).Replayed, step > 1)
		equal(t, "the state after that", w.files(), whole.files())
	}
	// Before and after the renames of the log, four files and the receipt; and after two deletes and the event.
	equal(t, "steps", step-1, 2*6+3)
}

func TestAKillAtEachStepOfATick(t *testing.T) {
	t.Parallel()
	given := tree{itemsFile: itemsOf(validatingA, queuedB), loopFile: loopOf(setOf("CS-1", `"A"`, "@-1h"), setOf("CS-2", `"B"`, "null"))}
	whole := newWorld(t, given)
	whole.tick()
	step := 1
	for ; ; step++ {
		w := newWorld(t, given)
		if !w.killedAt(step, "tick") {
			break
		}
		w.tick()
		equal(t, fmt.Sprint("the state after a kill at step ", step), w.files(), whole.files())
	}
	equal(t, "steps", step-1, 2*4+2)
}

// Each operation opens the lock's file anew, so goroutines exclude each other as processes do.
func TestCommitsAndTicksAtOnceLoseNothing(t *testing.T) {
	t.Parallel()
	const workers, rounds = 6, 5
	w := newWorld(t, tree{
		itemsFile:    itemsOf(heldA, `{"id":"B","status":"implementing","lease_expires_at":@-1m}`),
		"count.json": `{"revision":0}`,
	})
	count := func() error {
		for {
			data, err := os.ReadFile(w.path("count.json"))
			if err != nil {
				return err
			}
			n, _ := strconv.Atoi(dig(data, "revision"))
			_, err = w.try(txOf(writeOf("count.json", strconv.Itoa(n), fmt.Sprintf(`{"revision":%d}`, n+1))))
			if err == nil || Explain(err).Reason != StaleRevision {
				return err
			}
		}
	}
	var all sync.WaitGroup
	for range workers {
		all.Go(func() {
			for range rounds {
				_, beatErr := w.try(heartbeatOf(`"owner_session_id":"exec-A-01",`))
				_, tickErr := w.Tick(context.Background(), "")
				if err := errors.Join(beatErr, tickErr, count()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	w.has("count.json", "revision", strconv.Itoa(workers*rounds))
	w.has(itemsFile, "items.0.revision", strconv.Itoa(workers*rounds))
	w.has(itemsFile, "items.1.stale_requeue_count", "1")
	equal(t, "events", strings.Count(w.files()[eventsFile], "\n"), 2*workers*rounds+1)
}

//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

// enterLedger makes an agent record itself in its task's ledger, and tell if a process of an earlier run still lives.
const enterLedger = `
enter() { tell "ledger.$MIDWATCH_TASK_ID" "$1 $(cut -d ' ' -f 22 "/proc/$1/stat")"; }
[ ! -e "$OUT/ledger.$MIDWATCH_TASK_ID" ] || while read -r pid born; do
	case $(cut -d ' ' -f 3,22 "/proc/$pid/stat" 2> /dev/null) in [!ZX]" $born") tell twice "$MIDWATCH_RUN_ID";; esac
done < "$OUT/ledger.$MIDWATCH_TASK_ID"
enter $$
`

// recordedEdit makes an edit that is the run's own, and then adds the edit to the ledger.
const recordedEdit = `echo work > "edit.$MIDWATCH_RUN_ID"; tell "edits.$MIDWATCH_TASK_ID" "edit.$MIDWATCH_RUN_ID"; `

// workload is a mix of tasks, with all that the user has asked for and midwatch has accepted.
type workload struct {
	*rig.World
	random *rand.Rand
	// deck has the kinds of task that are yet to be dealt, so that even a short sweep has each.
	deck     []func()
	requests int

	accepted []string
	// targets has the branch that a task was asked to land on, and unlanded the tasks that are to form the next batch.
	targets  map[string]string
	unlanded []string
	// replies has what each listener's task was told, and unanswered the listeners that have been told nothing yet.
	replies    map[string][]string
	unanswered []string
}

func newWorkload(w *rig.World, random *rand.Rand) *workload {
	rig.InstallACPAgent(w, listener())
	w.Env = w.Env.With("MIDWATCH_HOST_WORKSPACES=" + w.Dir + "/home/midwatch") // They are in the home folder by default.
	return &workload{World: w, random: random, targets: map[string]string{}, replies: map[string][]string{}}
}

// kinds returns the ways to add a task.
func (w *workload) kinds() []func() {
	const edit, pause = enterLedger + recordedEdit, `sleep 0.3; `
	plain := func(body string, flags ...string) func() { return func() { w.accept(rig.Script(body, flags...)) } }
	forBatch := func() { w.unlanded = append(w.unlanded, w.accept(rig.Script(edit, "--check", "sleep 0.1"))) }
	kinds := []func(){
		plain(edit + pause),
		plain(edit+`git add . && git commit -qm own; `+pause, "--check", "sleep 0.2", "--setup", "sleep 0.1"),
		plain(edit + `setsid sh -c "trap '' TERM; exec sleep 600" & enter $!; ` + pause),
		plain(edit + pause + `! first_run`),
		plain(edit+`! first_run || exec sleep 600`, "--idle", "1s"),
		plain(enterLedger+pause, "--in-place"),
		func() { w.targets[w.accept(rig.Script(edit, "--into", "target"))] = "target" },
		func() { w.accept(rig.Script(edit, "--after", w.accepted[len(w.accepted)-1])) },
		forBatch, forBatch, forBatch,
		w.addListener, w.addListener,
	}
	if rig.HasSandbox() {
		kinds = append(kinds, plain(edit+strayWrites+pause, "--sandbox=true"))
	}
	return kinds
}

// feed keeps a few tasks going, replies to those that wait for it, and lands a batch once there is one.
func (w *workload) feed() {
	counts := w.Status().Counts
	if counts["blocked"] > 0 {
		w.unblock()
	}
	w.answerListeners()
	if len(w.unlanded) >= 3 && areDone(w.World, w.unlanded) {
		w.landBatch()
	}
	if len(w.accepted)-counts["done"] >= 5 {
		return
	}
	if len(w.deck) == 0 {
		w.deck = w.kinds()
		w.random.Shuffle(len(w.deck), func(i, j int) { w.deck[i], w.deck[j] = w.deck[j], w.deck[i] })
	}
	w.deck[0]()
	w.deck = w.deck[1:]
}

// drain sees all the work to its end, with no more kills.
func (w *workload) drain() {
	settle := func() {
		for w.Try("wait").Code != 0 {
			w.unblock()
		}
	}
	for _, id := range w.unanswered {
		w.reply(id)
	}
	w.accept(rig.Script(enterLedger + recordedEdit))
	settle()
	if len(w.unlanded) > 0 {
		w.landBatch()
		settle()
	}
}

// request runs a command until it succeeds. Like a careful user, it repeats the command under one request id.
func (w *workload) request(command string, args ...string) string {
	w.requests++
	args = slices.Concat([]string{command, "--request-id", fmt.Sprint(w.requests)}, args)
	var r rig.Result
	w.Eventually("`"+command+"` is accepted", func() bool {
		r = w.Try(args...)
		if r.Code != 0 {
			w.Logf("%s is repeated, after: %s", command, r.Stderr)
		}
		return r.Code == 0
	})
	return strings.TrimSpace(r.Stdout)
}

func (w *workload) accept(args []string) (id string) {
	id = w.request("add", append([]string{"--attempts", "100"}, args...)...)
	w.accepted = append(w.accepted, id)
	return id
}

func areDone(w *rig.World, ids []string) bool {
	return w.Try(append([]string{"wait", "--timeout", "1ms"}, ids...)...).Code == 0
}

// landBatch lands on the branch that the user has checked out.
func (w *workload) landBatch() {
	w.request("land", w.unlanded...)
	for _, id := range w.unlanded {
		w.targets[id] = "main"
	}
	w.unlanded = nil
}

// unblock retries what three losses in a row have blocked. Nothing else may block.
func (w *workload) unblock() {
	for _, t := range rig.Decode[[]rig.Task](w.World, w.Midwatch("ls", "--state", "blocked", "--json")) {
		if !strings.Contains(t.Reason, "in a row were lost") {
			w.Fatalf("task %s is blocked: %s", t.ID, t.Reason)
		}
		w.Try("retry", t.ID)
	}
}

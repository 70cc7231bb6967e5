package rules

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// TestMain fixes the seed, so that a failure repeats. -rapid.seed=0 explores.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// auditMoves checks that a change's events tell a legal path, with reasons,
// from each record's old state to its new one.
func (w *world) auditMoves(c fleet.Change) {
	w.t.Helper()
	for _, t := range c.Tasks {
		replay(w.t, c, fleet.EventTask, fleet.RunID{Task: t.ID}, w.tasks[t.ID].State, t.State)
	}
	for _, r := range c.Runs {
		replay(w.t, c, fleet.EventRun, r.ID, w.runs[r.ID].State, r.State)
	}
	if i := slices.IndexFunc(c.Events, func(e fleet.Event) bool { return e.Reason == "" }); i >= 0 {
		w.t.Fatalf("no reason for %+v", c.Events[i])
	}
}

func replay[S interface {
	~string
	CanMove(S) bool
}](t expect.Tester, c fleet.Change, kind fleet.EventKind, id fleet.RunID, state, final S) {
	t.Helper()
	for _, e := range c.Events {
		if e.Kind != kind || e.Task != id.Task || e.Run != id.Number || e.To == "" {
			continue
		}
		if S(e.From) != state || !state.CanMove(S(e.To)) {
			t.Fatalf("%+v is no legal move from %q", e, state)
		}
		state = S(e.To)
	}
	expect.Equal(t, fmt.Sprintf("where the events leave %s %s", kind, id), state, final)
}

func (w *world) auditState() {
	w.t.Helper()
	live := map[fleet.TaskID]int{}
	for id, r := range w.runs {
		live[id.Task] += count(!r.State.Ended())
	}
	for id, t := range w.tasks {
		awaited := func(is func(fleet.TaskState) bool) ids {
			return slices.DeleteFunc(slices.Sorted(slices.Values(t.Awaits)), func(p fleet.TaskID) bool { return !is(w.tasks[p].State) })
		}
		underWay := awaited(func(s fleet.TaskState) bool { return !s.Finished() })
		cancelled := awaited(func(s fleet.TaskState) bool { return s == fleet.TaskCancelled })
		asking := t.State == fleet.TaskRunning && t.Live && w.runs[t.LastRun()].Asked != ""
		idle := t.State == fleet.TaskPending || t.State == fleet.TaskBlocked || t.State == fleet.TaskCancelled
		landing := slices.Contains(fleet.LandingStates(), t.State)
		hasTurn := t.State == fleet.TaskValidating || t.State == fleet.TaskReviewing
		queued := t.State == fleet.TaskReady || t.State == fleet.TaskCandidate
		inOtherSet := func(member fleet.TaskID) bool { return !slices.Equal(w.tasks[member].Candidate.Set, t.Candidate.Set) }
		reason, _ := Queue{Capacity: Capacity{Now: w.moment.Now}}.Reason(t)
		for claim, holds := range map[string]bool{
			"has one live run if live, or else none":  live[id] == count(t.Live),
			"has a run or a lease if running":         t.Live != t.Lease.Held() || t.State != fleet.TaskRunning,
			"has a lease only if running":             !t.Lease.Held() || t.State == fleet.TaskRunning,
			"has a gate just if blocked, or asking":   len(w.openGates(id)) > 0 == (t.State == fleet.TaskBlocked) || asking,
			"is offered if it is landing":             (t.Offered() != t.PullDue()) == landing || t.State == fleet.TaskBlocked,
			"is approved before it queues":            !t.NeedsApproval() || t.State == fleet.TaskBlocked,
			"has passed only while it has its turn":   !t.Candidate.Passed.Exists() || hasTurn,
			"is in a set only with all the rest":      !slices.ContainsFunc(t.Candidate.Set, inOtherSet),
			"is led only while no gate holds it":      !t.InSetOfAnother() || t.State == fleet.TaskCandidate,
			"has evidence if done":                    t.Proof.Exists() || t.State != fleet.TaskDone,
			"if pending, awaits only tasks under way": t.State != fleet.TaskPending || len(underWay) > 0 && len(cancelled) == 0,
			"awaits nothing that is done":             len(underWay)+len(cancelled) == len(t.Awaits),
			"is stranded by just the cancelled tasks": slices.Equal(cancelled, slices.Sorted(slices.Values(t.Stranded))),
			"goes nowhere while it awaits anything":   idle || len(t.Awaits) == 0,
			"has a delay only if queued":              queued || t.Wait == fleet.Wait{} || t.PullDue(),
			"can say why it is where it is":           reason != "",
		} {
			if !holds {
				w.t.Fatalf("not true of task %d: it %s\n%+v", id, claim, t)
			}
		}
	}
	for _, b := range w.breakers {
		_, alerted := w.alerts[breakerAlertKey(b)]
		if alerted != b.Open() {
			w.t.Fatalf("breaker %s: open is %t, and alerted is %t", b.BreakerKey, b.Open(), alerted)
		}
	}
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// walk makes random moves in a small fleet. It keeps its own account of what
// each task must follow, so as not to take the rules' word for it.
type walk struct {
	*world
	owed map[fleet.TaskID]ids
}

func (w walk) pick(t *rapid.T, fits func(fleet.Task) bool) fleet.TaskID {
	all := slices.DeleteFunc(w.ids(), func(id fleet.TaskID) bool { return !fits(w.tasks[id]) })
	if len(all) == 0 {
		t.Skip("no task fits")
	}
	return rapid.SampledFrom(all).Draw(t, "task")
}

func (w walk) addAny(t *rapid.T) {
	if len(w.tasks) == 6 {
		t.Skip("the fleet is full")
	}
	s := spec()
	s.Service = rapid.SampledFrom([]string{"", "api"}).Draw(t, "service")
	s.Limits.Attempts = rapid.IntRange(0, 2).Draw(t, "attempts")
	var owed ids
	for _, id := range w.ids() {
		if state := w.tasks[id].State; state != fleet.TaskCancelled && rapid.Bool().Draw(t, "after "+id.String()) {
			s.After = append(s.After, id)
			if state != fleet.TaskDone {
				owed = append(owed, id)
			}
		}
	}
	w.add(s)
	w.owed[fleet.TaskID(len(w.tasks))] = owed
}

func (w walk) startAny(t *rapid.T) {
	id := w.pick(t, func(fleet.Task) bool { return true })
	if task := w.tasks[id]; task.State != fleet.TaskReady || task.Live {
		w.refuses(w.tryStart(id))
		return
	}
	expect.Equal(t, "predecessors neither done nor dropped", w.owed[id], nil)
	w.start(id)
}

func (w walk) finishAny(t *rapid.T) {
	id := w.pick(t, func(t fleet.Task) bool { return t.Live })
	outcomes := []fleet.Outcome{fleet.Success, fleet.Failed, fleet.Lost, fleet.RateLimited, fleet.Blocked}
	w.finish(id, verdict(rapid.SampledFrom(outcomes).Draw(t, "outcome")))
	if w.tasks[id].State == fleet.TaskDone {
		for follower, owed := range w.owed {
			w.owed[follower] = without(owed, id)
		}
	}
}

func (w walk) cancelAny(t *rapid.T) {
	w.cancel(w.pick(t, func(t fleet.Task) bool { return t.State != fleet.TaskDone }))
}

func (w walk) retryAny(t *rapid.T) {
	id := w.pick(t, func(t fleet.Task) bool {
		return t.State == fleet.TaskBlocked || t.State.Finished() || t.Wait.Left(w.moment.Now) > 0
	})
	w.retry(id)
	w.owed[id] = slices.DeleteFunc(w.owed[id], func(p fleet.TaskID) bool { return w.tasks[p].State == fleet.TaskCancelled })
}

func TestInvariantsHoldInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := walk{newWorld(t), map[fleet.TaskID]ids{}}
		t.Repeat(map[string]func(*rapid.T){
			"add": w.addAny, "start": w.startAny, "finish": w.finishAny, "cancel": w.cancelAny, "retry": w.retryAny,
		})
	})
}

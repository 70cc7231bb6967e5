package rules

import (
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// stall ends a task's run as hung while it waited for its model, and returns the outcome that it is given.
func (w *world) stall(id fleet.TaskID, answered bool) fleet.Outcome {
	w.t.Helper()
	v := fleet.Verdict{Outcome: fleet.Hung, Cause: fleet.Stalled, Reason: "hung"}
	if !answered {
		v.Detail = atStart
	}
	w.moment.Now = w.moment.Now.Add(time.Minute)
	w.finish(id, v)
	w.moment.Now = w.moment.Now.Add(time.Hour)
	return w.runs[w.tasks[id].LastRun()].Verdict.Outcome
}

func TestATaskOutlastsASilentRefusal(t *testing.T) {
	w := newWorld(t).add(spec())
	w.start(1)
	expect.Equal(t, "the first", w.stall(1, true), fleet.Hung)
	for range 5 {
		w.start(1)
		expect.Equal(t, "a later one", w.stall(1, false), fleet.Unavailable)
	}
	expect.Equal(t, "the account is paused", w.accounts["claude"].Pause != nil, true)
	expect.Equal(t, "strikes", w.tasks[1].Strikes, 0)
	expect.Equal(t, "its conversation", w.tasks[1].Conversation.ID, "chat")
	w.run(1, fleet.Success)
	w.expect("done")
}

func TestRunsThatStallTogetherAreAnOutage(t *testing.T) {
	w := newWorld(t).add(spec(), spec())
	w.start(1)
	w.start(2)
	expect.Equal(t, "outcomes", [2]fleet.Outcome{w.stall(1, true), w.stall(2, true)}, [2]fleet.Outcome{fleet.Hung, fleet.Unavailable})
	expect.Equal(t, "the first's strikes, as both may only hang halfway", w.tasks[1].Strikes, 1)
}

func TestAnOutageFreesTheTaskThatItsFirstStallBlocked(t *testing.T) {
	once := spec()
	once.Limits.Attempts = 1
	w := newWorld(t).add(once, once)
	w.start(1)
	w.stall(1, true)
	w.expect("blocked ready")
	w.start(2)
	w.stall(2, false)
	w.expect("ready ready")
	expect.Equal(t, "its strikes", w.tasks[1].Strikes, 0)
}

func TestAnAgentThatAlwaysHangsHalfwayIsNoOutage(t *testing.T) {
	w := newWorld(t).add(spec())
	for w.tasks[1].State == fleet.TaskReady {
		w.start(1)
		expect.Equal(t, "the outcome", w.stall(1, true), fleet.Hung)
	}
	w.expect("blocked")
}

func TestASuccessBetweenTwoStallsMakesThemHangs(t *testing.T) {
	w := newWorld(t).add(spec(), spec())
	w.start(1)
	w.stall(1, false)
	w.run(2, fleet.Success)
	w.start(1)
	expect.Equal(t, "the second", w.stall(1, false), fleet.Hung)
}

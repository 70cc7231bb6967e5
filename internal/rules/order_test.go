package rules

import (
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// In a diamond 2 and 3 follow 1, and 4 follows both.
func diamond(t *testing.T) *world { return newWorld(t).add(spec(), spec(1), spec(1), spec(2, 3)) }

func TestFollowersWaitForAllTheirPredecessors(t *testing.T) {
	w := diamond(t)
	w.run(1, fleet.Blocked)
	w.expect("blocked pending pending pending")
	w.retry(1)
	w.run(1, fleet.Success)
	w.expect("done ready ready pending")
	w.run(3, fleet.Success)
	w.expect("done ready done pending")
	w.run(2, fleet.Success)
	w.expect("done done done ready")
}

func TestAddingAfterAFinishedTask(t *testing.T) {
	w := newWorld(t).add(spec(), spec())
	w.run(1, fleet.Success)
	w.cancel(2)
	w.add(spec(1)).expect("done cancelled ready")
	w.refuses(w.tryAdd(spec(1, 2)))
}

// Otherwise a predecessor that finished at that moment would never release the new task.
func TestAddingMakesDecisionsAboutPredecessorsStale(t *testing.T) {
	w := newWorld(t).add(spec())
	before := w.tasks[1].Rev
	expect.Equal(t, "revision", w.add(spec(1)).tasks[1].Rev, before+1)
}

func TestCancelBlocksFollowersAndRetryBringsThemBack(t *testing.T) {
	w := diamond(t)
	w.cancel(1)
	w.expect("cancelled blocked blocked pending")
	expect.Mentions(t, "remedy", w.openGates(2)[0].Remedy, "`midwatch retry 1`")
	w.retry(1)
	w.expect("ready pending pending pending")
}

func TestAFollowerStrandedTwiceNeedsBothBack(t *testing.T) {
	w := diamond(t)
	w.cancel(2)
	w.cancel(3)
	w.retry(2)
	w.expect("ready pending cancelled blocked")
	w.retry(3)
	w.expect("ready pending pending pending")
}

func TestAStrandedTaskNamesWhatIsCancelledNow(t *testing.T) {
	w := diamond(t)
	blames := func(cancelled, first string) {
		t.Helper()
		expect.Mentions(t, "reason", w.tasks[4].Reason, "follows task "+cancelled+", which")
		expect.Mentions(t, "question", w.openGates(4)[0].Question, w.tasks[4].Reason)
		expect.Mentions(t, "remedy", w.openGates(4)[0].Remedy, "`midwatch retry "+first+"`")
	}
	w.cancel(2)
	blames("2", "2")
	w.cancel(3)
	blames("2, 3", "2")
	w.retry(2)
	blames("3", "3")
}

func TestARetriedFollowerGoesOnWithoutTheCancelled(t *testing.T) {
	w := diamond(t)
	w.run(1, fleet.Success)
	w.cancel(2)
	w.retry(4)
	expect.Equal(t, "predecessors", w.tasks[4].Spec.After, ids{3})
	w.retry(2)
	w.run(3, fleet.Success)
	w.expect("done ready done ready")
}

func TestRedoingATaskHoldsOnlyFollowersThatStillWait(t *testing.T) {
	w := diamond(t)
	w.run(1, fleet.Success)
	w.run(2, fleet.Success)
	w.retry(1)
	w.retry(2)
	w.expect("ready ready ready pending")
	w.run(3, fleet.Success)
	expect.Equal(t, "awaited", w.tasks[4].Awaits, ids{2})
}

func TestACancelledFollowerStaysCancelled(t *testing.T) {
	w := diamond(t)
	w.cancel(2)
	w.cancel(1)
	w.retry(1)
	w.run(1, fleet.Success)
	w.expect("done cancelled ready blocked")
}

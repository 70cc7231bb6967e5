package rules

import (
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Each function here clears a group of a task's fields that belong together. A rule that moves a
// task on picks the groups that no longer apply, so a new field needs a place in just one group.

// resetStrikes gives a task all its attempts again.
func resetStrikes(t *fleet.Task) {
	t.Strikes = 0
	t.Losses = 0
	t.Race.Lost = 0
	t.RepeatKey = ""
}

// resetRefusals ends a task's streak of runs that the provider refused.
func resetRefusals(t *fleet.Task) {
	t.Outages = 0
	t.SingledOut = 0
}

// resetFailures clears every count of failures, and the delay that the last failure has caused.
func resetFailures(t *fleet.Task) {
	resetStrikes(t)
	resetRefusals(t)
	t.Rejections = 0
	t.Candidate.ReviewErrors = 0
	t.Wait = fleet.Wait{}
}

// unpause ends a person's pause of a task.
func unpause(t *fleet.Task) {
	t.Paused = false
	t.PausedUntil = time.Time{}
}

// dropOrders forgets what people have ordered for a task that is about to finish: a pause, an
// approval and a landing. A task that is revived starts without them.
func dropOrders(t *fleet.Task) {
	unpause(t)
	t.Approved = false
	t.Cleared = nil
	t.Asked = fleet.Landing{}
	t.Race = fleet.Race{}
}

// dropCandidate takes a task's work off its way to a target or a pull request.
func dropCandidate(t *fleet.Task) {
	t.Candidate = fleet.Candidate{}
	t.Pull.Due = ""
}

// returnToAgent makes the task's own agent the next to work on it, rather than a pipeline's fix or
// the checks of a person's work.
func returnToAgent(t *fleet.Task) {
	t.ByHand = ""
	t.AwaitsFix = false
}

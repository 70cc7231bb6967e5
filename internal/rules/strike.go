package rules

import (
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

const (
	maxBackoff = 5 * time.Minute
	// A task whose runs keep vanishing may be what kills the host.
	maxLosses = 3
	// An agent that ends this many runs in a row with the same files and the
	// same failing check will not find its way, however many attempts are left.
	maxRepeats = 5
	// Nor will an agent whose work this many reviews in a row have rejected.
	maxRejections = 3
)

// handleLoss runs a task again whose run was lost, unless too many were lost in a row.
func (d *draft) handleLoss(t *fleet.Task, v fleet.Verdict) {
	t.Losses++
	t.Interventions++
	if t.Losses < maxLosses {
		d.queueAgain(t, fleet.ReasonAbout("its run was lost, which is no strike", v.Reason))
		return
	}
	v.Reason = fmt.Sprintf("%d runs in a row were lost; the last: %s", t.Losses, v.Reason)
	if t.Offered() {
		d.block(t, fleet.GateLanding, v)
	} else {
		d.block(t, fleet.GateFailure, v)
	}
}

// countRepeat counts a failed run, and reports whether too many in a row have failed alike on the same files.
func countRepeat(t *fleet.Task, v fleet.Verdict) bool {
	var key string
	if (v.Outcome == fleet.CheckFailed || v.Outcome == fleet.Conflicted) && t.Work.Files != "" {
		key = t.Work.Files + " " + v.Reason
	}
	if key == "" || key != t.RepeatKey {
		t.RepeatKey = key
		t.RepeatCount = 0
	}
	t.RepeatCount++
	return t.RepeatCount >= maxRepeats
}

// strike counts a failure against a task. The task runs again, or is blocked if this strike was its last.
func (d *draft) strike(b fleet.Breaker, t *fleet.Task, v fleet.Verdict, fingerprint string) {
	t.Strikes++
	t.ByHand = ""
	if v.Outcome == fleet.Rejected {
		t.Rejections++
	}
	countAttempt(t, fingerprint)
	attempts := t.Spec.Limits.Attempts
	stuck := countRepeat(t, v)
	faulted := t.Findings != "" && t.Spec.Part.OnFailure == fleet.Block
	last := stuck || faulted || t.Rejections >= maxRejections || attempts > 0 && t.Strikes >= attempts
	if last {
		final := v
		final.Reason = fmt.Sprintf("%s failed; the last: %s", text.Count(t.Strikes, "attempt"), v.Reason)
		if stuck {
			final.Reason = fmt.Sprintf("%d runs in a row changed nothing; the last: %s", t.RepeatCount, v.Reason)
		} else if t.Strikes == 1 {
			final.Reason = "its only attempt failed: " + v.Reason
		}
		var more []string
		if t.Lands { // The task's branch has passed, and only its landing has not.
			more = []string{fleet.OptionKeep}
		} else if t.Findings != "" { // A person may overrule the findings.
			more = []string{fleet.OptionAccept}
		}
		d.block(t, fleet.GateFailure, final, more...)
	} else {
		count := fmt.Sprintf("strike %d", t.Strikes)
		if attempts > 0 {
			count += fmt.Sprintf(" of %d", attempts)
		}
		switch {
		case t.AwaitsFix:
			d.moveTask(t, fleet.TaskPending, fleet.ReasonAbout(count, v.Reason))
		case t.StartedByOthers(): // Outside workers set their own pace.
			d.queueAgain(t, fleet.ReasonAbout(count, v.Reason))
		default:
			d.queueAfter(t, backoff(t.Spec.Limits.Backoff, t.Strikes, d.Jitter), fleet.ReasonAbout(count, v.Reason))
		}
	}
	strikeBreaker(d, b, *t, v.Reason, last)
}

// queueAgain queues a task for another run of the kind that it has just had.
func (d *draft) queueAgain(t *fleet.Task, reason string) {
	if t.Offered() {
		d.moveTask(t, fleet.TaskCandidate, reason)
	} else {
		d.moveTask(t, fleet.TaskReady, reason)
	}
}

// queueAfter is queueAgain with a delay before the run.
func (d *draft) queueAfter(t *fleet.Task, delay time.Duration, reason string) {
	d.queueAgain(t, reason)
	t.Wait = fleet.Wait{Since: d.Now, Until: d.Now.Add(delay)}
}

// backoff is the delay after the nth failure: first, doubled each time up to
// maxBackoff, and shortened by up to a quarter.
func backoff(first time.Duration, n int, jitter float64) time.Duration {
	delay := first
	for ; n > 1 && delay > 0 && delay < maxBackoff; n-- {
		delay = min(2*delay, maxBackoff)
	}
	return delay - time.Duration(float64(delay)*jitter/4)
}

package rules

import (
	"fmt"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

const (
	maxBackoff = 5 * time.Minute
	// A task whose runs keep vanishing may be what kills the host.
	maxLosses = 3
	// A provider that refuses is left alone at least this long.
	outageBackoff = 30 * time.Second
	// No usage limit lasts longer than a month; a later reset is a misreading.
	longestLimit = 32 * 24 * time.Hour
)

// Finish ends a run whose processes are gone, and decides what becomes of its
// task. A run that was evicted ends without moving the task.
func Finish(m Moment, c fleet.Dossier, id fleet.RunID, v fleet.Verdict) (fleet.Change, error) {
	if c.Run == nil || c.Run.ID != id {
		return fleet.Change{}, fleet.Conflict.Errorf("run %s has already ended", id)
	}
	d, t, run := m.draft(), c.Task, *c.Run
	if run.Stop != nil {
		v = fleet.Verdict{Outcome: run.Stop.Outcome, Reason: run.Stop.Reason, Result: v.Result}
	}
	run.Verdict, run.EndedAt, run.Pulse = v, m.Now, fleet.Pulse{}
	if v.Outcome == fleet.Success {
		d.moveRun(&run, fleet.RunDone, v.Reason)
	} else {
		d.moveRun(&run, fleet.RunFailed, fmt.Sprintf("%s: %s", v.Outcome, strings.TrimPrefix(v.Reason, string(v.Outcome)+": ")))
	}
	d.putRun(run)

	t.Live = false
	remember(&t, run)
	if run.Epoch == t.Epoch {
		d.follow(c, &t, v)
	}
	d.putTask(t)
	return d.done()
}

// remember keeps what the task's next run must know of this one.
func remember(t *fleet.Task, run fleet.Run) {
	v := run.Verdict
	switch {
	case v.Flaw != "":
		t.Conversation = fleet.Conversation{}
	case run.Session == t.Conversation.ID:
		t.Conversation.Usage = t.Conversation.Usage.Plus(run.Usage)
	case run.Session != "":
		t.Conversation = fleet.Conversation{ID: run.Session, Usage: run.Usage}
	}
	if v.Result != "" {
		t.Result = v.Result
	}
	switch {
	case v.Outcome == fleet.Success:
		t.Setback, t.Advice = "", ""
	case run.Step(string(fleet.StepAgent)) == nil || v.Flaw == fleet.Forgotten:
		// No agent has heard the earlier setback yet.
	default:
		t.Setback = setback(v)
	}
}

func (d *draft) follow(c fleet.Dossier, t *fleet.Task, v fleet.Verdict) {
	losses, outages := t.Losses, t.Outages
	t.Losses, t.Outages = 0, 0
	switch v.Outcome {
	case fleet.Success:
		d.moveTask(t, fleet.TaskDone, doneReason(*t))
		d.resetBreaker(c.Breaker, fmt.Sprintf("task %d succeeded", t.ID))
		d.releaseFollowers(c)

	case fleet.Lost:
		t.Losses = losses + 1
		t.Interventions++
		if t.Losses >= maxLosses {
			v.Reason = fmt.Sprintf("%d runs in a row were lost; the last: %s", t.Losses, v.Reason)
			d.block(t, v)
			return
		}
		d.moveTask(t, fleet.TaskReady, "its run was lost, which is no strike: "+v.Reason)

	case fleet.RateLimited, fleet.Unavailable:
		t.Outages = outages + 1
		delay := backoff(max(t.Spec.Limits.Backoff, outageBackoff), t.Outages, d.Jitter)
		if left := v.ResetsAt.Sub(d.Now); left > 0 && left < longestLimit {
			delay += left
		}
		d.delay(t, delay, fmt.Sprintf("%s, which is no strike: %s", v.Outcome, v.Reason))

	case fleet.SetupFailed, fleet.Auth, fleet.OverBudget, fleet.Blocked, fleet.Cancelled:
		d.block(t, v)

	default:
		if v.Flaw == fleet.Forgotten && c.Run.Resumed { // The agent never got its turn.
			d.moveTask(t, fleet.TaskReady, "its conversation is gone, so it starts a new one")
			return
		}
		d.strike(c.Breaker, t, v)
	}
}

func (d *draft) strike(b fleet.Breaker, t *fleet.Task, v fleet.Verdict) {
	t.Strikes++
	attempts := t.Spec.Limits.Attempts
	last := attempts > 0 && t.Strikes >= attempts
	if last {
		final := v
		final.Reason = fmt.Sprintf("%s failed; the last: %s", text.Count(t.Strikes, "attempt"), v.Reason)
		if t.Strikes == 1 {
			final.Reason = "its only attempt failed: " + v.Reason
		}
		d.block(t, final)
	} else {
		count := fmt.Sprintf("strike %d", t.Strikes)
		if attempts > 0 {
			count += fmt.Sprintf(" of %d", attempts)
		}
		d.delay(t, backoff(t.Spec.Limits.Backoff, t.Strikes, d.Jitter), count+": "+v.Reason)
	}
	d.strikeBreaker(b, *t, v.Reason, last)
}

func (d *draft) delay(t *fleet.Task, delay time.Duration, reason string) {
	d.moveTask(t, fleet.TaskReady, reason)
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

func doneReason(t fleet.Task) string {
	switch changes := t.Work.Changes; {
	case changes == nil:
		return "finished"
	case changes.Files == 0 && t.Work.Kept != "" && !t.Spec.Keep:
		return "finished with no changes on its branch; its worktree stays, as " + t.Work.Kept
	case changes.Files == 0:
		return "finished with no changes"
	default:
		return "finished: " + changes.String()
	}
}

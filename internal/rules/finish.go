package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

const (
	maxBackoff = 5 * time.Minute
	// A task whose runs keep vanishing may be what kills the host.
	maxLosses = 3
	// An agent that ends this many runs in a row with the same files and the
	// same failing check will not find its way, however many attempts are left.
	maxRounds = 5
)

// Finish ends a run whose processes are gone, and decides what becomes of its
// task. A run that was evicted ends without moving the task.
func Finish(m Moment, c fleet.Dossier, id fleet.RunID, v fleet.Verdict) (fleet.Change, error) {
	if c.Run == nil || c.Run.ID != id {
		return fleet.Change{}, fleet.Conflict.Errorf("run %s has already ended", id)
	}
	d, t, run := m.draft(), c.Task, *c.Run
	if run.Stop != nil {
		v = fleet.Verdict{Outcome: run.Stop.Outcome, Reason: run.Stop.Reason, Result: v.Result, Flaw: v.Flaw}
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
	d.credit(&c, t, run)
	if run.Epoch == t.Epoch {
		d.follow(&c, &t, v)
	}
	d.putTask(t)
	if run.Account != "" {
		d.change.Accounts = append(d.change.Accounts, c.Account)
	}
	if run.Agent != fleet.Plain {
		d.change.Accounts = append(d.change.Accounts, c.Agent)
	}
	return d.done()
}

// credit tells the records of a run's account and agent what it has proved of them.
func (d *draft) credit(c *fleet.Dossier, t fleet.Task, run fleet.Run) {
	succeeded := run.Verdict.Outcome == fleet.Success
	if !succeeded && !run.Answered {
		return
	}
	d.answered(&c.Account, run)
	d.answered(&c.Agent, run)
	if succeeded {
		c.Account.LastSuccess = d.Now
	}
	// A run that was stopped for its size would teach the wrong lesson.
	if peaks := c.Agent.Peaks; t.Spec.Agent.Learns && run.Peak > 0 && run.Verdict.Outcome != fleet.OutOfMemory {
		c.Agent.Peaks = append(slices.Clone(peaks[max(len(peaks)+1-keptPeaks, 0):]), run.Peak)
	}
}

// remember keeps what the task's next run must know of this one.
func remember(t *fleet.Task, run fleet.Run) {
	v := run.Verdict
	t.Spent = t.Spent.Plus(run.Usage)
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
	case !run.Answered && refusal(v.Outcome) && t.Setback != "":
	default:
		t.Setback = setback(v)
	}
}

func refusal(o fleet.Outcome) bool {
	return o == fleet.RateLimited || o == fleet.Unavailable || o == fleet.Auth
}

// follow moves the task on from a run's verdict.
func (d *draft) follow(c *fleet.Dossier, t *fleet.Task, v fleet.Verdict) {
	if v.Outcome != fleet.Lost {
		t.Losses = 0
	}
	if c.Run.Answered || !refusal(v.Outcome) {
		t.Outages = 0
	}
	switch v.Outcome {
	case fleet.Success:
		t.Paused = false
		d.moveTask(t, fleet.TaskDone, doneReason(*t))
		d.resetBreaker(c.Breaker, fmt.Sprintf("task %d succeeded", t.ID))
		d.releaseFollowers(*c)
		return
	case fleet.SetupFailed, fleet.OverBudget, fleet.Blocked, fleet.Cancelled:
		d.block(t, v)
		return
	}
	switch over := overspent(*t, fleet.Usage{}); {
	case over != "":
		d.block(t, fleet.Verdict{Reason: over + "; its last run: " + v.Reason, Detail: v.Detail, Remedy: budgetRemedy})
	case v.Outcome == fleet.Lost:
		d.lose(t, v)
	case refusal(v.Outcome):
		if !d.refused(&c.Account, *c, t, v) {
			v.Reason += " (while other tasks on its account succeed)"
			d.strike(c.Breaker, t, v)
		}
	case v.Flaw == fleet.Forgotten && c.Run.Resumed: // The agent never got its turn.
		d.moveTask(t, fleet.TaskReady, "its conversation is gone, so it starts a new one")
	case !d.broken(&c.Agent, *c.Run, t, v):
		d.strike(c.Breaker, t, v)
	}
}

func (d *draft) lose(t *fleet.Task, v fleet.Verdict) {
	t.Losses++
	t.Interventions++
	if t.Losses < maxLosses {
		d.moveTask(t, fleet.TaskReady, "its run was lost, which is no strike: "+v.Reason)
		return
	}
	v.Reason = fmt.Sprintf("%d runs in a row were lost; the last: %s", t.Losses, v.Reason)
	d.block(t, v)
}

// inRut counts a round, and reports whether the task has had too many alike.
func inRut(t *fleet.Task, v fleet.Verdict) bool {
	var rut string
	if v.Outcome == fleet.CheckFailed && t.Work.Files != "" {
		rut = t.Work.Files + " " + v.Reason
	}
	if rut == "" || rut != t.Rut {
		t.Rut, t.Rounds = rut, 0
	}
	t.Rounds++
	return t.Rounds >= maxRounds
}

func (d *draft) strike(b fleet.Breaker, t *fleet.Task, v fleet.Verdict) {
	t.Strikes++
	attempts := t.Spec.Limits.Attempts
	stuck := inRut(t, v)
	last := stuck || attempts > 0 && t.Strikes >= attempts
	if last {
		final := v
		final.Reason = fmt.Sprintf("%s failed; the last: %s", text.Count(t.Strikes, "attempt"), v.Reason)
		if stuck {
			final.Reason = fmt.Sprintf("%d runs in a row changed nothing; the last: %s", t.Rounds, v.Reason)
		} else if t.Strikes == 1 {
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

package rules

import (
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/base/clock"
	"github.com/midwatch/midwatch/internal/fleet"
)

// An occurrence is added in the same change that moves its repeating task's next time on. So each time has at most
// one, whichever hosts try, and wherever a daemon dies. The next time counts from now, so all that were missed make one.

const (
	firstOccurrenceRetry = 10 * time.Second
	// A host that has just woken may not have its network yet, so the first failures tell nobody.
	failedOccurrencesToAlert = 3
)

// Repetition is a repeating task whose time may have come.
type Repetition struct {
	Task fleet.Task
	Last fleet.Task // its latest occurrence, or zero
	Next time.Time  // the first of its times that is yet to come
}

// Due reports whether the task's time has come.
func (r Repetition) Due(now time.Time) bool { return hasCome(r.Task.NextOccurrence(), now) }

// Obstacle says why the task adds no occurrence this time, if it does not.
func (r Repetition) Obstacle() string {
	switch last := r.Last; {
	case r.Task.Paused:
		return "it was paused"
	case r.Task.State == fleet.TaskBlocked:
		return "a gate held it"
	case last.ID == 0:
	case last.Live || !last.State.Finished():
		return fmt.Sprintf("task %d was unfinished", last.ID)
	case last.Followed():
		return fmt.Sprintf("the pull request of task %d was open", last.ID)
	}
	return ""
}

// Occurrence returns the task that this time adds, as yet with no work.
func (r Repetition) Occurrence(id fleet.TaskID, base string) fleet.Task {
	t := r.Task
	t.ID, t.Rev, t.State = id, 0, ""
	t.Cron, t.OccurrenceOf = fleet.Cron{}, r.Task.ID
	t.Spec.Place.Base = base
	return t
}

// Occur adds a repeating task's occurrence.
func Occur(m Moment, r Repetition, occurrence fleet.Task, prompt string) (fleet.Change, error) {
	in := NewIntake(m, 2)
	t := r.Task
	t.Cron = fleet.Cron{Expression: t.Cron.Expression, Next: r.Next, Last: occurrence.ID}
	in.d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: fmt.Sprintf("its time has come, and adds task %d", occurrence.ID)})
	in.d.putTask(t)
	in.d.change.Clear = append(in.d.change.Clear, cronAlertKey(t))
	in.Add(occurrence, prompt)
	return in.Change()
}

// SkipOccurrence lets a time pass that has an Obstacle. Of a row of times with the same one, only the first is logged.
func SkipOccurrence(m Moment, r Repetition) (fleet.Change, error) {
	d := m.draft()
	t, why := r.Task, r.Obstacle()
	if why != t.Cron.Skipped {
		d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: "its time has come, and is skipped, as " + why})
	}
	t.Cron.Next, t.Cron.Skipped = r.Next, why
	d.putTask(t)
	return d.done()
}

// PostponeOccurrence tries again later to add an occurrence whose start could not be found.
func PostponeOccurrence(m Moment, r Repetition, cause error) (fleet.Change, error) {
	d := m.draft()
	t := r.Task
	t.Cron.Failures++
	t.Cron.Next = m.Now.Add(backoff(firstOccurrenceRetry, t.Cron.Failures, m.Jitter))
	t.Cron.Skipped = fmt.Sprintf("the tip of %s could not be had: %s", t.Spec.Place.Branch, cause)
	if t.Cron.Failures >= failedOccurrencesToAlert {
		d.change.Raise = []fleet.Alert{{
			Key: cronAlertKey(t), Type: "schedule_failed", Priority: fleet.P2, Task: t.ID,
			Message: fmt.Sprintf("Task %d cannot repeat, as %s. It keeps trying; `midwatch cancel %[1]d` ends that.", t.ID, t.Cron.Skipped),
		}}
	}
	d.putTask(t)
	return d.done()
}

func cronAlertKey(t fleet.Task) string { return "cron:" + t.ID.String() }

// cronReason says where a repeating task stands.
func cronReason(c fleet.Cron, now time.Time) string {
	reason := fmt.Sprintf("repeats; next %s (%s)", clock.Say(c.Next, now), c.Expression)
	switch {
	case c.Skipped != "":
		return reason + "; its last time added nothing, as " + c.Skipped
	case c.Last != 0:
		return reason + "; its latest is task " + c.Last.String()
	}
	return reason
}

// NeverRuns refuses to do with a repeating task what only makes sense for one that runs.
func NeverRuns(t fleet.Task, so string) error {
	if !t.Repeats() {
		return nil
	}
	return fleet.Conflict.Errorf("task %d repeats, and never runs itself, so %s", t.ID, so).
		Try("`midwatch show %d` names its latest occurrence", t.ID)
}

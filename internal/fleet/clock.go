package fleet

import "time"

// Cron makes a task repeat. Such a task never runs, and stays pending: at each of its times it adds an occurrence,
// which is an ordinary task.
type Cron struct {
	Expression string    `json:"expression"` // with its zone
	Next       time.Time `json:"next"`
	Last       TaskID    `json:"last,omitzero"` // its latest occurrence
	// Skipped says why its last time has added no occurrence. Failures counts the tries in a row that could add none.
	Skipped  string `json:"skipped,omitempty"`
	Failures int    `json:"failures,omitempty"`
}

// Repeats reports whether the task only adds occurrences.
func (t Task) Repeats() bool { return t.Cron.Expression != "" }

// NextOccurrence returns when the task is next to add an occurrence, or the zero time if it never is.
func (t Task) NextOccurrence() time.Time {
	if t.State.Finished() {
		return time.Time{}
	}
	return t.Cron.Next
}

// Delay is the wait before the task's next run: for the time that it was added with, or after a failure.
func (t Task) Delay() Wait {
	if !t.At.IsZero() {
		return Wait{Until: t.At} // It has no start, since a clock that is set back must not end it.
	}
	return t.Wait
}

// AtAnyHour reports whether the task's next run may start outside a host's hours. That holds for what a person is
// waiting for, and for a landing, which only sees finished work through.
func (t Task) AtAnyHour() bool {
	return t.AtOnce || t.ByHand != "" || t.Asked.Into != "" || t.Spec.Undoes != 0 || t.Offered()
}

// Closed reports whether the host is outside its hours.
func (p Presence) Closed(now time.Time) bool { return p.OpensAt.After(now) }

// Takes reports whether a host's hours let it start a task now. parentOn is the host on which the task's parent has a
// live run, if it has one: such a run may be waiting for its child. The store's queue query must agree with it.
func (h Host) Takes(t Task, parentOn string, now time.Time) bool {
	return !h.Closed(now) || t.AtAnyHour() || parentOn == h.Name || parentOn != "" && t.Label() != ""
}

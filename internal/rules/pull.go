package rules

import (
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
)

// A pull request that fails this many times in a row is a person's to look at.
const maxPullFailures = 12

// deliver takes work that has passed and lands nowhere: to its pull request, or else to done.
func (d *draft) deliver(c fleet.Dossier, t *fleet.Task, reason string) {
	unchanged := t.Work.Changes != nil && t.Work.Changes.Files == 0
	switch {
	case !t.Spec.Proposal.Asked() || t.Proof.Commit == t.Pull.Pushed:
		d.conclude(c, t, reason)
	case unchanged && t.Pull.Number == 0:
		d.conclude(c, t, reason+", so it has no pull request")
	default:
		t.Candidate, t.Pull.Due = fleet.Candidate{}, t.Proof.Commit
		d.publish(t, reason)
	}
}

// publish leaves a task validating, as one that has passed is until its target has moved.
func (d *draft) publish(t *fleet.Task, reason string) {
	t.Pull.Failures = 0
	pushing := fmt.Sprintf("pushing %.12s for its pull request", t.Pull.Due)
	if t.State == fleet.TaskValidating {
		d.restate(t, pushing)
		return
	}
	d.moveTask(t, fleet.TaskCandidate, reason)
	d.moveTask(t, fleet.TaskValidating, pushing)
}

// MayOpenPull reports whether a task's commit is to be pushed now.
func MayOpenPull(c fleet.Dossier, now time.Time) bool {
	t := c.Task
	return t.PullDue() && t.Wait.Left(now) == 0 && !t.Paused && c.Fleet.Pause == nil
}

// PullOpened records that a commit is in a pull request. That holds even if a
// person has taken the task elsewhere meanwhile.
func PullOpened(m Moment, c fleet.Dossier, commit string, number int, url string) (fleet.Change, error) {
	d, t := m.draft(), c.Task
	t.Pull.Number, t.Pull.URL, t.Pull.Pushed = number, url, commit
	if t.PullDue() && t.Pull.Due == commit {
		t.Wait = fleet.Wait{}
		d.conclude(c, &t, doneReason(t)+", in "+url)
	} else {
		d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: fmt.Sprintf("%.12s is in %s", commit, url)})
	}
	d.putTask(t)
	return d.done()
}

// PullFailure is why a commit did not get into its pull request.
type PullFailure struct {
	Reason, Remedy string
	Lasting        bool          // until a person changes something
	RetryAfter     time.Duration // as the forge asks
}

// PullFailed has a failed push or pull request tried again, or gives it to a person. It is no strike.
func PullFailed(m Moment, c fleet.Dossier, commit string, f PullFailure) (fleet.Change, error) {
	d, t := m.draft(), c.Task
	if !t.PullDue() || t.Pull.Due != commit {
		return d.done()
	}
	t.Pull.Failures++
	reason := "its pull request failed: " + text.Line(f.Reason, 1000)
	if f.Lasting || t.Pull.Failures >= maxPullFailures {
		d.block(&t, fleet.GatePull, fleet.Verdict{Reason: reason, Remedy: f.Remedy})
		d.announce(t.ID, fmt.Sprintf("Task %d (%s) has finished, but %s. `midwatch gate list` has the options.", t.ID, t.Title, reason))
	} else {
		wait := max(backoff(t.Spec.Limits.Backoff, t.Pull.Failures, m.Jitter), f.RetryAfter)
		t.Wait = fleet.Wait{Since: m.Now, Until: m.Now.Add(wait)}
		d.restate(&t, fmt.Sprintf("waits %s to try again, as %s", units.About(wait), reason))
	}
	d.putTask(t)
	return d.done()
}

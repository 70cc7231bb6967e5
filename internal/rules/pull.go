package rules

import (
	"fmt"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// A person is asked once a task's pull request has failed this many times in a row.
const maxPullFailures = 12

// deliver takes work that has passed and lands nowhere: to its pull request, or else to done.
func (d *draft) deliver(dossier fleet.Dossier, t *fleet.Task, reason string) {
	unchanged := t.Work.Changes != nil && t.Work.Changes.Files == 0
	switch {
	case !t.Spec.Proposal.Asked():
		d.markDone(dossier, t, reason)
	case t.Proof.Commit == t.Pull.Pushed:
		followPush(d, t, t.Pull.Pushed)
		d.markDone(dossier, t, reason)
	case unchanged && t.Pull.Number == 0:
		d.markDone(dossier, t, reason+", so it has no pull request")
	default:
		t.Candidate = fleet.Candidate{}
		t.Pull.Due = t.Proof.Commit
		d.awaitPull(t, reason)
	}
}

// awaitPull leaves a task validating until its commit is in a pull request, like a landing whose target has yet to move.
func (d *draft) awaitPull(t *fleet.Task, reason string) {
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
func MayOpenPull(dossier fleet.Dossier, now time.Time) bool {
	t := dossier.Task
	return t.PullDue() && t.Wait.Left(now) == 0 && !t.Paused && dossier.Fleet.Pause == nil
}

// PullOpened records that a commit is in a pull request. The record is kept even if a person has
// moved the task on meanwhile. Refusals are the labels and reviewers that the forge would not take.
func PullOpened(m Moment, dossier fleet.Dossier, commit string, number int, url string, refusals ...string) (fleet.Change, error) {
	d := m.draft()
	t := dossier.Task
	followPush(d, &t, commit)
	if number != t.Pull.Number {
		catchUpWithSquashed(&t)
	}
	t.Pull.Number = number
	t.Pull.URL = url
	t.Pull.Pushed = commit
	noteRefusals(d, t, refusals)
	if t.PullDue() && t.Pull.Due == commit {
		t.Wait = fleet.Wait{}
		d.markDone(dossier, &t, doneReason(t)+", in "+url)
	} else {
		d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: fmt.Sprintf("%.12s is in %s", commit, url)})
	}
	d.putTask(t)
	return d.done()
}

// PullFailure is why a commit did not get into its pull request.
type PullFailure struct {
	Reason, Remedy string
	Lasting        bool          // no retry helps until a person changes something
	RetryAfter     time.Duration // as the forge asks
}

// PullFailed has a failed push or pull request tried again, or gives it to a person. The failure is no strike.
func PullFailed(m Moment, dossier fleet.Dossier, commit string, f PullFailure) (fleet.Change, error) {
	d := m.draft()
	t := dossier.Task
	if !t.PullDue() || t.Pull.Due != commit {
		return d.done()
	}
	t.Pull.Failures++
	reason := "its pull request failed: " + text.Line(f.Reason, 1000)
	if f.Lasting || t.Pull.Failures >= maxPullFailures {
		d.block(&t, fleet.GatePull, fleet.Verdict{Reason: reason, Remedy: f.Remedy})
	} else {
		wait := max(backoff(t.Spec.Limits.Backoff, t.Pull.Failures, m.Jitter), f.RetryAfter)
		t.Wait = fleet.Wait{Since: m.Now, Until: m.Now.Add(wait)}
		d.restate(&t, fmt.Sprintf("waits %s to try again, as %s", units.About(wait), reason))
	}
	d.putTask(t)
	return d.done()
}

func refusalsKey(t fleet.Task) string { return "pull_incomplete:" + t.ID.String() }

// noteRefusals tells a person what a pull request lacks, since it may wait for a reviewer who was never asked.
func noteRefusals(d *draft, t fleet.Task, refusals []string) {
	if len(refusals) == 0 {
		return
	}
	words := text.Line(strings.Join(refusals, "; "), 1000)
	d.log(fleet.Event{Kind: fleet.EventWarning, Task: t.ID, Reason: words})
	d.change.Raise = append(d.change.Raise, fleet.Alert{
		Key: refusalsKey(t), Type: "pull_incomplete", Priority: fleet.P2, Task: t.ID,
		Message: fmt.Sprintf("The pull request of task %d is open, as %s, but %s.", t.ID, t.Pull.URL, words),
	})
}

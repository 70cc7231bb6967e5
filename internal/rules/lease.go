package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Claim gives a ready task to an outside worker. The lease's token is random.
func Claim(m Moment, dossier fleet.Dossier, lease fleet.Lease) (fleet.Change, error) {
	d := m.draft()
	t := dossier.Task
	if expired(t.Lease, m.Now) { // No tick has come by yet.
		d.reclaim(dossier, &t, fmt.Sprintf("%s, held by %s", StaleLease, t.Lease.Owner))
		dossier.Task = t
	}
	d.refuse(cmp.Or(MayTouch(m.Actor, t), mayClaim(dossier)))
	t.Epoch++
	t.Tally.Handoffs++
	lease.Token = fmt.Sprintf("%d-%s", t.Epoch, lease.Token)
	lease.ClaimedAt = m.Now
	lease.HeartbeatAt = m.Now
	t.Lease = lease
	t.Wait = fleet.Wait{}
	d.moveTask(&t, fleet.TaskRunning, "claimed by "+lease.Owner)
	d.putTask(t)
	return d.done()
}

func expired(l fleet.Lease, now time.Time) bool { return !l.Ends().IsZero() && !now.Before(l.Ends()) }

func mayClaim(dossier fleet.Dossier) error {
	var why string
	switch t := dossier.Task; {
	case t.Lease.Held():
		why = t.Lease.Owner + " holds it"
	case t.State != fleet.TaskReady:
		why = "it is " + string(t.State)
	case t.Live || t.ByHand != "":
		why = "a run of it has yet to end, which takes the daemon"
	case t.Paused || dossier.Fleet.Pause != nil:
		why = "it is paused"
	case dossier.Breaker.Open():
		why = fmt.Sprintf("the breaker %s is open", dossier.Breaker.BreakerKey)
	default:
		return nil
	}
	return fleet.Conflict.Errorf("task %d cannot be claimed: %s", dossier.Task.ID, why)
}

// requireLease refuses everyone but the holder of a lease that has not run out. It checks the time itself,
// since the answer must not depend on whether a tick has come by.
func (d *draft) requireLease(t fleet.Task, tokens ...string) {
	d.refuse(MayTouch(d.Actor, t))
	const remedy = "stop working on it; `midwatch claim` gives a new lease"
	switch {
	case !t.Lease.Held() || !slices.Contains(tokens, t.Lease.Token):
		d.refuse(fleet.Conflict.Errorf("this token does not hold task %d, which is %s (%s)", t.ID, t.State, t.Reason).Try(remedy))
	case expired(t.Lease, d.Now):
		d.refuse(fleet.Conflict.Errorf("the lease on task %d expired at %s", t.ID, t.Lease.Ends().Format(time.RFC3339)).Try(remedy))
	case d.Actor.Kind == fleet.ByPerson:
		d.Actor = fleet.Actor{Kind: fleet.ByWorker, Name: t.Lease.Owner}
		d.change.Actor = d.Actor
	}
}

// Heartbeat renews a lease. If length is not nil, the lease has that length from now on.
func Heartbeat(m Moment, t fleet.Task, token, progress string, length *time.Duration) (fleet.Change, error) {
	d := m.draft()
	d.requireLease(t, token)
	t.Lease.HeartbeatAt = m.Now
	if length != nil {
		t.Lease.Length = *length
	}
	if progress != "" && progress != t.Lease.Progress {
		t.Lease.Progress = progress
		d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: "progress: " + progress})
	}
	d.putTask(t)
	return d.done()
}

// endLease puts a task's lease on record, if it has one. The caller raises the epoch.
func (d *draft) endLease(t *fleet.Task, how fleet.Claim) {
	if t.Lease.Held() {
		how.Owner = t.Lease.Owner
		how.ClaimedAt = t.Lease.ClaimedAt
		how.EndedAt = d.Now
		t.Claims = appendLast(t.Claims, how, keptFindings)
		t.Lease = fleet.Lease{}
	}
}

// Requeue lets the holder of a lease give its task back, and records the attempt. A requeue is no
// strike: the tick counts it, and a person or an orchestrator judges.
func Requeue(m Moment, t fleet.Task, token, failure, fingerprint string) (fleet.Change, error) {
	d := m.draft()
	d.requireLease(t, token)
	reason := "requeued by " + t.Lease.Owner
	if failure != "" {
		reason += ": " + text.Line(failure, 300)
		setSetback(&t, text.Paragraphs("The last attempt failed.", failure))
	}
	countAttempt(&t, fingerprint)
	d.endLease(&t, fleet.Claim{Outcome: fleet.Failed, Reason: text.Tail(failure, fleet.MaxEvidence), Fingerprint: fingerprint})
	t.Epoch++
	d.moveTask(&t, fleet.TaskReady, reason)
	d.putTask(t)
	return d.done()
}

// Evict takes a task from an outside worker who is known to be gone. An owner or a token in whom
// identifies that worker, so that a successor is not evicted instead.
func Evict(m Moment, dossier fleet.Dossier, whom fleet.Lease, why, fingerprint string) (fleet.Change, error) {
	d := m.draft()
	t := dossier.Task
	if fingerprint != "" {
		countAttempt(&t, fingerprint)
	}
	d.refuse(MayTouch(m.Actor, t))
	if !t.Lease.Held() {
		d.refuse(fleet.Conflict.Errorf("task %d is %s, and no outside worker holds it", t.ID, t.State).
			Try("`midwatch cancel` and `reply` stop a run of midwatch's own"))
	}
	if cmp.Or(whom.Owner, t.Lease.Owner) != t.Lease.Owner || cmp.Or(whom.Token, t.Lease.Token) != t.Lease.Token {
		d.refuse(fleet.Conflict.Errorf("task %d is under another lease now, held by %s", t.ID, t.Lease.Owner))
	}
	d.reclaim(dossier, &t, fmt.Sprintf("%s was evicted by %s: %s", t.Lease.Owner, m.Actor, text.Line(why, 300)))
	d.putTask(t)
	return d.done()
}

// reclaim sends a task back to ready as an intervention.
func (d *draft) reclaim(dossier fleet.Dossier, t *fleet.Task, reason string) {
	d.evict(dossier, t, fleet.Lost, reason)
	t.Interventions++
	t.Candidate = fleet.Candidate{}
	t.Wait = fleet.Wait{}
	d.moveTask(t, fleet.TaskReady, reason)
}

// Submit ends a worker's leases with its result. With a commit, submitted has each task's work at that
// commit, and the tasks become one set of candidates. Otherwise it is nil, and each is done, or has its checks to run.
func Submit(m Moment, held []fleet.Dossier, tokens []string, result string, submitted []fleet.Work) (fleet.Change, error) {
	d := m.draft()
	committed := submitted != nil
	tasks := make([]fleet.Task, len(held))
	for i, dossier := range held {
		t := dossier.Task
		d.requireLease(t, tokens...)
		claim := fleet.Claim{Outcome: fleet.Success, Reason: "submitted by " + t.Lease.Owner}
		if committed {
			t.Work = submitted[i]
			claim.Commit = t.Work.Head
			t.Candidate = fleet.Candidate{Since: m.Now, Commit: t.Work.Head}
		}
		t.Proof = fleet.Proof{Worker: t.Lease.Owner, Commit: claim.Commit, Waived: len(t.Spec.Checks) > 0}
		t.Result = text.Clean(result)
		t.Told = len(t.Notes)
		setSetback(&t, "")
		d.endLease(&t, claim)
		t.Epoch++
		tasks[i] = t
	}
	if committed {
		d.refuse(formSet(tasks))
	}
	for i, t := range tasks {
		d.takeSubmission(held[i], &t, "submitted by "+t.Proof.Worker)
		d.putTask(t)
	}
	return d.done()
}

// takeSubmission sends a submitted task on: to its landing, to its checks, or straight to done.
func (d *draft) takeSubmission(dossier fleet.Dossier, t *fleet.Task, reason string) {
	switch checked := len(t.Spec.Checks) > 0; {
	case t.Offered():
		d.offer(t, fmt.Sprintf("%s, as %.12s", reason, t.Work.Head))
	case checked && t.Spec.Place.InPlace:
		t.ByHand = fleet.Checked
		d.moveTask(t, fleet.TaskReady, reason+", and its checks are yet to run")
	case checked || t.Landing().Asked():
		d.refuse(fleet.Invalid.Errorf("task %d is to be checked or landed, which takes a commit", t.ID).
			Try("submit it with --branch or --commit"))
	default:
		d.markDone(dossier, t, reason)
	}
}

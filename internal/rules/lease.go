package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

// Claim gives a ready task to an outside worker. The lease's token is random.
func Claim(m Moment, c fleet.Dossier, lease fleet.Lease) (fleet.Change, error) {
	d, t := m.draft(), c.Task
	if expired(t.Lease, m.Now) { // No tick has come by yet.
		d.reclaim(c, &t, fmt.Sprintf("%s, held by %s", StaleLease, t.Lease.Owner))
		c.Task = t
	}
	d.refuse(cmp.Or(MayTouch(m.Actor, t), mayClaim(c)))
	t.Epoch++
	t.Tally.Handoffs++
	lease.Token = fmt.Sprintf("%d-%s", t.Epoch, lease.Token)
	lease.ClaimedAt, lease.HeartbeatAt = m.Now, m.Now
	t.Lease, t.Wait = lease, fleet.Wait{}
	d.moveTask(&t, fleet.TaskRunning, "claimed by "+lease.Owner)
	d.putTask(t)
	return d.done()
}

func expired(l fleet.Lease, now time.Time) bool { return !l.Ends().IsZero() && !now.Before(l.Ends()) }

func mayClaim(c fleet.Dossier) error {
	var why string
	switch t := c.Task; {
	case t.Lease.Held():
		why = t.Lease.Owner + " holds it"
	case t.State != fleet.TaskReady:
		why = "it is " + string(t.State)
	case t.Live || t.ByHand != "":
		why = "a run of it has yet to end, which takes the daemon"
	case t.Paused || c.Fleet.Pause != nil:
		why = "it is paused"
	case c.Breaker.Open():
		why = fmt.Sprintf("the breaker %s is open", c.Breaker.BreakerKey)
	default:
		return nil
	}
	return fleet.Conflict.Errorf("task %d cannot be claimed: %s", c.Task.ID, why)
}

// fence refuses all but the holder of a lease that has not run out. The answer
// must not depend on whether a tick has come by.
func (d *draft) fence(t fleet.Task, tokens ...string) {
	d.refuse(MayTouch(d.Actor, t))
	const remedy = "stop working on it; `midwatch claim` gives a new lease"
	switch ends := t.Lease.Ends(); {
	case !t.Lease.Held() || !slices.Contains(tokens, t.Lease.Token):
		d.refuse(fleet.Conflict.Errorf("this token does not hold task %d, which is %s (%s)", t.ID, t.State, t.Reason).Try(remedy))
	case expired(t.Lease, d.Now):
		d.refuse(fleet.Conflict.Errorf("the lease on task %d expired at %s", t.ID, ends.Format(time.RFC3339)).Try(remedy))
	case d.Actor.Kind == fleet.ByPerson:
		d.Actor = fleet.Actor{Kind: fleet.ByWorker, Name: t.Lease.Owner}
		d.change.Actor = d.Actor
	}
}

// Heartbeat renews a lease: for a new length, if that is not nil.
func Heartbeat(m Moment, t fleet.Task, token, progress string, length *time.Duration) (fleet.Change, error) {
	d := m.draft()
	d.fence(t, token)
	t.Lease.HeartbeatAt, t.Lease.Length = m.Now, *cmp.Or(length, &t.Lease.Length)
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
		how.Owner, how.ClaimedAt, how.EndedAt = t.Lease.Owner, t.Lease.ClaimedAt, d.Now
		t.Claims, t.Lease = appendLast(t.Claims, how, keptFindings), fleet.Lease{}
	}
}

// Requeue gives a task back for its holder, and records the attempt. That is no
// strike: the tick counts it, and a person or an orchestrator judges.
func Requeue(m Moment, t fleet.Task, token, failure, fingerprint string) (fleet.Change, error) {
	d := m.draft()
	d.fence(t, token)
	reason := "requeued by " + t.Lease.Owner
	if failure != "" {
		reason += ": " + text.Line(failure, 300)
		setSetback(&t, text.Paragraphs("The last attempt failed.", failure))
	}
	attempted(&t, fingerprint)
	d.endLease(&t, fleet.Claim{Outcome: fleet.Failed, Reason: text.Tail(failure, fleet.MaxEvidence), Fingerprint: fingerprint})
	t.Epoch++
	d.moveTask(&t, fleet.TaskReady, reason)
	d.putTask(t)
	return d.done()
}

// Evict takes a task from an outside worker who is known to be gone. An owner or
// a token in whom says who that is, so that a successor is not evicted instead.
func Evict(m Moment, c fleet.Dossier, whom fleet.Lease, why, fingerprint string) (fleet.Change, error) {
	d, t := m.draft(), c.Task
	if fingerprint != "" {
		attempted(&t, fingerprint)
	}
	d.refuse(MayTouch(m.Actor, t))
	if !t.Lease.Held() {
		d.refuse(fleet.Conflict.Errorf("task %d is %s, and no outside worker holds it", t.ID, t.State).Try("`midwatch cancel` and `reply` stop a run of midwatch's own"))
	}
	if cmp.Or(whom.Owner, t.Lease.Owner) != t.Lease.Owner || cmp.Or(whom.Token, t.Lease.Token) != t.Lease.Token {
		d.refuse(fleet.Conflict.Errorf("task %d is under another lease now, held by %s", t.ID, t.Lease.Owner))
	}
	d.reclaim(c, &t, fmt.Sprintf("%s was evicted by %s: %s", t.Lease.Owner, m.Actor, text.Line(why, 300)))
	d.putTask(t)
	return d.done()
}

// reclaim sends a task back to ready as an intervention.
func (d *draft) reclaim(c fleet.Dossier, t *fleet.Task, reason string) {
	d.evict(c, t, fleet.Lost, reason)
	t.Interventions++
	t.Candidate, t.Wait = fleet.Candidate{}, fleet.Wait{}
	d.moveTask(t, fleet.TaskReady, reason)
}

// Submit ends a worker's leases with its result. Tasks whose Work has been set to
// a submitted commit become one set of candidates; any other is done.
func Submit(m Moment, held []fleet.Dossier, tokens []string, result string, committed bool) (fleet.Change, error) {
	d, tasks := m.draft(), make([]fleet.Task, len(held))
	for i, c := range held {
		t := c.Task
		d.fence(t, tokens...)
		claim := fleet.Claim{Outcome: fleet.Success, Reason: "submitted by " + t.Lease.Owner}
		if committed {
			claim.Commit, t.Candidate = t.Work.Head, fleet.Candidate{Since: m.Now, Commit: t.Work.Head}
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
		d.refuse(unite(tasks))
	}
	for i, t := range tasks {
		d.take(held[i], &t, "submitted by "+t.Proof.Worker)
		d.putTask(t)
	}
	return d.done()
}

func (d *draft) take(c fleet.Dossier, t *fleet.Task, reason string) {
	switch checked := len(t.Spec.Checks) > 0; {
	case t.Offered():
		d.offer(t, fmt.Sprintf("%s, as %.12s", reason, t.Work.Head))
	case checked && t.Spec.Place.InPlace:
		t.ByHand = fleet.Checked
		d.moveTask(t, fleet.TaskReady, reason+", and its checks are yet to run")
	case checked || t.Landing().Asked():
		d.refuse(fleet.Invalid.Errorf("task %d is to be checked or landed, which takes a commit", t.ID).Try("submit it with --branch or --commit"))
	default:
		d.conclude(c, t, reason)
	}
}

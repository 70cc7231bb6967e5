package fleet

import "time"

// External names the agent of a task that is left for outside workers.
const External = "external"

// Lease is an outside worker's right to work on a task. A run needs no such record: its right lasts
// as long as its keeper.
type Lease struct {
	Owner string `json:"owner"`
	// Token is random, and belongs to one epoch of the task: whatever raises the epoch ends the lease.
	Token       string        `json:"token"`
	Length      time.Duration `json:"length"` // from each heartbeat; 0 is for good
	ClaimedAt   time.Time     `json:"claimed_at"`
	HeartbeatAt time.Time     `json:"heartbeat_at"`
	Progress    string        `json:"progress,omitempty"`
}

// Held reports whether there is a lease, even one that has run out.
func (l Lease) Held() bool { return l.Token != "" }

// Ends returns when the lease runs out, or zero if it never does.
func (l Lease) Ends() time.Time {
	if l.Length == 0 {
		return time.Time{}
	}
	return l.HeartbeatAt.Add(l.Length)
}

// Claim is a lease that has ended.
type Claim struct {
	Owner       string    `json:"owner"`
	ClaimedAt   time.Time `json:"claimed_at"`
	EndedAt     time.Time `json:"ended_at"`
	Outcome     Outcome   `json:"outcome"`
	Reason      string    `json:"reason"`
	Fingerprint string    `json:"fingerprint,omitempty"`
	Commit      string    `json:"commit,omitempty"`
}

// Tally is what a task has cost, as the tick counts it.
type Tally struct {
	Handoffs int      `json:"handoffs,omitempty"` // claims by outside workers
	Attempts int      `json:"attempts,omitempty"` // failed attempts
	Findings []string `json:"findings,omitempty"` // the fingerprints of the latest failed attempts

	// The task's clock has run for Ran, and is running again from Since unless Since is zero.
	Ran   time.Duration `json:"ran,omitempty"`
	Since time.Time     `json:"since,omitzero"`
}

// Age returns how long the task's clock has run.
func (t Tally) Age(now time.Time) time.Duration {
	if t.Since.IsZero() {
		return t.Ran
	}
	return t.Ran + max(now.Sub(t.Since), 0)
}

// StartedByOthers reports whether the daemon must not start the task's next step, because the task
// is left for an outside worker or lands with the leader of its set.
func (t Task) StartedByOthers() bool {
	leftForWorker := t.Spec.External && !t.Offered() && t.ByHand == ""
	return leftForWorker || t.InSetOfAnother()
}

// Started reports whether anyone has worked on the task.
func (t Task) Started() bool { return t.Runs > 0 || t.Lease.Held() || len(t.Claims) > 0 }

package fleet

import "time"

// External names the agent of a task that is left for outside workers.
const External = "external"

// Lease is an outside worker's right to work on a task. A run's lasts as long
// as its keeper, and needs no record.
type Lease struct {
	Owner string `json:"owner"`
	// Token is random, and goes with the epoch: whatever raises that ends the lease.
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
	Attempts int      `json:"attempts,omitempty"` // that failed
	Findings []string `json:"findings,omitempty"` // the fingerprints of the latest of those

	// Its clock has run for Ran, and again from Since unless that is zero.
	Ran   time.Duration `json:"ran,omitempty"`
	Since time.Time     `json:"since,omitzero"`
}

// Age reads the clock.
func (t Tally) Age(now time.Time) time.Duration {
	if t.Since.IsZero() {
		return t.Ran
	}
	return t.Ran + max(now.Sub(t.Since), 0)
}

// StartedByOthers reports whether the task's next step is not the daemon's to start:
// it is left for a worker, or lands with the first of its set.
func (t Task) StartedByOthers() bool {
	return t.Spec.External && !t.Offered() && t.ByHand == "" || t.InSetOfAnother()
}

// Started reports whether anyone has worked on the task.
func (t Task) Started() bool { return t.Runs > 0 || t.Lease.Held() || len(t.Claims) > 0 }

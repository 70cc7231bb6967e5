package fleet

import "time"

// Thresholds are the limits that a tick judges by. Zero turns a limit off.
type Thresholds struct {
	Lease     time.Duration // the length of a lease, unless its claim asks for another
	Review    time.Duration
	Candidate time.Duration
	Gate      time.Duration

	// A task is escalated when it reaches one of these.
	Repeats       int
	Interventions int

	// A task is over budget when it passes one of these.
	MaxAge           time.Duration
	MaxHandoffs      int
	MaxInterventions int
	MaxAttempts      int
}

// DefaultThresholds returns the thresholds that hold unless a setting says otherwise.
func DefaultThresholds() Thresholds {
	return Thresholds{
		Lease: 90 * time.Minute, Review: 30 * time.Minute, Candidate: 30 * time.Minute, Gate: 24 * time.Hour,
		Repeats: 3, Interventions: 2,
		MaxAge: 480 * time.Minute, MaxHandoffs: 6, MaxInterventions: 3, MaxAttempts: 5,
	}
}

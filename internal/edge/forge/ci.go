package forge

import (
	"cmp"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
)

// State is how far a check, or all of a commit's checks, have come.
type State string

// The states.
const (
	None    State = "none"    // no check has reported, or it was skipped or cancelled
	Pending State = "pending" // a commit status says this while it runs, too
	Running State = "running"
	Success State = "success"
	Failure State = "failure"
)

// Ended reports whether there is a result.
func (s State) Ended() bool { return s == Success || s == Failure }

// Check is the latest word of one commit status or check run.
type Check struct {
	Name      string
	State     State
	StartedAt time.Time // zero if unknown
	EndedAt   time.Time // zero until it has ended
}

// CI sums up the checks of a commit. It has not ended until they all have.
type CI struct {
	Commit    string
	State     State
	StartedAt time.Time // the earliest of the unfinished checks, or of all once they have ended
	EndedAt   time.Time
	Checks    []Check
}

func sumUp(commit string, checks []Check) CI {
	ci := CI{Commit: commit, State: None, Checks: checks}
	rank := []State{None, Success, Failure, Pending, Running}
	for _, c := range checks {
		if slices.Index(rank, c.State) > slices.Index(rank, ci.State) {
			ci.State = c.State
		}
	}
	for _, c := range checks {
		if c.State == None || c.State.Ended() != ci.State.Ended() {
			continue
		}
		if !c.StartedAt.IsZero() && (ci.StartedAt.IsZero() || c.StartedAt.Before(ci.StartedAt)) {
			ci.StartedAt = c.StartedAt
		}
		ci.EndedAt = units.Later(ci.EndedAt, c.EndedAt)
	}
	return ci
}

// wireStatus is one report in the history of a commit's statuses.
type wireStatus struct {
	ID      int64     `json:"id"`
	Context string    `json:"context"`
	State   string    `json:"state"`  // on GitHub
	Status  string    `json:"status"` // the same, on Gitea
	At      time.Time `json:"created_at"`
}

// replayStatuses derives checks from the whole history, which alone tells when a check began.
func replayStatuses(history []wireStatus) (checks []Check) {
	slices.SortFunc(history, func(a, b wireStatus) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID)) })
	for _, s := range history {
		i := slices.IndexFunc(checks, func(c Check) bool { return c.Name == s.Context })
		if i < 0 {
			i = len(checks)
			checks = append(checks, Check{Name: s.Context})
		}
		c := &checks[i]
		if c.State != Pending {
			c.StartedAt = s.At.UTC()
		}
		c.EndedAt = s.At.UTC()
		switch cmp.Or(s.Status, s.State) {
		case "pending":
			c.State = Pending
			c.EndedAt = time.Time{}
		case "success", "warning":
			c.State = Success
		case "failure", "error":
			c.State = Failure
		default:
			c.State = None
		}
	}
	return checks
}
